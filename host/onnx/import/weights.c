// Gets the tensors of a model's constants: from the caller, or else from the file.
#include "files/types.h"
#include "import/model.h"

#include <inttypes.h>

enum { MAX_PEEKED_ELEMENTS = 64 };

static const char *describe(struct arena *arena, tn_dtype dtype, size_t rank,
                            const int64_t *shape) {
  const char *sizes = "";
  for (size_t i = 0; i < rank; i++) {
    sizes = arena_format(arena, "%s%s%" PRId64, sizes, i ? ", " : "", shape[i]);
  }
  return arena_format(arena, "%s[%s]", tn_dtype_name(dtype), sizes);
}

static tn_status check_given(model *m, const model_value *value, int64_t onnx_type,
                             const tn_view *given) {
  const size_t rank = value->stored ? value->stored->n_dims : value->sparse->n_dims;
  const int64_t *sizes = value->stored ? value->stored->dims : value->sparse->dims;
  const tn_dtype dtype = type_from_onnx(onnx_type)->dtype;
  int64_t shape[TN_MAX_RANK];
  TN_TRY(type_count_elements(dtype, rank, sizes, &(size_t){0}));
  type_stored_shape(dtype, rank, sizes, shape);
  if (given->dtype == dtype && given->rank == rank &&
      (rank == 0 || memcmp(given->shape, shape, rank * sizeof *shape) == 0)) {
    return TN_OK;
  }
  return invalid("find_weight gave %s, but the model states %s",
                 describe(m->arena, given->dtype, given->rank, given->shape),
                 describe(m->arena, dtype, rank, shape));
}

static tn_status find_or_read(model *m, const model_value *value, const Onnx__TensorProto *message,
                              tn_tensor **out_tensor) {
  onnx_reader *reader = m->reader;
  tn_tensor *given = NULL;
  if (value->is_initialiser && reader->find_weight) {
    given = reader->find_weight(reader->data, message->name);
  }
  if (given) {
    TN_TRY(check_given(m, value, message->data_type, tn_tensor_describe(given)));
    *out_tensor = given;
    return TN_OK;
  }
  return value->stored ? stored_read(reader, value->stored, out_tensor)
                       : stored_read_sparse(reader, value->sparse, out_tensor);
}

// Each call of a function, and each body, has its own value for a constant, but they share a
// tensor.
tn_status value_load(model *m, model_value *value) {
  if (value->tensor) {
    return TN_OK;
  }
  const Onnx__TensorProto *message = value->stored ? value->stored : value->sparse->values;
  if (!message) {
    return invalid("tensor '%s': it is sparse, but lacks its values", value->name);
  }
  const char *key = arena_format(m->arena, "%" PRIu64, skeleton_tensor_range(message).end);
  TN_TRY(arena_status(m->arena));
  value->tensor = map_get(&m->loaded, key);
  if (value->tensor) {
    return TN_OK;
  }
  TN_TRY(
      prefix_failure(find_or_read(m, value, message, &value->tensor), "tensor '%s'", value->name));
  return map_put(m->arena, &m->loaded, key, value->tensor);
}

// A constant that cannot be read is reported later, when the graph needs it. None is tried after
// it, since each of its users would read it again.
const void *value_peek(model *m, model_value *value, tn_dtype dtype, int64_t *out_count) {
  if (!value_is_constant(value)) {
    return NULL;
  }
  void *data = NULL;
  if (value->dtype != dtype || value->count == UNKNOWN || value->count > MAX_PEEKED_ELEMENTS ||
      m->has_unreadable_constant) {
    return NULL;
  }
  tn_status status = value_load(m, value);
  if (status == TN_OK) {
    status = tn_tensor_map(value->tensor, TN_ACCESS_READ, &data);
  }
  if (status != TN_OK) {
    m->has_unreadable_constant = true;
    m->arena->failed |= status == TN_OUT_OF_MEMORY; // a later try might succeed, and hide it
    return NULL;
  }
  if (!(tn_tensor_describe(value->tensor)->flags & TN_VIEW_DENSE)) {
    return NULL; // a weight of the caller's
  }
  *out_count = value->count;
  return data;
}
