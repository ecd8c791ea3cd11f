// A plugin from the next release. Its op fills a tensor with what the host's new parts answer, or
// with 0 where there are none. Each macro makes it need one new thing.
#ifdef NEEDS_ABI
#define TN_NEEDS_ABI TNI_QUOTE(TN_ABI_MAJOR) "." TNI_QUOTE(TN_ABI_MINOR)
#endif

#include "future.h"

#include <tenon/plugin.h>

static tn_status answer(const tn_call *call) {
  const tn_host *host = call->host;
  const tn_future_table *table = host->get_table(host, TN_FUTURE_TABLE, 1);
  const uint32_t sum = (TN_HAS_FIELD(tn_host, host, future) ? host->future(host) : 0) +
                       (table ? table->answer() : 0);
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    tn_out(call, 0, float)[i] = (float)sum;
  }
  return TN_OK;
}

static tn_status start(tn_plugin_call *call) {
#ifdef NEEDS_TABLE
  if (!call->host->get_table(call->host, TN_FUTURE_TABLE, 1)) {
    return tn_fail(call, TN_UNSUPPORTED, "the host has no table " TN_FUTURE_TABLE);
  }
#endif
  (void)call;
  return TN_OK;
}

#ifdef NEEDS_FLAG
enum { FLAGS = FUTURE_KERNEL_FLAG };
#else
enum { FLAGS = 0 };
#endif

static const tn_op_def ops[] = {TN_OP(.name = "future.Answer", TN_INPUTS(TN_PORT(.name = "X")),
                                      TN_OUTPUTS(TN_PORT(.name = "Y")))};

// The second is found only by the stride, and is for a revision that today's Relu lacks.
static const tn_kernel_def kernels[] = {TN_KERNEL(.op = "future.Answer", .backend = "reference",
                                                  .flags = FLAGS, .run = answer, .future = 20),
                                        TN_KERNEL(.op = "Relu", .backend = "reference",
                                                  .revision = 1000, .priority = 1000, .run = answer,
                                                  .future = 300)};

TN_PLUGIN("future", "2.0", TN_OPS(ops), TN_KERNELS(kernels), .start = start, .future = 1)
