// The backend refuses a oneDNN that it cannot keep on one thread. The machine has none such, so
// this program answers in the library's place.
#include "support/support.h"

#include <oneapi/dnnl/dnnl.h>

static dnnl_version_t version = {.major = DNNL_VERSION_MAJOR};

__attribute__((visibility("default"))) const dnnl_version_t *dnnl_version(void) {
  return &version;
}

Test(threading, a_onednn_for_tbb_a_thread_pool_or_sycl_is_refused_by_name) {
  static const struct {
    unsigned runtime;
    const char *name;
  } builds[] = {{DNNL_RUNTIME_TBB, "built for TBB"},
                {DNNL_RUNTIME_THREADPOOL, "built for a thread pool"},
                {DNNL_RUNTIME_SYCL, "built for SYCL"}};
  for (size_t i = 0; i < TN_COUNT(builds); i++) {
    version.cpu_runtime = builds[i].runtime;
    start_with(STRINGS(BUNDLED("onednn")), NULL);
    assert_fails(tn_backend_start(runtime, "onednn"), TN_UNAVAILABLE, builds[i].name);
    stop();
  }
}
