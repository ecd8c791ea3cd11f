// For a kernel that takes strides: keeps its result in the order that its input has in memory, so
// that a channels-last image stays one.
//
//   static tn_status prepare(tn_call *call) {
//     return tn_order_like(call, 0, call->inputs[0]);
//   }
//
// Its `run` then calls tn_loop_init_for in place of tn_loop_init.
#ifndef TENON_SDK_ORDER_H
#define TENON_SDK_ORDER_H

#include <stdlib.h>
#include <tenon/sdk/broadcast.h>

// A view's axes from the outermost in memory to the innermost. One that has a single element, or
// repeats one, keeps its place.
static inline void tn_order_of(const tn_view *view, uint32_t *out_order) {
  uint32_t places[TN_MAX_RANK];
  uint32_t count = 0;
  for (uint32_t axis = 0; axis < view->rank; axis++) {
    out_order[axis] = axis;
    if (view->shape[axis] <= 1 || view->strides[axis] == 0) {
      continue;
    }
    uint32_t at = count++;
    places[at] = axis;
    for (; at > 0 && llabs(view->strides[out_order[places[at - 1]]]) < llabs(view->strides[axis]);
         at--) {
      out_order[places[at]] = out_order[places[at - 1]];
    }
    out_order[places[at]] = axis;
  }
}

// For `prepare`: the host's `ask_order`, which a 1.0 host never grants.
static inline tn_status tn_ask_order(const tn_call *call, uint32_t index, const uint32_t *order) {
  return TN_HAS_FIELD(tn_host, call->host, ask_order) && call->host->ask_order
             ? call->host->ask_order(call, index, order)
             : (tn_status)TN_OK;
}

// The same with the order of a view, if that has the output's rank.
static inline tn_status tn_order_like(const tn_call *call, uint32_t index, const tn_view *like) {
  uint32_t order[TN_MAX_RANK];
  if (like->rank != call->outputs[index]->rank) {
    return TN_OK;
  }
  tn_order_of(like, order);
  return tn_ask_order(call, index, order);
}

// A loop that visits an output as it lies in memory, so that a run's `position` indexes it.
static inline void tn_loop_init_for(tn_loop *loop, const tn_view *output,
                                    const tn_view *const *operands, uint32_t operand_count) {
  uint32_t order[TN_MAX_RANK];
  int64_t shape[TN_MAX_RANK];
  int64_t strides[TN_LOOP_OPERANDS][TN_MAX_RANK];
  tn_view views[TN_LOOP_OPERANDS];
  const tn_view *ordered[TN_LOOP_OPERANDS] = {NULL};
  tn_order_of(output, order);
  for (uint32_t place = 0; place < output->rank; place++) {
    shape[place] = output->shape[order[place]];
  }
  for (uint32_t i = 0; i < operand_count; i++) {
    int64_t stretched[TN_MAX_RANK];
    tn_broadcast_strides(operands[i], output->rank, stretched);
    for (uint32_t place = 0; place < output->rank; place++) {
      strides[i][place] = stretched[order[place]];
    }
    views[i] = *output;
    views[i].shape = shape;
    views[i].strides = strides[i];
    ordered[i] = &views[i];
  }
  tn_loop_init(loop, output->rank, shape, ordered, operand_count);
}

#endif
