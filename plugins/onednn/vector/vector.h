// The plugin's own float32 vector code: one table of functions for each instruction set.
//
// The sources in this folder are compiled once for each. Their functions run on the calling thread.
#ifndef ONEDNN_VECTOR_VECTOR_H
#define ONEDNN_VECTOR_VECTOR_H

#include <stdint.h>

enum { DNN_TILE_ROWS = 6, DNN_WIDEST_PANEL = 64 };
enum { DNN_STRIP = 256 }; // sums that are kept in double precision at a time, on the stack

// Equal terms all round the same way, and a float32 sum of n of them can be off by n * 2e-8. So
// beyond about this many, a sum is made of shorter ones that are added in double precision.
enum { DNN_MOST_TERMS = 900 };

// The functions of one element.
typedef enum dnn_activation_kind {
  DNN_IDENTITY,
  DNN_CLAMP, // between `a` and `b`
  DNN_LEAKY, // with the slope `a`
  DNN_GELU,
  DNN_GELU_TANH,
  DNN_SIGMOID,
  DNN_HARD_SIGMOID, // of a * x + b
  DNN_HARD_SWISH,
  DNN_SWISH, // x * sigmoid(a * x)
  DNN_TANH,
  DNN_ERF,
  DNN_EXP,
  DNN_LOG,
  DNN_SIN,
  DNN_COS,
  DNN_SQRT,
  DNN_RECIPROCAL,
  DNN_NEGATE,
  DNN_ABS,
  DNN_SIGN,
  DNN_ROUND,
  DNN_FLOOR,
  DNN_CEIL,
  // A truth value is 0 or 1.
  DNN_IS_NAN,
  DNN_IS_ZERO,
  DNN_IS_NONZERO,
  // To the range of a byte, with the scale `a` and the zero point `b`. NaN becomes 0.
  DNN_QUANTIZE,
  DNN_QUANTIZE_SIGNED
} dnn_activation_kind;

typedef struct dnn_activation {
  dnn_activation_kind kind;
  float a;
  float b;
} dnn_activation;

typedef enum dnn_operator {
  DNN_ADD,
  DNN_SUB,
  DNN_MUL,
  DNN_DIV,
  DNN_PRELU,
  DNN_POW,
  DNN_MAX,
  DNN_MIN,
  DNN_LESS,
  DNN_LESS_OR_EQUAL,
  DNN_EQUAL,
  DNN_UNEQUAL
} dnn_operator;

typedef enum dnn_format {
  DNN_FLOAT32,
  DNN_FLOAT16,
  DNN_BFLOAT16,
  DNN_UINT8,
  DNN_INT8,
  DNN_BOOL,
  DNN_INT32,
  DNN_INT64
} dnn_format;

// How numbers are stored. A byte b stands for (b - zero) * scale, and is stored with a scale of 1.
typedef struct dnn_encoding {
  dnn_format format;
  float zero;
  float scale;
} dnn_encoding;

static inline int dnn_same_encoding(dnn_encoding a, dnn_encoding b) {
  return a.format == b.format && a.zero == b.zero && a.scale == b.scale;
}

static inline int64_t dnn_format_size(dnn_format format) {
  return (const int64_t[]){4, 2, 2, 1, 1, 1, 4, 8}[format];
}

// A matrix in memory. Its steps count elements, and may be 0 or negative.
typedef struct dnn_patch {
  void *data;
  dnn_encoding encoding;
  int64_t rows;
  int64_t columns;
  int64_t row_step;
  int64_t column_step;
} dnn_patch;

// What is done to a matrix before it is stored: activation(x * scale + bias + residual).
typedef struct dnn_epilogue {
  const float *scale;    // optional, one for each column
  const float *bias;     // optional, one for each column
  const float *residual; // optional, laid out like the result
  dnn_activation activation;
} dnn_epilogue;

// The same, for the part of the matrix that starts in `column`, `offset` elements in.
static inline dnn_epilogue dnn_epilogue_at(const dnn_epilogue *epilogue, int64_t column,
                                           int64_t offset) {
  dnn_epilogue part = *epilogue;
  part.scale = part.scale ? part.scale + column : part.scale;
  part.bias = part.bias ? part.bias + column : part.bias;
  part.residual = part.residual ? part.residual + offset : part.residual;
  return part;
}

