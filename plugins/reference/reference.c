// The sets of types, and the checks and small steps that several families share.
#include "reference.h"

#define FLOATS TN_FLOAT32, TN_FLOAT64, TN_FLOAT16, TN_BFLOAT16
#define SIGNED TN_INT8, TN_INT16, TN_INT32, TN_INT64
#define UNSIGNED TN_UINT8, TN_UINT16, TN_UINT32, TN_UINT64

const tn_dtype ref_all[] = {FLOATS, SIGNED, UNSIGNED, TN_BOOL, 0};
const tn_dtype ref_numbers[] = {FLOATS, SIGNED, UNSIGNED, 0};
const tn_dtype ref_floats[] = {FLOATS, 0};
const tn_dtype ref_signed[] = {FLOATS, SIGNED, 0};
const tn_dtype ref_wide[] = {FLOATS, TN_INT32, TN_INT64, TN_UINT32, TN_UINT64, 0};
const tn_dtype ref_indices[] = {TN_INT32, TN_INT64, 0};
const tn_dtype ref_bytes[] = {TN_INT8, TN_UINT8, 0};
const tn_dtype ref_bool[] = {TN_BOOL, 0};
const tn_dtype ref_int64[] = {TN_INT64, 0};
const tn_dtype ref_float32[] = {TN_FLOAT32, 0};
const tn_dtype ref_integers[] = {SIGNED, UNSIGNED, 0};
const tn_dtype ref_int32[] = {TN_INT32, 0};
const tn_dtype ref_uint8[] = {TN_UINT8, 0};
const tn_dtype ref_whole_bytes[] = {FLOATS,
                                    SIGNED,
                                    UNSIGNED,
                                    TN_BOOL,
                                    TN_FLOAT8_E4M3FN,
                                    TN_FLOAT8_E4M3FNUZ,
                                    TN_FLOAT8_E5M2,
                                    TN_FLOAT8_E5M2FNUZ,
                                    TN_FLOAT8_E8M0FNU,
                                    0};
const tn_dtype ref_short_floats[] = {TN_FLOAT32, TN_FLOAT16, TN_BFLOAT16, 0};
#define CONSTANT_OF(constant, value, name) constant,
const tn_dtype ref_narrow[] = {TN_NARROW_DTYPE_LIST(CONSTANT_OF) 0};

bool ref_has_type(const tn_dtype *types, tn_dtype dtype) {
  while (*types && *types != dtype) {
    types++;
  }
  return *types != 0;
}

tn_status ref_type_attr(const tn_call *call, const char *name, const tn_dtype *allowed,
                        tn_dtype *out_dtype) {
  const int64_t number = tn_attr_int(call, name);
  *out_dtype = tn_dtype_from_onnx(number);
  if (ref_has_type(allowed, *out_dtype)) {
    return TN_OK;
  }
  return tn_fail(call, TN_UNSUPPORTED, "'%s' names ONNX type %lld, which is not supported here",
                 name, (long long)number);
}

tn_status ref_check_scalar(const tn_call *call, uint32_t input, const char *name) {
  const tn_view *view = tn_input(call, input);
  if (view && view->count != 1) {
    return tn_invalid(call, "'%s' must be one value, not %lld", name, (long long)view->count);
  }
  return TN_OK;
}

tn_status ref_check_vector(const tn_call *call, uint32_t input, const char *name, int64_t count) {
  const tn_view *view = tn_input(call, input);
  if (view && (view->rank != 1 || view->count != count)) {
    return tn_invalid(call, "'%s' must have the shape [%lld]", name, (long long)count);
  }
  return TN_OK;
}

tn_status ref_need_revision(const tn_call *call, uint32_t revision) {
  if (!TN_HAS_FIELD(tn_host, call->host, need_revision)) {
    return tn_fail(call, TN_UNSUPPORTED, "these shapes need a host of ABI 1.1");
  }
  return call->host->need_revision(call, revision);
}

tn_status ref_check_min_rank(const tn_call *call, uint32_t input, const char *name, uint32_t rank) {
  const tn_view *view = tn_input(call, input);
  if (view && view->rank < rank) {
    return tn_invalid(call, "'%s' has rank %u, but needs at least %u", name, view->rank, rank);
  }
  return TN_OK;
}

