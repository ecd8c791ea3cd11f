// Leaves the nodes that would need a new plan in each run.
//
// A plan is made for shapes, and for the values that shapes follow from. Under ONNX Runtime a
// decoder's cache is one token longer in each run, and a loop's counter is new in each turn.
// Planning then costs more than those nodes do.
#include "claim/claim.h"

bool is_growing_cache(const struct value *value) {
  const struct ort_shape *shape = &value->declared;
  bool is_open = false;
  for (int32_t axis = 1; axis < shape->rank; axis++) {
    is_open = is_open || shape->sizes[axis] < 0;
  }
  return is_open && !value->producer && strstr(value->name, "past") &&
         !strstr(value->name, "encoder");
}

static bool may_hold_sizes(const struct value *value) {
  return is_integer(value->dtype) && value->declared.rank <= 1;
}

static bool any_varies(struct value *const *values, size_t count) {
  bool varies = false;
  for (size_t i = 0; i < count; i++) {
    varies = varies || (values[i] && values[i]->varies);
  }
  return varies;
}

static void mark_sources(const struct model *model, const struct node *node) {
  for (size_t i = 0; i < node->input_count; i++) {
    struct value *value = node->inputs[i];
    if (value && !value->producer) {
      const bool is_counter = model->is_subgraph && !value->is_constant && may_hold_sizes(value);
      value->varies = value->varies || is_counter || is_growing_cache(value);
    }
  }
}

// Sizes that depend on data are new in most runs. Each plan would compute it on `reference`, and
// keep it.
static bool is_made_of_unknown_sizes(const struct node *node) {
  const struct value *value = node->output_count != 0 ? node->outputs[0] : NULL;
  return value && value->follows_shapes && is_float(value->dtype) && !value->guess;
}

void leave_varying(struct model *model) {
  EACH_NODE(node, model) {
    mark_sources(model, node);
    const bool is_fed = any_varies(node->inputs, node->input_count);
    for (size_t i = 0; is_fed && i < node->output_count; i++) {
      struct value *value = node->outputs[i];
      if (value && (value->follows_shapes || may_hold_sizes(value))) {
        value->varies = true;
      }
    }
    if (!node->is_plugins && (is_fed || any_varies(node->outputs, node->output_count))) {
      leave(node, "its sizes change with each token or turn, and each change would need a plan");
    }
    if (!node->is_plugins && is_made_of_unknown_sizes(node)) {
      leave(node, "it makes a tensor from sizes that depend on data, which each plan would keep");
    }
  }
}
