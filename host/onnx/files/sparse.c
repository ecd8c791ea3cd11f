// Reads a sparse tensor into a dense one.
#include "files/stored.h"
#include "files/types.h"

#include <inttypes.h>
#include <string.h>

// Unlike any other, a sparse tensor may claim a size that the file does not have.
#define MAX_SPARSE_BYTES (UINT64_C(4) << 30)

// ONNX asks for int64, and ONNX Runtime writes the narrowest signed type that fits.
static int64_t index_at(const tn_view *indices, int64_t i) {
  switch (indices->dtype) {
  case TN_INT8:
    return ((const int8_t *)indices->data)[i];
  case TN_INT16:
    return ((const int16_t *)indices->data)[i];
  case TN_INT32:
    return ((const int32_t *)indices->data)[i];
  default:
    return ((const int64_t *)indices->data)[i];
  }
}

// An index is either one row-major position, or a coordinate for each axis.
static tn_status position_of(const tn_view *indices, int64_t first, const tn_view *dense,
                             int64_t *out_position) {
  const bool is_flat = indices->rank == 1;
  int64_t position = 0;
  const uint32_t rank = is_flat ? 1 : dense->rank;
  for (uint32_t axis = 0; axis < rank; axis++) {
    const int64_t size = is_flat ? dense->count : dense->shape[axis];
    const int64_t index = index_at(indices, first + axis);
    if (index < 0 || index >= size) {
      return invalid("its sparse index %" PRId64 " is out of range", index);
    }
    position = position * size + index;
  }
  *out_position = position;
  return TN_OK;
}

static tn_status scatter(tn_tensor *values, tn_tensor *indices, tn_tensor *dense) {
  const tn_view *shape = tn_tensor_describe(dense);
  tn_view listed = *tn_tensor_describe(indices);
  const int64_t count = tn_tensor_describe(values)->count;
  const int64_t width = listed.rank == 1 ? 1 : shape->rank;
  if (TN_DTYPE_CODE(listed.dtype) != TN_CODE_INT || type_is_4_bit(listed.dtype) ||
      listed.count != count * width) {
    return invalid("its sparse indices do not match its values");
  }
  void *from = NULL;
  void *to = NULL;
  TN_TRY(tn_tensor_map(values, TN_ACCESS_READ, &from));
  TN_TRY(tn_tensor_map(indices, TN_ACCESS_READ, &listed.data));
  TN_TRY(tn_tensor_map(dense, TN_ACCESS_WRITE, &to));
  const size_t size = TN_DTYPE_SIZE(shape->dtype);
  for (int64_t i = 0; i < count; i++) {
    int64_t position = 0;
    TN_TRY(position_of(&listed, i * width, shape, &position));
    memcpy((char *)to + position * size, (const char *)from + i * size, size);
  }
  return TN_OK;
}

static tn_status count_sparse_bytes(onnx_reader *reader, const Onnx__SparseTensorProto *stored,
                                    tn_dtype dtype) {
  size_t count = 0;
  TN_TRY(type_count_elements(dtype, stored->n_dims, stored->dims, &count));
  reader->sparse_bytes += count * TN_DTYPE_SIZE(dtype);
  if (reader->sparse_bytes > MAX_SPARSE_BYTES) {
    return fail(TN_UNSUPPORTED, "a model's sparse tensors may take at most 4 GiB when dense");
  }
  return TN_OK;
}

tn_status stored_read_sparse(onnx_reader *reader, const Onnx__SparseTensorProto *stored,
                             tn_tensor **out_tensor) {
  if (!stored->values || !stored->indices) {
    return invalid("it is sparse, but lacks its values or its indices");
  }
  tn_tensor *values = NULL;
  tn_tensor *indices = NULL;
  tn_tensor *dense = NULL;
  TN_TRY(stored_read(reader, stored->values, &values));
  TN_TRY(stored_read(reader, stored->indices, &indices));
  const tn_dtype dtype = tn_tensor_describe(values)->dtype;
  if (type_is_4_bit(dtype)) {
    return fail(TN_UNSUPPORTED, "a sparse tensor of 4-bit values is not supported");
  }
  TN_TRY(count_sparse_bytes(reader, stored, dtype));
  TN_TRY(tn_tensor_create(reader->context, dtype, stored->n_dims, stored->dims, NULL, &dense));
  TN_TRY(scatter(values, indices, dense));
  *out_tensor = dense;
  return TN_OK;
}
