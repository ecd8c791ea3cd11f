// A plugin with an op of its own, which only the cases that it ships can test.
#include <tenon/plugin.h>

static tn_status run(const tn_call *call) {
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    tn_out(call, 0, float)[i] = 2 * tn_in(call, 0, float)[i];
  }
  return TN_OK;
}

#ifdef FACTOR
// It has a decomposition, which is wrong unless FACTOR is 2.
static tn_status decompose(const tn_call *call) {
  return tn_build_result(call, 0,
                         tn_build(call, "Mul", 0, tn_build_scalar(call, TN_FLOAT32, FACTOR)));
}
#define DECOMPOSE decompose
#else
#define DECOMPOSE NULL
#endif

#ifndef KERNEL_COUNT
#define KERNEL_COUNT 1
#endif

static const tn_op_def ops[] = {
    TN_OP(.name = "own.Twice", .decompose = DECOMPOSE,
          TN_INPUTS(TN_PORT(.name = "X", .types = TN_TYPES(TN_FLOAT32))),
          TN_OUTPUTS(TN_PORT(.name = "Y"))),
};

static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "own.Twice", .backend = "reference", .run = run)};

TN_PLUGIN("own", "1.0", TN_OPS(ops), .kernels = kernels, .kernel_count = KERNEL_COUNT)
