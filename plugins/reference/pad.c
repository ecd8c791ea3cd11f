// Ops that extend a tensor or blank part of it: Pad, Tile and Trilu.
#include "pad.h"

static padding no_padding(const tn_view *x, pad_mode mode) {
  padding p = {.mode = mode, .shape = ref_shape_of(x)};
  for (uint32_t axis = 0; axis < x->rank; axis++) {
    p.axes[axis].kept = x->shape[axis];
  }
  return p;
}

static pad_mode mode_of(const tn_call *call) {
  static const char *const names[] = {"constant", "reflect", "edge", "wrap"};
  pad_mode mode = CONSTANT;
  while (mode < WRAP && !tn_attr_is(call, "mode", names[mode])) {
    mode++;
  }
  return mode;
}

static tn_status pad_axis(const tn_call *call, padding *p, uint32_t axis, int64_t before,
                          int64_t after) {
  const int64_t size = p->shape.sizes[axis];
  int64_t *padded = &p->shape.sizes[axis];
  if (__builtin_add_overflow(size, before, padded) ||
      __builtin_add_overflow(*padded, after, padded)) {
    return tn_invalid(call, "the size of axis %u overflows", axis);
  }
  if (*padded < 0) {
    return tn_invalid(call, "the pads remove more than the %lld elements of axis %u",
                      (long long)size, axis);
  }
  const int64_t first = -tn_clamp(before, -size, 0);
  const int64_t kept = tn_max(0, size - first + tn_clamp(after, -size, 0));
  if (kept == 0 && *padded > 0 && p->mode != CONSTANT) {
    return tn_invalid(call, "axis %u has no elements to pad with", axis);
  }
  p->axes[axis] = (padded_axis){first, kept, tn_clamp(before, 0, *padded)};
  return TN_OK;
}

static tn_status read_pad(const tn_call *call, padding *p) {
  const tn_view *axes = tn_input(call, 3);
  *p = no_padding(call->inputs[0], mode_of(call));
  const int64_t count = axes ? tn_min(axes->count, TN_MAX_RANK + 1) : p->shape.rank;
  TN_TRY(ref_check_vector(call, 1, "pads", 2 * count));
  TN_TRY(ref_check_scalar(call, 2, "constant_value"));
  const int64_t *pads = tn_in(call, 1, int64_t);
  uint32_t mask = 0;
  for (int64_t i = 0; i < count; i++) {
    uint32_t axis = 0;
    const int64_t named = axes ? tn_index_at(axes, i) : i;
    TN_TRY(tn_add_axis(call, named, p->shape.rank, &mask, &axis));
    TN_TRY(pad_axis(call, p, axis, pads[i], pads[count + i]));
  }
  return TN_OK;
}

// Tiling is padding at the end that wraps around.
static tn_status read_tile(const tn_call *call, padding *p) {
  *p = no_padding(call->inputs[0], WRAP);
  TN_TRY(ref_check_vector(call, 1, "repeats", p->shape.rank));
  for (uint32_t axis = 0; axis < p->shape.rank; axis++) {
    const int64_t factors[] = {p->shape.sizes[axis], tn_index_at(call->inputs[1], axis)};
    if (factors[1] < 0) {
      return tn_invalid(call, "'repeats' is negative for axis %u", axis);
    }
    TN_TRY(ref_product(call, factors, 2, &p->shape.sizes[axis]));
  }
  return TN_OK;
}

tn_status ref_read_padding(const tn_call *call, padding *p) {
  return tn_attr_of(call, "mode") ? read_pad(call, p) : read_tile(call, p);
}

static tn_status infer_padding(const tn_call *call) {
  padding p;
  TN_TRY(ref_read_padding(call, &p));
  return ref_set_output(call, 0, call->inputs[0]->dtype, &p.shape);
}

int64_t ref_padded_source(pad_mode mode, const padded_axis *axis, int64_t output) {
  const int64_t index = output - axis->before;
  if (index >= 0 && index < axis->kept) {
    return axis->first + index;
  }
  if (mode == CONSTANT) {
    return -1;
  }
  if (mode == EDGE || axis->kept <= 1) {
    return axis->first + (index < 0 ? 0 : axis->kept - 1);
  }
  const int64_t period = mode == WRAP ? axis->kept : 2 * (axis->kept - 1);
  const int64_t phase = (index % period + period) % period;
  return axis->first + (phase < axis->kept ? phase : period - phase);
}

