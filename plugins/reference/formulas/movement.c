// Ops that rearrange or make elements, as formulas of others.
#include "../decompose/pieces.h"

static tn_status infer_depth_to_space(const tn_call *call) {
  const int64_t *sizes = call->inputs[0]->shape;
  int64_t block = 0;
  int64_t height = 0;
  int64_t width = 0;
  TN_TRY(CHECK_SHAPE(0, "input", -1, -1, -1, -1));
  TN_TRY(ref_count_attr(call, "blocksize", 1, &block));
  if (sizes[1] % (block * block) != 0) {
    return tn_invalid(call, "the square of 'blocksize' does not divide the channels");
  }
  TN_TRY(PRODUCT_OF(&height, sizes[2], block));
  TN_TRY(PRODUCT_OF(&width, sizes[3], block));
  return SET_OUTPUT(0, call->inputs[0]->dtype, sizes[0], sizes[1] / (block * block), height, width);
}

static int32_t depth_to_space(const tn_call *call) {
  const int64_t *sizes = call->inputs[0]->shape;
  const int64_t block = tn_attr_int(call, "blocksize");
  const int64_t channels = call->outputs[0]->shape[1];
  if (tn_attr_is(call, "mode", "DCR")) {
    return TRANSPOSE(RESHAPE(0, sizes[0], block, block, channels, sizes[2], sizes[3]), 0, 3, 4, 1,
                     5, 2);
  }
  return TRANSPOSE(RESHAPE(0, sizes[0], channels, block, block, sizes[2], sizes[3]), 0, 1, 4, 2, 5,
                   3);
}

static tn_status infer_space_to_depth(const tn_call *call) {
  const int64_t *sizes = call->inputs[0]->shape;
  int64_t block = 0;
  int64_t channels = 0;
  TN_TRY(CHECK_SHAPE(0, "input", -1, -1, -1, -1));
  TN_TRY(ref_count_attr(call, "blocksize", 1, &block));
  if (sizes[2] % block != 0 || sizes[3] % block != 0) {
    return tn_invalid(call, "'blocksize' does not divide the height and the width");
  }
  TN_TRY(PRODUCT_OF(&channels, sizes[1], block, block));
  return SET_OUTPUT(0, call->inputs[0]->dtype, sizes[0], channels, sizes[2] / block,
                    sizes[3] / block);
}

static int32_t space_to_depth(const tn_call *call) {
  const int64_t *sizes = call->inputs[0]->shape;
  const int64_t block = tn_max(1, tn_attr_int(call, "blocksize"));
  const int32_t blocks =
      RESHAPE(0, sizes[0], sizes[1], sizes[2] / block, block, sizes[3] / block, block);
  return tn_attr_is(call, "mode", "DCR") ? TRANSPOSE(blocks, 0, 3, 5, 1, 2, 4)
                                         : TRANSPOSE(blocks, 0, 1, 3, 5, 2, 4);
}

static tn_status infer_crop_pad(const tn_call *call) {
  const tn_attr *axes = tn_attr_of(call, "axes");
  tn_shape shape = ref_shape_of(call->inputs[0]);
  tn_shape wanted;
  TN_TRY(ref_check_vector(call, 1, "shape", axes ? axes->count : shape.rank));
  TN_TRY(ref_read_shape(call, call->inputs[1], 0, &wanted));
  uint32_t mask = 0;
  for (uint32_t i = 0; i < wanted.rank; i++) {
    const int64_t named = axes ? axes->ints[i] : i;
    uint32_t axis = 0;
    TN_TRY(tn_add_axis(call, named, shape.rank, &mask, &axis));
    shape.sizes[axis] = wanted.sizes[i];
  }
  return ref_set_output(call, 0, call->inputs[0]->dtype, &shape);
}

