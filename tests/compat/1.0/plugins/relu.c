// A plugin of 1.0: one kernel for another plugin's op and backend.
#include <tenon/plugin.h>

static tn_status relu(const tn_call *call) {
  const float *x = tn_in(call, 0, float);
  float *y = tn_out(call, 0, float);
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    y[i] = x[i] < 0 ? 0 : x[i];
  }
  return TN_OK;
}

TN_KERNEL_PLUGIN("frozen_relu", "1.0", .op = "Relu", .backend = "reference",
                 .types = TN_TYPES(TN_FLOAT32), .flags = TN_KERNEL_IN_PLACE, .run = relu)
