// Ops that move elements of 1, 2, 4 or 8 bytes without looking at them.
#include "common.h"

// A null source gives zeros.
#define MOVE(type) ((global type *)target)[to] = source ? ((global const type *)source)[from] : 0

INLINE void move(global uchar *target, int to, global const uchar *source, int from, uint size) {
  if (size == 4) {
    MOVE(uint);
  } else if (size == 2) {
    MOVE(ushort);
  } else if (size == 8) {
    MOVE(ulong);
  } else {
    MOVE(uchar);
  }
}

kernel void copy(gpu_map_params p, BUFFER(const uchar, x), BUFFER(uchar, y)) {
  SEEK(x), SEEK(y);
  const uint i = get_global_id(0);
  if (i < p.walk.count) {
    const int3 at = locate(&p.walk, i);
    move(y, at.y, x, at.x, p.element_size);
  }
}

kernel void where(gpu_map_params p, BUFFER(const uchar, condition), BUFFER(const uchar, a),
                  BUFFER(const uchar, b), BUFFER(uchar, y)) {
  SEEK(condition), SEEK(a), SEEK(b), SEEK(y);
  const uint i = get_global_id(0);
  if (i >= p.walk.count) {
    return;
  }
  const int3 at = locate(&p.walk, i);
  if (condition[at.x]) {
    move(y, i, a, at.y, p.element_size);
  } else {
    move(y, i, b, at.z, p.element_size);
  }
}

// A negative index counts from the end. One out of range gives -1.
INLINE int index_at(global const uchar *indices, uint slot, uint index_size, int axis_size) {
  const long index =
      index_size == 8 ? ((global const long *)indices)[slot] : ((global const int *)indices)[slot];
  return index < -axis_size || index >= axis_size ? -1 : (int)index + (index < 0 ? axis_size : 0);
}

kernel void gather(gpu_gather_params p, BUFFER(const uchar, x), BUFFER(const uchar, indices),
                   BUFFER(uchar, y), BUFFER(volatile ulong, alarm), ulong serial) {
  SEEK(x), SEEK(indices), SEEK(y), SEEK(alarm);
  const uint i = get_global_id(0);
  if (i >= p.count) {
    return;
  }
  uint outer = i;
  const uint inner = split_off(&outer, p.inner);
  const uint slot = split_off(&outer, p.indices);
  const int index = index_at(indices, slot, p.index_size, p.axis_size);
  if (index >= 0) {
    const uint row = outer * p.axis_size + index;
    move(y, i, x, row * p.inner.value + inner, p.element_size);
  } else if (inner == 0) {
    raise_alarm(alarm, serial);
  }
}

// ScatterND takes three launches, so that the last of two updates to one slice counts, and nothing
// is written if any index is bad. `claims` has the last update of each slice, after a word that
// says whether one was.

// The update's place in `claims`; 0 for a bad index.
INLINE uint claim_of(const gpu_scatter_params *p, global const uchar *indices, uint update) {
  uint slice = 0;
  bool is_good = true;
#pragma unroll
  for (uint axis = 0; axis < GPU_MAX_AXES; axis++) {
    if (axis < p->depth) {
      const int index = index_at(indices, update * p->depth + axis, p->index_size, p->sizes[axis]);
      is_good &= index >= 0;
      slice = slice * p->sizes[axis] + index;
    }
  }
  return is_good ? slice + 1 : 0;
}

kernel void clear_claims(gpu_scatter_params p, BUFFER(const uchar, indices), BUFFER(uint, claims)) {
  SEEK(indices), SEEK(claims);
  const uint update = get_global_id(0);
  if (update < p.updates) {
    atomic_xchg(&claims[claim_of(&p, indices, update)], 0);
  }
  if (update == 0) {
    atomic_xchg(&claims[0], 0);
  }
}

kernel void claim_slices(gpu_scatter_params p, BUFFER(const uchar, indices), BUFFER(uint, claims),
                         BUFFER(volatile ulong, alarm), ulong serial) {
  SEEK(indices), SEEK(claims), SEEK(alarm);
  const uint update = get_global_id(0);
  if (update >= p.updates) {
    return;
  }
  const uint claim = claim_of(&p, indices, update);
  atomic_max(&claims[claim], update + 1);
  if (claim == 0) {
    raise_alarm(alarm, serial);
  }
}

kernel void scatter(gpu_scatter_params p, BUFFER(const uchar, indices), BUFFER(const uint, claims),
                    BUFFER(const uchar, updates), BUFFER(uchar, y)) {
  SEEK(indices), SEEK(claims), SEEK(updates), SEEK(y);
  const uint i = get_global_id(0);
  uint update = i;
  const uint inner = split_off(&update, p.length);
  if (update >= p.updates || claims[0] != 0) {
    return;
  }
  const uint claim = claim_of(&p, indices, update);
  if (claims[claim] == update + 1) {
    move(y, (claim - 1) * p.length.value + inner, updates, i, p.element_size);
  }
}

// TensorScatter, once the cache is in `y`. A line is all that lies along and after the axis.
kernel void append(gpu_append_params p, BUFFER(const uchar, update), BUFFER(const long, starts),
                   BUFFER(uchar, y), BUFFER(volatile ulong, alarm), ulong serial) {
  SEEK(update), SEEK(starts), SEEK(y), SEEK(alarm);
  const uint i = get_global_id(0);
  if (i >= p.count) {
    return;
  }
  uint line = i;
  const uint inner = split_off(&line, p.width);
  const uint step = split_off(&line, p.length);
  uint item = line;
  split_off(&item, p.lines);
  const long start = starts ? starts[item] : 0;
  if (start < 0 || (!p.is_circular && start > p.capacity - p.length.value)) {
    raise_alarm(alarm, serial);
    return;
  }
  const uint position = (p.is_circular ? (uint)(start % p.capacity) : (uint)start) + step;
  const uint wrapped = position < p.capacity ? position : position - p.capacity;
  move(y, (line * p.capacity + wrapped) * p.width.value + inner, update, i, p.element_size);
}

// Where a position outside an axis takes its value from; -1 for the constant.
INLINE int fold(int index, int size, uint mode) {
  if (mode == GPU_PAD_CONSTANT || mode == GPU_PAD_EDGE) {
    return mode == GPU_PAD_EDGE ? clamp(index, 0, size - 1) : -1;
  }
  const int period = mode == GPU_PAD_WRAP ? size : max(2 * size - 2, 1);
  const int rest = index % period;
  const int phase = rest < 0 ? rest + period : rest;
  return phase < size ? phase : period - phase;
}

kernel void pad(gpu_pad_params p, BUFFER(const uchar, x), BUFFER(const uchar, value),
                BUFFER(uchar, y)) {
  SEEK(x), SEEK(value), SEEK(y);
  const uint i = get_global_id(0);
  if (i >= p.count) {
    return;
  }
  uint rest = i;
  int from = 0;
  int stride = 1;
  bool inside = true;
#pragma unroll
  for (uint axis = 0; axis < GPU_MAX_AXES; axis++) {
    if (axis < p.rank) {
      int index = (int)split_off(&rest, p.output[axis]) - p.before[axis];
      if (index < 0 || index >= p.input[axis]) {
        index = fold(index, p.input[axis], p.mode);
      }
      inside &= index >= 0;
      from += index * stride;
      stride *= p.input[axis];
    }
  }
  if (inside) {
    move(y, i, x, from, p.element_size);
  } else {
    move(y, i, value, 0, p.element_size);
  }
}
