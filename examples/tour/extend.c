// A backend that extends oneDNN's: it overrides one kernel, inherits the rest, and works with the
// engine that the application supplied.
#define TN_STATIC_ENTRY tuned_entry
#include "tour.h"

#include <oneapi/dnnl/dnnl.h>
#include <tenon/plugin.h>

static dnnl_engine_t own_engine;

static tn_status relu(const tn_call *call) {
  printf("tuned Relu, with %s engine\n",
         call->host->get_native(call, "dnnl_engine") == own_engine ? "our" : "another");
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    const float x = tn_in(call, 0, float)[i];
    tn_out(call, 0, float)[i] = x < 0 ? 0 : x;
  }
  return TN_OK;
}

static const tn_backend_def backends[] = {TN_BACKEND(.name = "tuned", .extends = "onednn")};
static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "Relu", .backend = "tuned", .types = TN_TYPES(TN_FLOAT32), .run = relu)};
TN_PLUGIN("tuned", "1.0", TN_BACKENDS(backends), TN_KERNELS(kernels))

static void print_engine(tn_runtime *runtime, const char *backend) {
  void *engine = NULL;
  check(tn_backend_get_native(runtime, backend, "dnnl_engine", &engine));
  printf("%s has %s engine\n", backend, engine == own_engine ? "our" : "another");
}

int main(int argc, char **argv) {
  (void)argc;
  if (dnnl_engine_create(&own_engine, dnnl_cpu, 0) != dnnl_success) {
    return 1;
  }
  tn_runtime *runtime = open_runtime(argv);
  check(tn_plugin_load_static(runtime, tuned_entry));
  check(tn_backend_set_native(runtime, "onednn", "dnnl_engine", own_engine));

  tn_context *context = open_context(runtime, "tuned");
  check(tn_context_set_fallback(context, 0)); // what is inherited is no fallback
  check(tn_scope_begin(context));
  tn_tensor *x = matrix(context, 2, 2, (float[]){1, 2, 3, 4});
  printf("the result begins with %g\n",
         first_value(apply(context, "Relu", apply(context, "MatMul", x, x), NULL)));
  print_engine(runtime, "onednn");
  print_engine(runtime, "tuned");
  if (tn_backend_set_native(runtime, "tuned", "dnnl_engine", own_engine) == TN_WRONG_STATE) {
    printf("too late: %s\n", tn_last_error());
  }
  close_all(runtime, context);
  return dnnl_engine_destroy(own_engine) != dnnl_success;
}
