// Einsum's equation, read against the shapes of a call.
#ifndef REFERENCE_FORMULAS_EQUATION_H
#define REFERENCE_FORMULAS_EQUATION_H

#include "../reference.h"

// Labels count through A to Z, a to z, and the axes that an ellipsis may stand for.
enum { LETTERS = 52, LABELS = LETTERS + TN_MAX_RANK, MOST_OPERANDS = 64 };

// A label for each axis.
typedef struct term {
  uint32_t rank;
  uint8_t labels[TN_MAX_RANK];
} term;

typedef struct equation {
  term inputs[MOST_OPERANDS];
  term output;
  int64_t sizes[LABELS]; // after broadcasting
} equation;

tn_status equation_read(const tn_call *call, equation *out);

// The first axis from `first` on that has the label, or the rank.
static inline uint32_t term_find(const term *t, uint8_t label, uint32_t first) {
  while (first < t->rank && t->labels[first] != label) {
    first++;
  }
  return first;
}

static inline bool term_has(const term *t, uint8_t label) {
  return term_find(t, label, 0) < t->rank;
}

#endif
