// Reads the values of a parsed TensorProto straight into a new tensor.
#include "files/stored.h"

#include "files/types.h"

#include <string.h>

// A tensor that is being filled.
typedef struct filling {
  const element_type *type;
  size_t count; // of values
  size_t bytes; // in the file, when they are raw
  size_t done;
  uint8_t *data;
} filling;

static tn_status wrong_amount(const filling *target, const char *how) {
  return invalid("it holds %s values than the %zu that its shape needs", how, target->count);
}

static tn_status append_bytes(byte_source *source, byte_range range, filling *target) {
  const uint64_t bytes = range.end - range.start;
  if (bytes > target->bytes - target->done) {
    return wrong_amount(target, "more");
  }
  if (bytes > 0) {
    TN_TRY(source_read(source, range.start, target->data + target->done, bytes));
  }
  target->done += bytes;
  return TN_OK;
}

// Each varint holds one element's bits, whatever its type, and so two 4-bit values.
static tn_status append_varints(byte_source *source, byte_range range, filling *target) {
  const size_t size = TN_DTYPE_SIZE(target->type->dtype);
  while (range.start < range.end) {
    uint64_t bits = 0;
    TN_TRY(wire_read_varint(source, &range, &bits));
    if (size > target->bytes - target->done) {
      return wrong_amount(target, "more");
    }
    bits = target->type->dtype == TN_BOOL ? bits != 0 : bits;
    memcpy(target->data + target->done, &bits, size);
    target->done += size;
  }
  return TN_OK;
}

static tn_status fill_from_fields(byte_source *source, byte_range rest, filling *target) {
  while (rest.start < rest.end) {
    wire_field field = {0};
    TN_TRY(wire_read_field(source, &rest, &field));
    if (!skeleton_is_values_field(field.number) || field.content.start == field.content.end) {
      continue;
    }
    if (field.number != FIELD_RAW && field.number != target->type->field) {
      return invalid("its values are in a field that is not for %s",
                     tn_dtype_name(target->type->dtype));
    }
    const bool is_fixed =
        field.number == FIELD_RAW || field.number == FIELD_FLOATS || field.number == FIELD_DOUBLES;
    if (is_fixed) {
      TN_TRY(append_bytes(source, field.content, target));
    } else {
      TN_TRY(append_varints(source, field.content, target));
    }
  }
  return target->done == target->bytes ? TN_OK : wrong_amount(target, "fewer");
}

static uint8_t nibble_at(const uint8_t *data, size_t index) {
  return data[index / 2] >> (index % 2 * 4) & 15;
}

// ONNX packs 4-bit values with no regard for rows, and here each row starts a byte. No value moves
// towards the start, so going backwards needs no second buffer.
static void pad_odd_rows(uint8_t *data, size_t count, size_t length) {
  if (length % 2 == 0) {
    return;
  }
  const size_t pairs = length / 2 + 1;
  for (size_t row = count / length; row-- > 0;) {
    for (size_t pair = pairs; pair-- > 0;) {
      const size_t first = row * length + 2 * pair;
      const uint8_t high = pair + 1 < pairs ? nibble_at(data, first + 1) : 0;
      data[row * pairs + pair] = (uint8_t)(nibble_at(data, first) | high << 4);
    }
  }
}

tn_status stored_read(onnx_reader *reader, const Onnx__TensorProto *stored,
                      tn_tensor **out_tensor) {
  filling target = {.type = type_from_onnx(stored->data_type)};
  const tn_dtype dtype = target.type->dtype;
  if (!dtype) {
    return fail(TN_UNSUPPORTED, "%s is not supported",
                type_describe(&reader->arena, stored->data_type));
  }
  if (stored->segment) {
    return fail(TN_UNSUPPORTED, "a tensor that is stored in segments is not supported");
  }
  TN_TRY(type_count_elements(dtype, stored->n_dims, stored->dims, &target.count));
  const size_t count = type_is_4_bit(dtype) ? (target.count + 1) / 2 : target.count;
  target.bytes = count * TN_DTYPE_SIZE(dtype);

  // Memory is taken only for values that the file can hold.
  const byte_range range = skeleton_tensor_range(stored);
  const bool is_external = stored->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
  uint64_t offset = 0;
  if (is_external) {
    TN_TRY(external_find(&reader->arena, &reader->external, stored, target.bytes, &offset));
  } else if (count > range.end - range.start) {
    return wrong_amount(&target, "fewer");
  }

  tn_tensor *tensor = NULL;
  void *data = NULL;
  int64_t shape[TN_MAX_RANK];
  type_stored_shape(dtype, stored->n_dims, stored->dims, shape);
  TN_TRY(tn_tensor_create(reader->context, dtype, stored->n_dims, shape, NULL, &tensor));
  TN_TRY(tn_tensor_map(tensor, TN_ACCESS_WRITE, &data));
  target.data = data;
  if (is_external) {
    TN_TRY(source_read(&reader->external.file, offset, data, target.bytes));
  } else {
    TN_TRY(fill_from_fields(&reader->source, range, &target));
  }
  type_normalise(dtype, data, count);
  if (type_is_4_bit(dtype)) {
    pad_odd_rows(data, target.count, stored->n_dims ? (size_t)stored->dims[stored->n_dims - 1] : 1);
  }
  *out_tensor = tensor;
  return TN_OK;
}
