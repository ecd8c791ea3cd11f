// MatMul, Gemm and Conv. A convolution is a product whose b is read from the image on the fly: a
// row for each channel and tap, a column for each position.
#include "common.h"

#include "activations.h"

typedef struct operands {
  global const stored *a, *b, *bias, *residual;
  global stored *y;
  bool is_image;
} operands;

INLINE int slide(gpu_slide axis, uint output, uint tap) {
  return (int)output * axis.stride + (int)tap * axis.dilation - axis.before;
}

INLINE float image_element(const gpu_product_params *p, global const stored *image, int first,
                           uint k, uint column) {
  const uint output_x = split_off(&column, p->x.output);
  const int x = slide(p->x, output_x, split_off(&k, p->x.taps));
  const int y = slide(p->y, column, split_off(&k, p->y.taps));
  if (x < 0 || x >= p->x.input || y < 0 || y >= p->y.input) {
    return 0;
  }
  return load(image, first + (int)k * p->b_depth + y * p->y.step + x * p->x.step);
}

INLINE float element_a(const gpu_product_params *p, const operands *of, int first, int row, int k) {
  return load(of->a, first + row * p->a_row + k * p->a_depth);
}

INLINE float element_b(const gpu_product_params *p, const operands *of, int first, int k,
                       int column) {
  return of->is_image ? image_element(p, of->b, first, k, column)
                      : load(of->b, first + column * p->b_column + k * p->b_depth);
}

enum { STEP = 1 };

INLINE float row_terms(const gpu_product_params *p, const operands *of, int3 first, int k,
                       int column) {
  return element_a(p, of, first.x, 0, k) * element_b(p, of, first.y, k, column);
}

INLINE void finish(const gpu_product_params *p, const operands *of, int first, int row, int column,
                   uint at, float total) {
  float value = p->alpha * total;
  if (of->bias) {
    value += p->beta * load(of->bias, first + row * p->bias_row + column * p->bias_column);
  }
  if (of->residual) {
    value += load(of->residual, at);
  }
  store(of->y, at, activate(p->activation, value));
}

#include "one_row.h"
#include "tiles.h"

#define BUFFERS                                                                                    \
  BUFFER(const stored, a), BUFFER(const stored, b), BUFFER(const stored, bias),                    \
      BUFFER(const stored, residual), BUFFER(stored, y)

kernel void matmul(gpu_product_params p, BUFFERS) {
  local float4 tile_a[TILE], tile_b[TILE];
  SEEK(a), SEEK(b), SEEK(bias), SEEK(residual), SEEK(y);
  const operands of = {a, b, bias, residual, y, false};
  multiply(&p, &of, tile_a, tile_b);
}

kernel void matmul_row(gpu_product_params p, BUFFERS) {
  local float shared[GPU_MAX_GROUP];
  SEEK(a), SEEK(b), SEEK(bias), SEEK(residual), SEEK(y);
  const operands of = {a, b, bias, residual, y, false};
  multiply_row(&p, &of, shared);
}

// Here a is the weights, and b the image.
kernel void convolve(gpu_product_params p, BUFFERS) {
  local float4 tile_a[TILE], tile_b[TILE];
  SEEK(a), SEEK(b), SEEK(bias), SEEK(residual), SEEK(y);
  const operands of = {a, b, bias, residual, y, true};
  multiply(&p, &of, tile_a, tile_b);
}
