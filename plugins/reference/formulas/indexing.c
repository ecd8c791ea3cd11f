// Gathers and scatters that are formulas of Gather and ScatterND.
#include "../decompose/pieces.h"

static tn_status infer_gather(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const tn_view *indices = call->inputs[1];
  const int64_t shared = tn_attr_int(call, "batch_dims");
  if (shared < 0 || shared >= x->rank || shared >= indices->rank) {
    return tn_invalid(call, "'batch_dims' must be less than the ranks of both inputs");
  }
  if (memcmp(x->shape, indices->shape, (size_t)shared * sizeof *x->shape) != 0) {
    return tn_invalid(call, "the batch axes of 'data' and 'indices' differ");
  }
  tn_shape shape = ref_shape_of(indices);
  const int64_t depth = shape.sizes[--shape.rank];
  if (depth > x->rank - shared || shape.rank + x->rank - shared - depth > TN_MAX_RANK) {
    return tn_invalid(call, "each index has %lld parts, which does not suit the rank of 'data'",
                      (long long)depth);
  }
  for (int64_t axis = shared + depth; axis < x->rank; axis++) {
    shape.sizes[shape.rank++] = x->shape[axis];
  }
  return ref_set_output(call, 0, x->dtype, &shape);
}

// The indexed axes become one. Looking each part up, and not multiplying it, checks it.
static int32_t gather_nd(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const tn_view *indices = call->inputs[1];
  const uint32_t shared = (uint32_t)tn_attr_int(call, "batch_dims");
  const uint32_t end = shared + (uint32_t)indices->shape[indices->rank - 1];
  const int64_t items = tn_view_span(x, 0, shared);
  const int64_t picks = tn_view_span(indices, shared, indices->rank - 1);
  const int32_t parts = RESHAPE(1, items, picks, end - shared);
  int32_t positions =
      RESHAPE(OP("Mul", pieces_iota(call, items), INTS(tn_view_span(x, shared, end))), items, 1, 1);
  for (uint32_t axis = shared; axis < end; axis++) {
    const int32_t starts =
        OP("Mul", pieces_iota(call, x->shape[axis]), INTS(tn_view_span(x, axis + 1, end)));
    positions = OP("Add", positions,
                   pieces_gather(call, starts, pieces_slice(call, parts, 2, axis - shared, 1), 0));
  }
  return pieces_gather(call, RESHAPE(0, tn_view_span(x, 0, end), tn_view_span(x, end, x->rank)),
                       pieces_expand(call, positions, &(tn_shape){3, {items, picks, 1}}), 0);
}

static tn_status infer_scatter(const tn_call *call) {
  TN_TRY(ref_check_element_indices(call));
  TN_TRY(ref_check_shape(call, 2, "updates", call->inputs[1]->shape, call->inputs[1]->rank));
  if (call->inputs[0]->dtype == TN_BOOL && tn_attr_is(call, "reduction", "mean")) {
    return tn_invalid(call, "booleans have no mean");
  }
  return tn_set_output_like(call, 0, call->inputs[0]);
}

static int32_t scatter_elements(const tn_call *call) {
  const int64_t count = call->inputs[1]->count;
  return PASSING("ScatterND", " reduction ", RESHAPE(0, call->inputs[0]->count),
                 RESHAPE(pieces_element_positions(call), count, 1), RESHAPE(2, count));
}

static tn_status infer_unpool(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  tn_window w;
  tn_shape shape = ref_shape_of(x);
  TN_TRY(ref_check_shape(call, 1, "I", x->shape, x->rank));
  TN_TRY(tn_conv_transpose_window(call, call, x, NULL, &w));
  memcpy(shape.sizes + 2, w.output, w.rank * sizeof *shape.sizes);
  TN_TRY(ref_check_vector(call, 2, "output_shape", x->rank));
  if (tn_input(call, 2)) {
    TN_TRY(ref_read_shape(call, call->inputs[2], 0, &shape));
  }
  return ref_set_output(call, 0, x->dtype, &shape);
}

static int32_t max_unpool(const tn_call *call) {
  const int64_t count = call->inputs[0]->count;
  const int32_t zeros =
      pieces_zeros(call, call->inputs[0]->dtype, &(tn_shape){1, {call->outputs[0]->count}});
  return OP("ScatterND", zeros, RESHAPE(1, count, 1), RESHAPE(0, count));
}

