// A plugin of 100 kernels: 99 for ops of its own, and an Add that loses to the backend's. The
// benchmark makes copies of the file, each with other digits in its name.
#include <tenon/plugin.h>

#define NAME "crowd_000"

static tn_status refuse(const tn_call *call) {
  return tn_fail(call, TN_FAILED, "this kernel only takes up room");
}

static const tn_port ports[] = {TN_PORT(.name = "X")};

// clang-format off
#define NINE(X, n) X(n "1") X(n "2") X(n "3") X(n "4") X(n "5") X(n "6") X(n "7") X(n "8") X(n "9")
#define TEN(X, n) X(n "0") NINE(X, n)
#define OP(n) TN_OP(.name = NAME ".Op" n, .inputs = ports, .input_count = 1, .outputs = ports, \
                    .output_count = 1),
#define KERNEL(n) TN_KERNEL(.op = NAME ".Op" n, .backend = "onednn", .run = refuse),
#define ALL(X) NINE(X, "0") TEN(X, "1") TEN(X, "2") TEN(X, "3") TEN(X, "4") TEN(X, "5") \
               TEN(X, "6") TEN(X, "7") TEN(X, "8") TEN(X, "9")

static const tn_op_def ops[] = {ALL(OP)};
static const tn_kernel_def kernels[] = {
    ALL(KERNEL) TN_KERNEL(.op = "Add", .backend = "onednn", .priority = -1, .run = refuse)};
// clang-format on

TN_PLUGIN(NAME, "1", TN_OPS(ops), TN_KERNELS(kernels))
