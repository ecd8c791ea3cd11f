// Overrides one kernel of an existing backend: Relu, for float32.
#include <tenon/plugin.h>

static tn_status relu(const tn_call *call) {
  const float *x = tn_in(call, 0, float);
  float *y = tn_out(call, 0, float);
  const int64_t count = call->outputs[0]->count;
  for (int64_t i = 0; i < count; i++) {
    y[i] = x[i] < 0 ? 0 : x[i];
  }
  return TN_OK;
}

TN_KERNEL_PLUGIN("@NAME@", "0.1.0", .op = "Relu", .backend = "reference",
                 .types = TN_TYPES(TN_FLOAT32), .run = relu)
