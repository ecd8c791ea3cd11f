// Recipes: how to draw the cases of each standard op and each graph pattern, and how closely their
// results must agree.
#ifndef CHECK_RECIPES_H
#define CHECK_RECIPES_H

#include "cases/stretch.h"

typedef enum precision {
  EXACT,       // moves, compares or selects
  ROUNDED,     // one arithmetic operation
  FUNCTION,    // a function that backends approximate
  ACCUMULATED, // many operations, in an order that is the backend's
  QUANTIZED,   // as ACCUMULATED, and an integer result may be off by one
  FUSED,       // a graph
  OWN_OP,      // a plugin's, whose results may be of any size
  ONNX_SUITE   // a case from a folder
} precision;

typedef struct recipe {
  const char *name; // of the op or the pattern; null ends a list
  void (*draw)(test_case *c);
  precision precision;
  unsigned specials; // those for which ONNX or IEEE 754 says what the result is
  uint32_t ways;     // how many dimensions its long cases stretch in turn
} recipe;

extern const recipe elementwise_recipes[], reduction_recipes[], layer_recipes[], movement_recipes[];
extern const recipe formula_recipes[], graph_recipes[];

// Null for an op that is not a standard one, or is a view op.
const recipe *find_op_recipe(const char *op);

// For any other op. It draws calls that the op may refuse, and needs the request's `schema`.
recipe schema_recipe(const tn_op_def *op);
// Why no cases can be drawn from the schema; null if they can.
const char *schema_obstacle(const tn_op_def *op);
bool schema_hints_are_readable(const tn_op_def *op, check_message *out_problem);

// How many cases of each sort a group has, in this order. Further ones start the round again.
typedef struct case_mix {
  uint32_t ordinary;
  uint32_t stretched;
  uint32_t spoiled; // see spoil.h
} case_mix;

typedef enum case_sort { ORDINARY, STRETCHED, SPOILED } case_sort;

static inline uint32_t mix_total(case_mix mix) {
  return mix.ordinary + mix.stretched + mix.spoiled;
}

// `out_turn` numbers it among those of its sort.
case_sort sort_of(case_mix mix, uint32_t index, uint32_t *out_turn);

typedef struct case_request {
  const recipe *recipe;
  const tn_op_def *schema;
  const tn_dtype *types; // that the first input may have, ended by 0; null for a pattern
  bool strides;          // the subject takes them
  bool guesses_shapes;
  uint64_t seed;
  case_mix mix;
  uint32_t index;
  uint32_t attempt; // another gives another case of the same type and style
  int64_t length;   // optional: replaces the long size of a long case
} case_request;

// The same request always gives the same case. One of the sort SPOILED is still valid.
test_case *draw_case(const case_request *request);

#endif