// A negative pad crops, and either way the odd element is at the end.
static int32_t crop_pad(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  int64_t pads[2 * TN_MAX_RANK];
  for (uint32_t axis = 0; axis < x->rank; axis++) {
    const int64_t growth = call->outputs[0]->shape[axis] - x->shape[axis];
    pads[axis] = growth / 2;
    pads[x->rank + axis] = growth - growth / 2;
  }
  return OP("Pad", 0, tn_build_ints(call, pads, 2 * (int64_t)x->rank));
}

static tn_status infer_eye(const tn_call *call) {
  tn_dtype dtype = call->inputs[0]->dtype;
  TN_TRY(CHECK_SHAPE(0, "input", -1, -1));
  if (tn_attr_of(call, "dtype")) {
    TN_TRY(ref_type_attr(call, "dtype", ref_all, &dtype));
  }
  return ref_set_output_type(call, 0, dtype);
}

static int32_t eye(const tn_call *call) {
  const int64_t *sizes = call->inputs[0]->shape;
  const int32_t rows = RESHAPE(pieces_iota(call, sizes[0]), sizes[0], 1);
  return OP("Equal", OP("Sub", pieces_iota(call, sizes[1]), rows), INTS(tn_attr_int(call, "k")));
}

static tn_status infer_one_hot(const tn_call *call) {
  const tn_view *indices = call->inputs[0];
  uint32_t added = 0;
  TN_TRY(ref_check_scalar(call, 1, "depth"));
  TN_TRY(CHECK_SHAPE(2, "values", 2));
  TN_TRY(tn_check_axis(call, tn_attr_int(call, "axis"), indices->rank + 1, &added));
  const double depth = ref_get_real(call->inputs[1], 0);
  if (!(depth >= 1 && depth < 0x1p53) || indices->rank == TN_MAX_RANK) {
    return tn_invalid(call, "'depth' must be positive, and the result's rank at most %d",
                      TN_MAX_RANK);
  }
  tn_shape shape = {.rank = indices->rank + 1};
  for (uint32_t axis = 0; axis < shape.rank; axis++) {
    shape.sizes[axis] = axis == added ? (int64_t)depth : indices->shape[axis - (axis > added)];
  }
  return ref_set_output(call, 0, call->inputs[2]->dtype, &shape);
}

static int32_t one_hot(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  const uint32_t axis = tn_axis(tn_attr_int(call, "axis"), y->rank);
  const int32_t given = OP("Unsqueeze", CAST(0, TN_INT64), INTS(axis));
  const int32_t index = OP("Where", OP("Less", given, NUMBER(given, 0)),
                           OP("Add", given, INTS(y->shape[axis])), given);
  const int32_t is_on =
      OP("Equal", index, pieces_along(call, pieces_iota(call, y->shape[axis]), axis, y->rank));
  return OP("Where", is_on, pieces_slice(call, 2, 0, 1, 1), pieces_slice(call, 2, 0, 0, 1));
}

static tn_status infer_reverse(const tn_call *call) {
  const int64_t batch_axis = tn_attr_int(call, "batch_axis");
  TN_TRY(ref_check_min_rank(call, 0, "input", 2));
  if ((batch_axis != 0 && batch_axis != 1) || tn_attr_int(call, "time_axis") != 1 - batch_axis) {
    return tn_invalid(call, "of 'batch_axis' and 'time_axis', one is 0 and the other 1");
  }
  TN_TRY(CHECK_SHAPE(1, "sequence_lens", call->inputs[0]->shape[batch_axis]));
  return tn_set_output_like(call, 0, call->inputs[0]);
}

static int32_t reverse_sequence(const tn_call *call) {
  const tn_shape shape = ref_shape_of(call->inputs[0]);
  const uint32_t time = (uint32_t)tn_attr_int(call, "time_axis");
  const int32_t steps = pieces_along(call, pieces_iota(call, shape.sizes[time]), time, shape.rank);
  const int32_t lengths = pieces_along(call, 1, 1 - time, shape.rank);
  const int32_t mirrored = OP("Sub", OP("Sub", lengths, INTS(1)), steps);
  const int32_t sources = OP("Where", OP("Less", steps, lengths), mirrored, steps);
  tn_builder(call)->explain_refusal(call, "a sequence is longer than the time axis");
  return WITH("GatherElements", (TN_INT_ATTR("axis", time)), 0,
              pieces_expand(call, sources, &shape));
}

