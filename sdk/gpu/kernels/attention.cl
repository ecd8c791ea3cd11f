// Attention in one launch. The scores never reach memory: a work-group goes through the keys a tile
// at a time, and keeps for each query the highest score so far, the sum of its weights and the sum
// of its weighted values. A higher score rescales both sums.
#include "common.h"

#include "teams.h"
#include "tile.h"

// A work-group's part of the result.
typedef struct part {
  uint batch, head;
  int top, left;
  int keys;     // that count
  int position; // of the first query, among the keys
} part;

INLINE part find_part(const gpu_attention_params *p, global const long *lengths, uint height,
                      uint width) {
  part found;
  uint rest = get_group_id(0);
  found.left = split_off(&rest, p->column_tiles) * width;
  found.top = split_off(&rest, p->row_tiles) * height;
  found.head = split_off(&rest, p->heads);
  found.batch = rest;
  const int length = lengths ? clamp(lengths[rest], 0L, 1L << 30) : p->keys;
  found.keys = min(length, p->keys);
  found.position = lengths ? length - p->queries : 0;
  return found;
}

INLINE int corner(gpu_matrices of, uint batch, uint head) {
  return of.first + (int)batch * of.batch + (int)head * of.head;
}

INLINE int shared_corner(const gpu_attention_params *p, gpu_matrices of, part own) {
  split_off(&own.head, p->sharing);
  return corner(of, own.batch, own.head);
}

// A query sees the keys from the first of these up to the second.
INLINE int first_key(const gpu_attention_params *p, part own, int query) {
  return p->before < 0 ? 0 : max(own.position + query - p->before, 0);
}

INLINE int end_key(const gpu_attention_params *p, part own, int query) {
  return p->after < 0 ? own.keys : min(own.position + query + p->after + 1, own.keys);
}

INLINE float masked(const gpu_attention_params *p, part own, global const uchar *mask, int query,
                    int key, float score) {
  if (query >= p->queries || key < first_key(p, own, query) || key >= end_key(p, own, query)) {
    return -INFINITY;
  }
  score = p->softcap > 0 ? p->softcap * tanh(score / p->softcap) : score;
  if (!mask) {
    return score;
  }
  const int at = corner(p->mask, own.batch, own.head) + query * p->mask.row + key * p->mask.column;
  if (p->mask_is_bool) {
    return score + (mask[at] ? 0 : -INFINITY);
  }
  return score + load((global const stored *)mask, at);
}

INLINE void finish(const gpu_attention_params *p, part own, global stored *y, int query, int column,
                   float sum, float weight) {
  const bool is_zero = weight == 0 ? p->zero_if_blind : isnan(weight) && p->zero_for_nan;
  if (query < p->queries && column < p->value_depth) {
    store(y, corner(p->y, own.batch, own.head) + query * p->y.row + column * p->y.column,
          is_zero ? 0 : sum / weight);
  }
}

// Of each int2, x is along a side of the tile and y along its depth. It is 0 beyond `size`.
INLINE void load_tile(global const stored *from, int first, int2 strides, int2 size, float factor,
                      uint bits, bool is_right, local float4 *tile) {
#pragma unroll 1
  for (uint i = get_local_id(0); i < (uint)GPU_TILE_DEPTH * GPU_BLOCK << bits;
       i += get_local_size(0)) {
    const int2 at = convert_int2(tile_position(i, bits + 2, strides.y == 1));
    ((local float *)tile)[at.y * PITCH + (is_right ? by_owner(at.x, bits) : (uint)at.x)] =
        at.x < size.x && at.y < size.y
            ? factor * load(from, first + at.x * strides.x + at.y * strides.y)
            : 0;
  }
}

// A work-item's 4 by 4 results, as four columns. So one vector has a figure for each of its
// queries.
typedef struct block {
  float4 c0, c1, c2, c3;
} block;

enum { LINE = PITCH / GPU_BLOCK };

