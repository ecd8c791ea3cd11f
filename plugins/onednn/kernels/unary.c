// Functions of one element, on oneDNN. A tiny tensor goes through libm, which is done sooner than a
// primitive starts.
#include "kernels/kernel.h"

#include <math.h>

enum { TINY = 64 };

typedef struct function {
  float (*plain)(float);
  dnnl_alg_kind_t algorithm;
  dnn_domain domain;
} function;

static tn_status prepare(tn_call *call) {
  const function *chosen = call->data;
  const int64_t count = call->inputs[0]->count;
  if (count <= TINY) {
    call->implementation = "tenon:scalar";
    return TN_OK;
  }
  dnn_spec spec = {.kind = DNN_KIND_ELTWISE, .algorithm = chosen->algorithm};
  spec.operands[DNN_X].layout = spec.operands[DNN_Y].layout = dnn_floats(count);
  const int has_domain = chosen->domain.low < chosen->domain.high;
  return dnn_kernel_prepare(call, &spec, has_domain ? &chosen->domain : NULL);
}

static tn_status run(const tn_call *call) {
  if (call->state) {
    return dnn_kernel_run(call);
  }
  const function *chosen = call->data;
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    tn_out(call, 0, float)[i] = chosen->plain(tn_in(call, 0, float)[i]);
  }
  return TN_OK;
}

#define UNARY(op_name, ...)                                                                        \
  DNN_KERNEL(op_name, .prepare = prepare, .run = run, .destroy = dnn_destroy_state,                \
             .data = (void *)&(const function){__VA_ARGS__})

static const tn_kernel_def kernels[] = {
    UNARY("Abs", .plain = fabsf, .algorithm = dnnl_eltwise_abs),
    UNARY("Sqrt", .plain = sqrtf, .algorithm = dnnl_eltwise_sqrt),
    UNARY("Round", .plain = nearbyintf, .algorithm = dnnl_eltwise_round),
    UNARY("Exp", .plain = expf, .algorithm = dnnl_eltwise_exp, .domain = {-86, 86}),
    UNARY("Tanh", .plain = tanhf, .algorithm = dnnl_eltwise_tanh, .domain = {-FLT_MAX, FLT_MAX}),
};

const tn_manifest dnn_unary_part = TN_PART(TN_KERNELS(kernels));
