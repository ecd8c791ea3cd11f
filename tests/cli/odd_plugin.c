// A plugin with problems for the command to report: unprintable text, a backend that cannot start,
// a dormant kernel, and with CRASH_ON_LOAD a constructor that crashes.
#include <signal.h>
#include <tenon/plugin.h>

#ifdef CRASH_ON_LOAD
__attribute__((constructor)) static void crash(void) {
  raise(SIGKILL);
}
#endif

static tn_status start(tn_backend_start_call *call) {
  tn_log(call->host, TN_LOG_DEBUG, "looking for a device");
  tn_log(call->host, TN_LOG_INFO, "the driver is there");
  return call->host->fail(call->host, TN_UNAVAILABLE, "no \x1b[31mdevice\xff");
}

static tn_status run(const tn_call *call) {
  (void)call;
  return TN_OK;
}

static const tn_backend_def backends[] = {TN_BACKEND(.name = "odd", .start = start)};
static const tn_kernel_def kernels[] = {TN_KERNEL(.op = "Relu", .backend = "absent", .run = run)};

TN_PLUGIN("odd", "1.2", TN_BACKENDS(backends), TN_KERNELS(kernels))
