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

// The last results of folding a node, which every plan shares for which they are right.
struct folded_node {
  struct binding *binding; // that computed them; null if the node was never folded
  tn_tensor **outputs;
  uint64_t nested_version; // if its kernel called other ops: the registry's version; else 0
};

// Nodes and values, as the application added them. A node reads only values that exist already, so
// the nodes are in a valid order. It names ops, and points to no plugin. Once it is `finished`,
// only its caches of plans and of folded constants change.
struct tn_graph {
  struct link link; // among the runtime's
  tn_runtime *runtime;
  struct arena arena;
  struct pool *pool;
  VECTOR(struct graph_node) nodes;
  VECTOR(struct graph_value) values;
  VECTOR(struct graph_port) inputs, outputs;
  VECTOR(const struct atom *) ops; // each once
  bool offers_claims;
  atomic_bool finished;

  // Runs look for a plan without the lock, and count themselves meanwhile. One that is replaced
  // waits only for those who are looking: a run holds the plan that it has found.
  pthread_mutex_t planning_lock;
  atomic_uint lookers[2], turn; // new ones take the turn's count, so that the other one drains
  struct folded_node *folded;   // by node; guarded by the lock
  int64_t charged;              // to the ledger
  _Atomic(struct plan *) *plans;
  uint64_t *dropped; // as many hashes of the shapes of plans that went unproven, as a ring
  size_t plan_limit, dropped_count;
  size_t hand;         // of the clock that picks a plan to evict
  struct plan *latest; // the last one made, which a plan for new shapes borrows from
};

// A runtime's graphs, for a fork to find.
struct graphs {
  pthread_mutex_t lock;
  struct link all;
};

void graphs_init(tn_runtime *runtime);
// In a forked child, the threads that were planning or looking are gone.
void graphs_after_fork(tn_runtime *runtime);
// Lets go of a graph's folded constants.
void graph_drop_folded(tn_graph *graph);

// Names the node in the message of its failure.
tn_status node_failure(const tn_graph *graph, uint32_t index, tn_status status);

#endif
