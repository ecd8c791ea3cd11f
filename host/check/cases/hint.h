// Reads the hint of a port or an attribute:
//
//   hint  = ["[" ["..." ","] term {"," term} "]"] [term ["to" term]]
//   term  = number | ["-" | number "*"] name [("+" | "-") number]
#ifndef CHECK_HINT_H
#define CHECK_HINT_H

#include "cases/array.h"

enum { HINT_NAME_SIZE = 24 };

// factor * the size of that name + offset. The name is empty in a number.
typedef struct hint_term {
  char name[HINT_NAME_SIZE];
  double factor;
  double offset;
} hint_term;

typedef struct hint {
  bool has_shape;
  bool has_batch; // any axes come first, the same in each shape that says so
  bool has_range;
  uint32_t rank;
  hint_term sizes[TN_MAX_RANK];
  hint_term low;
  hint_term high;
} hint;

// False if the text is malformed. Null is a hint that says nothing.
bool hint_read(const char *text, hint *out);

#endif
