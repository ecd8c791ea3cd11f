// A plugin of 1.1 that needs nothing new: it uses what the host has, and so loads in 1.0 too.
#include <tenon/plugin.h>

static tn_status prepare(tn_call *call) {
  tn_report_memory(call->host, "Relu", "prepared kernels", 1, 64);
  return tn_order_like(call, 0, call->inputs[0]);
}

static void destroy(const tn_call *call) {
  tn_report_memory(call->host, "Relu", "prepared kernels", -1, -64);
}

static int64_t offset_of(const tn_view *view, int64_t position) {
  int64_t offset = 0;
  for (uint32_t axis = view->rank; axis-- > 0; position /= view->shape[axis]) {
    offset += position % view->shape[axis] * view->strides[axis];
  }
  return offset;
}

static tn_status relu(const tn_call *call) {
  for (int64_t i = 0; i < call->outputs[0]->count && !tn_is_cancelled(call); i++) {
    const float x = tn_in(call, 0, float)[offset_of(call->inputs[0], i)];
    tn_out(call, 0, float)[offset_of(call->outputs[0], i)] = x < 0 ? 0 : x;
  }
  return TN_OK;
}

TN_KERNEL_PLUGIN("frozen_relu", "1.1", .op = "Relu", .backend = "reference",
                 .types = TN_TYPES(TN_FLOAT32), .flags = TN_KERNEL_STRIDED, .prepare = prepare,
                 .run = relu, .destroy = destroy)
