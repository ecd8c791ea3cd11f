// Describes where values lie, and brings them into the forms that steps need.
#include "program/compiler.h"

static dnn_format format_of(tn_dtype dtype) {
  static const tn_dtype dtypes[] = {
      [DNN_FLOAT32] = TN_FLOAT32, [DNN_FLOAT16] = TN_FLOAT16, [DNN_BFLOAT16] = TN_BFLOAT16,
      [DNN_UINT8] = TN_UINT8,     [DNN_INT8] = TN_INT8,       [DNN_BOOL] = TN_BOOL,
      [DNN_INT32] = TN_INT32};
  uint32_t format = 0;
  while (format < TN_COUNT(dtypes) && dtypes[format] != dtype) {
    format++;
  }
  return (dnn_format)format;
}

dnn_tensor dnn_tensor_of_view(dnn_place place, const tn_view *view) {
  dnn_tensor tensor = {place, {format_of(view->dtype), 0, 1}, view->rank, {0}, {0}};
  for (uint32_t axis = 0; axis < view->rank; axis++) {
    tensor.shape[axis] = view->shape[axis];
    tensor.strides[axis] = view->strides[axis];
  }
  return tensor;
}

dnn_tensor dnn_new_tensor(dnn_compiler *compiler, dnn_encoding encoding, uint32_t rank,
                          const int64_t *shape, int channels_last) {
  dnn_tensor tensor = {.encoding = encoding, .rank = rank};
  int64_t count = channels_last ? shape[1] : 1;
  for (uint32_t axis = rank; axis-- > 0;) {
    const int is_channels = channels_last && axis == 1;
    tensor.shape[axis] = shape[axis];
    tensor.strides[axis] = is_channels ? 1 : count;
    count *= is_channels ? 1 : shape[axis];
  }
  tensor.place = dnn_new_buffer(compiler, count * dnn_format_size(encoding.format));
  return tensor;
}

dnn_tensor dnn_read(const dnn_compiler *compiler, int32_t value) {
  const dnn_value *made = dnn_value_of(compiler, value);
  if (made) {
    return made->tensor;
  }
  const uint32_t slot = (uint32_t)dnn_input_slot(compiler->call, value);
  return dnn_tensor_of_view((dnn_place){DNN_INPUT, slot, 0}, compiler->call->inputs[slot]);
}

dnn_tensor dnn_slice(dnn_tensor tensor, uint32_t axis, int64_t first, int64_t count) {
  tensor.place.offset += first * tensor.strides[axis] * dnn_format_size(tensor.encoding.format);
  tensor.shape[axis] = count;
  return tensor;
}

int dnn_same_tensor(const dnn_tensor *a, const dnn_tensor *b) {
  int same = a->place.area == b->place.area && a->place.index == b->place.index &&
             a->place.offset == b->place.offset && dnn_same_encoding(a->encoding, b->encoding) &&
             a->rank == b->rank;
  for (uint32_t axis = 0; same && axis < a->rank; axis++) {
    same = a->shape[axis] == b->shape[axis] &&
           (a->shape[axis] == 1 || a->strides[axis] == b->strides[axis]);
  }
  return same;
}

// oneDNN multiplies unsigned bytes best, so signed ones are kept 128 higher.
dnn_tensor dnn_home_of(dnn_compiler *compiler, dnn_value *value) {
  if (!value->has_home) {
    dnn_encoding encoding = {value->is_bfloat16 ? DNN_BFLOAT16 : format_of(value->view->dtype), 0,
                             1};
    if (encoding.format == DNN_INT8) {
      encoding = (dnn_encoding){DNN_UINT8, 128, 1};
    }
    value->tensor = dnn_new_tensor(compiler, encoding, value->view->rank, value->view->shape,
                                   value->channels_last);
    value->has_home = 1;
  }
  return value->tensor;
}

int64_t dnn_pixel_stride(const dnn_tensor *tensor, uint32_t channel_axis) {
  const int64_t channels = tensor->shape[channel_axis];
  int64_t stride = 0;
  int64_t pixels = 1;
  for (uint32_t axis = tensor->rank; axis-- > 0;) {
    if (axis == channel_axis || tensor->shape[axis] == 1) {
      continue;
    }
    stride = pixels == 1 ? tensor->strides[axis] : stride;
    if (stride < channels || tensor->strides[axis] != stride * pixels) {
      return 0;
    }
    pixels *= tensor->shape[axis];
  }
  if (channels != 1 && tensor->strides[channel_axis] != 1) {
    return 0;
  }
  return pixels == 1 ? channels : stride;
}

static int has_form(const dnn_tensor *tensor, dnn_form form) {
  const int64_t stride = dnn_pixel_stride(tensor, form.channel_axis);
  return tensor->encoding.format == form.encoding.format && stride != 0 &&
         (!form.without_gaps || stride == tensor->shape[form.channel_axis]);
}

static dnn_tensor new_pixels(dnn_compiler *compiler, dnn_form form, uint32_t rank,
                             const int64_t *shape) {
  return dnn_new_tensor(compiler, form.encoding, rank, shape, form.channel_axis + 1 != rank);
}

// Bytes are copied as bytes, and keep their meaning.
static tn_status copy_as_pixels(dnn_compiler *compiler, dnn_form form, dnn_tensor from,
                                dnn_tensor *out_copy) {
  dnn_encoding meaning = form.encoding;
  if (form.encoding.format == DNN_UINT8) {
    form.encoding = (dnn_encoding){DNN_UINT8, from.encoding.format == DNN_INT8 ? 128 : 0, 1};
    meaning =
        (dnn_encoding){DNN_UINT8, from.encoding.zero + form.encoding.zero, from.encoding.scale};
    from.encoding = (dnn_encoding){from.encoding.format, 0, 1};
  }
  *out_copy = new_pixels(compiler, form, from.rank, from.shape);
  TN_TRY(dnn_emit_copy(compiler, out_copy, &from, NULL));
  out_copy->encoding = meaning;
  return TN_OK;
}

tn_status dnn_as_pixels(dnn_compiler *compiler, dnn_form form, dnn_tensor *inout_tensor) {
  if (has_form(inout_tensor, form)) {
    return TN_OK;
  }
  for (uint32_t i = 0; i < compiler->form_count && i < DNN_REMEMBERED_FORMS; i++) {
    const dnn_tensor *known = compiler->forms[i];
    if (dnn_same_tensor(&known[0], inout_tensor) && has_form(&known[1], form)) {
      *inout_tensor = known[1];
      return TN_OK;
    }
  }
  dnn_tensor *pair = compiler->forms[compiler->form_count++ % DNN_REMEMBERED_FORMS];
  pair[0] = *inout_tensor;
  TN_TRY(copy_as_pixels(compiler, form, pair[0], &pair[1]));
  *inout_tensor = pair[1];
  return TN_OK;
}

dnn_tensor dnn_pixel_target(dnn_compiler *compiler, const dnn_value *value, dnn_form form) {
  if (value->has_home && has_form(&value->tensor, form) &&
      dnn_same_encoding(value->tensor.encoding, form.encoding)) {
    return value->tensor;
  }
  return new_pixels(compiler, form, value->view->rank, value->view->shape);
}

// The region's own readers take it from where it was written.
tn_status dnn_deliver(dnn_compiler *compiler, dnn_value *value, const dnn_tensor *written) {
  const dnn_tensor home = value->tensor;
  value->tensor = *written;
  return value->has_home && !dnn_same_tensor(&home, written)
             ? dnn_emit_copy(compiler, &home, written, NULL)
             : (tn_status)TN_OK;
}
