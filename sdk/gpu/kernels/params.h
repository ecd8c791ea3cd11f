// The arguments that kernels take by value. Both C and OpenCL C include this.
#ifndef GPU_PARAMS_H
#define GPU_PARAMS_H

#ifdef __OPENCL_C_VERSION__
typedef ulong uint64_t;
typedef uint uint32_t;
typedef int int32_t;
#else
#include <stdint.h>
#endif

enum {
  GPU_MAX_GROUP = 256, // work-items; a group's size is a power of two
  GPU_MAX_AXES = 8,
  GPU_OPERANDS = 3,
  GPU_BLOCK = 4,       // a work-item of a product computes this many rows and columns
  GPU_TILE_SIDE = 64,  // and a work-group at most this many,
  GPU_TILE_DEPTH = 16, // taking this much of the shared axis at a time
  GPU_CODES = 8        // of 4 bits, that a work-item of a one-row product takes at a time
};

// GPUs have no fast division, so kernels multiply by `magic` and shift. For numbers below 2^31.
typedef struct gpu_divisor {
  uint32_t value;
  uint32_t magic;
  uint32_t shift;
} gpu_divisor;

// Maps a position in a shape to an element of each operand. The innermost axis comes first.
typedef struct gpu_walk {
  uint32_t rank;
  uint32_t count;
  gpu_divisor sizes[GPU_MAX_AXES];
  int32_t strides[GPU_OPERANDS][GPU_MAX_AXES];
  int32_t first[GPU_OPERANDS];
} gpu_walk;

typedef enum gpu_op {
  // Activations, which products can apply to their results.
  GPU_IDENTITY,
  GPU_RELU,
  GPU_LEAKY_RELU,
  GPU_CLIP,
  GPU_ELU,
  GPU_SIGMOID,
  GPU_TANH,
  GPU_HARD_SIGMOID,
  GPU_HARD_SWISH,
  GPU_GELU,
  GPU_GELU_TANH,
  // Other unary ops.
  GPU_ABS,
  GPU_NEG,
  GPU_SIGN,
  GPU_FLOOR,
  GPU_CEIL,
  GPU_ROUND,
  GPU_RECIPROCAL,
  GPU_SQRT,
  GPU_EXP,
  GPU_LOG,
  GPU_ERF,
  GPU_SIN,
  GPU_COS,
  GPU_SOFTPLUS,
  // Binary ops.
  GPU_ADD,
  GPU_SUB,
  GPU_MUL,
  GPU_DIV,
  GPU_MIN,
  GPU_MAX,
  GPU_POW,
  GPU_PRELU,
  GPU_FMOD,
  GPU_MOD,
  // Ops that yield booleans.
  GPU_EQUAL,
  GPU_LESS,
  GPU_LESS_OR_EQUAL,
  GPU_GREATER,
  GPU_GREATER_OR_EQUAL,
  GPU_IS_NAN,
  GPU_NOT,
  GPU_AND,
  GPU_OR,
  GPU_XOR,
  // Ops along an axis, besides GPU_ADD, GPU_MUL, GPU_MIN and GPU_MAX.
  GPU_MEAN,
  GPU_L2,
  GPU_SOFTMAX,
  GPU_LOG_SOFTMAX
} gpu_op;

// Element types, for the kernels that choose among them as they run.
typedef enum gpu_type {
  GPU_BOOL,
  GPU_INT8,
  GPU_INT16,
  GPU_INT32,
  GPU_INT64,
  GPU_UINT8,
  GPU_UINT16,
  GPU_UINT32,
  GPU_FLOAT16,
  GPU_FLOAT32,
  GPU_FLOAT64
} gpu_type;

typedef struct gpu_function {
  uint32_t op;
  float alpha;
  float beta;
} gpu_function;

typedef struct gpu_map_params {
  gpu_walk walk;
  gpu_function function;
  uint32_t source; // an gpu_type
  uint32_t target;
  uint32_t element_size;
} gpu_map_params;

// A chain is a program for a machine with a stack. Each instruction is a byte: a unary or a binary
// gpu_op, or one that pushes an operand. Kernels shift instructions out of words and constants off
// the front, so that nothing is indexed, and all stays in registers.
enum {
  GPU_CHAIN_LENGTH = 16,
  GPU_CHAIN_STACK = 4,
  GPU_CHAIN_INPUTS = 5,
  GPU_CHAIN_CONSTANTS = 8,
  GPU_PUSH_CONSTANT = 127, // the next
  GPU_PUSH_INPUT = 128     // plus its index
};

typedef struct gpu_chain_params {
  uint64_t code[2];  // low bytes first
  gpu_walk walks[2]; // of the first three inputs, and of the rest
  float constants[GPU_CHAIN_CONSTANTS];
  uint32_t length;
} gpu_chain_params;

