// The losses, which an evaluation computes too.
#include "../decompose/pieces.h"

enum { TARGETS = 1, WEIGHTS };

static tn_status infer(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  TN_TRY(ref_check_min_rank(call, 0, "input", 2));
  tn_shape shape = {x->rank - 1, {x->shape[0]}};
  memcpy(shape.sizes + 1, x->shape + 2, (x->rank - 2) * sizeof *shape.sizes);
  TN_TRY(ref_check_shape(call, TARGETS, "target", shape.sizes, shape.rank));
  TN_TRY(CHECK_SHAPE(WEIGHTS, "weight", x->shape[1]));
  shape.rank = tn_attr_is(call, "reduction", "none") ? shape.rank : 0;
  TN_TRY(tn_set_output_like(call, 1, x));
  return ref_set_output(call, 0, x->dtype, &shape);
}

// Zero for a target that is ignored.
static int32_t unless_ignored(const tn_call *call, int32_t targets, int32_t value) {
  if (!tn_attr_of(call, "ignore_index")) {
    return value;
  }
  return OP("Where", OP("Equal", targets, INTS(tn_attr_int(call, "ignore_index"))),
            NUMBER(value, 0), value);
}

static int32_t likelihood_loss(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  const int32_t targets = OP("Unsqueeze", CAST(TARGETS, TN_INT64), INTS(1));
  const tn_shape shape = tn_build_shape_of(call, targets);
  const int32_t classes = unless_ignored(call, targets, targets);
  const int32_t picked = WITH("GatherElements", (TN_INT_ATTR("axis", 1)), x, classes);
  const int32_t weights = tn_input(call, WEIGHTS)
                              ? pieces_gather(call, pieces_wide(call, WEIGHTS), classes, 0)
                              : pieces_expand(call, NUMBER(x, 1), &shape);
  const int32_t losses = unless_ignored(call, targets, OP("Mul", OP("Neg", picked), weights));
  tn_builder(call)->explain_refusal(call, "a target is none of the classes");
  if (tn_attr_is(call, "reduction", "none")) {
    return losses;
  }
  const int32_t sum = OP("ReduceSum", losses);
  return tn_attr_is(call, "reduction", "sum")
             ? sum
             : OP("Div", sum, OP("ReduceSum", unless_ignored(call, targets, weights)));
}

static int32_t cross_entropy(const tn_call *call) {
  const int32_t logarithms = WITH("LogSoftmax", (TN_INT_ATTR("axis", 1)), pieces_wide(call, 0));
  pieces_give(call, 1, logarithms);
  return PASSING("NegativeLogLikelihoodLoss", " reduction ignore_index ", logarithms, TARGETS,
                 pieces_wide(call, WEIGHTS));
}

// clang-format off
#define LOSS(op, function, first, second, third) \
  .name = (op), .infer = infer, FORMULA(function, COMPUTES), \
  TN_INPUTS(HINTED(first, ref_floats, 'T', 0, "[N, C, 3]"), \
            HINTED(second, ref_indices, 0, 0, "[N, 3] 0 to C-1"), \
            HINTED(third, ref_floats, 'T', TN_PORT_OPTIONAL, "[C] 0.25 to 4")), \
  TN_ATTRS(NO_DEFAULT("ignore_index", TN_ATTR_INT), CHOICE("reduction", "mean", "none|sum|mean"))

static const tn_op_def ops[] = {
    TN_OP(LOSS("NegativeLogLikelihoodLoss", likelihood_loss, "input", "target", "weight"),
          .doc = "Minus the element of [N, C, ...] that each target picks, times its class's "
                 "weight. The mean divides by the sum of those weights.",
          TN_OUTPUTS(OUT("loss"))),
    TN_OP(LOSS("SoftmaxCrossEntropyLoss", cross_entropy, "scores", "labels", "weights"),
          .doc = "NegativeLogLikelihoodLoss of the LogSoftmax over the classes.",
          TN_OUTPUTS(OUT("output"), MAYBE_OUT("log_prob"))),
};
// clang-format on

const tn_manifest ref_losses = TN_PART(TN_OPS(ops));
