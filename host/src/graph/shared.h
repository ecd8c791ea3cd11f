// What a graph keeps for all its plans: the last results of folding, and the constants of pieces.
//
// Constants are told apart by their storage. So plans share folded weights, and the kernels that
// were prepared with them, only if they get the very same tensors. All this needs the planning
// lock.
#ifndef GRAPH_SHARED_H
#define GRAPH_SHARED_H

#include "call/binding.h"
#include "graph/graph.h"

struct folded_node {
  struct binding *binding; // that computed them; null if the node was never folded
  tn_tensor **outputs;
  uint32_t capacity;
  uint64_t nested_version; // if its kernel called other ops: the registry's version; else 0
};

// For one of the graph's nodes. Its pieces and their constants are numbered as they are made.
struct shared_node {
  struct folded_node *folded; // the node's own first
  tn_tensor **literals;
  size_t folded_count, literal_count;
};

// The entry of a node or a piece, made now if need be; null if there is no memory.
struct folded_node *graph_folded(tn_graph *graph, uint32_t origin, uint32_t ordinal);
tn_status graph_remember_folded(tn_graph *graph, struct folded_node *folded,
                                struct binding *binding, tn_tensor *const *outputs);

// Swaps a result for the entry's if their values are the same.
void folded_share_if_unchanged(const struct folded_node *folded, uint32_t index,
                               tn_tensor **output);

// The graph's constant of that number if it has `literal`'s values, or else `literal`, which takes
// its place. The result is borrowed, and null if there is no memory.
tn_tensor *graph_share_literal(tn_graph *graph, uint32_t origin, uint32_t ordinal,
                               tn_tensor *literal);

void graph_drop_shared(tn_graph *graph);

// False also if it would take a transfer, or a walk along strides, to tell.
bool have_same_values(const tn_tensor *a, const tn_tensor *b);

#endif
