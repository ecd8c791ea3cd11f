// What the C tests share.
#include "support/support.h"

#include <stdlib.h>

tn_runtime *runtime;
tn_context *context;

void check_status(tn_status got, tn_status wanted, const char *text, const char *file, int line) {
  cr_assert_eq(got, wanted, "%s:%d: wanted '%s', got '%s': %s", file, line, tn_status_name(wanted),
               tn_status_name(got), got == TN_OK ? "" : tn_last_error());
  cr_assert_not_null(strstr(tn_last_error(), text), "%s:%d: '%s' lacks '%s'", file, line,
                     tn_last_error(), text);
}

void check_floats(tn_tensor *tensor, const float *wanted, size_t count, const char *file,
                  int line) {
  float *got = calloc(count, sizeof *got);
  check_status(tn_tensor_read(tensor, got, count * sizeof *got), TN_OK, "", file, line);
  for (size_t i = 0; i < count; i++) {
    cr_assert(got[i] == wanted[i], "%s:%d: element %zu is %g, not %g", file, line, i, got[i],
              wanted[i]);
  }
  free(got);
}

void start_with(const char *const *plugins, const char *const *settings) {
  const tn_runtime_options options = {.size = sizeof options,
                                      .flags = TN_RUNTIME_NO_DISCOVERY,
                                      .plugins = plugins,
                                      .settings = settings};
  assert_ok(tn_runtime_create(&options, &runtime));
  assert_ok(tn_context_create(runtime, &context));
  assert_ok(tn_scope_begin(context));
}

void start_reference(void) {
  start_with(STRINGS(BUNDLED("reference")), NULL);
}

void stop(void) {
  tn_context_release(context);
  tn_runtime_release(runtime);
  context = NULL;
  runtime = NULL;
}

tn_tensor *tensor_of(tn_dtype dtype, uint32_t rank, const int64_t *shape, const void *data) {
  tn_tensor *tensor = NULL;
  assert_ok(tn_tensor_create(context, dtype, rank, shape, data, &tensor));
  return tensor;
}

tn_tensor *floats(uint32_t rank, const int64_t *shape, const float *values) {
  return tensor_of(TN_FLOAT32, rank, shape, values);
}

tn_tensor *call_op(const char *op, tn_tensor *const *inputs, uint32_t input_count,
                   const tn_attr *attrs, uint32_t attr_count) {
  tn_tensor *output = NULL;
  assert_ok(tn_call_by_name(context, op, inputs, input_count, attrs, attr_count, &output, 1));
  return output;
}

tn_counters counters(void) {
  tn_counters result = {.size = sizeof result};
  assert_ok(tn_runtime_get_counters(runtime, &result));
  return result;
}
