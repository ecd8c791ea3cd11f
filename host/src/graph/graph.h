// A graph as it was built, and the plans that have been made of it.
#ifndef GRAPH_GRAPH_H
#define GRAPH_GRAPH_H

#include "call/attrs.h"
#include "tensor/pool.h"

#include <tenon/graph.h>

enum { MAX_NODES = 1 << 22, MAX_VALUES = 1 << 24, MAX_DISTINCT_OPS = 4096 };

struct graph_value {
  int32_t producer;    // a node, or -1
  tn_tensor *constant; // the graph's own view of it
};

// Its outputs are consecutive values.
struct graph_node {
  const struct atom *op;
  const char *name;
  const tn_value_id *inputs;
  uint32_t input_count, output_count;
  tn_value_id first_output;
  struct attrs attrs;
};

struct graph_port {
  tn_graph_port port;
  tn_value_id value;
};

// Nodes and values, as the application added them. A node reads only values that exist already, so
// the nodes are in a valid order. It names ops, and points to no plugin. Once it is `finished`,
// only its cache of plans changes.
struct tn_graph {
  tn_runtime *runtime;
  struct arena arena;
  struct pool *pool;
  VECTOR(struct graph_node) nodes;
  VECTOR(struct graph_value) values;
  VECTOR(struct graph_port) inputs, outputs;
  VECTOR(const struct atom *) ops; // each once
  bool offers_claims;
  atomic_bool finished;

  // Runs read the plans without the lock. One that is replaced waits for the runs in flight.
  pthread_mutex_t planning_lock;
  _Atomic(struct plan *) *plans;
  size_t plan_limit;
  size_t hand;         // of the clock that picks a plan to evict
  struct plan *latest; // the last one made, which a plan for new shapes borrows from
};

// Names the node in the message of its failure.
tn_status node_failure(const tn_graph *graph, uint32_t index, tn_status status);

#endif
