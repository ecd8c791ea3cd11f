// What planning and running a control node share: how its inputs become its body's.
#ifndef GRAPH_BODIES_H
#define GRAPH_BODIES_H

#include "graph/plan.h"

// Where the carried values begin, among the inputs of both the node and its body.
static inline uint32_t first_carried_input(const struct control *control) {
  return control->def.kind == TN_CONTROL_LOOP ? 2 : 0;
}

// And among the body's outputs. The items follow them.
static inline uint32_t first_carried_output(const struct control *control) {
  return control->def.kind == TN_CONTROL_LOOP ? 1 : 0;
}

// A tensor as a row of slices, in the order of the turns.
struct slicing {
  struct layout slice;
  int64_t dims[2 * TN_MAX_RANK];
  int64_t count;
  int64_t first, step; // bytes from the tensor's first element to a slice's, and between two
};

// `which` counts the scanned tensors, and then the stacks.
tn_status slicing_init(struct slicing *slicing, const struct control *control, uint32_t which,
                       const tn_view *whole);
// The dense layout of a stack of `count` items. `dims` has room for any rank.
tn_status stack_layout(struct layout *layout, int64_t *dims, const struct control *control,
                       uint32_t stack, const tn_view *item, int64_t count);

// Reads a condition or a limit.
tn_status read_scalar(tn_context *context, tn_tensor *tensor, tn_dtype dtype, const char *what,
                      int64_t *out_value);

// The rank of a loop's turn, as its body declares it.
static inline uint32_t turn_rank(const struct control *control) {
  return control->def.body->inputs.items[0].port.rank == 1;
}

// Plans a body for a control node's inputs, in its first turn. No cache keeps the plan.
tn_status plan_first_turn(tn_context *context, const struct control *control, tn_graph *body,
                          const struct argument *inputs, struct plan_request request,
                          struct plan **out_plan);

#endif
