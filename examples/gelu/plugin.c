// Gives the backend of examples/matmul a second kernel. With -DHASTY it makes a common mistake: it
// always takes the approximation, which is close enough to pass for right at a model's output.
#include <math.h>
#include <tenon/plugin.h>

static float exact(float x) {
  return 0.5F * x * erfcf(-0.70710678F * x);
}

static float approximate(float x) {
  return 0.5F * x * (1 + tanhf(0.79788456F * (x + 0.044715F * x * x * x)));
}

static tn_status gelu(const tn_call *call) {
#ifdef HASTY
  const int takes_tanh = 1;
#else
  const int takes_tanh = tn_attr_is(call, "approximate", "tanh");
#endif
  const float *x = tn_in(call, 0, float);
  float *y = tn_out(call, 0, float);
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    y[i] = takes_tanh ? approximate(x[i]) : exact(x[i]);
  }
  return TN_OK;
}

TN_KERNEL_PLUGIN("gelu", "1.0", .op = "Gelu", .backend = "matmul", .types = TN_TYPES(TN_FLOAT32),
                 .run = gelu)
