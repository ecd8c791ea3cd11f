// MatMulInteger: an exact product of bytes less their zero points.
#include "common.h"

typedef struct operands {
  global const uchar *a, *b, *b_zeros;
  global uint *y;
  uint a_zero;
} operands;

// Flipping the top bit of signed bytes adds 128 to each, which leaves their difference as it is.
INLINE float centred(uint value, uint zero, uint flip) {
  return (int)(value ^ flip) - (int)(zero ^ flip);
}

INLINE float element_a(const gpu_product_params *p, const operands *of, int first, int row, int k) {
  return centred(of->a[first + row * p->a_row + k * p->a_depth], of->a_zero, p->a_flip);
}

// The zero points have the stride of a bias.
INLINE float element_b(const gpu_product_params *p, const operands *of, int first, int k,
                       int column) {
  const uint zero = of->b_zeros ? of->b_zeros[column * p->bias_column] : 0;
  return centred(of->b[first + column * p->b_column + k * p->b_depth], zero, p->b_flip);
}

INLINE void finish(UNUSED const gpu_product_params *p, const operands *of, UNUSED int first,
                   UNUSED int row, UNUSED int column, uint at, uint total) {
  of->y[at] = total;
}

#define WHOLE_NUMBERS
#include "tiles.h"

kernel void matmul_bytes(gpu_product_params p, BUFFER(const uchar, a), BUFFER(const uchar, b),
                         BUFFER(const uchar, a_zero), BUFFER(const uchar, b_zeros),
                         BUFFER(uint, y)) {
  local float4 tile_a[TILE], tile_b[TILE];
  SEEK(a), SEEK(b), SEEK(a_zero), SEEK(b_zeros), SEEK(y);
  const operands of = {a, b, b_zeros, y, a_zero ? *a_zero : 0};
  multiply(&p, &of, tile_a, tile_b);
}
