// The activations that have vector code of their own: it passes NaN on, which oneDNN's does not,
// and a new shape costs it nothing.
#include "compute/passes.h"
#include "elementwise.h"
#include "kernels/kernel.h"

static tn_status prepare(tn_call *call) {
  const dnn_activation activation = dnn_activation_of(call->op, call->attrs, call->attr_count);
  call->implementation = dnn_own_name(call, "activation");
  return dnn_keep_state(call, &activation, sizeof activation, NULL);
}

static tn_status run(const tn_call *call) {
  dnn_activation activation = *(const dnn_activation *)call->state;
  dnn_set_bounds(&activation, tn_input(call, 1), tn_input(call, 2));
  dnn_activate(call, &activation, tn_out(call, 0, float), tn_in(call, 0, float),
               call->outputs[0]->count);
  return TN_OK;
}

#define ACTIVATION(op_name)                                                                        \
  DNN_KERNEL(op_name, .flags = TN_KERNEL_IN_PLACE, .prepare = prepare, .run = run,                 \
             .destroy = tn_free_state)

static const tn_kernel_def kernels[] = {
    ACTIVATION("Relu"),    ACTIVATION("Clip"),        ACTIVATION("LeakyRelu"), ACTIVATION("Gelu"),
    ACTIVATION("Sigmoid"), ACTIVATION("HardSigmoid"), ACTIVATION("HardSwish"),
};

const tn_manifest dnn_activation_part = TN_PART(TN_KERNELS(kernels));
