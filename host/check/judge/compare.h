// Compares results within the tolerance of their op and type.
#ifndef CHECK_COMPARE_H
#define CHECK_COMPARE_H

#include "cases/recipes.h"

typedef struct tolerance {
  precision precision;
  double declared; // by the backend, as a fraction of the largest value; 0 for none
} tolerance;

// An element may be off by relative * |wanted| + absolute + of_largest * max(1, largest |wanted|).
typedef struct bound {
  double relative;
  double absolute;
  double of_largest;
} bound;

// All 0 for a type that is no float.
bound bound_of(precision p, tn_dtype dtype);
const char *precision_name(precision p);

// Whether `got` is close enough. If not, `why` (optional) gets where and by how much, and says so
// if the wrong elements still hold the byte `poison`; that is -1 if there was none.
bool arrays_agree(const case_array *got, const case_array *wanted, tolerance allowed, int poison,
                  check_message *why);

// What a case states for itself. Each part replaces the table's for floats, unless it is negative.
typedef struct stated_tolerance {
  double relative;
  double absolute;
} stated_tolerance;

#define NOTHING_STATED ((stated_tolerance){-1, -1})

// What a case must state, to allow what arrays_agree does.
stated_tolerance tolerance_to_state(const case_array *wanted, tolerance allowed);

bool arrays_agree_as_stated(const case_array *got, const case_array *wanted, tolerance allowed,
                            stated_tolerance stated, int poison, check_message *why);

#endif