// Fills the block of the output at `to`, whose axes from `axis` on remain, from that at `from`.
static void pad_block(const tn_call *call, const padding *p, uint32_t axis, int64_t to,
                      int64_t from) {
  const tn_view *x = call->inputs[0];
  const tn_view *y = call->outputs[0];
  if (axis == y->rank) {
    ref_copy(y, to, x, from, 1);
    return;
  }
  const padded_axis *own = &p->axes[axis];
  const int64_t to_stride = tn_view_span(y, axis + 1, y->rank);
  const int64_t from_stride = tn_view_span(x, axis + 1, x->rank);
  for (int64_t output = 0; output < y->shape[axis]; output++) {
    const int64_t source = ref_padded_source(p->mode, own, output);
    if (source < 0) {
      ref_fill(y, to + output * to_stride, to_stride, tn_input(call, 2));
    } else if (axis + 1 == y->rank && source == own->first && output >= own->before &&
               (p->mode == WRAP || output == own->before)) {
      const int64_t count = tn_min(own->kept, y->shape[axis] - output);
      ref_copy(y, to + output, x, from + source, count);
      output += count - 1;
    } else {
      pad_block(call, p, axis + 1, to + output * to_stride, from + source * from_stride);
    }
  }
}

static tn_status run_padding(const tn_call *call) {
  padding p;
  TN_TRY(ref_read_padding(call, &p));
  pad_block(call, &p, 0, 0, 0);
  return TN_OK;
}

static tn_status infer_trilu(const tn_call *call) {
  TN_TRY(ref_check_min_rank(call, 0, "input", 2));
  TN_TRY(ref_check_scalar(call, 1, "k"));
  return tn_set_output_like(call, 0, call->inputs[0]);
}

static tn_status run_trilu(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  const int64_t height = y->shape[y->rank - 2];
  const int64_t width = y->shape[y->rank - 1];
  const bool upper = tn_attr_int(call, "upper");
  const int64_t k = tn_input(call, 1) ? tn_clamp(tn_in(call, 1, int64_t)[0], -height, width) : 0;
  ref_copy(y, 0, call->inputs[0], 0, y->count);
  for (int64_t row = 0; row < y->count / width; row++) {
    const int64_t edge = tn_clamp(row % height + k + !upper, 0, width);
    ref_fill(y, row * width + (upper ? 0 : edge), upper ? edge : width - edge, NULL);
  }
  return TN_OK;
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "Pad", .infer = infer_padding, DECOMPOSED(SELECTS),
          .doc = "Adds elements at both ends of the axes: `pads` lists all beginnings, then all "
                 "ends. Negative pads remove elements, before any are added.",
          TN_INPUTS(IN("data", ref_all), OTHER("pads", ref_int64, TN_PORT_VALUE),
                    PORT("constant_value", ref_all, 'T', TN_PORT_OPTIONAL),
                    OTHER("axes", ref_indices, OPTIONAL_VALUE)),
          TN_OUTPUTS(OUT("output")),
          TN_ATTRS(CHOICE("mode", "constant", "constant|reflect|edge|wrap"))),
    TN_OP(.name = "Tile", .infer = infer_padding, DECOMPOSED(SELECTS),
          .doc = "Repeats the input, along each axis as many times as `repeats` says.",
          TN_INPUTS(IN("input", ref_all), OTHER("repeats", ref_int64, TN_PORT_VALUE)),
          TN_OUTPUTS(OUT("output"))),
    TN_OP(.name = "Trilu", .infer = infer_trilu, DECOMPOSED(SELECTS),
          .doc = "Keeps the upper or lower triangle of each matrix, from diagonal `k` on, and "
                 "zeroes the rest.",
          TN_INPUTS(IN("input", ref_all), OTHER("k", ref_int64, TN_PORT_OPTIONAL)),
          TN_OUTPUTS(OUT("output")), TN_ATTRS(INT("upper", 1))),
};
// clang-format on

static const tn_kernel_def kernels[] = {
    KERNEL("Pad", .run = run_padding),
    KERNEL("Tile", .run = run_padding),
    KERNEL("Trilu", .run = run_trilu),
};

const tn_manifest ref_pad = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
