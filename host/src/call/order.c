// Grants the orders that kernels ask for, and carries them through reshapes.
#include "call/order.h"

#include <stdlib.h>

static struct frame *preparing(const tn_call *call) {
  struct frame *frame = call->frame;
  return frame->phase == PHASE_PREPARE ? frame : NULL;
}

static void strides_in_order(const tn_view *view, const uint32_t *order, int64_t *out_strides) {
  int64_t stride = 1;
  for (uint32_t place = view->rank; place-- > 0;) {
    out_strides[order[place]] = stride;
    stride *= view->shape[order[place]];
  }
}

// Null strides mean dense.
static tn_status restride(struct arena *arena, struct layout *layout, const int64_t *strides) {
  const tn_view view = layout->view;
  int64_t *dims = ARENA_NEW(arena, int64_t, 2 * (size_t)view.rank);
  TN_TRY(arena_status(arena));
  return layout_init(layout, dims, view.dtype, view.rank, view.shape, strides);
}

tn_status host_ask_order(const tn_call *call, uint32_t index, const uint32_t *order) {
  REQUIRE(call && order);
  const struct frame *frame = preparing(call);
  if (!frame) {
    return fail(TN_WRONG_STATE, "ask_order is for a prepare function");
  }
  struct signature *signature = frame->signature;
  if (index >= signature->output_count) {
    return invalid("the call has no output %u", index);
  }
  struct result *result = &signature->outputs[index];
  const tn_view *view = &result->layout.view;
  uint32_t seen = 0;
  for (uint32_t place = 0; place < view->rank; place++) {
    if (order[place] >= view->rank || (seen >> order[place] & 1)) {
      return invalid("an order must name each of the output's %u axes once", view->rank);
    }
    seen |= 1U << order[place];
  }
  if (!result->may_be_ordered || view->count == 0) {
    return TN_OK;
  }
  int64_t strides[TN_MAX_RANK];
  strides_in_order(view, order, strides);
  return restride(signature->arena, &result->layout, strides);
}

tn_status host_make_dense(const tn_call *call, uint32_t index) {
  REQUIRE(call);
  const struct frame *frame = preparing(call);
  if (!frame) {
    return fail(TN_WRONG_STATE, "make_dense is for a prepare function");
  }
  struct signature *signature = frame->signature;
  if (index >= signature->input_count) {
    return invalid("the call has no input %u", index);
  }
  struct operand *operand = &signature->inputs[index];
  if (!operand->present || is_dense(&operand->kernel_layout.view)) {
    return TN_OK;
  }
  return signature_set_kernel_view(signature->arena, frame->context, operand,
                                   operand->kernel_layout.view.tensor, false);
}

tn_status order_forget(struct signature *signature) {
  for (uint32_t i = 0; i < signature->output_count; i++) {
    struct result *result = &signature->outputs[i];
    if (result->may_be_ordered && !is_dense(&result->layout.view)) {
      TN_TRY(restride(signature->arena, &result->layout, NULL));
    }
  }
  return TN_OK;
}

// The strides with which `to` has the elements of `from`, in row-major order, if there are any.
// Both have the same count, which is not 0.
static bool find_strides(const tn_view *from, const tn_view *to, int64_t *out_strides) {
  uint32_t next = from->rank;
  // What is left of a run of evenly spaced elements.
  int64_t left = 1;
  int64_t stride = 1;
  for (uint32_t axis = to->rank; axis-- > 0;) {
    while (left % to->shape[axis] != 0) {
      if (next-- == 0) {
        return false;
      }
      if (left == 1) {
        stride = from->strides[next];
      } else if (from->shape[next] != 1 && from->strides[next] != stride * left) {
        return false;
      }
      left *= from->shape[next];
    }
    out_strides[axis] = stride;
    stride *= to->shape[axis];
    left /= to->shape[axis];
  }
  return true;
}

// The smallest stride among the axes of `from` that make up an axis of the dense `to`.
static int64_t nearest_step(const tn_view *from, const tn_view *to, uint32_t axis) {
  const int64_t low = to->strides[axis];
  const int64_t high = low * to->shape[axis];
  int64_t nearest = INT64_MAX;
  int64_t inner = 1;
  for (uint32_t source = from->rank; source-- > 0; inner *= from->shape[source]) {
    const int64_t step = llabs(from->strides[source]);
    if (from->shape[source] > 1 && low < high && inner < high &&
        inner * from->shape[source] > low && step < nearest) {
      nearest = step;
    }
  }
  return nearest;
}

// So a channels-last image stays one through a shuffle of its channels or its pixels.
static tn_status copy_in_order(struct signature *signature) {
  struct operand *input = &signature->inputs[0];
  struct layout *result = &signature->outputs[0].layout;
  tn_view ordered = result->view;
  int64_t steps[TN_MAX_RANK];
  uint32_t order[TN_MAX_RANK];
  for (uint32_t axis = 0; axis < ordered.rank; axis++) {
    steps[axis] = nearest_step(&input->layout.view, &result->view, axis);
    uint32_t place = axis;
    for (; place > 0 && steps[order[place - 1]] < steps[axis]; place--) {
      order[place] = order[place - 1];
    }
    order[place] = axis;
  }
  int64_t strides[TN_MAX_RANK];
  int64_t copy_strides[TN_MAX_RANK];
  strides_in_order(&ordered, order, strides);
  ordered.strides = strides;
  if (!find_strides(&ordered, &input->layout.view, copy_strides)) {
    return TN_OK;
  }
  TN_TRY(restride(signature->arena, &input->kernel_layout, copy_strides));
  return restride(signature->arena, result, strides);
}

tn_status order_reshape(struct signature *signature, const struct request *request) {
  if (!(signature->op_flags & TN_OP_VIEW) || signature->output_count != 1) {
    return TN_OK;
  }
  struct operand *input = &signature->inputs[0];
  struct result *result = &signature->outputs[0];
  const tn_view *view = &result->layout.view;
  if (!result->may_be_ordered || !input->densify || input->constant || !is_dense(view) ||
      view->count != input->layout.view.count || view->count == 0) {
    return TN_OK;
  }
  int64_t strides[TN_MAX_RANK];
  if (find_strides(&input->layout.view, view, strides)) {
    input->densify = false;
    input->kernel_layout = input->layout;
    return restride(signature->arena, &result->layout, strides);
  }
  return request->follows_order ? copy_in_order(signature) : TN_OK;
}