// Divides sums that were kept in double precision, and rounds them.
static inline void dnn_narrow(float *y, const double *totals, double divisor, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    y[i] = (float)(totals[i] / divisor);
  }
}

// Rows as wide as a panel, to be fetched into the cache during a product.
typedef struct dnn_lookahead {
  const float *data;
  int64_t rows;
  int64_t stride;
} dnn_lookahead;

// The product of some rows of A and one panel of B. A row of A is `segments` runs of `depth`
// elements. A panel is dense, and its rows are padded to whole vectors.
typedef struct dnn_block {
  const float *a;
  const int64_t *row_offsets; // from `a`
  int64_t rows;
  int64_t segments;
  int64_t segment_stride;
  int64_t depth;
  const float *b;
  int64_t columns;
  float *c;
  int64_t c_stride;
  int accumulate;               // adds to what C holds
  const dnn_epilogue *epilogue; // optional
  dnn_lookahead next;           // optional
} dnn_block;

// A window of a channels-last image, which gives one pixel.
typedef struct dnn_pool_window {
  const void *x;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
  int64_t channels;
  float divisor; // of an average; 0 asks for the maximum
} dnn_pool_window;

// The channels around one, for LRN: y = x / (bias + alpha * the sum of their squares) ^ beta.
typedef struct dnn_neighbours {
  const float *first;
  int64_t count;
  int64_t stride;
  double alpha;
  double beta;
  double bias;
} dnn_neighbours;

// One tile of a channels-last image, for Winograd's F(size x size, 3 x 3), with size 2 or 4. Its
// transform is (size + 2)^2 runs of `channels` elements, `plane_stride` apart.
typedef struct dnn_winograd_tile {
  int size;
  int64_t channels;
  int64_t pixel_stride;
  int64_t height;
  int64_t width;
  int64_t top; // of the tile, which may reach past any edge of the image
  int64_t left;
  int64_t plane_stride;
} dnn_winograd_tile;

enum { DNN_DEPTHWISE_PIXELS = 8 };

// Some pixels of one line of a depthwise convolution, on a channels-last image with at least a
// vector of channels.
typedef struct dnn_depthwise_tile {
  const float *x;
  int64_t first; // from `x` to the first window's corner, which may lie outside the image
  int64_t begin; // and `end`: the pixels from there on that are in the image, and needed
  int64_t end;
  int64_t x_step;
  int64_t x_line;
  int64_t lines; // of the window, without those in the pads
  int width;
  int stride;
  const float *weights; // by line, tap and channel
  int64_t channels;
  float *y;
  int64_t y_step;
  int64_t pixels;
  dnn_epilogue epilogue;
} dnn_depthwise_tile;

// Codes come in runs of this many, and a block is a whole number of runs.
enum { DNN_CODE_RUN = 32, DNN_CODED_COLUMNS = 4 };

// The right side of a product, in 4 bits. Each column's codes are adjacent, two to a byte.
//
// `multiply_codes` uses them in *split order*: of each two vectors' worth, first the even ones and
// then the odd ones. That is how bytes come apart, and the left side is put in the same order.
typedef struct dnn_codes {
  const uint8_t *bytes;
  const float *scales;  // one for each block
  const uint8_t *zeros; // the same, packed like the codes; null means 8
  int64_t blocks;       // in a column
  int block_bits;       // a block has 1 << block_bits codes
} dnn_codes;

