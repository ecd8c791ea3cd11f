// NumPy's broadcasting: the common shape of several tensors, and a loop over it.
#ifndef TENON_SDK_BROADCAST_H
#define TENON_SDK_BROADCAST_H

#include <tenon/sdk/services.h>

typedef struct tn_shape {
  uint32_t rank;
  int64_t sizes[TN_MAX_RANK];
} tn_shape;

// Widens `shape`, which may start with rank 0, so that it also covers these sizes.
static inline tn_status tni_host_broadcast_with(const tn_host *host, tn_shape *shape, uint32_t rank,
                                                const int64_t *sizes) {
  if (rank > shape->rank) {
    const uint32_t added = rank - shape->rank;
    memmove(shape->sizes + added, shape->sizes, shape->rank * sizeof *sizes);
    memcpy(shape->sizes, sizes, added * sizeof *sizes);
    shape->rank = rank;
  }
  for (uint32_t axis = 0; axis < rank; axis++) {
    int64_t *size = &shape->sizes[shape->rank - rank + axis];
    if (*size == 1) {
      *size = sizes[axis];
    } else if (sizes[axis] != 1 && sizes[axis] != *size) {
      tn_set_message(host, "the shapes do not broadcast: axis %d has sizes %lld and %lld",
                     (int)axis - (int)rank, (long long)*size, (long long)sizes[axis]);
      return TN_INVALID_ARGUMENT;
    }
  }
  return TN_OK;
}

// (args, &shape, rank, sizes), where `args` is the argument of any callback.
#define tn_broadcast_with(args, ...) tni_host_broadcast_with((args)->host, __VA_ARGS__)

// The common shape of a call's inputs.
static inline tn_status tn_broadcast_inputs(const tn_call *call, tn_shape *out_shape) {
  out_shape->rank = 0;
  for (uint32_t i = 0; i < call->input_count; i++) {
    if (call->inputs[i]) {
      TN_TRY(tn_broadcast_with(call, out_shape, call->inputs[i]->rank, call->inputs[i]->shape));
    }
  }
  return TN_OK;
}

// Whether `view` stretches to that shape, leaving the shape as it is.
static inline int tn_broadcasts_to(const tn_view *view, uint32_t rank, const int64_t *shape) {
  if (view->rank > rank) {
    return 0;
  }
  for (uint32_t axis = 0; axis < view->rank; axis++) {
    if (view->shape[axis] != 1 && view->shape[axis] != shape[rank - view->rank + axis]) {
      return 0;
    }
  }
  return 1;
}

// The `rank` strides that read `view` as if it were stretched: zero along the axes that repeat.
static inline void tn_broadcast_strides(const tn_view *view, uint32_t rank, int64_t *out_strides) {
  const uint32_t added = rank - view->rank;
  for (uint32_t axis = 0; axis < rank; axis++) {
    const int repeats = axis < added || view->shape[axis - added] == 1;
    out_strides[axis] = repeats ? 0 : view->strides[axis - added];
  }
}

enum { TN_LOOP_OPERANDS = 4 };

// Visits a shape in row-major order, in the longest runs that every operand allows:
//
//   tn_loop loop;
//   tn_loop_init(&loop, output->rank, output->shape, call->inputs, 2);
//   for (tn_run run = tn_loop_range(0, output->count); tn_loop_next(&loop, &run);) {
//     for (int64_t i = 0; i < run.count; i++) {
//       y[run.position + i] = a[run.offsets[0] + i * run.steps[0]] +
//                             b[run.offsets[1] + i * run.steps[1]];
//     }
//   }
//
// Running does not change the loop, so threads may share one, each with a range of its own.
typedef struct tn_loop {
  uint32_t rank; // after merging neighbouring axes; at least 1
  uint32_t operand_count;
  int64_t shape[TN_MAX_RANK];
  int64_t strides[TN_LOOP_OPERANDS][TN_MAX_RANK];
} tn_loop;

typedef struct tn_run {
  int64_t position; // of its first element, in the dense shape
  int64_t count;
  int64_t offsets[TN_LOOP_OPERANDS]; // of its first element in each operand, in elements
  int64_t steps[TN_LOOP_OPERANDS];
  int64_t end;     // of the range
  int64_t longest; // may be lowered before the loop, to fit a buffer
} tn_run;

static inline int tni_loop_continues(const tn_loop *loop, uint32_t axis, int64_t size) {
  for (uint32_t i = 0; i < loop->operand_count; i++) {
    int64_t span = 0;
    if (__builtin_mul_overflow(loop->strides[i][axis], size, &span) ||
        span != loop->strides[i][loop->rank - 1]) {
      return 0;
    }
  }
  return 1;
}

// The operands, at most TN_LOOP_OPERANDS, must broadcast to the shape. They may have any strides.
static inline void tn_loop_init(tn_loop *loop, uint32_t rank, const int64_t *shape,
                                const tn_view *const *operands, uint32_t operand_count) {
  memset(loop, 0, sizeof *loop);
  loop->operand_count = operand_count;
  for (uint32_t i = 0; i < operand_count; i++) {
    tn_broadcast_strides(operands[i], rank, loop->strides[i]);
  }
  for (uint32_t axis = 0; axis < rank; axis++) {
    if (shape[axis] == 1) {
      continue;
    }
    int64_t merged = 0;
    if (loop->rank > 0 && tni_loop_continues(loop, axis, shape[axis]) &&
        !__builtin_mul_overflow(loop->shape[loop->rank - 1], shape[axis], &merged)) {
      loop->shape[loop->rank - 1] = merged;
    } else {
      loop->shape[loop->rank++] = shape[axis];
    }
    for (uint32_t i = 0; i < operand_count; i++) {
      loop->strides[i][loop->rank - 1] = loop->strides[i][axis];
    }
  }
  if (loop->rank == 0) {
    loop->shape[loop->rank++] = 1;
  }
}

static inline tn_run tn_loop_range(int64_t begin, int64_t end) {
  const tn_run run = {begin, 0, {0}, {0}, end, INT64_MAX};
  return run;
}

// Moves to the next run, or returns 0 at the end of the range.
static inline int tn_loop_next(const tn_loop *loop, tn_run *run) {
  run->position += run->count;
  if (run->position >= run->end) {
    return 0;
  }
  const uint32_t last = loop->rank - 1;
  int64_t rest = run->position / loop->shape[last];
  const int64_t column = run->position % loop->shape[last];
  const int64_t left = run->end - run->position;
  run->count = loop->shape[last] - column < left ? loop->shape[last] - column : left;
  run->count = run->count < run->longest ? run->count : run->longest;
  for (uint32_t i = 0; i < loop->operand_count; i++) {
    run->steps[i] = loop->strides[i][last];
    run->offsets[i] = column * run->steps[i];
  }
  for (uint32_t axis = last; axis > 0 && rest > 0; axis--) {
    const int64_t index = rest % loop->shape[axis - 1];
    rest /= loop->shape[axis - 1];
    for (uint32_t i = 0; i < loop->operand_count; i++) {
      run->offsets[i] += index * loop->strides[i][axis - 1];
    }
  }
  return 1;
}

#endif
