// An application from the next release. It loads the plugins that it is given, and prints who
// serves Relu without its new attribute and with it, and what the host read of the new fields.
#include "future.h"

#include <inttypes.h>
#include <stdio.h>
#include <tenon/tenon.h>

static tn_status print_relu(tn_context *context, const tn_attr *attrs, uint32_t attr_count) {
  float values[] = {-1, 2, 9};
  tn_tensor *x = NULL;
  tn_tensor *y = NULL;
  tn_list *candidates = NULL;
  TN_TRY(tn_tensor_create(context, TN_FLOAT32, 1, (const int64_t[]){3}, values, &x));
  TN_TRY(tn_call_by_name(context, "Relu", &x, 1, attrs, attr_count, &y, 1));
  TN_TRY(tn_tensor_read(y, values, sizeof values));
  TN_TRY(tn_call_explain(context, "Relu", &x, 1, attrs, attr_count, 1, &candidates));
  for (size_t i = 0; i < tn_list_count(candidates); i++) {
    const tn_candidate_info *candidate = tn_list_at(candidates, i);
    if (candidate->flags & TN_CANDIDATE_CHOSEN) {
      printf("%g %g %g by %s; ", values[0], values[1], values[2], candidate->plugin);
    }
  }
  tn_list_release(candidates);
  return TN_OK;
}

static tn_status run(const char *const *plugins, tn_runtime **runtime, tn_context **context) {
  const tn_runtime_options options = {
      .size = sizeof options, .flags = TN_RUNTIME_NO_DISCOVERY, .plugins = plugins};
  TN_TRY(tn_runtime_create(&options, runtime));
  TN_TRY(tn_context_create(*runtime, context));
  TN_TRY(tn_scope_begin(*context));
  TN_TRY(print_relu(*context, NULL, 0));
  TN_TRY(print_relu(*context, &(tn_attr)TN_FLOAT_ATTR("ceiling", 6), 1));
  printf("sum %" PRIu64 "\n", tn_future_sum());
  return TN_OK;
}

int main(int argc, char **argv) {
  tn_runtime *runtime = NULL;
  tn_context *context = NULL;
  const tn_status status = run((const char *const *)argv + (argc > 0), &runtime, &context);
  if (status != TN_OK) {
    (void)fprintf(stderr, "%s\n", tn_last_error());
  }
  tn_context_release(context);
  tn_runtime_release(runtime);
  return status != TN_OK;
}
