// Builds of one plugin, whose Exp takes DELAY_MS longer than it need, and is off by ERROR.
#include <math.h>
#include <tenon/plugin.h>
#include <time.h>

static tn_status slow_exp(const tn_call *call) {
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    tn_out(call, 0, float)[i] = expf(tn_in(call, 0, float)[i]) + ERROR;
  }
  if (DELAY_MS > 0) {
    nanosleep(&(struct timespec){.tv_nsec = DELAY_MS * 1000000L}, NULL);
  }
  return TN_OK;
}

static const tn_kernel_def kernels[] = {TN_KERNEL(.op = "Exp", .backend = "reference",
                                                  .priority = 1, .types = TN_TYPES(TN_FLOAT32),
                                                  .run = slow_exp)};
// It has nothing of its own.
static const tn_backend_def backends[] = {
    TN_BACKEND(.name = "heir", .extends = "reference", .priority = -1)};

TN_PLUGIN("timed", "1.0", TN_KERNELS(kernels), TN_BACKENDS(backends))
