// A backend that others fall back to first, with an Exp that takes 200 ms.
#include <math.h>
#include <tenon/plugin.h>
#include <unistd.h>

static tn_status run(const tn_call *call) {
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    tn_out(call, 0, float)[i] = expf(tn_in(call, 0, float)[i]);
  }
  (void)usleep(200000);
  return TN_OK;
}

static const tn_backend_def backends[] = {TN_BACKEND(.name = "slow", .priority = 1000)};
static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "Exp", .backend = "slow", .types = TN_TYPES(TN_FLOAT32), .run = run)};

TN_PLUGIN("slow_exp", "1.0", TN_BACKENDS(backends), TN_KERNELS(kernels))
