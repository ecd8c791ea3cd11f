// Normalisations that are formulas of others.
#include "formulas.h"

tn_status formula_infer_rms(const tn_call *call) {
  const tn_shape shape = ref_shape_of(call->inputs[0]);
  TN_TRY(tn_check_axis(call, tn_attr_int(call, "axis"), shape.rank, &(uint32_t){0}));
  TN_TRY(ref_type_attr(call, "stash_type", ref_floats, &(tn_dtype){0}));
  TN_TRY(ref_check_broadcast(call, 1, "scale", &shape));
  return ref_set_output(call, 0, call->inputs[1]->dtype, &shape);
}

int32_t formula_inverse_rms(const tn_call *call, int32_t x, uint32_t axes) {
  const int32_t mean_square = pieces_reduce(call, "ReduceMean", OP("Mul", x, x), axes);
  return OP("Reciprocal",
            OP("Sqrt", OP("Add", mean_square, NUMBER(x, tn_attr_float(call, "epsilon")))));
}

static int32_t rms_normalization(const tn_call *call) {
  const uint32_t rank = call->inputs[0]->rank;
  const int32_t x = pieces_wide(call, 0);
  const int32_t scale = pieces_wide(call, 1);
  const int32_t inverse =
      formula_inverse_rms(call, x, axes_from(tn_axis(tn_attr_int(call, "axis"), rank), rank));
  return OP("Mul", CAST_LIKE(OP("Mul", x, inverse), scale), scale);
}

static tn_status infer_groups(const tn_call *call) {
  int64_t groups = 0;
  TN_TRY(ref_check_min_rank(call, 0, "X", 2));
  TN_TRY(ref_count_attr(call, "num_groups", 1, &groups));
  const int64_t channels = call->inputs[0]->shape[1];
  if (channels % groups != 0) {
    return tn_invalid(call, "'num_groups' does not divide the %lld channels", (long long)channels);
  }
  TN_TRY(CHECK_SHAPE(1, "scale", channels));
  TN_TRY(CHECK_SHAPE(2, "bias", channels));
  return tn_set_output_like(call, 0, call->inputs[0]);
}

static int32_t group_normalization(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const int64_t groups = tn_attr_int(call, "num_groups");
  const int32_t grouped = RESHAPE(pieces_wide(call, 0), x->shape[0], groups, -1);
  const tn_shape each = {1, {groups}};
  const int32_t standard = PASSING("InstanceNormalization", " epsilon ", grouped,
                                   pieces_expand(call, NUMBER(grouped, 1), &each),
                                   pieces_expand(call, NUMBER(grouped, 0), &each));
  const int32_t scaled = OP("Mul", pieces_reshape(call, standard, x->shape, x->rank),
                            pieces_along(call, pieces_wide(call, 1), 1, x->rank));
  return OP("Add", scaled, pieces_along(call, pieces_wide(call, 2), 1, x->rank));
}

static tn_status infer_mean_variance(const tn_call *call) {
  TN_TRY(ref_axes_attr(call, &(uint32_t){0}));
  return tn_set_output_like(call, 0, call->inputs[0]);
}

static int32_t mean_variance(const tn_call *call) {
  uint32_t axes = 0;
  (void)ref_axes_attr(call, &axes); // `infer` has checked them
  const int32_t x = pieces_wide(call, 0);
  const int32_t centred = OP("Sub", x, pieces_reduce(call, "ReduceMean", x, axes));
  const int32_t variance = pieces_reduce(call, "ReduceMean", OP("Mul", centred, centred), axes);
  return OP("Div", centred,
            OP("Add", OP("Sqrt", variance), NUMBER(x, tn_attr_float(call, "epsilon"))));
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "RMSNormalization", .infer = formula_infer_rms,
          FORMULA(rms_normalization, COMPUTES),
          .doc = "X / sqrt(mean(X * X) + epsilon) * scale, over the axes from `axis` on, in the "
                 "type of the scale.",
          RMS_INPUTS, TN_OUTPUTS(OUT("Y")), RMS_ATTRS),
    TN_OP(.name = "GroupNormalization", .infer = infer_groups,
          FORMULA(group_normalization, COMPUTES),
          .doc = "Normalises each group of channels of each item of [N, C, ...], then applies each "
                 "channel's scale and bias.",
          TN_INPUTS(HINTED("X", ref_floats, 'T', 0, "[2, 4*G, 5, W]"),
                    HINTED("scale", ref_floats, 'T', 0, "[4*G]"),
                    HINTED("bias", ref_floats, 'T', 0, "[4*G]")),
          TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(HINTED_REQUIRED("num_groups", TN_ATTR_INT, "G"), FLOAT("epsilon", 1e-5),
                   HINTED_INT("stash_type", 1, "1"))),
    TN_OP(.name = "MeanVarianceNormalization", .infer = infer_mean_variance,
          FORMULA(mean_variance, COMPUTES),
          .doc = "(X - mean) / (sqrt(variance) + epsilon), over the axes; over all if the list is "
                 "empty.",
          TN_INPUTS(HINTED("X", ref_floats, 'T', 0, "[2, C, 5, W]")), TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(TN_ATTR(.name = "axes", .type = TN_ATTR_INTS, .ints = (const int64_t[]){0, 2, 3},
                           .count = 3),
                   FLOAT("epsilon", 1e-9))),
};
// clang-format on

const tn_manifest ref_normalizations = TN_PART(TN_OPS(ops));