// clang-format off
#define BLOCK_ATTRS \
  TN_ATTRS(HINTED_REQUIRED("blocksize", TN_ATTR_INT, "2"), CHOICE("mode", "DCR", "DCR|CRD"))

static const tn_op_def ops[] = {
    TN_OP(.name = "DepthToSpace", .infer = infer_depth_to_space, FORMULA(depth_to_space, SELECTS),
          .doc = "Turns channels of [N, C, H, W] into square blocks of pixels. A block's channels "
                 "are neighbours in the mode CRD, and far apart in DCR.",
          TN_INPUTS(HINTED("input", ref_all, 'T', 0, "[2, 4*C, H, W]")), TN_OUTPUTS(OUT("output")),
          BLOCK_ATTRS),
    TN_OP(.name = "SpaceToDepth", .infer = infer_space_to_depth, FORMULA(space_to_depth, SELECTS),
          .doc = "The inverse of DepthToSpace.",
          TN_INPUTS(HINTED("input", ref_all, 'T', 0, "[2, C, 2*H, 2*W]")),
          TN_OUTPUTS(OUT("output")), BLOCK_ATTRS),
    TN_OP(.name = "CenterCropPad", .infer = infer_crop_pad, FORMULA(crop_pad, SELECTS),
          .doc = "Crops the axes, or pads them with zeros, equally at both ends. An odd element is "
                 "at the far end.",
          TN_INPUTS(HINTED("input_data", ref_all, 'T', 0, "[H, W]"),
                    HINTED("shape", ref_indices, 0, TN_PORT_VALUE, "[2] 1 to 20")),
          TN_OUTPUTS(OUT("output_data")), TN_ATTRS(NO_DEFAULT("axes", TN_ATTR_INTS))),
    TN_OP(.name = "EyeLike", .infer = infer_eye, FORMULA(eye, 0),
          .doc = "A matrix of the input's shape, with ones on diagonal `k` and else zeros.",
          TN_INPUTS(HINTED("input", ref_all, 'T', TN_PORT_SHAPE_ONLY, "[H, W]")),
          TN_OUTPUTS(OUT("output")), TN_ATTRS(NO_DEFAULT("dtype", TN_ATTR_INT), INT("k", 0))),
    TN_OP(.name = "OneHot", .infer = infer_one_hot, FORMULA(one_hot, 0),
          .doc = "Adds an axis of size `depth`, with values[1] at each index and values[0] "
                 "elsewhere. A negative index counts from the end; one out of range marks nothing.",
          TN_INPUTS(HINTED("indices", ref_numbers, 0, 0, "0 to 9"),
                    HINTED("depth", ref_numbers, 0, TN_PORT_VALUE, "[] 1 to 12"),
                    HINTED("values", ref_all, 0, 0, "[2]")),
          TN_OUTPUTS(OUT("output")), TN_ATTRS(INT("axis", -1))),
    TN_OP(.name = "ReverseSequence", .infer = infer_reverse, FORMULA(reverse_sequence, SELECTS),
          .doc = "Reverses the first `sequence_lens` steps of each item.",
          TN_INPUTS(HINTED("input", ref_all, 'T', 0, "[T, N, 3]"),
                    HINTED("sequence_lens", ref_int64, 0, 0, "[N] 0 to T")),
          TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(HINTED_INT("batch_axis", 1, "1"), HINTED_INT("time_axis", 0, "0"))),
};
// clang-format on

const tn_manifest ref_movement = TN_PART(TN_OPS(ops));
