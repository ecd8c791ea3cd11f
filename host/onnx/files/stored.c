// Reads the values of a parsed TensorProto straight into a new tensor.
#include "files/stored.h"

#include "files/types.h"

#include <string.h>

// A tensor that is being filled.
typedef struct filling {
  const element_type *type;
  size_t bytes;
  size_t done;
  uint8_t *data;
} filling;

static tn_status wrong_amount(const filling *target, const char *how) {
  return invalid("it holds %s values than the %zu that its shape needs", how,
                 target->bytes / TN_DTYPE_SIZE(target->type->dtype));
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

// Each varint holds one element's bits, whatever its type.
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
  size_t count = 0;
  TN_TRY(type_count_elements(dtype, stored->n_dims, stored->dims, &count));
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
  TN_TRY(tn_tensor_create(reader->context, dtype, stored->n_dims, stored->dims, NULL, &tensor));
  TN_TRY(tn_tensor_map(tensor, TN_ACCESS_WRITE, &data));
  target.data = data;
  if (is_external) {
    TN_TRY(source_read(&reader->external.file, offset, data, target.bytes));
  } else {
    TN_TRY(fill_from_fields(&reader->source, range, &target));
  }
  type_normalise(dtype, data, count);
  *out_tensor = tensor;
  return TN_OK;
}
