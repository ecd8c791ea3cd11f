// The claim hook: a backend takes regions of a graph, and runs each as one kernel.
#ifndef TENON_ABI_CLAIM_H
#define TENON_ABI_CLAIM_H

#include <tenon/abi/kernel.h>

enum {
  // Depends on constants and shapes alone. If its view is not yet TN_VIEW_CONSTANT, it will be by
  // `prepare`, unless a region claims a node that it comes from.
  TN_VALUE_FOLDABLE = 1 << 0,
  TN_VALUE_OUTPUT = 1 << 1 // an output of the graph
};

typedef struct tn_value {
  uint32_t size;
  uint32_t flags;
  const tn_view *view; // null if the shape is not known before the run
  int32_t producer;    // a node's index, or -1 for an input of the graph or a constant
  uint32_t user_count;
  const uint32_t *users; // ascending indices of the nodes that read it, once for each use
} tn_value;

enum {
  TN_NODE_OFFERED = 1 << 0, // may be claimed; cleared once it is
  TN_NODE_VIEW = 1 << 1     // its op is a view op
};

typedef struct tn_node {
  uint32_t size;
  uint32_t flags;
  const char *op;
  const char *name;
  const int32_t *inputs; // values' indices, slots as in tn_call; -1 for an absent one
  const int32_t *outputs;
  const tn_attr *const *attrs; // as in tn_call
  uint32_t input_count;
  uint32_t output_count;
  uint32_t attr_count;
  uint32_t revision; // of the op, that this node needs
} tn_node;

// A graph with its shapes inferred. Every node comes after those that it reads from. A node that is
// unused, was evaluated for a shape, or was replaced by others, is not offered and is nobody's
// user. Nor is a branch or a loop offered: its op is If, Loop or Scan, and its inputs include all
// that its bodies read. All of it is the host's, read-only, and valid until the callback returns.
typedef struct tn_graph_view {
  uint32_t size;
  uint32_t flags; // none yet
  const tn_node *const *nodes;
  const tn_value *const *values;
  uint32_t node_count;
  uint32_t value_count;
} tn_graph_view;

// The argument of `claim`.
typedef struct tn_offer {
  uint32_t size;
  uint32_t threads;
  const tn_host *host;
  void *plugin_state;
  void *backend_state;
  const tn_graph_view *graph;
  void *frame; // the host's
} tn_offer;

// A claimed region, valid during `prepare`. The call's inputs are the values that it reads from
// outside, constants included, each once. Its outputs are those that are read outside it.
typedef struct tn_region {
  uint32_t size;
  uint32_t node_count;
  const tn_graph_view *graph;
  const uint32_t *nodes;  // ascending
  const int32_t *inputs;  // the value behind each of the call's inputs
  const int32_t *outputs; // and outputs
  uint64_t tag;           // as given to `claim_region`
} tn_region;

// A region's `prepare`, `run` and `destroy` have the rules of a kernel's.
typedef struct tn_claim_def {
  uint32_t size;
  uint32_t flags; // TN_KERNEL_STRIDED
  // Calls the host's `claim_region` for each region. Must be cheap, and keep nothing.
  tn_status (*claim)(const tn_offer *offer);
  // Compiles `call->region`. If that fails or declines, the planner runs the nodes one by one.
  tn_status (*prepare)(tn_call *call);
  tn_status (*run)(const tn_call *call);
  void (*destroy)(const tn_call *call);
  // Optional. The newest revision of that op that the hook was written for; without it, 0. A node
  // that needs a newer one is not offered. Asked before `claim`.
  uint32_t (*op_revision)(const tn_offer *offer, const char *op);
  // Since ABI 1.1, as for a kernel. A region updates an input that one of its nodes does, if no
  // other reads it. A hook whose `size` covers this is offered the first revision of that ABI's
  // ops.
  uint64_t traits;
} tn_claim_def;

#endif
