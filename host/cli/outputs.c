// The outputs of `call` and `run`: saved to a folder, and summed up in the report.
#include "outputs.h"

#include "npz.h"
#include "output_folder.h"
#include "report.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/sdk/narrow.h>

enum { MAX_SHOWN_VALUES = 16 };

const cli_option output_option = {"output-folder", 'o', OPTION_TEXT, "DIR",
                                  "writes output_0.npy, ... into this folder, or all into a .npz"};

static int exponent_bits_of(tn_dtype dtype) {
  if (dtype == TN_FLOAT16) {
    return 5;
  }
  return dtype == TN_FLOAT64 ? 11 : 8;
}

static double real_from_bits(uint64_t bits, int exponent_bits, int fraction_bits) {
  const int top = (1 << exponent_bits) - 1;
  const int exponent = (int)(bits >> fraction_bits) & top;
  const double fraction =
      ldexp((double)(bits & ((UINT64_C(1) << fraction_bits) - 1)), -fraction_bits);
  double size = ldexp(1 + fraction, exponent - top / 2);
  if (exponent == top) {
    size = fraction > 0 ? NAN : INFINITY;
  } else if (exponent == 0) {
    size = ldexp(fraction, 1 - top / 2);
  }
  return bits >> (exponent_bits + fraction_bits) ? -size : size;
}

// What a JSON number cannot hold becomes a string.
static json_t *real_json(double real) {
  if (isnan(real)) {
    return json_string("nan");
  }
  return isfinite(real) ? json_real(real) : json_format("%g", real);
}

// A 4-bit tensor does not say whether the last half of a row is a value, so pairs stay pairs.
static json_t *pair_json(tn_dtype dtype, uint8_t bits) {
  const tn_view pair = {.dtype = dtype, .data = &bits};
  return json_pack("[i i]", tn_4_bit_at(&pair, 2, 0), tn_4_bit_at(&pair, 2, 1));
}

static json_t *element_json(tn_dtype dtype, const void *element) {
  const int width = TN_DTYPE_BITS(dtype);
  if (tn_dtype_from_name(tn_dtype_name(dtype)) != dtype) {
    return json_string("?");
  }
  uint64_t bits = 0;
  memcpy(&bits, element, TN_DTYPE_SIZE(dtype));
  if (tn_is_4_bit(dtype)) {
    return pair_json(dtype, (uint8_t)bits);
  }
  if (tn_is_float8(dtype)) {
    return real_json(tn_float8_to_float(dtype, (uint8_t)bits));
  }
  if (dtype == TN_BOOL || TN_DTYPE_CODE(dtype) == TN_CODE_UINT) {
    return bits > INT64_MAX ? json_format("%" PRIu64, bits) : json_integer((json_int_t)bits);
  }
  if (TN_DTYPE_CODE(dtype) == TN_CODE_INT) {
    return json_integer((int64_t)(bits << (64 - width)) >> (64 - width));
  }
  const int exponent_bits = exponent_bits_of(dtype);
  return real_json(real_from_bits(bits, exponent_bits, width - exponent_bits - 1));
}

static tn_status add_first_values(tn_tensor *tensor, json_t *values) {
  const tn_view *view = tn_tensor_describe(tensor);
  void *data = NULL;
  TN_TRY(tn_tensor_map(tensor, TN_ACCESS_READ, &data));
  for (int64_t i = 0; i < view->count && i < MAX_SHOWN_VALUES; i++) {
    int64_t offset = 0;
    int64_t rest = i;
    for (uint32_t axis = view->rank; axis-- > 0; rest /= view->shape[axis]) {
      offset += rest % view->shape[axis] * view->strides[axis];
    }
    const char *element = (const char *)data + offset * (int64_t)TN_DTYPE_SIZE(view->dtype);
    json_array_append_new(values, element_json(view->dtype, element));
  }
  return TN_OK;
}

tn_status describe_output(const char *name, tn_tensor *tensor, json_t *outputs) {
  const tn_view *view = tn_tensor_describe(tensor);
  json_t *shape = json_array();
  for (uint32_t i = 0; i < view->rank; i++) {
    json_array_append_new(shape, json_integer(view->shape[i]));
  }
  json_t *values = json_array();
  json_t *summary = json_pack("{so ss so sI so ss}", "name", json_text(name), "dtype",
                              tn_dtype_name(view->dtype), "shape", shape, "count",
                              (json_int_t)view->count, "first_values", values, "file", "");
  json_array_append_new(outputs, summary);
  return add_first_values(tensor, values);
}

tn_status check_output_folder(const cli_session *session) {
  const char *folder = args_last(session->args, &output_option);
  if (folder && is_npz(folder)) {
    return used_files_add_output(session->files, session->args, &output_option);
  }
  return folder ? output_folder_check(folder, session->files) : TN_OK;
}

tn_status save_outputs(const cli_session *session, tn_tensor *const *tensors, json_t *outputs) {
  const char *folder = args_last(session->args, &output_option);
  if (!folder) {
    return TN_OK;
  }
  for (size_t i = 0; i < json_array_size(outputs); i++) {
    char *path = output_folder_path(folder, i, tensors[i]);
    json_object_set_new(json_array_get(outputs, i), "file",
                        json_text(is_npz(folder) ? folder : path));
    free(path);
  }
  if (is_npz(folder)) {
    return npz_write(folder, tensors, outputs);
  }
  return output_folder_save(folder, session->files, tensors, json_array_size(outputs));
}

void print_outputs(const json_t *outputs) {
  for (size_t i = 0; i < json_array_size(outputs); i++) {
    const json_t *output = json_array_get(outputs, i);
    const bool has_more = json_integer_value(json_object_get(output, "count")) > MAX_SHOWN_VALUES;
    const char *file = text_at(output, "file");
    char *shape = cell_text(json_object_get(output, "shape"));
    char *values = cell_text(json_object_get(output, "first_values"));
    print_line(stdout, "%s: %s[%s]%s%s", text_at(output, "name"), text_at(output, "dtype"), shape,
               *file ? " in " : "", file);
    if (*values) {
      printf("  %s%s\n", values, has_more ? ", ..." : "");
    }
    free(values);
    free(shape);
  }
}
