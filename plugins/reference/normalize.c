// The normalisations: by batch, by instance, by layer, and across neighbouring channels.
#include "reference.h"

typedef struct moments {
  double mean;
  double inverse_deviation;
} moments;

static moments moments_of(const tn_call *call, const ref_number *values, int64_t count) {
  if (count == 0) {
    return (moments){NAN, NAN};
  }
  double sum = 0;
  for (int64_t k = 0; k < count; k++) {
    sum += values[k].f;
  }
  const double mean = sum / (double)count;
  double squares = 0;
  for (int64_t k = 0; k < count; k++) {
    squares += (values[k].f - mean) * (values[k].f - mean);
  }
  return (moments){mean, 1 / sqrt(squares / (double)count + tn_attr_float(call, "epsilon"))};
}

// A vector is a batch with one channel.
static int64_t channels_of(const tn_view *x) {
  return x->rank > 1 ? x->shape[1] : 1;
}

static tn_status infer_by_channel(const tn_call *call) {
  static const char *const names[] = {"scale", "B", "input_mean", "input_var"};
  if (tn_attr_int(call, "training_mode")) {
    return tn_fail(call, TN_UNSUPPORTED, "training mode is not supported");
  }
  const uint32_t least_rank = tn_input(call, 3) ? 1 : 3;
  TN_TRY(ref_check_min_rank(call, 0, "X", least_rank));
  for (uint32_t i = 0; i < TN_COUNT(names); i++) {
    TN_TRY(ref_check_vector(call, i + 1, names[i], channels_of(call->inputs[0])));
  }
  return tn_set_output_like(call, 0, call->inputs[0]);
}

static tn_status prepare_by_channel(tn_call *call) {
  const tn_view *x = call->inputs[0];
  return ref_reserve(call, 1, x->count > 0 ? tn_view_span(x, 2, x->rank) : 0);
}

static moments given_moments(const tn_call *call, int64_t channel) {
  const double variance = ref_get(call->inputs[4], channel).f;
  return (moments){ref_get(call->inputs[3], channel).f,
                   1 / sqrt(variance + tn_attr_float(call, "epsilon"))};
}

static tn_status run_by_channel(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const int64_t plane = tn_view_span(x, 2, x->rank);
  ref_number *values = call->scratch;
  for (int64_t first = 0; first < x->count; first += plane) {
    const int64_t channel = first / plane % channels_of(x);
    ref_load(x, first, 1, plane, values);
    const moments m =
        tn_input(call, 3) ? given_moments(call, channel) : moments_of(call, values, plane);
    const double scale = ref_get(call->inputs[1], channel).f;
    const double bias = ref_get(call->inputs[2], channel).f;
    for (int64_t k = 0; k < plane; k++) {
      values[k].f = (values[k].f - m.mean) * m.inverse_deviation * scale + bias;
    }
    ref_store(call->outputs[0], first, 1, plane, values);
  }
  return TN_OK;
}

// A weight may widen a normalised axis of size 1, as it does where the op is spelled out. Repeating
// the values along such an axis changes neither their mean nor their variance.
static tn_status widen_rows(const tn_call *call, uint32_t index, uint32_t first, tn_shape *shape) {
  const tn_view *weight = tn_input(call, index);
  if (!weight) {
    return TN_OK;
  }
  for (uint32_t back = 1; back <= weight->rank && back <= shape->rank - first; back++) {
    int64_t *size = &shape->sizes[shape->rank - back];
    if (*size == 1 && weight->shape[weight->rank - back] != 1) {
      *size = weight->shape[weight->rank - back];
      TN_TRY(ref_need_revision(call, 1));
    }
  }
  if (!tn_broadcasts_to(weight, shape->rank, shape->sizes)) {
    return tn_invalid(call, "%s does not broadcast to the shape of X", index == 1 ? "Scale" : "B");
  }
  return TN_OK;
}

static tn_status infer_layer(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  uint32_t first = 0;
  tn_dtype stash = 0;
  TN_TRY(tn_check_axis(call, tn_attr_int(call, "axis"), x->rank, &first));
  TN_TRY(ref_type_attr(call, "stash_type", ref_floats, &stash));
  tn_shape shape = ref_shape_of(x);
  TN_TRY(widen_rows(call, 1, first, &shape));
  TN_TRY(widen_rows(call, 2, first, &shape));
  tn_shape rows = ref_shape_of(x);
  for (uint32_t axis = first; axis < x->rank; axis++) {
    rows.sizes[axis] = 1;
  }
  TN_TRY(ref_set_output(call, 0, x->dtype, &shape));
  TN_TRY(ref_set_output(call, 1, stash, &rows));
  return ref_set_output(call, 2, stash, &rows);
}

static int64_t layer_length(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  return y->count > 0 ? tn_view_span(y, tn_axis(tn_attr_int(call, "axis"), y->rank), y->rank) : 0;
}

static tn_status prepare_layer(tn_call *call) {
  return ref_reserve(call, 2, tn_max(1, layer_length(call)));
}

