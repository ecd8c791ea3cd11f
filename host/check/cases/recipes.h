// Recipes: how to draw the cases of each standard op and each graph pattern, and how closely their
// results must agree.
#ifndef CHECK_RECIPES_H
#define CHECK_RECIPES_H

#include "cases/case.h"

typedef enum precision {
  EXACT,       // moves, compares or selects
  ROUNDED,     // one arithmetic operation
  FUNCTION,    // a function that backends approximate
  ACCUMULATED, // many operations, in an order that is the backend's
  QUANTIZED,   // as ACCUMULATED, and an integer result may be off by one
  FUSED,       // a graph
  ONNX_SUITE   // a case from a folder
} precision;

typedef struct recipe {
  const char *name; // of the op or the pattern; null ends a list
  void (*draw)(test_case *c);
  precision precision;
  unsigned specials; // those for which ONNX or IEEE 754 says what the result is
} recipe;

extern const recipe elementwise_recipes[], reduction_recipes[], layer_recipes[], movement_recipes[];
extern const recipe graph_recipes[];

// Null for an op that is not a standard one, or is a view op.
const recipe *find_op_recipe(const char *op);

typedef struct case_request {
  const recipe *recipe;
  const tn_dtype *types; // that the first input may have, ended by 0; null for a pattern
  bool strides;          // the subject takes them
  uint64_t seed;
  uint32_t index;
} case_request;

// The same request always gives the same case.
test_case *draw_case(const case_request *request);

#endif
