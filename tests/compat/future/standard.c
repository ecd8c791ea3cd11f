// The next release's reference plugin, cut down to the one op that it revises.
#include <tenon/plugin.h>

static tn_status relu(const tn_call *call) {
  const tn_attr *ceiling = tn_attr_of(call, "ceiling");
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    const float x = tn_in(call, 0, float)[i];
    const float capped = ceiling && x > ceiling->f ? (float)ceiling->f : x;
    tn_out(call, 0, float)[i] = x < 0 ? 0 : capped;
  }
  return TN_OK;
}

static const tn_op_def ops[] = {
    TN_OP(.name = "Relu", .revision = 1,
          TN_INPUTS(TN_PORT(.name = "X", .types = TN_TYPES(TN_FLOAT32))),
          TN_OUTPUTS(TN_PORT(.name = "Y")),
          TN_ATTRS(TN_ATTR(.name = "ceiling", .type = TN_ATTR_FLOAT, .flags = TN_ATTR_NO_DEFAULT,
                           .revision = 1)))};
static const tn_backend_def backends[] = {TN_BACKEND(.name = "reference")};
static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "Relu", .backend = "reference", .revision = 1, .run = relu)};

TN_PLUGIN("reference", "2.0", TN_OPS(ops), TN_BACKENDS(backends), TN_KERNELS(kernels))
