// MatMulNBits: a product with 4-bit weights, which become floats only in local memory and
// registers. Each column of b is a run of codes, with a scale and a zero point for each block.
#include "common.h"

typedef struct operands {
  global const stored *a, *scales, *bias;
  global const uchar *codes, *zeros;
  global stored *y;
} operands;

// The low bits come first.
INLINE float code_at(global const uchar *codes, uint index) {
  return codes[index / 2] >> index % 2 * 4 & 15;
}

// The zero point and the scale.
INLINE float2 block_of(const gpu_product_params *p, const operands *of, uint k, uint column) {
  split_off(&k, p->block);
  const float zero = of->zeros ? code_at(of->zeros + column * ((p->blocks + 1) / 2), k) : 8;
  return (float2)(zero, load(of->scales, column * p->blocks + k));
}

INLINE float element_a(const gpu_product_params *p, const operands *of, UNUSED int first, int row,
                       int k) {
  return load(of->a, row * p->a_row + k);
}

INLINE float element_b(const gpu_product_params *p, const operands *of, UNUSED int first, int k,
                       int column) {
  const float2 block = block_of(p, of, k, column);
  return (code_at(of->codes + column * p->b_column, k) - block.x) * block.y;
}

enum { STEP = GPU_CODES };

// A block is a multiple of STEP, and a column's last is padded.
INLINE float row_terms(const gpu_product_params *p, const operands *of, UNUSED int3 first, uint k,
                       int column) {
  const float2 block = block_of(p, of, k, column);
  const uint4 bytes = convert_uint4(vload4(k / STEP, of->codes + column * p->b_column));
  const uint word = bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24;
  float sum = 0;
#pragma unroll
  for (uint i = 0; i < STEP; i++) {
    if (k + i < p->depth) {
      sum += load(of->a, k + i) * (((word >> 4 * i & 15) - block.x) * block.y);
    }
  }
  return sum;
}

INLINE void finish(UNUSED const gpu_product_params *p, const operands *of, UNUSED int first,
                   UNUSED int row, int column, uint at, float total) {
  store(of->y, at, of->bias ? total + load(of->bias, column) : total);
}

#include "one_row.h"
#include "tiles.h"

#define BUFFERS                                                                                    \
  BUFFER(const stored, a), BUFFER(const uchar, codes), BUFFER(const stored, scales),               \
      BUFFER(const uchar, zeros), BUFFER(const stored, bias), BUFFER(stored, y)

kernel void matmul_4bit(gpu_product_params p, BUFFERS) {
  local float4 tile_a[TILE], tile_b[TILE];
  SEEK(a), SEEK(codes), SEEK(scales), SEEK(zeros), SEEK(bias), SEEK(y);
  const operands of = {a, scales, bias, codes, zeros, y};
  multiply(&p, &of, tile_a, tile_b);
}

kernel void matmul_4bit_row(gpu_product_params p, BUFFERS) {
  local float shared[GPU_MAX_GROUP];
  SEEK(a), SEEK(codes), SEEK(scales), SEEK(zeros), SEEK(bias), SEEK(y);
  const operands of = {a, scales, bias, codes, zeros, y};
  multiply_row(&p, &of, shared);
}
