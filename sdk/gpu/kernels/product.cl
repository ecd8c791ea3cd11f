// MatMul, Gemm and Conv: products that are tiled through local memory and blocked in registers.
//
// A work-item sums 4 adjacent rows by 4 columns. Its columns lie a work-group's width apart, so
// that neighbouring work-items write neighbouring results; the tile of b keeps them side by side,
// so that each step is two vector loads for 16 multiply-adds. A convolution is the same product,
// with b read from the image on the fly: a row for each channel and tap, a column for each
// position.
#include "common.h"

#include "activations.h"

// The padding spreads a column of a tile over the banks of local memory.
enum { PITCH = GPU_TILE_SIDE + 4, TILE = GPU_TILE_DEPTH * PITCH };
enum { RUN = 16 * GPU_TILE_DEPTH }; // terms that are added plainly, before they join the total

// Moves a sum into the total, and leaves in it what that lost to rounding.
INLINE void carry(volatile float4 *total, float4 *sum) {
  const float4 before = *total;
  const float4 next = before + *sum;
  *sum = select((float4)0, *sum - (next - before), isfinite(next));
  *total = next;
}

// Which (side, depth) of a tile an index names. The axis that is dense in memory varies fastest.
INLINE uint2 tile_position(uint index, uint side_bits, bool depth_is_dense) {
  return depth_is_dense ? (uint2)(index / GPU_TILE_DEPTH, index % GPU_TILE_DEPTH)
                        : (uint2)(index & ((1U << side_bits) - 1), index >> side_bits);
}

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

INLINE void load_a(const gpu_product_params *p, global const stored *a, int first, uint top,
                   uint depth, local float *tile) {
  const uint bits = p->row_bits + 2;
  for (uint i = get_local_id(0); i < (uint)GPU_TILE_DEPTH << bits; i += get_local_size(0)) {
    const uint2 at = tile_position(i, bits, p->a_depth == 1);
    const int row = top + at.x;
    const int k = depth + at.y;
    const bool inside = (uint)row < p->rows && (uint)k < p->depth;
    tile[at.y * PITCH + at.x] = inside ? load(a, first + row * p->a_row + k * p->a_depth) : 0;
  }
}

INLINE void load_b(const gpu_product_params *p, global const stored *b, int first, uint left,
                   uint depth, local float *tile, bool is_image) {
  const uint bits = p->column_bits + 2;
  for (uint i = get_local_id(0); i < (uint)GPU_TILE_DEPTH << bits; i += get_local_size(0)) {
    const uint2 at = tile_position(i, bits, !is_image && p->b_depth == 1);
    const int column = left + at.x;
    const int k = depth + at.y;
    float value = 0;
    if ((uint)column < p->columns && (uint)k < p->depth) {
      value = is_image ? image_element(p, b, first, k, column)
                       : load(b, first + column * p->b_column + k * p->b_depth);
    }
    const uint owner = at.x & ((1U << p->column_bits) - 1);
    tile[at.y * PITCH + owner * GPU_BLOCK + (at.x >> p->column_bits)] = value;
  }
}

#define OPERANDS                                                                                   \
  global const stored *a, global const stored *b, global const stored *bias,                       \
      global const stored *residual, global stored *y

#define BUFFERS                                                                                    \
  BUFFER(const stored, a), BUFFER(const stored, b), BUFFER(const stored, bias),                    \
      BUFFER(const stored, residual), BUFFER(stored, y)

INLINE void multiply(const gpu_product_params *p, OPERANDS, local float4 *tile_a,
                     local float4 *tile_b, bool is_image) {
  uint matrix = get_group_id(0);
  const uint left = split_off(&matrix, p->column_tiles) * GPU_BLOCK << p->column_bits;
  const uint top = split_off(&matrix, p->row_tiles) * GPU_BLOCK << p->row_bits;
  const int3 first = locate(&p->batch, matrix);
  const uint own_column = get_local_id(0) & ((1U << p->column_bits) - 1);
  const uint own_row = get_local_id(0) >> p->column_bits;

  float4 sum0 = 0, sum1 = 0, sum2 = 0, sum3 = 0;
  // Seldom touched, so they are kept out of the registers.
  volatile float4 totals[GPU_BLOCK] = {0};
  for (uint depth = 0; depth < p->depth; depth += GPU_TILE_DEPTH) {
    load_a(p, a, first.x, top, depth, (local float *)tile_a);
    load_b(p, b, first.y, left, depth, (local float *)tile_b, is_image);
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 4
    for (uint k = 0; k < GPU_TILE_DEPTH; k++) {
      const float4 from_a = tile_a[k * (PITCH / GPU_BLOCK) + own_row];
      const float4 from_b = tile_b[k * (PITCH / GPU_BLOCK) + own_column];
      sum0 += from_a.x * from_b;
      sum1 += from_a.y * from_b;
      sum2 += from_a.z * from_b;
      sum3 += from_a.w * from_b;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (depth % RUN == RUN - GPU_TILE_DEPTH) {
      carry(&totals[0], &sum0);
      carry(&totals[1], &sum1);
      carry(&totals[2], &sum2);
      carry(&totals[3], &sum3);
    }
  }
  sum0 += totals[0];
  sum1 += totals[1];
  sum2 += totals[2];
  sum3 += totals[3];

  // The sums move through one register in turn: that keeps a single copy of the activations' code,
  // without the indexing that would put the sums in memory.
#pragma unroll 1
  for (uint i = 0; i < GPU_BLOCK * GPU_BLOCK; i++) {
    const int row = top + own_row * GPU_BLOCK + i / GPU_BLOCK;
    const int column = left + own_column + (i % GPU_BLOCK << p->column_bits);
    if ((uint)row < p->rows && (uint)column < p->columns) {
      const uint at = (matrix * p->rows + row) * p->columns + column;
      float value = p->alpha * sum0.x;
      if (bias) {
        value += p->beta * load(bias, first.z + row * p->bias_row + column * p->bias_column);
      }
      if (residual) {
        value += load(residual, at);
      }
      store(y, at, activate(p->activation, value));
    }
    sum0 = (float4)(sum0.yzw, sum1.x);
    sum1 = (float4)(sum1.yzw, sum2.x);
    sum2 = (float4)(sum2.yzw, sum3.x);
    sum3 = sum3.yzwx;
  }
}

kernel void matmul(gpu_product_params p, BUFFERS) {
  local float4 tile_a[TILE / GPU_BLOCK], tile_b[TILE / GPU_BLOCK];
  SEEK(a), SEEK(b), SEEK(bias), SEEK(residual), SEEK(y);
  multiply(&p, a, b, bias, residual, y, tile_a, tile_b, false);
}

// Here a is the weights, and b the image.
kernel void convolve(gpu_product_params p, BUFFERS) {
  local float4 tile_a[TILE / GPU_BLOCK], tile_b[TILE / GPU_BLOCK];
  SEEK(a), SEEK(b), SEEK(bias), SEEK(residual), SEEK(y);
  multiply(&p, a, b, bias, residual, y, tile_a, tile_b, true);
}