// The window that would cut Col2Im's image into its columns.
static tn_status read_blocks(const tn_call *call, tn_window *w) {
  tn_shape image;
  tn_shape block;
  *w = (tn_window){0};
  TN_TRY(ref_read_shape(call, call->inputs[1], 0, &image));
  TN_TRY(ref_read_shape(call, call->inputs[2], 0, &block));
  if (image.rank != block.rank || image.rank > TN_WINDOW_RANK) {
    return tn_invalid(call, "'image_shape' and 'block_shape' must have one length, of at most %d",
                      TN_WINDOW_RANK);
  }
  int64_t sizes[2][TN_MAX_RANK] = {{1, 1}, {1, 1}};
  memcpy(sizes[0] + 2, image.sizes, image.rank * sizeof *image.sizes);
  memcpy(sizes[1] + 2, block.sizes, block.rank * sizeof *block.sizes);
  const tn_view x = {.rank = image.rank + 2, .shape = sizes[0]};
  const tn_view filter = {.rank = image.rank + 2, .shape = sizes[1]};
  return tn_conv_window(call, call, &x, &filter, w);
}

static tn_status infer_columns(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  tn_window w;
  int64_t taps = 0;
  int64_t blocks = 0;
  TN_TRY(read_blocks(call, &w));
  TN_TRY(ref_product(call, w.kernel, w.rank, &taps));
  TN_TRY(ref_product(call, w.output, w.rank, &blocks));
  TN_TRY(CHECK_SHAPE(0, "input", -1, -1, blocks));
  if (x->shape[1] % taps != 0) {
    return tn_invalid(call, "the second size of 'input' is no multiple of a block's %lld elements",
                      (long long)taps);
  }
  tn_shape shape = {w.rank + 2, {x->shape[0], x->shape[1] / taps}};
  memcpy(shape.sizes + 2, w.input, w.rank * sizeof *shape.sizes);
  return ref_set_output(call, 0, x->dtype, &shape);
}

// What falls into the padding goes to one more pixel, at the end.
static void block_pixels(const void *data, int64_t block, ref_number *entries, int64_t taps) {
  const tn_window *w = data;
  const int64_t pixels = tn_view_span(&(tn_view){.shape = w->input}, 0, w->rank);
  for (int64_t tap = 0; tap < taps; tap++) {
    const int64_t pixel = ref_window_source(w, false, block, tap);
    entries[tap].i = pixel < 0 ? pixels : pixel;
  }
}

static int32_t columns_to_image(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const tn_view *y = call->outputs[0];
  tn_window w;
  if (read_blocks(call, &w) != TN_OK) {
    return PIECES_DECLINED;
  }
  const int64_t planes = tn_view_span(y, 0, 2);
  const int64_t pixels = y->count / planes;
  const int32_t targets =
      pieces_table(call, TN_INT64, x->shape[1] / y->shape[1], x->shape[2], block_pixels, &w);
  if (targets == PIECES_DECLINED) {
    return PIECES_DECLINED;
  }
  const int32_t updates = TRANSPOSE(RESHAPE(pieces_wide(call, 0), planes, x->count / planes), 1, 0);
  const int32_t zeros =
      pieces_expand(call, NUMBER(updates, 0), &(tn_shape){2, {pixels + 1, planes}});
  const int32_t sums = WITH("ScatterND", (TN_STRING_ATTR("reduction", "add")), zeros,
                            RESHAPE(targets, x->count / planes, 1), updates);
  return TRANSPOSE(pieces_slice(call, sums, 0, 0, pixels), 1, 0);
}

static tn_status infer_grouped(const tn_call *call) {
  const tn_view *weights = call->inputs[1];
  const bool is_flipped = tn_attr_int(call, "transB");
  TN_TRY(CHECK_SHAPE(1, "weights", -1, -1, -1));
  TN_TRY(CHECK_SHAPE(0, "input", -1, weights->shape[1 + is_flipped]));
  TN_TRY(CHECK_SHAPE(2, "group_indices", call->inputs[0]->shape[0], -1));
  TN_TRY(CHECK_SHAPE(3, "bias", weights->shape[0], weights->shape[2 - is_flipped]));
  return SET_OUTPUT(0, weights->dtype, call->inputs[2]->shape[0], call->inputs[2]->shape[1],
                    weights->shape[2 - is_flipped]);
}

static int32_t oriented(const tn_call *call, int32_t weights) {
  return tn_attr_int(call, "transB") ? pieces_flip_matrices(call, weights) : weights;
}

