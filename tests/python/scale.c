// A plugin with one op, demo.Scale, which multiplies by FACTOR and logs that it has. Its Tanh
// does the same, and so is wrong.
#include <tenon/plugin.h>

static tn_status scale(const tn_call *call) {
  const float offset = call->attr_count ? (float)call->attrs[0]->f : 0;
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    tn_out(call, 0, float)[i] = tn_in(call, 0, float)[i] * FACTOR + offset;
  }
  tn_log(call->host, TN_LOG_INFO, "scaled by %d", FACTOR);
  return TN_OK;
}

static const tn_port inputs[] = {
    {.size = sizeof(tn_port), .name = "X", .types = TN_TYPES(TN_FLOAT32)}};
static const tn_port outputs[] = {{.size = sizeof(tn_port), .name = "Y"}};
static const tn_attr_def attrs[] = {
    {.size = sizeof(tn_attr_def), .type = TN_ATTR_FLOAT, .name = "offset"}};

static const tn_op_def ops[] = {TN_OP(.name = "demo.Scale", .doc = "Multiplies by a constant.",
                                      .inputs = inputs, .input_count = 1, .outputs = outputs,
                                      .output_count = 1, .attrs = attrs, .attr_count = 1)};
static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "demo.Scale", .backend = "reference", .run = scale),
    TN_KERNEL(.op = "Tanh", .backend = "reference", .priority = 1, .types = TN_TYPES(TN_FLOAT32),
              .run = scale)};

TN_PLUGIN("scale", "1.0", TN_OPS(ops), TN_KERNELS(kernels))
