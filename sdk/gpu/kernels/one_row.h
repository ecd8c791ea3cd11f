// A product of one row, as in decoding. It reads each weight once, so tiles would gain nothing.
//
// 2^row_bits lanes share each column, and a work-group has 2^column_bits columns. Neighbouring
// work-items go along the axis of b that is dense in memory.
//
// The file that includes this has `operands` and `finish` as for tiles.h, and `row_terms`, which
// sums the STEP terms from k on.
#include "teams.h"

INLINE void multiply_row(const gpu_product_params *p, const operands *of, local float *shared) {
  const uint id = own_id();
  const uint lanes = 1U << p->row_bits;
  const uint width = 1U << p->column_bits;
  const bool lanes_adjacent = p->b_depth == 1;
  const uint lane = lanes_adjacent ? id & (lanes - 1) : id >> p->column_bits;
  const uint gap = lanes_adjacent ? 1 : width;
  uint matrix = get_group_id(0);
  const uint column = split_off(&matrix, p->column_tiles) * width +
                      (lanes_adjacent ? id >> p->row_bits : id & (width - 1));
  const int3 first = locate(&p->batch, matrix);
  const uint depth = column < p->columns ? p->depth : 0;

  float sum = 0;
  float lost = 0;
  for (uint k = lane * STEP; k < depth; k += lanes * STEP) {
    add_term(&sum, &lost, row_terms(p, of, first, k, column));
  }
  sum = join_lanes(GPU_ADD, sum, lane, lanes, gap, shared);
  if (lane == 0 && column < p->columns) {
    finish(p, of, first.z, 0, column, matrix * p->columns + column, sum);
  }
}
