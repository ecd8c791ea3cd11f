// A product that is tiled through local memory and blocked in registers.
//
// A work-item sums 4 adjacent rows by 4 columns. Its columns lie a work-group's width apart, so
// that neighbouring work-items write neighbouring results; the tile of b keeps them side by side,
// so that each step is two vector loads for 16 multiply-adds.
//
// The file that includes this says what the operands are: `operands`, `element_a`, `element_b` and
// `finish`. It defines WHOLE_NUMBERS if the totals are integers.
#include "tile.h"

// So many terms are added plainly, before they join the total. That many products of two bytes
// stay below 2^24, so float32 sums them exactly.
enum { RUN = 16 * GPU_TILE_DEPTH };

#ifdef WHOLE_NUMBERS
typedef uint4 total4;

INLINE total4 plus(total4 total, float4 sum) {
  return total + as_uint4(convert_int4(sum));
}

INLINE void carry(volatile total4 *total, float4 *sum) {
  *total = plus(*total, *sum);
  *sum = 0;
}
#else
typedef float4 total4;

INLINE total4 plus(total4 total, float4 sum) {
  return total + sum;
}

// Moves a sum into the total, and leaves in it what that lost to rounding.
INLINE void carry(volatile total4 *total, float4 *sum) {
  const float4 before = *total;
  const float4 next = before + *sum;
  *sum = select((float4)0, *sum - (next - before), isfinite(next));
  *total = next;
}
#endif

INLINE void load_a(const gpu_product_params *p, const operands *of, int first, uint top, uint depth,
                   local float *tile) {
  const uint bits = p->row_bits + 2;
  for (uint i = get_local_id(0); i < (uint)GPU_TILE_DEPTH << bits; i += get_local_size(0)) {
    const uint2 at = tile_position(i, bits, p->a_depth == 1);
    const uint row = top + at.x;
    const uint k = depth + at.y;
    tile[at.y * PITCH + at.x] = row < p->rows && k < p->depth ? element_a(p, of, first, row, k) : 0;
  }
}

INLINE void load_b(const gpu_product_params *p, const operands *of, int first, uint left,
                   uint depth, local float *tile) {
  const uint bits = p->column_bits + 2;
  for (uint i = get_local_id(0); i < (uint)GPU_TILE_DEPTH << bits; i += get_local_size(0)) {
    const uint2 at = tile_position(i, bits, p->b_depth == 1);
    const uint column = left + at.x;
    const uint k = depth + at.y;
    tile[at.y * PITCH + by_owner(at.x, p->column_bits)] =
        column < p->columns && k < p->depth ? element_b(p, of, first, k, column) : 0;
  }
}

INLINE void multiply(const gpu_product_params *p, const operands *of, local float4 *tile_a,
                     local float4 *tile_b) {
  uint matrix = get_group_id(0);
  const uint left = split_off(&matrix, p->column_tiles) * GPU_BLOCK << p->column_bits;
  const uint top = split_off(&matrix, p->row_tiles) * GPU_BLOCK << p->row_bits;
  const int3 first = locate(&p->batch, matrix);
  const uint own_column = get_local_id(0) & ((1U << p->column_bits) - 1);
  const uint own_row = get_local_id(0) >> p->column_bits;

  float4 sum0 = 0, sum1 = 0, sum2 = 0, sum3 = 0;
  // Seldom touched, so they are kept out of the registers.
  volatile total4 totals[GPU_BLOCK] = {0};
  for (uint depth = 0; depth < p->depth; depth += GPU_TILE_DEPTH) {
    load_a(p, of, first.x, top, depth, (local float *)tile_a);
    load_b(p, of, first.y, left, depth, (local float *)tile_b);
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
  total4 row0 = plus(totals[0], sum0), row1 = plus(totals[1], sum1);
  total4 row2 = plus(totals[2], sum2), row3 = plus(totals[3], sum3);

  // The results move through one register in turn: that keeps a single copy of the activations'
  // code, without the indexing that would put them in memory.
#pragma unroll 1
  for (uint i = 0; i < GPU_BLOCK * GPU_BLOCK; i++) {
    const uint row = top + own_row * GPU_BLOCK + i / GPU_BLOCK;
    const uint column = left + own_column + (i % GPU_BLOCK << p->column_bits);
    if (row < p->rows && column < p->columns) {
      finish(p, of, first.z, row, column, (matrix * p->rows + row) * p->columns + column, row0.x);
    }
    row0 = (total4)(row0.yzw, row1.x);
    row1 = (total4)(row1.yzw, row2.x);
    row2 = (total4)(row2.yzw, row3.x);
    row3 = row3.yzwx;
  }
}
