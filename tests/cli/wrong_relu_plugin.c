// A Relu that is off by one, so that the embedded model goes wrong.
#include <tenon/plugin.h>

static tn_status relu(const tn_call *call) {
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    const float x = tn_in(call, 0, float)[i];
    tn_out(call, 0, float)[i] = x < 0 ? 1 : x + 1;
  }
  return TN_OK;
}

TN_KERNEL_PLUGIN("wrong_relu", "1.0", .op = "Relu", .backend = "reference",
                 .types = TN_TYPES(TN_FLOAT32), .run = relu)
