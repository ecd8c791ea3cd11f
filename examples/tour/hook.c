// A plugin, here linked into its program, with a tracker hook and a tensor of its own.
#define TN_STATIC_ENTRY listener_entry
#include "tour.h"

#include <tenon/plugin.h>

static void notify(const tn_tracker_event *event) {
  static const char *const kinds[] = {"", "create", "transfer", "write", "drop", "dispose"};
  if (event->kind < TN_COUNT(kinds)) { // a newer host may have more kinds
    printf("%s %llu bytes, %s\n", kinds[event->kind], (unsigned long long)event->bytes,
           event->space);
  }
}

// Made with the call, the tensor belongs to the caller's scope.
static tn_status make_scratchpad(const tn_call *call) {
  tn_tensor *own = NULL;
  return tn_tensors(call->host)
      ->create(call->host, call, TN_UINT8, 1, (int64_t[]){100}, NULL, &own);
}

static const tn_op_def ops[] = {TN_OP(.name = "listener.Scratchpad", .flags = TN_OP_IMPURE)};
static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "listener.Scratchpad", .backend = "reference", .run = make_scratchpad)};
static const tn_tracker_hook hook = {.size = sizeof hook, .flags = TN_HOOK_ALL, .notify = notify};
TN_PLUGIN("listener", "1.0", TN_OPS(ops), TN_KERNELS(kernels), .tracker_hook = &hook)

int main(int argc, char **argv) {
  (void)argc;
  tn_runtime *runtime = open_runtime(argv);
  check(tn_plugin_load_static(runtime, listener_entry));
  tn_context *context = open_context(runtime, "reference");
  check(tn_scope_begin(context));
  check(tn_call_by_name(context, "listener.Scratchpad", NULL, 0, NULL, 0, NULL, 0));
  tn_tensor *x = matrix(context, 1, 2, NULL);
  check(tn_tensor_prefetch(context, x, "toy"));
  check(tn_tensor_write(x, (float[]){1, 2}, 2 * sizeof(float)));
  check(tn_scope_end(context));
  close_all(runtime, context);
  return 0;
}
