// A plugin that has unruly text wherever the host allows any. With MISNAMED, its name is such too.
#include "unruly.h"

#include <tenon/plugin.h>

#ifdef MISNAMED
#define NAME UNRULY_WORD
#else
#define NAME "unruly"
#endif

static tn_status start(tn_backend_start_call *call) {
  call->host->log(call->host, TN_LOG_WARNING, UNRULY);
  call->description = UNRULY;
  return TN_OK;
}

static tn_status refuse_to_start(tn_backend_start_call *call) {
  return call->host->fail(call->host, TN_UNAVAILABLE, UNRULY);
}

static tn_status decline(tn_call *call) {
  return call->host->fail(call->host, TN_DECLINED, UNRULY);
}

static tn_status accept(tn_call *call) {
  call->implementation = UNRULY;
  return TN_OK;
}

static tn_status copy(const tn_call *call) {
  memcpy(call->outputs[0]->data, call->inputs[0]->data, tn_view_bytes(call->inputs[0]));
  return TN_OK;
}

static tn_status fail(const tn_call *call) {
  return call->host->fail(call->host, TN_FAILED, UNRULY);
}

static const tn_op_def ops[] = {
    TN_OP(.name = "unruly.Copy", .doc = UNRULY, TN_INPUTS(TN_PORT(.name = UNRULY)),
          TN_OUTPUTS(TN_PORT(.name = UNRULY)),
          TN_ATTRS(TN_ATTR(.name = UNRULY, .type = TN_ATTR_STRING, .s = UNRULY)))};

static const tn_backend_def backends[] = {
    TN_BACKEND(.name = "unruly", .doc = UNRULY, .priority = -2000, .start = start),
    TN_BACKEND(.name = "unruly_absent", .priority = -2000, .start = refuse_to_start)};

#define KERNEL(op_name, ...)                                                                       \
  TN_KERNEL(.op = (op_name), .backend = "unruly", .name = UNRULY, __VA_ARGS__)

static const tn_kernel_def kernels[] = {KERNEL("unruly.Copy", .prepare = accept, .run = copy),
                                        KERNEL("Abs", .prepare = accept, .run = copy),
                                        KERNEL("Sqrt", .prepare = decline, .run = fail),
                                        KERNEL("Exp", .run = fail)};

static const tn_flag_def flags[] = {
    TN_FLAG(.name = "unruly.text", .type = TN_FLAG_STRING, .value = UNRULY, .doc = UNRULY)};

TN_PLUGIN(NAME, UNRULY_WORD, TN_OPS(ops), TN_BACKENDS(backends), TN_KERNELS(kernels),
          TN_FLAGS(flags))