INLINE void accumulate(block *sums, local const float4 *left, local const float4 *right,
                       uint depth) {
#pragma unroll 4
  for (uint k = 0; k < depth; k++) {
    const float4 rows = left[k * LINE];
    const float4 columns = right[k * LINE];
    sums->c0 += rows * columns.x;
    sums->c1 += rows * columns.y;
    sums->c2 += rows * columns.z;
    sums->c3 += rows * columns.w;
  }
}

#define BUFFERS                                                                                    \
  BUFFER(const stored, q), BUFFER(const stored, k), BUFFER(const stored, v),                       \
      BUFFER(const uchar, mask), BUFFER(const long, lengths), BUFFER(stored, y)

// Both products are tiled as in tiles.h. A tile has as many keys as the result's has columns.
kernel void attend(gpu_attention_params p, BUFFERS) {
  local float4 tile_a[TILE], tile_b[TILE], weights[GPU_TILE_SIDE * LINE];
  local float4 peaks[GPU_TILE_SIDE / GPU_BLOCK], totals[GPU_MAX_GROUP];
  SEEK(q), SEEK(k), SEEK(v), SEEK(mask), SEEK(lengths), SEEK(y);
  const int lanes = 1 << p.column_bits;
  const int height = GPU_BLOCK << p.row_bits;
  const int width = GPU_BLOCK << p.column_bits;
  const int id = get_local_id(0);
  const int own_column = id & (lanes - 1);
  const int own_row = id >> p.column_bits;
  const part own = find_part(&p, lengths, height, width);
  const int query = own.top + own_row * GPU_BLOCK;
  const int end = end_key(&p, own, own.top + height - 1);

  block sums = {0, 0, 0, 0};
  totals[id] = 0;
  if (own_column == 0) {
    peaks[own_row] = -INFINITY;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int key = first_key(&p, own, own.top); key < end; key += width) {
    block scores = {0, 0, 0, 0};
    for (int at = 0; at < p.depth; at += GPU_TILE_DEPTH) {
      load_tile(q, corner(p.q, own.batch, own.head) + own.top * p.q.row + at * p.q.column,
                (int2)(p.q.row, p.q.column), (int2)(p.queries - own.top, p.depth - at), p.scale,
                p.row_bits, false, tile_a);
      load_tile(k, shared_corner(&p, p.k, own) + key * p.k.column + at * p.k.row,
                (int2)(p.k.column, p.k.row), (int2)(end - key, p.depth - at), 1, p.column_bits,
                true, tile_b);
      barrier(CLK_LOCAL_MEM_FENCE);
      accumulate(&scores, tile_a + own_row, tile_b + own_column, GPU_TILE_DEPTH);
      barrier(CLK_LOCAL_MEM_FENCE);
    }
    local float4 *own_weights = weights + own_column * LINE + own_row;
    own_weights[0] = scores.c0;
    own_weights[lanes * LINE] = scores.c1;
    own_weights[2 * lanes * LINE] = scores.c2;
    own_weights[3 * lanes * LINE] = scores.c3;
    // One at a time, from local memory, which spares registers.
    tile_a[id] = -INFINITY;
#pragma unroll 1
    for (int i = 0; i < GPU_BLOCK * GPU_BLOCK; i++) {
      const int row = i % GPU_BLOCK;
      const int line = i / GPU_BLOCK * lanes;
      local float *score = (local float *)(own_weights + line * LINE) + row;
      local float *highest = (local float *)(tile_a + id) + row;
      *score = masked(&p, own, mask, query + row, key + own_column + line, *score);
      *highest = fmax(*highest, *score);
    }
    const float4 before = peaks[own_row];
    barrier(CLK_LOCAL_MEM_FENCE);
    float4 peak = before;
    for (int i = 0; i < lanes; i++) {
      peak = fmax(peak, tile_a[id - own_column + i]);
    }
    if (own_column == 0) {
      peaks[own_row] = peak;
    }
    const float4 shift = select(peak, (float4)0, peak == -INFINITY);
    const float4 kept = exp(before - shift);
    sums = (block){sums.c0 * kept, sums.c1 * kept, sums.c2 * kept, sums.c3 * kept};
    totals[id] *= kept;
#pragma unroll 1
    for (int i = 0; i < GPU_BLOCK; i++) {
      own_weights[i * lanes * LINE] = exp(own_weights[i * lanes * LINE] - shift);
      totals[id] += own_weights[i * lanes * LINE];
    }
    for (int at = 0; at < width; at += GPU_TILE_DEPTH) {
      load_tile(v, shared_corner(&p, p.v, own) + (key + at) * p.v.row + own.left * p.v.column,
                (int2)(p.v.column, p.v.row), (int2)(p.value_depth - own.left, end - key - at), 1,
                p.column_bits, true, tile_b);
      barrier(CLK_LOCAL_MEM_FENCE);
      accumulate(&sums, weights + at * LINE + own_row, tile_b + own_column,
                 min(width, (int)GPU_TILE_DEPTH));
      barrier(CLK_LOCAL_MEM_FENCE);
    }
  }

  barrier(CLK_LOCAL_MEM_FENCE);
  float4 weight = 0;
  for (int i = 0; i < lanes; i++) {
    weight += totals[id - own_column + i];
  }
#pragma unroll 1
  for (int i = 0; i < GPU_BLOCK; i++) {
    const int column = own.left + own_column + i * lanes;
    finish(&p, own, y, query, column, sums.c0.x, weight.x);
    finish(&p, own, y, query + 1, column, sums.c0.y, weight.y);
    finish(&p, own, y, query + 2, column, sums.c0.z, weight.z);
    finish(&p, own, y, query + 3, column, sums.c0.w, weight.w);
    sums = (block){sums.c1, sums.c2, sums.c3, 0}; // with no indexing, they stay in registers
  }
}

