// A generated case: a small graph with its data, often of one node, and the means to draw one.
#ifndef CHECK_CASE_H
#define CHECK_CASE_H

#include "cases/array.h"

enum {
  MAX_VALUES = 96,
  MAX_NODES = 40,
  MAX_PORTS = 10,
  MAX_ATTRS = 12,
  MAX_LIST = 12,
  ABSENT = -1
};

// Cases take these in turn.
typedef enum style {
  STYLE_TINY,
  STYLE_ODD,
  STYLE_LARGE,   // reaches vector paths, their tails, and several threads
  STYLE_SPECIAL, // NaN, infinities and extreme values
  STYLE_STRIDED, // where the subject takes strides
  STYLE_SCALAR,  // the lowest rank, and sizes of 1
  STYLE_EMPTY,
  STYLE_MIXED, // large, strided, and aligned only to the element's size
  STYLES,
  STYLE_LONG = STYLES // takes no turn: see stretch.h
} style;

typedef enum layout { DENSE, TRANSPOSED, GAPS, REVERSED, REPEATED, LAYOUTS } layout;

// Values are drawn from `low` to `high`, as multiples of `step` unless that is 0.
typedef struct range {
  double low;
  double high;
  double step;
} range;

#define ANY ((range){-3, 3, 0})
#define POSITIVE ((range){0.25, 4, 0})
#define WITH_TIES ((range){-4, 4, 0.5})
#define BYTES ((range){-128, 127, 1})

// What STYLE_SPECIAL mixes in.
enum {
  WITH_NAN = 1 << 0,
  WITH_INFINITY = 1 << 1,
  WITH_EXTREMES = 1 << 2, // zeros of both signs, and floats that are very large or small
  WITH_WIDE = 1 << 3,     // integers that use nearly all their bits
  WITH_TOP_BIT = 1 << 4,  // and unsigned ones that would be negative if they had a sign
  WITH_ALL = 31
};

typedef struct case_value {
  case_array array; // without data if a node makes it
  layout layout;
  bool constant; // frozen
  bool fixed;    // a parameter, such as a list of axes: the same in every run
  bool written;  // the op updates it, so it is among the results
} case_value;

typedef struct case_attr {
  const char *name;
  uint32_t type;
  int64_t ints[MAX_LIST]; // also an integer, or the value that holds a tensor
  double floats[MAX_LIST];
  int64_t count;
  double f;
  const char *s;
} case_attr;

typedef struct case_node {
  const char *op;
  int inputs[MAX_PORTS];
  int first_output;
  uint32_t input_count;
  uint32_t output_count;
  uint32_t attr_count;
  case_attr attrs[MAX_ATTRS];
} case_node;

// What is large in a long case.
typedef struct stretch {
  int64_t size;
  uint32_t way;  // which of the recipe's dimensions has that size
  uint32_t tier; // a recipe may vary by it what must not be left to chance
  uint32_t axis; // that draw_shape made long
  bool is_broad; // several dimensions are large at once, and none is very long
  bool is_plain; // an earlier draw was declined, so this one keeps to what all kernels take
  char name[48]; // of the dimension
} stretch;

// A generated case: a small graph of nodes, and the values that it reads. It is drawn from a seed
// alone, so any process makes the same one, and it belongs to no runtime.
typedef struct test_case {
  const char *op;
  tn_dtype dtype;
  style style;
  unsigned specials;
  bool strided;
  bool dynamic; // the outputs' sizes depend on the data
  stretch stretch;
  const tn_op_def *schema;     // of an op that has no recipe
  bool guesses_shapes;         // for such an op: its inputs may differ in shape
  char choices[MAX_ATTRS][64]; // the values of its string attributes
  uint64_t random;
  case_value values[MAX_VALUES];
  case_node nodes[MAX_NODES];
  int outputs[MAX_PORTS];
  uint32_t value_count;
  uint32_t node_count;
  uint32_t output_count;
} test_case;

// Each is drawn from the case's own sequence. Never put two draws in one expression whose order C
// leaves open, or a seed would mean different cases under different compilers.
uint64_t draw_bits(test_case *c);
int64_t draw(test_case *c, int64_t low, int64_t high);
bool one_in(test_case *c, int64_t n);
#define PICK(c, type, ...)                                                                         \
  (((const type[]){__VA_ARGS__})[draw(c, 0, COUNT(((const type[]){__VA_ARGS__})) - 1)])

static inline bool is_large(const test_case *c) {
  return c->style == STYLE_LARGE || c->style == STYLE_MIXED;
}

// A size that suits the style, never 0.
int64_t draw_size(test_case *c);
shape draw_shape(test_case *c, uint32_t least_rank, uint32_t most_rank);
// A shape that broadcasts to `full`.
shape draw_narrower(test_case *c, shape full);
// An axis, or the same one counted from the end.
int64_t spell_axis(test_case *c, int64_t axis, uint32_t rank);
// Different axes in any order; at least one, unless the rank is 0. Returns how many.
uint32_t draw_axes(test_case *c, uint32_t rank, int64_t *out_axes);

// These add a value, and return its number.
int add_data(test_case *c, tn_dtype dtype, shape of, range values);
// Data of the case's type, with special values where the style and the op allow.
int add_input(test_case *c, shape of, range values);
// Data that is constant in most cases.
int add_weights(test_case *c, tn_dtype dtype, shape of, range values);
int add_scalar(test_case *c, tn_dtype dtype, double value);
int add_list(test_case *c, tn_dtype dtype, const int64_t *values, int64_t count);
#define LIST(c, ...)                                                                               \
  add_list(c, TN_INT64, (const int64_t[]){__VA_ARGS__}, COUNT(((const int64_t[]){__VA_ARGS__})))

// Adds a node, and returns its first output.
int add_node(test_case *c, const char *op, const int *inputs, uint32_t input_count);
#define NODE(c, op, ...)                                                                           \
  add_node(c, op, (const int[]){__VA_ARGS__}, COUNT(((const int[]){__VA_ARGS__})))

// These change the last node.
void set_output_count(test_case *c, uint32_t count);
void set_attr(test_case *c, case_attr attr);
void set_int(test_case *c, const char *name, int64_t value);
void set_float(test_case *c, const char *name, double value);
void set_string(test_case *c, const char *name, const char *value);
void set_ints(test_case *c, const char *name, const int64_t *values, int64_t count);
void set_tensor(test_case *c, const char *name, int value);
// Sets it to 0 or 1, or leaves it out.
void maybe_flag(test_case *c, const char *name);

// Makes a value an output of the graph. The last node's outputs always are.
void add_output(test_case *c, int value);

// Gives each input that is neither constant nor fixed other values, by rotating its elements.
void case_vary(test_case *c);
// Gives the last element of a value that of an earlier one. False if it is no constant, is a
// parameter, or has nothing that differs.
bool case_nudge_constant(test_case *c, uint32_t value);
void case_describe(const test_case *c, check_message *out);
void case_free(test_case *c);

#endif
