// The arguments that kernels take by value. Both C and OpenCL C include this.
#ifndef LEVEL_ZERO_PARAMS_H
#define LEVEL_ZERO_PARAMS_H

#ifdef __OPENCL_C_VERSION__
typedef uint uint32_t;
typedef int int32_t;
#else
#include <stdint.h>
#endif

enum {
  LZ_MAX_GROUP = 256, // work-items; a group's size is a power of two
  LZ_MAX_AXES = 8,
  LZ_OPERANDS = 3,
  LZ_BLOCK = 4,      // a work-item of a product computes this many rows and columns
  LZ_TILE_SIDE = 64, // and a work-group at most this many,
  LZ_TILE_DEPTH = 16 // taking this much of the shared axis at a time
};

// GPUs have no fast division, so kernels multiply by `magic` and shift. For numbers below 2^31.
typedef struct lz_divisor {
  uint32_t value;
  uint32_t magic;
  uint32_t shift;
} lz_divisor;

// Maps a position in a shape to an element of each operand. The innermost axis comes first.
typedef struct lz_walk {
  uint32_t rank;
  uint32_t count;
  lz_divisor sizes[LZ_MAX_AXES];
  int32_t strides[LZ_OPERANDS][LZ_MAX_AXES];
  int32_t first[LZ_OPERANDS];
} lz_walk;

typedef enum lz_op {
  // Activations, which products can apply to their results.
  LZ_IDENTITY,
  LZ_RELU,
  LZ_LEAKY_RELU,
  LZ_CLIP,
  LZ_ELU,
  LZ_SIGMOID,
  LZ_TANH,
  LZ_HARD_SIGMOID,
  LZ_HARD_SWISH,
  LZ_GELU,
  LZ_GELU_TANH,
  // Other unary ops.
  LZ_ABS,
  LZ_NEG,
  LZ_SIGN,
  LZ_FLOOR,
  LZ_CEIL,
  LZ_ROUND,
  LZ_RECIPROCAL,
  LZ_SQRT,
  LZ_EXP,
  LZ_LOG,
  LZ_ERF,
  LZ_SIN,
  LZ_COS,
  LZ_SOFTPLUS,
  // Binary ops.
  LZ_ADD,
  LZ_SUB,
  LZ_MUL,
  LZ_DIV,
  LZ_MIN,
  LZ_MAX,
  LZ_POW,
  LZ_PRELU,
  LZ_FMOD,
  LZ_MOD,
  // Ops that yield booleans.
  LZ_EQUAL,
  LZ_LESS,
  LZ_LESS_OR_EQUAL,
  LZ_GREATER,
  LZ_GREATER_OR_EQUAL,
  LZ_IS_NAN,
  LZ_NOT,
  LZ_AND,
  LZ_OR,
  LZ_XOR,
  // Ops along an axis, besides LZ_ADD, LZ_MUL, LZ_MIN and LZ_MAX.
  LZ_MEAN,
  LZ_L2,
  LZ_SOFTMAX,
  LZ_LOG_SOFTMAX
} lz_op;

// Element types, for the kernels that choose among them as they run.
typedef enum lz_type {
  LZ_BOOL,
  LZ_INT8,
  LZ_INT16,
  LZ_INT32,
  LZ_INT64,
  LZ_UINT8,
  LZ_UINT16,
  LZ_UINT32,
  LZ_FLOAT16,
  LZ_FLOAT32,
  LZ_FLOAT64
} lz_type;

typedef struct lz_function {
  uint32_t op;
  float alpha;
  float beta;
} lz_function;

typedef struct lz_map_params {
  lz_walk walk;
  lz_function function;
  uint32_t source; // an lz_type
  uint32_t target;
  uint32_t element_size;
} lz_map_params;

typedef struct lz_gather_params {
  uint32_t count;
  uint32_t element_size;
  uint32_t index_size;
  int32_t axis_size;
  lz_divisor inner;
  lz_divisor indices;
} lz_gather_params;

typedef enum lz_pad_mode { LZ_PAD_CONSTANT, LZ_PAD_EDGE, LZ_PAD_REFLECT, LZ_PAD_WRAP } lz_pad_mode;

// The innermost axis comes first.
typedef struct lz_pad_params {
  uint32_t rank;
  uint32_t count;
  uint32_t element_size;
  uint32_t mode;
  lz_divisor output[LZ_MAX_AXES];
  int32_t input[LZ_MAX_AXES];
  int32_t before[LZ_MAX_AXES];
} lz_pad_params;

// A team of 2^lane_bits work-items shares each row.
typedef struct lz_rows_params {
  lz_walk rows;
  lz_walk along;
  uint32_t op;
  uint32_t lane_bits;
  uint32_t rows_adjacent; // in memory: neighbouring work-items then take neighbouring rows
  uint32_t part_bits;     // a long reduction gives each row to 2^part_bits teams
  uint32_t full_length;   // of the rows before that, for the pass that joins the parts
  uint32_t prefer_last;
  float epsilon;
} lz_rows_params;

// One spatial axis of a convolution or a pool.
typedef struct lz_slide {
  lz_divisor output;
  lz_divisor taps;
  int32_t input;
  int32_t stride;
  int32_t dilation;
  int32_t before;
  int32_t after;
  int32_t step; // of a convolution: elements between neighbouring inputs
} lz_slide;

typedef struct lz_pool_params {
  uint32_t count;
  uint32_t op;
  uint32_t count_padding;
  lz_slide x;
  lz_slide y;
  lz_slide z;
} lz_pool_params;

// y = activation(alpha * a b + beta * bias + residual), for each matrix of a batch.
typedef struct lz_product_params {
  lz_walk batch; // of a, b and bias
  uint32_t rows;
  uint32_t columns;
  uint32_t depth;
  uint32_t row_bits; // a work-group is 2^row_bits by 2^column_bits work-items
  uint32_t column_bits;
  lz_divisor row_tiles;
  lz_divisor column_tiles;
  int32_t a_row;
  int32_t a_depth;
  int32_t b_column;
  int32_t b_depth;
  int32_t bias_row;
  int32_t bias_column;
  float alpha;
  float beta;
  lz_function activation;
  lz_slide x; // of a convolution
  lz_slide y;
} lz_product_params;

#endif
