// Normalisations, with the sum or the embeddings that come before them.
#include "contrib.h"

static tn_status set_statistics(const tn_call *call, uint32_t output, uint32_t first_axis) {
  tn_shape rows = ref_shape_of(call->inputs[0]);
  for (uint32_t axis = first_axis; axis < rows.rank; axis++) {
    rows.sizes[axis] = 1;
  }
  return ref_set_output(call, output, TN_FLOAT32, &rows);
}

static uint32_t first_axis(const tn_call *call) {
  return tn_axis(tn_attr_int(call, "axis"), call->inputs[0]->rank);
}

static tn_status infer_simplified(const tn_call *call) {
  TN_TRY(formula_infer_rms(call));
  return set_statistics(call, 1, first_axis(call));
}

static int32_t simplified(const tn_call *call) {
  if (tn_output(call, 1)) {
    pieces_give(call, 1,
                formula_inverse_rms(call, pieces_wide(call, 0),
                                    axes_from(first_axis(call), call->inputs[0]->rank)));
  }
  return PASSING("RMSNormalization", " axis epsilon stash_type ", 0, 1);
}

enum { SKIP = 1, GAMMA };
enum { MEAN = 1, INVERSE_DEVIATION, SUM };

static tn_status infer_skip(const tn_call *call) {
  const tn_shape shape = ref_shape_of(call->inputs[0]);
  TN_TRY(ref_check_min_rank(call, 0, "input", 1));
  TN_TRY(ref_check_broadcast(call, SKIP, "skip", &shape));
  for (uint32_t i = GAMMA; i < call->input_count; i++) {
    TN_TRY(CHECK_SHAPE(i, "gamma, beta or bias", shape.sizes[shape.rank - 1]));
  }
  TN_TRY(set_statistics(call, MEAN, shape.rank - 1));
  TN_TRY(set_statistics(call, INVERSE_DEVIATION, shape.rank - 1));
  TN_TRY(tn_set_output_like(call, SUM, call->inputs[0]));
  return tn_set_output_like(call, 0, call->inputs[0]);
}

// Models ask for the sum, and so for the statistics before it. Those have pieces of their own,
// which a plan drops if nothing reads them.
static int32_t skip_sum(const tn_call *call, uint32_t bias, bool is_centred) {
  const uint32_t last = 1U << (call->inputs[0]->rank - 1);
  const int32_t biased = pieces_add(call, pieces_wide(call, 0), pieces_wide(call, bias));
  const int32_t sum = OP("Add", biased, pieces_wide(call, SKIP));
  pieces_give(call, SUM, sum);
  if (tn_output(call, MEAN)) {
    const int32_t mean = pieces_reduce(call, "ReduceMean", sum, last);
    const int32_t centre = is_centred ? mean : OP("Mul", mean, NUMBER(mean, 0));
    pieces_give(call, MEAN, centre);
    pieces_give(call, INVERSE_DEVIATION, formula_inverse_rms(call, OP("Sub", sum, centre), last));
  }
  return sum;
}

static int32_t skip_layer(const tn_call *call) {
  enum { BETA = 3, BIAS };
  return PASSING("LayerNormalization", " epsilon ", skip_sum(call, BIAS, true),
                 pieces_wide(call, GAMMA), pieces_wide(call, BETA));
}

static int32_t skip_simplified(const tn_call *call) {
  enum { BIAS = 3 };
  return PASSING("RMSNormalization", " epsilon ", skip_sum(call, BIAS, false),
                 pieces_wide(call, GAMMA));
}

enum { WORDS, SEGMENTS, WORD_TABLE, POSITION_TABLE, SEGMENT_TABLE, SCALE, SHIFT, MASK, POSITIONS };

static tn_status infer_embed(const tn_call *call) {
  const tn_view *table = call->inputs[WORD_TABLE];
  const int64_t *sizes = call->inputs[WORDS]->shape;
  TN_TRY(CHECK_SHAPE(WORDS, "input_ids", -1, -1));
  TN_TRY(CHECK_SHAPE(WORD_TABLE, "word_embedding", -1, -1));
  TN_TRY(CHECK_SHAPE(SEGMENTS, "segment_ids", sizes[0], sizes[1]));
  TN_TRY(CHECK_SHAPE(POSITION_TABLE, "position_embedding", -1, table->shape[1]));
  TN_TRY(CHECK_SHAPE(SEGMENT_TABLE, "segment_embedding", -1, table->shape[1]));
  TN_TRY(CHECK_SHAPE(SCALE, "gamma", table->shape[1]));
  TN_TRY(CHECK_SHAPE(SHIFT, "beta", table->shape[1]));
  TN_TRY(CHECK_SHAPE(MASK, "mask", sizes[0], sizes[1]));
  TN_TRY(
      ref_check_broadcast(call, POSITIONS, "position_ids", &(tn_shape){2, {sizes[0], sizes[1]}}));
  if (!tn_input(call, SEGMENTS) != !tn_input(call, SEGMENT_TABLE)) {
    return tn_invalid(call, "'segment_ids' and 'segment_embedding' come together");
  }
  TN_TRY(SET_OUTPUT(1, TN_INT32, sizes[0]));
  TN_TRY(SET_OUTPUT(2, table->dtype, sizes[0], sizes[1], table->shape[1]));
  return SET_OUTPUT(0, table->dtype, sizes[0], sizes[1], table->shape[1]);
}

