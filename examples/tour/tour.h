// What the tour's programs share: giving up on a failure, and a runtime with the toy device.
#ifndef TOUR_H
#define TOUR_H

#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>

static inline void check(tn_status status) {
  if (status != TN_OK) {
    fprintf(stderr, "%s\n", tn_last_error());
    exit(1);
  }
}

// Loads the plugins that are named on the command line, and then the bundled ones.
static inline tn_runtime *open_runtime(char **argv) {
  const tn_runtime_options options = {.size = sizeof options,
                                      .plugins = (const char *const *)argv + 1};
  tn_runtime *runtime = NULL;
  check(tn_runtime_create(&options, &runtime));
  return runtime;
}

static inline tn_context *open_context(tn_runtime *runtime, const char *backend) {
  tn_context *context = NULL;
  check(tn_context_create(runtime, &context));
  check(tn_context_set_backend(context, backend));
  return context;
}

static inline tn_tensor *matrix(tn_context *context, int64_t rows, int64_t columns,
                                const float *values) {
  tn_tensor *tensor = NULL;
  check(tn_tensor_create(context, TN_FLOAT32, 2, (int64_t[]){rows, columns}, values, &tensor));
  return tensor;
}

// Calls an op of one input, or of two.
static inline tn_tensor *apply(tn_context *context, const char *op, tn_tensor *a, tn_tensor *b) {
  tn_tensor *result = NULL;
  check(tn_call_by_name(context, op, (tn_tensor *[]){a, b}, b ? 2 : 1, NULL, 0, &result, 1));
  return result;
}

static inline float first_value(tn_tensor *tensor) {
  void *data = NULL;
  check(tn_tensor_map(tensor, TN_ACCESS_READ, &data));
  return *(float *)data;
}

static inline void print_spaces(tn_runtime *runtime) {
  tn_list *spaces = NULL;
  check(tn_list_spaces(runtime, &spaces));
  for (size_t i = 0; i < tn_list_count(spaces); i++) {
    const tn_space_info *space = tn_list_at(spaces, i);
    printf("%s: %llu storages, %llu bytes, %llu transfers in\n", space->name,
           (unsigned long long)space->storages, (unsigned long long)space->bytes,
           (unsigned long long)space->transfers_in);
  }
  tn_list_release(spaces);
}

static inline void close_all(tn_runtime *runtime, tn_context *context) {
  tn_context_release(context);
  tn_runtime_release(runtime);
}

#endif