// One query, as in decoding. Each work-item scores a key. Then 2^row_bits of them share each column
// of the values.
kernel void attend_row(gpu_attention_params p, BUFFERS) {
  local float shared[GPU_MAX_GROUP], weights[GPU_MAX_GROUP];
  SEEK(q), SEEK(k), SEEK(v), SEEK(mask), SEEK(lengths), SEEK(y);
  const int id = own_id();
  const int size = get_local_size(0);
  const int width = 1 << p.column_bits;
  const int lanes = 1 << p.row_bits;
  const int lane = id >> p.column_bits;
  const part own = find_part(&p, lengths, 1, width);
  const int column = own.left + (id & (width - 1));
  const int query = corner(p.q, own.batch, own.head) + own.top * p.q.row;
  const int end = end_key(&p, own, own.top);

  float sum = 0;
  float peak = -INFINITY;
  float weight = 0;
  for (int key = first_key(&p, own, own.top); key < end; key += size) {
    const int own_key = shared_corner(&p, p.k, own) + (key + id) * p.k.column;
    const int depth = key + id < end ? p.depth : 0;
    float score = 0;
    for (int at = 0; at < depth; at++) {
      score += p.scale * load(q, query + at * p.q.column) * load(k, own_key + at * p.k.row);
    }
    score = masked(&p, own, mask, own.top, key + id, score);
    const float before = peak;
    peak = fmax(peak, join_group(GPU_MAX, isnan(score) ? -INFINITY : score, shared));
    const float shift = peak == -INFINITY ? 0 : peak;
    const float kept = exp(before - shift);
    weights[id] = exp(score - shift);
    weight = weight * kept + weights[id];
    barrier(CLK_LOCAL_MEM_FENCE);
    const int values = shared_corner(&p, p.v, own) + key * p.v.row + column * p.v.column;
    const int count = column < p.value_depth ? min(size, end - key) : 0;
    float fresh = 0;
    for (int i = lane; i < count; i += lanes) {
      fresh += weights[i] * load(v, values + i * p.v.row);
    }
    sum = sum * kept + fresh;
  }
  weight = join_group(GPU_ADD, weight, shared);
  sum = join_lanes(GPU_ADD, sum, lane, lanes, width, shared);
  if (lane == 0) {
    finish(&p, own, y, own.top, column, sum, weight);
  }
}
