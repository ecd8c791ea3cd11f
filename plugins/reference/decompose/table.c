// Finds an op's decomposition, and does what all of them have in common.
#include "pieces.h"

static const decomposition *find(const char *op) {
  static const decomposition *const lists[] = {
      ref_bit_pieces,       ref_elementwise_pieces,   ref_function_pieces, ref_generator_pieces,
      ref_movement_pieces,  ref_normalization_pieces, ref_product_pieces,  ref_quantization_pieces,
      ref_reduction_pieces, ref_resize_pieces,        ref_window_pieces};
  for (uint32_t i = 0; i < TN_COUNT(lists); i++) {
    for (const decomposition *entry = lists[i]; entry->op; entry++) {
      if (strcmp(entry->op, op) == 0) {
        return entry;
      }
    }
  }
  return NULL;
}

static bool gives_nothing(const tn_call *call) {
  bool is_empty = true;
  for (uint32_t i = 0; i < call->output_count; i++) {
    is_empty = is_empty && call->outputs[i]->count == 0;
  }
  return is_empty;
}

static tn_status apply(const tn_call *call, const decomposition *entry) {
  if (gives_nothing(call)) {
    for (uint32_t i = 0; i < call->output_count; i++) {
      const tn_view *y = call->outputs[i];
      pieces_give(call, i, tn_builder(call)->add_constant(call, y->dtype, y->rank, y->shape, NULL));
    }
    return TN_OK;
  }

  const int32_t value = entry ? entry->build(call) : pieces_decline(call, "the table lacks it");
  if (value == PIECES_DECLINED) {
    return TN_DECLINED;
  }
  pieces_give(call, 0, value);
  return TN_OK;
}

tn_status ref_decompose(const tn_call *call) {
  return apply(call, find(call->op));
}

tn_status ref_decompose_formula(const tn_call *call) {
  return apply(call, call->data);
}