tn_status ref_check_shape(const tn_call *call, uint32_t input, const char *name,
                          const int64_t *sizes, uint32_t rank) {
  const tn_view *view = tn_input(call, input);
  if (!view) {
    return TN_OK;
  }
  if (view->rank != rank) {
    return tn_invalid(call, "'%s' has rank %u, but needs %u", name, view->rank, rank);
  }
  for (uint32_t axis = 0; axis < rank; axis++) {
    if (sizes[axis] != -1 && sizes[axis] != view->shape[axis]) {
      return tn_invalid(call, "'%s' has the size %lld on axis %u, but needs %lld", name,
                        (long long)view->shape[axis], axis, (long long)sizes[axis]);
    }
  }
  return TN_OK;
}

tn_status ref_check_broadcast(const tn_call *call, uint32_t input, const char *name,
                              const tn_shape *to) {
  const tn_view *view = tn_input(call, input);
  if (view && !tn_broadcasts_to(view, to->rank, to->sizes)) {
    return tn_invalid(call, "'%s' does not broadcast to the shape that it is applied to", name);
  }
  return TN_OK;
}

tn_status ref_count_attr(const tn_call *call, const char *name, int64_t least, int64_t *out_count) {
  const int64_t count = tn_attr_int(call, name);
  *out_count = tn_clamp(count, least, INT32_MAX);
  if (count != *out_count) {
    return tn_invalid(call, "'%s' is %lld, outside %lld to %d", name, (long long)count,
                      (long long)least, INT32_MAX);
  }
  return TN_OK;
}

tn_status ref_refuse_if(const tn_call *call, bool is_used, const char *what) {
  return is_used ? tn_fail(call, TN_UNSUPPORTED, "%s is not supported", what) : TN_OK;
}

tn_status ref_read_shape(const tn_call *call, const tn_view *list, int64_t least, tn_shape *out) {
  *out = (tn_shape){0};
  if (list->rank > 1 || list->count > TN_MAX_RANK) {
    return tn_invalid(call, "a shape must be a list of at most %d sizes", TN_MAX_RANK);
  }
  out->rank = (uint32_t)list->count;
  for (uint32_t axis = 0; axis < out->rank; axis++) {
    out->sizes[axis] = tn_index_at(list, axis);
    if (out->sizes[axis] < least) {
      return tn_invalid(call, "the size %lld is negative", (long long)out->sizes[axis]);
    }
  }
  return TN_OK;
}

static tn_view list_attr(const tn_call *call, const char *name) {
  const tn_attr *list = tn_attr_or_zero(tn_attr_of(call, name));
  return (tn_view){.dtype = TN_INT64, .rank = 1, .count = list->count, .data = (void *)list->ints};
}

tn_status ref_shape_attr(const tn_call *call, const char *name, tn_shape *out) {
  const tn_view list = list_attr(call, name);
  return ref_read_shape(call, &list, 0, out);
}

tn_status ref_axes_attr(const tn_call *call, uint32_t *out_mask) {
  const tn_view list = list_attr(call, "axes");
  return tn_reduction_axes(call, &list, call->inputs[0]->rank, false, out_mask);
}

tn_status ref_product(const tn_call *call, const int64_t *sizes, uint32_t count, int64_t *out) {
  *out = 1;
  for (uint32_t i = 0; i < count; i++) {
    if (__builtin_mul_overflow(*out, sizes[i], out)) {
      return tn_invalid(call, "the number of elements overflows");
    }
  }
  return TN_OK;
}

tn_status ref_reserve(tn_call *call, int64_t rows, int64_t length) {
  int64_t bytes = 0;
  TN_TRY(ref_product(call, (const int64_t[]){rows, length, sizeof(ref_number)}, 3, &bytes));
  call->scratch_size = (uint64_t)bytes;
  return TN_OK;
}

void ref_fill(const tn_view *to, int64_t position, int64_t count, const tn_view *value) {
  if (count <= 0) {
    return;
  }
  if (!value) {
    memset(ref_address(to, position), 0, (size_t)count * TN_DTYPE_SIZE(to->dtype));
    return;
  }
  ref_copy(to, position, value, 0, 1);
  for (int64_t done = 1; done < count; done += tn_min(done, count - done)) {
    ref_copy(to, position + done, to, position, tn_min(done, count - done));
  }
}

ref_axis_lines ref_lines_along(const tn_view *view, int64_t axis) {
  ref_axis_lines lines = {.axis = tn_axis(axis, view->rank)};
  lines.length = view->shape[lines.axis];
  lines.step = tn_view_span(view, lines.axis + 1, view->rank);
  lines.count = tn_view_span(view, 0, lines.axis) * lines.step;
  return lines;
}
