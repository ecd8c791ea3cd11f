// ConvTranspose as plain convolutions, so that a backend's Conv does the work.
//
// With a stride s, the outputs whose position leaves r when divided by s meet only the taps r,
// r + s, ... They are a convolution of stride 1 with those taps, reversed: a phase. The phases are
// computed as channels, and then interleaved.
#include "pieces.h"

enum { MOST_AXES = 3, MOST_PHASES = 256, MOST_CONVOLUTIONS = 16 };

typedef struct phasing {
  const tn_window *window;
  int64_t groups;
  int64_t count;              // of phases
  int64_t first[MOST_AXES];   // of a phase's outputs that are computed
  int64_t outputs[MOST_AXES]; // and their number
  bool is_even;               // all phases have as many taps, so one convolution serves
} phasing;

static bool plan_phases(const tn_call *call, const tn_window *w, phasing *out) {
  *out = (phasing){.window = w, .groups = tn_attr_int(call, "group"), .count = 1};
  out->is_even = out->groups == 1;
  if (out->groups < 1 || w->rank > MOST_AXES || call->inputs[0]->count == 0 ||
      call->outputs[0]->count == 0) {
    return false;
  }
  for (uint32_t axis = 0; axis < w->rank; axis++) {
    const int64_t stride = w->strides[axis];
    if (w->dilations[axis] != 1 || stride > w->kernel[axis] || stride > MOST_PHASES ||
        w->pad_begin[axis] < 0) {
      return false;
    }
    const int64_t end = tn_divide_up(w->pad_begin[axis] + w->output[axis], stride);
    out->first[axis] = tn_min(w->pad_begin[axis], w->kernel[axis] - stride) / stride;
    out->outputs[axis] = tn_max(end, w->input[axis]) - out->first[axis];
    out->count *= stride;
    out->is_even = out->is_even && w->kernel[axis] % stride == 0;
  }
  return out->count <= (out->is_even ? MOST_PHASES : MOST_CONVOLUTIONS);
}

// The taps of `count` phases along an axis, from the phase `first` on, as two axes.
static int32_t taps_of(const tn_call *call, const tn_window *w, uint32_t axis, int64_t first,
                       int64_t count) {
  const int64_t stride = w->strides[axis];
  const int64_t taps = tn_divide_up(w->kernel[axis] - first, stride);
  const int32_t back = OP("Mul", pieces_iota(call, taps), INTS(stride));
  const int32_t last =
      OP("Add", RESHAPE(pieces_iota(call, count), count, 1), INTS(first + (taps - 1) * stride));
  return OP("Sub", last, back);
}

// One phase, or all if they are even. Its channels are by phase, group and filter.
static int32_t convolve_phase(const tn_call *call, const phasing *of, const int32_t *operands,
                              int64_t phase) {
  const tn_window *w = of->window;
  const int64_t *sizes = call->inputs[1]->shape;
  const int64_t count = of->is_even ? of->count : 1;
  int64_t shape[3 + MOST_AXES] = {of->groups, sizes[0] / of->groups, sizes[1]};
  memcpy(shape + 3, w->kernel, w->rank * sizeof *shape);
  int32_t filters = pieces_reshape(call, operands[1], shape, 3 + w->rank);
  int64_t order[3 + 2 * MOST_AXES];
  int64_t pads[2 * MOST_AXES];
  for (uint32_t axis = w->rank; axis-- > 0; phase /= w->strides[axis]) {
    const int64_t first = phase % w->strides[axis];
    const int32_t taps = taps_of(call, w, axis, first, of->is_even ? w->strides[axis] : 1);
    filters = pieces_gather(call, filters, taps, 3 + axis);
    shape[2 + axis] = tn_divide_up(w->kernel[axis] - first, w->strides[axis]);
    order[axis] = 3 + 2 * axis;
    order[w->rank + 3 + axis] = 4 + 2 * axis;
    pads[axis] = shape[2 + axis] - 1 - of->first[axis];
    pads[w->rank + axis] = of->first[axis] + of->outputs[axis] - w->input[axis];
  }
  memcpy(order + w->rank, (int64_t[]){0, 2, 1}, 3 * sizeof *order);
  shape[0] = count * of->groups * sizes[1];
  filters = pieces_reshape(call, pieces_transpose(call, filters, order, 3 + 2 * w->rank), shape,
                           2 + w->rank);
  int32_t bias = operands[2];
  if (bias != TN_BUILD_ABSENT) {
    bias = RESHAPE(pieces_expand(call, bias, &(tn_shape){2, {count, shape[0] / count}}), shape[0]);
  }
  const tn_attr padding = {.size = sizeof padding,
                           .type = TN_ATTR_INTS,
                           .name = "pads",
                           .ints = pads,
                           .count = 2 * (int64_t)w->rank};
  return WITH("Conv", (padding, TN_INT_ATTR("group", of->groups)), operands[0], filters, bias);
}

// From [N, phases and channels, outputs...] to the call's result.
static int32_t interleave(const tn_call *call, const phasing *of, int32_t phases) {
  const tn_window *w = of->window;
  tn_shape whole = ref_shape_of(call->outputs[0]);
  int64_t shape[2 + 2 * MOST_AXES] = {whole.sizes[0]};
  int64_t order[2 + 2 * MOST_AXES] = {0, 1 + w->rank};
  shape[1 + w->rank] = whole.sizes[1];
  for (uint32_t axis = 0; axis < w->rank; axis++) {
    shape[1 + axis] = w->strides[axis];
    shape[2 + w->rank + axis] = of->outputs[axis];
    order[2 + 2 * axis] = 2 + w->rank + axis;
    order[3 + 2 * axis] = 1 + axis;
    whole.sizes[2 + axis] = of->outputs[axis] * w->strides[axis];
  }
  const uint32_t rank = 2 + 2 * w->rank;
  int32_t y = pieces_transpose(call, pieces_reshape(call, phases, shape, rank), order, rank);
  y = pieces_reshape(call, y, whole.sizes, whole.rank);
  for (uint32_t axis = 0; axis < w->rank; axis++) {
    y = pieces_slice(call, y, 2 + axis, w->pad_begin[axis] - of->first[axis] * w->strides[axis],
                     w->output[axis]);
  }
  return y;
}

int32_t pieces_convolve_phases(const tn_call *call, const tn_window *window) {
  phasing of;
  if (!plan_phases(call, window, &of)) {
    return TN_BUILD_ABSENT;
  }
  const int32_t operands[] = {pieces_wide(call, 0), pieces_wide(call, 1), pieces_wide(call, 2)};
  int32_t phases[MOST_CONVOLUTIONS];
  const uint32_t count = of.is_even ? 1 : (uint32_t)of.count;
  for (uint32_t i = 0; i < count; i++) {
    phases[i] = convolve_phase(call, &of, operands, i);
  }
  return interleave(call, &of, pieces_concat(call, phases, count, 1));
}
