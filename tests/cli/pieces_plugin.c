// A backend with a kernel for Add alone, two ops that have only decompositions, one that takes a
// list of strings, and a kernel that is older than its op.
#include <tenon/plugin.h>
#include <tenon/sdk/builder.h>

static tn_status triple(const tn_call *call) {
  return tn_build_result(call, 0, tn_build(call, "Add", 0, tn_build(call, "Add", 0, 0)));
}

static tn_status double_exp(const tn_call *call) {
  return tn_build_result(call, 0, tn_build(call, "Exp", tn_build(call, "Add", 0, 0)));
}

static tn_status add(const tn_call *call) {
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    tn_out(call, 0, float)[i] = tn_in(call, 0, float)[i] + tn_in(call, 1, float)[i];
  }
  return TN_OK;
}

// Each word's length, or -1 past the last.
static tn_status count_letters(const tn_call *call) {
  const tn_attr *words = tn_attr_or_zero(call->attrs[0]);
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    tn_out(call, 0, float)[i] = i < words->count ? (float)strlen(tn_attr_string_at(words, i)) : -1;
  }
  return TN_OK;
}

#define PORTS TN_INPUTS(TN_PORT(.name = "X")), TN_OUTPUTS(TN_PORT(.name = "Y"))

static const tn_op_def ops[] = {
    TN_OP(.name = "acme.Triple", .decompose = triple, PORTS),
    TN_OP(.name = "acme.DoubleExp", .decompose = double_exp, PORTS),
    TN_OP(.name = "acme.Letters", .revision = 2, PORTS,
          TN_ATTRS(TN_ATTR(.name = "words", .type = TN_ATTR_STRINGS))),
};
static const tn_backend_def backends[] = {TN_BACKEND(.name = "adder", .priority = -100)};
static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "Add", .backend = "adder", .types = TN_TYPES(TN_FLOAT32), .run = add),
    TN_KERNEL(.op = "acme.Letters", .backend = "adder", .revision = 1, .run = count_letters),
};

TN_PLUGIN("pieces", "1.0", TN_OPS(ops), TN_BACKENDS(backends), TN_KERNELS(kernels))