static int32_t look_up(const tn_call *call, int32_t table, int32_t indices) {
  return CAST(pieces_gather(call, table, indices, 0), TN_FLOAT32);
}

static int32_t embed(const tn_call *call) {
  const int64_t *sizes = call->inputs[WORDS]->shape;
  const int32_t positions = tn_input(call, POSITIONS) ? POSITIONS : pieces_iota(call, sizes[1]);
  const int32_t words = look_up(call, WORD_TABLE, WORDS);
  int32_t sum = OP("Add", words, look_up(call, POSITION_TABLE, positions));
  if (tn_input(call, SEGMENTS)) {
    sum = OP("Add", sum, look_up(call, SEGMENT_TABLE, SEGMENTS));
  }
  const int32_t lengths =
      tn_input(call, MASK)
          ? OP("ReduceSum", CAST(OP("Equal", MASK, NUMBER(MASK, 1)), TN_INT32), INTS(1))
          : pieces_zeros(call, TN_INT32, &(tn_shape){1, {sizes[0]}});
  pieces_give(call, 1, lengths);
  pieces_give(call, 2, sum);
  return PASSING("LayerNormalization", " epsilon ", sum, pieces_wide(call, SCALE),
                 pieces_wide(call, SHIFT));
}

// clang-format off
#define IDS(port, traits, text) HINTED(port, ref_int32, 0, traits, text)
#define SKIP_INPUTS \
  SHORT("input", 0, "[2, S, N+4]"), SHORT("skip", 0, "[2, S, N+4]"), SHORT("gamma", 0, "[N+4]")
#define SKIP_OP(op, function) \
  MICROSOFT(op), .infer = infer_skip, FORMULA(function, COMPUTES), \
  TN_OUTPUTS(OUT("output"), MAYBE_OUT("mean"), MAYBE_OUT("inv_std_var"), \
             MAYBE_OUT("input_skip_bias_sum")), \
  TN_ATTRS(FLOAT("epsilon", 1e-12))

static const tn_op_def ops[] = {
    TN_OP(.name = "SimplifiedLayerNormalization", .infer = infer_simplified,
          FORMULA(simplified, COMPUTES),
          .doc = "RMSNormalization. ONNX Runtime writes it without a domain.",
          RMS_INPUTS, TN_OUTPUTS(OUT("Y"), MAYBE_OUT("inv_std_var")), RMS_ATTRS),
    TN_OP(SKIP_OP("SkipLayerNormalization", skip_layer),
          .doc = "LayerNormalization of input + bias + skip, over the last axis.",
          TN_INPUTS(SKIP_INPUTS, SHORT("beta", TN_PORT_OPTIONAL, "[N+4]"),
                    SHORT("bias", TN_PORT_OPTIONAL, "[N+4]"))),
    TN_OP(SKIP_OP("SkipSimplifiedLayerNormalization", skip_simplified),
          .doc = "RMSNormalization of input + bias + skip, over the last axis.",
          TN_INPUTS(SKIP_INPUTS, SHORT("bias", TN_PORT_OPTIONAL, "[N+4]"))),
    TN_OP(MICROSOFT("EmbedLayerNormalization"), .infer = infer_embed, FORMULA(embed, COMPUTES),
          .doc = "LayerNormalization of the sum of BERT's embeddings. `mask_index` counts the ones "
                 "in each row of the mask.",
          TN_INPUTS(IDS("input_ids", 0, "[2, S] 0 to 19"),
                    IDS("segment_ids", TN_PORT_OPTIONAL, "[2, S] 0 to 1"),
                    SHORT("word_embedding", 0, "[20, N+4]"),
                    SHORT("position_embedding", 0, "[S, N+4]"),
                    SHORT("segment_embedding", TN_PORT_OPTIONAL, "[2, N+4]"),
                    SHORT("gamma", 0, "[N+4]"), SHORT("beta", 0, "[N+4]"),
                    IDS("mask", TN_PORT_OPTIONAL, "[2, S] 0 to 1"),
                    IDS("position_ids", TN_PORT_OPTIONAL, "[2, S] 0 to S-1")),
          TN_OUTPUTS(OUT("output"), MAYBE_OUT("mask_index"), MAYBE_OUT("embedding_sum")),
          TN_ATTRS(FLOAT("epsilon", 1e-12), NO_DEFAULT("mask_index_type", TN_ATTR_INT))),
};
// clang-format on

const tn_manifest contrib_normalizations = TN_PART(TN_OPS(ops));