// A few rows gather their matrices. Many meet all the matrices, and then pick their results.
static int32_t grouped_product(const tn_call *call) {
  const int64_t *sizes = call->outputs[0]->shape;
  const int64_t groups = call->inputs[1]->shape[0];
  const int32_t x = pieces_wide(call, 0);
  int32_t y = TN_BUILD_ABSENT;
  if (sizes[0] * sizes[1] <= groups) {
    const int32_t chosen = oriented(call, CAST_LIKE(pieces_gather(call, 1, 2, 0), x));
    y = pieces_reshape(call,
                       OP("MatMul", RESHAPE(x, sizes[0], 1, 1, call->inputs[0]->shape[1]), chosen),
                       sizes, 3);
  } else {
    const int32_t all = TRANSPOSE(OP("MatMul", x, oriented(call, pieces_wide(call, 1))), 1, 0, 2);
    y = WITH("GatherND", (TN_INT_ATTR("batch_dims", 1)), all, RESHAPE(2, sizes[0], sizes[1], 1));
  }
  return tn_input(call, 3) ? OP("Add", y, pieces_gather(call, pieces_wide(call, 3), 2, 0)) : y;
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "GatherND", .infer = infer_gather, FORMULA(gather_nd, SELECTS),
          .doc = "The slices of `data` that the last axis of `indices` names, within each item of "
                 "the first `batch_dims` axes." INDEX_RULE,
          TN_INPUTS(HINTED("data", ref_all, 'T', 0, "[2, N, N, W]"),
                    HINTED("indices", ref_indices, 0, 0, "[2, M, 2] -1 to 0")),
          TN_OUTPUTS(OUT("output")), TN_ATTRS(INT("batch_dims", 0))),
    TN_OP(.name = "ScatterElements", .infer = infer_scatter, FORMULA(scatter_elements, COMPUTES),
          .doc = "A copy of `data` in which `updates` replace, or combine with, the elements that "
                 "GatherElements would read." INDEX_RULE,
          TN_INPUTS(HINTED("data", ref_all, 'T', 0, "[N, W]"),
                    HINTED("indices", ref_indices, 0, 0, "[1, W] -N to N-1"),
                    HINTED("updates", ref_all, 'T', 0, "[1, W]")),
          TN_OUTPUTS(OUT("output")),
          TN_ATTRS(HINTED_INT("axis", 0, "0"),
                   CHOICE("reduction", "none", "none|add|mul|max|min|mean"))),
    TN_OP(.name = "MaxUnpool", .infer = infer_unpool, FORMULA(max_unpool, SELECTS),
          .doc = "Zeros, with each element of X at its position `I` in all of the output, as "
                 "MaxPool's indices give it.",
          TN_INPUTS(IN("X", ref_floats), OTHER("I", ref_int64, 0),
                    OTHER("output_shape", ref_int64, OPTIONAL_VALUE)),
          TN_OUTPUTS(OUT("output")),
          TN_ATTRS(REQUIRED("kernel_shape", TN_ATTR_INTS), NO_DEFAULT("pads", TN_ATTR_INTS),
                   NO_DEFAULT("strides", TN_ATTR_INTS))),
    TN_OP(.name = "Col2Im", .infer = infer_columns, FORMULA(columns_to_image, COMPUTES),
          .doc = "Adds the columns [N, C * block, positions] of a sliding window up into an image.",
          TN_INPUTS(HINTED("input", ref_numbers, 'T', 0, "[N, 4*C, 9]"),
                    HINTED("image_shape", ref_int64, 0, TN_PORT_VALUE, "[2] 4"),
                    HINTED("block_shape", ref_int64, 0, TN_PORT_VALUE, "[2] 2")),
          TN_OUTPUTS(OUT("output")),
          TN_ATTRS(NO_DEFAULT("dilations", TN_ATTR_INTS), NO_DEFAULT("pads", TN_ATTR_INTS),
                   NO_DEFAULT("strides", TN_ATTR_INTS))),
    TN_OP(.name = "GroupedMatMul", .infer = infer_grouped, FORMULA(grouped_product, COMPUTES),
          .doc = "Multiplies each row of [M, K] by the matrices of [G, K, N] that its row of "
                 "`group_indices` names, and adds their biases.",
          TN_INPUTS(HINTED("input", ref_floats, 'T', 0, "[M, K]"),
                    HINTED("weights", ref_floats, 'T', 0, "[4, K, K]"),
                    HINTED("group_indices", ref_indices, 0, 0, "[M, 2] 0 to 3"),
                    HINTED("bias", ref_floats, 'T', TN_PORT_OPTIONAL, "[4, K]")),
          TN_OUTPUTS(OUT("output")), TN_ATTRS(INT("transB", 0))),
};
// clang-format on

const tn_manifest ref_indexing = TN_PART(TN_OPS(ops));