typedef struct gpu_gather_params {
  uint32_t count;
  uint32_t element_size;
  uint32_t index_size;
  int32_t axis_size;
  gpu_divisor inner;
  gpu_divisor indices;
} gpu_gather_params;

typedef struct gpu_scatter_params {
  uint32_t updates; // slices that are given
  uint32_t depth;   // axes that an index names
  uint32_t index_size;
  uint32_t element_size;
  gpu_divisor length; // of a slice
  int32_t sizes[GPU_MAX_AXES];
} gpu_scatter_params;

typedef struct gpu_append_params {
  uint32_t count; // of the update
  uint32_t element_size;
  uint32_t capacity;
  uint32_t is_circular;
  gpu_divisor width;  // of a position
  gpu_divisor length; // of the update, in positions
  gpu_divisor lines;  // of an item of the batch
} gpu_append_params;

typedef struct gpu_rotary_params {
  gpu_walk heads;
  gpu_divisor size; // of a head
  int32_t pairs;
  int32_t rows; // of the tables
  uint32_t is_interleaved;
} gpu_rotary_params;

typedef struct gpu_range_params {
  uint32_t count;
  uint32_t parts;
} gpu_range_params;

typedef enum gpu_pad_mode {
  GPU_PAD_CONSTANT,
  GPU_PAD_EDGE,
  GPU_PAD_REFLECT,
  GPU_PAD_WRAP
} gpu_pad_mode;

// The innermost axis comes first.
typedef struct gpu_pad_params {
  uint32_t rank;
  uint32_t count;
  uint32_t element_size;
  uint32_t mode;
  gpu_divisor output[GPU_MAX_AXES];
  int32_t input[GPU_MAX_AXES];
  int32_t before[GPU_MAX_AXES];
} gpu_pad_params;

// A team of 2^lane_bits work-items shares each row.
typedef struct gpu_rows_params {
  gpu_walk rows;
  gpu_walk along;
  uint32_t op;
  uint32_t lane_bits;
  uint32_t rows_adjacent; // in memory: neighbouring work-items then take neighbouring rows
  uint32_t part_bits;     // a long reduction gives each row to 2^part_bits teams
  uint32_t full_length;   // of the rows before that, for the pass that joins the parts
  uint32_t prefer_last;
  uint32_t type; // of integers: a gpu_type
  float epsilon;
} gpu_rows_params;

// One spatial axis of a convolution or a pool.
typedef struct gpu_slide {
  gpu_divisor output;
  gpu_divisor taps;
  int32_t input;
  int32_t stride;
  int32_t dilation;
  int32_t before;
  int32_t after;
  int32_t step; // of a convolution: elements between neighbouring inputs
} gpu_slide;

typedef struct gpu_pool_params {
  uint32_t count;
  uint32_t op;
  uint32_t count_padding;
  gpu_slide x;
  gpu_slide y;
  gpu_slide z;
} gpu_pool_params;

// y = activation(alpha * a b + beta * bias + residual), for each matrix of a batch.
typedef struct gpu_product_params {
  gpu_walk batch; // of a, b and bias
  uint32_t rows;
  uint32_t columns;
  uint32_t depth;
  uint32_t row_bits; // a work-group is 2^row_bits by 2^column_bits work-items; see one_row.h too
  uint32_t column_bits;
  gpu_divisor row_tiles;
  gpu_divisor column_tiles;
  int32_t a_row;
  int32_t a_depth;
  int32_t b_column;
  int32_t b_depth;
  int32_t bias_row;
  int32_t bias_column;
  float alpha;
  float beta;
  gpu_function activation;
  gpu_slide x; // of a convolution
  gpu_slide y;
  gpu_divisor block; // of 4-bit weights: how many share a scale,
  uint32_t blocks;   // and how many of those a column has
  uint32_t a_flip;   // of bytes: 0x80 if they are signed
  uint32_t b_flip;
} gpu_product_params;

// Where a matrix for each head of each item lies, in elements.
typedef struct gpu_matrices {
  int32_t first;
  int32_t batch;
  int32_t head;
  int32_t row;
  int32_t column;
} gpu_matrices;

// y = softmax(q k * scale + mask) v, so k has a column for each key.
typedef struct gpu_attention_params {
  gpu_matrices q, k, v, mask, y;
  gpu_divisor heads;
  gpu_divisor sharing; // how many heads have one k and v
  int32_t queries;
  int32_t keys;
  int32_t depth;
  int32_t value_depth;
  uint32_t row_bits; // as in a product
  uint32_t column_bits;
  gpu_divisor row_tiles;
  gpu_divisor column_tiles;
  int32_t before; // how far a query sees from its own position; -1 for no limit
  int32_t after;
  float scale;
  float softcap;
  uint32_t mask_is_bool;
  uint32_t zero_if_blind; // a query that sees no key gives zeros, and not NaN
  uint32_t zero_for_nan;  // so does one whose weights are NaN
} gpu_attention_params;

#endif
