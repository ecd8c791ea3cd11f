// Respells a Gather from a quantised table, so that only the slices which it picks are dequantised.
#include "decompose/pieces.h"
#include "narrow.h"

enum { VALUES, SCALE, ZERO_POINT };

// The inputs and the granularity of a DequantizeLinear.
typedef struct quantized {
  int32_t values, scale, zero_point;
  uint32_t axis;
  int64_t block;
} quantized;

static void pick_parameters(const tn_call *call, quantized *q, int32_t picks, uint32_t axis) {
  q->scale = pieces_gather(call, q->scale, picks, axis);
  if (q->zero_point != TN_BUILD_ABSENT) {
    q->zero_point = pieces_gather(call, q->zero_point, picks, axis);
  }
}

// `picks` is a vector, so every axis keeps its place.
static quantized pick(const tn_call *call, quantized q, int32_t picks, uint32_t axis) {
  const tn_shape table = ref_shape_of(call->inputs[0]);
  const tn_shape scales = tn_build_shape_of(call, q.scale);
  q.values =
      pieces_unpaired(call, pieces_gather(call, q.values, picks, axis), ref_row_length(&table));
  q.zero_point = pieces_unpaired(call, q.zero_point, ref_row_length(&scales));
  if (ref_view_of_shape(&scales).count == 1) {
    q.block = 0;
  } else if (q.block == 0 && q.axis == axis) {
    pick_parameters(call, &q, picks, 0);
  } else if (q.block != 0 && q.axis != axis) {
    pick_parameters(call, &q, picks, axis);
  } else if (q.block != 0) {
    // Looking the blocks up, and not dividing the indices, counts negative ones from the end.
    const int32_t blocks = OP("Div", pieces_iota(call, table.sizes[axis]), INTS(q.block));
    pick_parameters(call, &q, pieces_gather(call, blocks, picks, 0), axis);
    q.block = 1;
  }
  return q;
}

tn_status ref_simplify_gather(const tn_call *call) {
  const tn_view *table = call->inputs[0];
  const tn_view *y = call->outputs[0];
  const tn_node *source = tn_builder(call)->get_producer(call, 0);
  if (!source || strcmp(source->op, "DequantizeLinear") != 0 || y->count == 0 ||
      y->count >= table->count) {
    return tn_decline(call, "it does not pick a part of a quantised table");
  }
  const uint32_t axis = tn_axis(tn_attr_int(call, "axis"), table->rank);
  if (tn_is_4_bit(tn_build_type_of(call, source->inputs[VALUES])) && axis + 1 == table->rank) {
    return tn_decline(call, "it would split pairs of 4-bit values");
  }
  const quantized whole = {
      source->inputs[VALUES], source->inputs[SCALE], source->inputs[ZERO_POINT],
      tn_axis(tn_attr_int(source, "axis"), table->rank), tn_attr_int(source, "block_size")};
  const quantized part = pick(call, whole, RESHAPE(1, call->inputs[1]->count), axis);
  const int32_t reals = tn_build_with(
      call, "DequantizeLinear",
      TN_BUILD_ATTRS(TN_INT_ATTR("axis", part.axis), TN_INT_ATTR("block_size", part.block),
                     TN_INT_ATTR("output_dtype", tn_attr_int(source, "output_dtype"))),
      part.values, part.scale, part.zero_point);
  return tn_build_result(call, 0, pieces_reshape(call, reals, y->shape, y->rank));
}