typedef struct dnn_vector {
  const char *name;
  int64_t lanes;
  int64_t panel; // the columns of a full panel

  void (*multiply)(const dnn_block *block);
  // The products of x with `count` rows of at most DNN_MOST_TERMS, and those rows' sum with `count`
  // weights, of which there are at most as many.
  void (*dot_rows)(float *y, const float *x, const float *rows, int64_t stride, int64_t count,
                   int64_t length);
  void (*weigh_rows)(float *y, const float *weights, const float *rows, int64_t stride,
                     int64_t count, int64_t length);
  // Copies rows of at most a panel's width, and pads each with zeros to whole vectors.
  void (*pack)(float *y, const float *x, int64_t x_stride, int64_t rows, int64_t columns);
  // Dequantises up to a vector of columns into a panel of that width, in their own order.
  void (*decode)(float *y, int64_t width, const dnn_codes *codes, int64_t column, int64_t columns);
  // Puts two vectors' worth in split order.
  void (*split)(float *y, const float *x);
  // The products of one row with some columns.
  void (*multiply_codes)(float *y, const float *row, const dnn_codes *codes, int64_t column,
                         int64_t columns);
  // y[column][row] = x[row][column]
  void (*transpose)(float *y, int64_t y_stride, const float *x, int64_t x_stride, int64_t rows,
                    int64_t columns);

  // Between a patch and a dense matrix. Values are stored as bytes only if they fit exactly.
  void (*load)(float *y, const dnn_patch *patch);
  void (*store)(const dnn_patch *patch, const float *x);
  // The product of x with each row of a patch of float32 or bfloat16, whose columns are adjacent.
  // There are at most `lanes` times DNN_MOST_TERMS of them.
  void (*dot_patch)(float *y, const float *x, const dnn_patch *patch);

  // In these, y may be x. A step is 1, or 0 to repeat one element.
  void (*activate)(const dnn_activation *activation, float *y, const float *x, int64_t count);
  void (*epilogue)(const dnn_epilogue *epilogue, float *y, const float *x, int64_t count);
  // The same for each row of a matrix, in place.
  void (*finish)(const dnn_epilogue *epilogue, float *y, int64_t rows, int64_t stride,
                 int64_t columns);
  void (*combine)(dnn_operator op, float *y, const float *a, int64_t a_step, const float *b,
                  int64_t b_step, int64_t count);
  void (*select)(float *y, const float *truth, const float *yes, const float *no, int64_t count);
  // The sum of `terms` runs, each times its weight.
  void (*blend)(float *y, const float *const *runs, const float *weights, int terms, int64_t count);
  // Of x * scale + mask (optional). Returns the denominator, which is NaN if the results are.
  float (*softmax)(float *y, const float *x, float scale, const float *mask, int64_t count);
  void (*log_softmax)(float *y, const float *x, int64_t count);
  // Of each of a matrix's first `left` columns, or of one vector of them if that is fewer.
  void (*softmax_down)(float *y, const float *x, int64_t rows, int64_t stride, int64_t left,
                       int logarithmic);
  void (*normalize)(float *y, const float *x, const float *scale, const float *bias, int64_t step,
                    float epsilon, int64_t count);
  // The same about 0, with a whole row of scales.
  void (*normalize_rms)(float *y, const float *x, const float *scale, float epsilon, int64_t count);
  // Turns each pair of an element of the first half and its like in the second. y may not be x.
  void (*rotate)(float *y, const float *x, const float *cosines, const float *sines, int64_t pairs);
  // Whether all lie between the two, which no NaN does.
  int (*within)(const float *x, int64_t count, float low, float high);
  // An average has at most DNN_MOST_TERMS.
  void (*pool)(float *y, const dnn_pool_window *window);
  void (*pool_bytes)(uint8_t *y, const dnn_pool_window *window); // their maximum
  void (*depthwise)(const dnn_depthwise_tile *tile);

  double (*sum)(const float *x, int64_t count);
  // Adds each row to `totals`.
  void (*add_rows)(double *totals, const float *x, int64_t rows, int64_t stride, int64_t columns);
  // Keeps the largest of sign * x in each column, which is NaN if any is.
  void (*largest_of_rows)(float *results, const float *x, int64_t rows, int64_t stride,
                          int64_t columns, float sign);
  // Widens `range`, the smallest and the largest number so far. Returns whether it met a NaN.
  int (*widen_range)(float *range, const float *x, int64_t count);
  // Of at most DNN_STRIP elements. y may not be x.
  void (*local_response)(float *y, const float *x, const dnn_neighbours *neighbours, int64_t count);

  // From nine rows of `count` weights, a multiple of `lanes`, to one row in each plane.
  void (*winograd_weights)(int size, float *planes, int64_t plane_stride, const float *taps,
                           int64_t count);
  void (*winograd_input)(const dnn_winograd_tile *tile, float *planes, const float *image);
  // Returns 0 if a sum was not finite, or dwarfed some pixel. The tile is then wrong: the
  // transforms spread such a value, or its rounding error, over all of it.
  int (*winograd_output)(const dnn_winograd_tile *tile, float *image, const float *planes,
                         const dnn_epilogue *epilogue);
} dnn_vector;

extern const dnn_vector dnn_portable_vector;

#endif
