// An application that links libtenon alone, and makes one call.
#include <stdlib.h>
#include <tenon/tenon.h>

static tn_status negate(tn_context *context) {
  tn_tensor *x = NULL;
  tn_tensor *y = NULL;
  TN_TRY(tn_scope_begin(context));
  TN_TRY(tn_tensor_create(context, TN_FLOAT32, 1, &(int64_t){4096}, NULL, &x));
  return tn_call_by_name(context, "Neg", &x, 1, NULL, 0, &y, 1);
}

int main(void) {
  tn_runtime *runtime = NULL;
  tn_context *context = NULL;
  const int has_worked = tn_runtime_create(NULL, &runtime) == TN_OK &&
                         tn_context_create(runtime, &context) == TN_OK && negate(context) == TN_OK;
  tn_context_release(context);
  tn_runtime_release(runtime);
  return has_worked ? EXIT_SUCCESS : EXIT_FAILURE;
}