static tn_status run_layer(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  const int64_t rows = tn_view_span(y, 0, tn_axis(tn_attr_int(call, "axis"), y->rank));
  const int64_t length = layer_length(call);
  ref_number *values = call->scratch;
  ref_number *operand = values + length;
  for (int64_t row = 0; row < rows; row++) {
    ref_load_broadcast(call->inputs[0], y, row * length, length, values);
    const moments m = moments_of(call, values, length);
    ref_load_broadcast(call->inputs[1], y, row * length, length, operand);
    for (int64_t k = 0; k < length; k++) {
      values[k].f = (values[k].f - m.mean) * m.inverse_deviation * operand[k].f;
    }
    if (tn_input(call, 2)) {
      ref_load_broadcast(call->inputs[2], y, row * length, length, operand);
      for (int64_t k = 0; k < length; k++) {
        values[k].f += operand[k].f;
      }
    }
    ref_store(y, row * length, 1, length, values);
    for (uint32_t i = 1; i < 3; i++) {
      if (tn_output(call, i)) {
        ref_put_real(call->outputs[i], row, i == 1 ? m.mean : m.inverse_deviation);
      }
    }
  }
  return TN_OK;
}

static tn_status infer_lrn(const tn_call *call) {
  TN_TRY(ref_check_min_rank(call, 0, "X", 3));
  if (tn_attr_int(call, "size") < 1) {
    return tn_invalid(call, "'size' must be at least 1");
  }
  return tn_set_output_like(call, 0, call->inputs[0]);
}

static tn_status prepare_lrn(tn_call *call) {
  return ref_reserve(call, 1, call->inputs[0]->count > 0 ? call->inputs[0]->shape[1] : 0);
}

static tn_status run_lrn(const tn_call *call) {
  const ref_axis_lines lines = ref_lines_along(call->inputs[0], 1);
  const int64_t size = tn_attr_int(call, "size");
  const double alpha = tn_attr_float(call, "alpha") / (double)size;
  const double beta = tn_attr_float(call, "beta");
  const double bias = tn_attr_float(call, "bias");
  ref_number *values = call->scratch;
  for (int64_t line = 0; line < lines.count; line++) {
    const int64_t start = ref_line_start(&lines, line, lines.length);
    ref_load(call->inputs[0], start, lines.step, lines.length, values);
    for (int64_t channel = 0; channel < lines.length; channel++) {
      const int64_t low = tn_max(0, channel - (size - 1) / 2);
      const int64_t end = tn_min(lines.length, channel + size / 2 + 1);
      const double squares = ref_dot(REF_REAL, values + low, values + low, end - low).f;
      ref_put_real(call->outputs[0], start + channel * lines.step,
                   values[channel].f / pow(bias + alpha * squares, beta));
    }
  }
  return TN_OK;
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "BatchNormalization", .infer = infer_by_channel, DECOMPOSED(COMPUTES),
          .doc = "(X - input_mean) / sqrt(input_var + epsilon) * scale + B, for each channel of "
                 "[N, C, ...]. Training mode is refused, so `momentum` has no effect.",
          TN_INPUTS(IN("X", ref_floats), PORT("scale", ref_floats, 'S', 0),
                    PORT("B", ref_floats, 'S', 0), PORT("input_mean", ref_floats, 'M', 0),
                    PORT("input_var", ref_floats, 'M', 0)),
          TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(FLOAT("epsilon", 1e-5), FLOAT("momentum", 0.9), INT("training_mode", 0))),
    TN_OP(.name = "InstanceNormalization", .infer = infer_by_channel, DECOMPOSED(COMPUTES),
          .doc = "Normalises each channel of each item of [N, C, ...] by its own mean and "
                 "variance, then applies the channel's scale and B.",
          TN_INPUTS(IN("input", ref_floats), IN("scale", ref_floats), IN("B", ref_floats)),
          TN_OUTPUTS(OUT("output")), TN_ATTRS(FLOAT("epsilon", 1e-5))),
    TN_OP(.name = "LayerNormalization", .infer = infer_layer, .revision = 1, DECOMPOSED(COMPUTES),
          .doc = "Normalises over the axes from `axis` on, then applies Scale and B, which "
                 "broadcast to X. From revision 1 they may widen a normalised axis of size 1. The "
                 "statistics have the type whose ONNX number is `stash_type`.",
          TN_INPUTS(IN("X", ref_floats), IN("Scale", ref_floats),
                    PORT("B", ref_floats, 'T', TN_PORT_OPTIONAL)),
          TN_OUTPUTS(OUT("Y"), OTHER("Mean", NULL, TN_PORT_OPTIONAL),
                     OTHER("InvStdDev", NULL, TN_PORT_OPTIONAL)),
          TN_ATTRS(INT("axis", -1), FLOAT("epsilon", 1e-5), INT("stash_type", 1))),
    TN_OP(.name = "LRN", .infer = infer_lrn, DECOMPOSED(COMPUTES),
          .doc = "X / (bias + alpha / size * s) ^ beta, where s sums the squares of `size` "
                 "neighbouring channels. An even size has one more after than before.",
          TN_INPUTS(IN("X", ref_floats)), TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(FLOAT("alpha", 1e-4), FLOAT("beta", 0.75), FLOAT("bias", 1),
                   REQUIRED("size", TN_ATTR_INT))),
};

static const tn_kernel_def kernels[] = {
    KERNEL("BatchNormalization", .prepare = prepare_by_channel, .run = run_by_channel),
    KERNEL("InstanceNormalization", .prepare = prepare_by_channel, .run = run_by_channel),
    KERNEL("LayerNormalization", .revision = 1, .prepare = prepare_layer, .run = run_layer),
    KERNEL("LRN", .prepare = prepare_lrn, .run = run_lrn),
};
// clang-format on

const tn_manifest ref_normalize = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
