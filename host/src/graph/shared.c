// Keeps what a graph's plans share.
#include "graph/shared.h"

static void forget(struct folded_node *folded) {
  if (folded->binding) {
    for (uint32_t i = 0; i < folded->binding->signature.output_count; i++) {
      assert(folded->outputs);
      tensor_release(folded->outputs[i]);
    }
    binding_release(folded->binding);
  }
}

void graph_drop_shared(tn_graph *graph) {
  if (!graph->shared) {
    return;
  }
  for (struct shared_node *node = graph->shared; node < graph->shared + graph->nodes.count;
       node++) {
    for (size_t i = 0; i < node->folded_count; i++) {
      forget(&node->folded[i]);
    }
    for (size_t i = 0; i < node->literal_count; i++) {
      tensor_release(node->literals[i]);
    }
  }
}

struct folded_node *graph_folded(tn_graph *graph, uint32_t origin, uint32_t ordinal) {
  struct shared_node *node = &graph->shared[origin];
  struct folded_node *entries =
      arena_grow(&graph->arena, node->folded, sizeof *entries, node->folded_count,
                 (size_t)ordinal + 1, &node->folded_count);
  if (!entries) {
    return NULL;
  }
  node->folded = entries;
  return &entries[ordinal];
}

tn_status graph_remember_folded(tn_graph *graph, struct folded_node *folded,
                                struct binding *binding, tn_tensor *const *outputs) {
  const uint32_t count = binding->signature.output_count;
  tn_tensor **room =
      count > folded->capacity ? ARENA_NEW(&graph->arena, tn_tensor *, count) : folded->outputs;
  if (!room && count != 0) {
    return out_of_memory();
  }
  forget(folded);
  for (uint32_t i = 0; i < count; i++) {
    room[i] = tensor_retain(outputs[i]);
  }
  folded->outputs = room;
  folded->capacity = count > folded->capacity ? count : folded->capacity;
  folded->binding = binding_retain(binding);
  return TN_OK;
}

bool have_same_values(const tn_tensor *a, const tn_tensor *b) {
  const tn_view *view = &a->layout.view;
  return same_layout(&a->layout, &b->layout) && is_dense(view) &&
         !((tag_of(a) | tag_of(b)) & TAG_NOT_READY_ON_HOST) &&
         same_bytes(view->data, b->layout.view.data, dense_bytes(view));
}

// So all that follows from a width that was read from a shape, say, is shared too.
void folded_share_if_unchanged(const struct folded_node *folded, uint32_t index,
                               tn_tensor **output) {
  if (folded->binding && index < folded->binding->signature.output_count &&
      have_same_values(*output, folded->outputs[index])) {
    tensor_release(*output);
    *output = tensor_retain(folded->outputs[index]);
  }
}

tn_tensor *graph_share_literal(tn_graph *graph, uint32_t origin, uint32_t ordinal,
                               tn_tensor *literal) {
  struct shared_node *node = &graph->shared[origin];
  tn_tensor **literals = arena_grow(&graph->arena, node->literals, sizeof *literals,
                                    node->literal_count, (size_t)ordinal + 1, &node->literal_count);
  if (!literals) {
    return NULL;
  }
  node->literals = literals;
  if (!literals[ordinal] || !have_same_values(literals[ordinal], literal)) {
    tensor_release(literals[ordinal]);
    literals[ordinal] = tensor_retain(literal);
  }
  return literals[ordinal];
}
