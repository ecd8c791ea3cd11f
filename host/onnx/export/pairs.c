// Finds the true length of the rows of 4-bit values, which Tenon holds as pairs.
//
// A tensor does not say whether its rows are odd, but the ops that unpack it do. So a constant or
// an input gets the rows that its readers expect, and a result has those of what was packed.
#include "export/saver.h"

enum { SCALE_SLOT = 1, ZERO_POINT_SLOT = 2 };

static bool is_4_bit(const saved_value *value) {
  return value && type_is_4_bit(value->dtype);
}

static bool has_zero_point(const saved_node *node) {
  return saved_is(node, "QuantizeLinear") || saved_is(node, "DequantizeLinear");
}

// Its output has the shape of its first input.
static bool converts(const saved_node *node) {
  const bool is_whole = saved_input(node, 0) && node->def->output_count == 1;
  return is_whole && (saved_is(node, "Cast") || saved_is(node, "Identity") || has_zero_point(node));
}

uint32_t pairs_length_slot(const saved_node *node) {
  if (saved_is(node, "Cast")) {
    return CAST_LENGTH_SLOT;
  }
  return saved_is(node, "DequantizeLinear") ? DEQUANTIZE_LENGTH_SLOT : 0;
}

static row_parity parity_of(int64_t length) {
  return length % 2 != 0 ? ROWS_ODD : ROWS_EVEN;
}

static row_parity parity_of_shape(const saved_value *value) {
  if (!value || !value->has_fixed_shape) {
    return ROWS_UNKNOWN;
  }
  return parity_of(value->rank > 0 ? value->shape[value->rank - 1] : 1);
}

row_parity pairs_parity(const saved_value *value) {
  const saved_value *origin = value->rows_of ? value->rows_of : value;
  if (!is_4_bit(origin)) {
    return parity_of_shape(origin);
  }
  const bool is_ours_to_shape = origin->tensor || origin->is_input;
  return parity_of(is_ours_to_shape && origin->is_read_as_odd && !origin->is_read_as_even);
}

static row_parity parity_of_length(const saved_value *length) {
  int64_t number = 0;
  if (length && (!length->tensor || length->is_input || length->dtype != TN_INT64 ||
                 tn_tensor_read(length->tensor, &number, sizeof number) != TN_OK)) {
    return ROWS_UNKNOWN;
  }
  return parity_of(number);
}

// Whether the node unpacks that input, and then the rows that it takes it to have.
static bool unpacks(const saved_node *node, uint32_t slot, row_parity *out_parity) {
  if (!is_4_bit(saved_input(node, slot))) {
    return false;
  }
  if (slot == ZERO_POINT_SLOT && has_zero_point(node)) {
    *out_parity = parity_of_shape(saved_input(node, SCALE_SLOT));
    return true;
  }
  if (slot == 0 && pairs_length_slot(node)) {
    *out_parity = parity_of_length(saved_input(node, pairs_length_slot(node)));
    return true;
  }
  return false;
}

// For a graph whose types could not be inferred.
static tn_dtype converted_type(const saved_node *node) {
  const tn_attr *named = saved_attr(node, saved_is(node, "Cast") ? "to" : "output_dtype");
  if (named && named->i != 0) {
    return type_from_onnx(named->i)->dtype;
  }
  if (saved_is(node, "QuantizeLinear") && saved_input(node, ZERO_POINT_SLOT)) {
    return saved_input(node, ZERO_POINT_SLOT)->dtype;
  }
  return saved_is(node, "Identity") ? saved_input(node, 0)->dtype : 0;
}

void pairs_note(const saved_node *node) {
  if (!converts(node)) {
    return;
  }
  for (uint32_t slot = 0; slot < node->def->input_count; slot++) {
    row_parity parity = ROWS_UNKNOWN;
    if (unpacks(node, slot, &parity)) {
      saved_value *input = saved_input(node, slot);
      saved_value *origin = input->rows_of ? input->rows_of : input;
      origin->is_read_as_odd |= parity == ROWS_ODD;
      origin->is_read_as_even |= parity == ROWS_EVEN;
    }
  }
  saved_value *input = saved_input(node, 0);
  saved_value *output = saved_output(node, 0);
  output->dtype = output->dtype ? output->dtype : converted_type(node);
  if (is_4_bit(output)) {
    output->rows_of = input->rows_of ? input->rows_of : input;
  }
}

// Where only a run can tell the length of what was packed, the reader is taken to have it right.
static bool reads_the_rows_in_the_file(const saved_node *node, uint32_t slot) {
  const saved_value *input = saved_input(node, slot);
  row_parity expected = ROWS_UNKNOWN;
  if (!unpacks(node, slot, &expected) || input->rank == 0) {
    return true;
  }
  if (expected == ROWS_UNKNOWN) {
    return input->rows_of && !is_4_bit(input->rows_of);
  }
  return pairs_parity(input) == ROWS_UNKNOWN || pairs_parity(input) == expected;
}

bool pairs_suit_onnx(const saved_node *node) {
  if (converts(node)) {
    return reads_the_rows_in_the_file(node, 0) && reads_the_rows_in_the_file(node, ZERO_POINT_SLOT);
  }
  for (uint32_t slot = 0; slot < node->def->input_count; slot++) {
    if (is_4_bit(saved_input(node, slot))) {
      return false;
    }
  }
  const tn_attr *filling = saved_is(node, "ConstantOfShape") ? saved_attr(node, "value") : NULL;
  return !filling || filling->type != TN_ATTR_TENSOR || !type_is_4_bit(filling->tensor->dtype);
}
