// A vendor's plugin for 1.0, named NAME, that has the bundled backend's name and one of its flags.
#include <tenon/plugin.h>

static tn_status seven(const tn_call *call) {
  tn_out(call, 0, float)[0] = 7;
  return TN_OK;
}

static const tn_backend_def backends[] = {TN_BACKEND(.name = "opencl")};
static const tn_kernel_def kernels[] = {TN_KERNEL(.op = "Exp", .backend = "opencl", .run = seven)};
static const tn_flag_def flags[] = {
    TN_FLAG(.name = "opencl.loader", .type = TN_FLAG_INT, .value = "3", .doc = "The vendor's.")};

TN_PLUGIN(NAME, "1.0", TN_BACKENDS(backends), TN_KERNELS(kernels), TN_FLAGS(flags))
