// A graph as it was built, and the plans that have been made of it.
#ifndef GRAPH_GRAPH_H
#define GRAPH_GRAPH_H

#include "call/attrs.h"
#include "registry/choice.h"
#include "tensor/pool.h"

#include <tenon/graph.h>

enum { MAX_NODES = 1 << 22, MAX_VALUES = 1 << 24, MAX_DISTINCT_OPS = 4096, MAX_BODY_DEPTH = 32 };

struct graph_value {
  int32_t producer;    // a node, or -1
  tn_tensor *constant; // the graph's own view of it
};

// A branch or a loop. It holds its bodies, which are finished.
//
//          the node's inputs               the body's inputs            the body's outputs
//   if     condition                       captures                     the node's
//   loop   limit, condition, carried       turn, condition, carried     condition, carried, items
//   scan   carried, scanned                carried, slices              carried, items
//
// The captures come last among both kinds of inputs. A loop's or a scan's outputs are the carried
// values, and a stack of each item.
struct control {
  tn_control def;
  uint32_t carried_count, stack_count;
  uint32_t own_count; // of the node's inputs, without the captures
  tn_tensor *yes;     // a loop's body only runs while its condition holds, so that is a constant
};

// Its outputs are consecutive values.
struct graph_node {
  const struct atom *op;
  const char *name;
  const tn_value_id *inputs;
  uint32_t input_count, output_count;
  tn_value_id first_output;
  struct attrs attrs;
  const struct control *control; // null for a call
};

struct graph_port {
  tn_graph_port port;
  tn_value_id value;
  int32_t tie; // of a variable: the index of its output, or of its input; else -1
};

// Nodes and values, as the application added them. A node reads only values that exist already, so
// the nodes are in a valid order. It names ops, and points to no plugin. Once it is `finished`,
// only its caches of plans and of folded constants change.
struct tn_graph {
  struct link link; // among the runtime's
  uint64_t serial;
  atomic_uint borrowers;
  tn_runtime *runtime;
  atomic_uint
      refs; // the application's, and those of variables and of the graphs that it is a body of
  struct arena arena;
  struct pool *pool; // null until it is needed
  VECTOR(struct graph_node) nodes;
  VECTOR(struct graph_value) values;
  VECTOR(struct graph_port) inputs, outputs;
  struct op_set ops;           // its bodies' too
  uint32_t depth;              // of the bodies within it
  size_t body_nodes;           // in all of those
  bool unpacks;                // it is the decomposition of an op with TN_OP_TRAIT_UNPACKS
  const char *refusal_meaning; // of a decomposition, as its op explains it; or null
  bool offers_claims;
  bool pads_inputs; // some have TN_GRAPH_PORT_PADDED
  bool takes_sizes; // some have TN_GRAPH_PORT_SIZES
  atomic_bool finished;

  // Runs look for a plan without the lock, and count themselves meanwhile. One that is replaced
  // waits only for those who are looking: a run holds the plan that it has found.
  pthread_mutex_t planning_lock;
  atomic_uint lookers[2], turn; // new ones take the turn's count, so that the other one drains
  struct shared_node *shared;   // by node; guarded by the lock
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
// For the graphs that libtenon makes itself, which keep no plans and may go inside a call.
tn_status graph_create_private(tn_runtime *runtime, tn_graph **out_graph);
// Accepts null.
void graph_release(tn_graph *graph);

// The finished graph of that serial, or null if it has gone. Its last release waits until it is
// given back, so read it and do nothing else meanwhile.
tn_graph *graph_borrow(tn_runtime *runtime, uint64_t serial);

static inline void graph_give_back(tn_graph *graph) {
  atomic_fetch_sub(&graph->borrowers, 1);
}

static inline tn_graph *graph_retain(tn_graph *graph) {
  atomic_fetch_add(&graph->refs, 1);
  return graph;
}

// Checks and adds a node, whose `control` the caller has checked, and whose `op` is set.
tn_status graph_add(tn_graph *graph, struct graph_node node, tn_value_id *out_values);
// Takes over a reference to a frozen tensor that nobody else has, whatever comes of it.
tn_status graph_adopt_constant(tn_graph *graph, tn_tensor *tensor, tn_value_id *out_value);
tn_status graph_require_unfinished(const tn_graph *graph);
tn_status graph_pool(tn_graph *graph, struct pool **out_pool);
// Makes it ready for planning. Needs the planning lock, unless no other thread has the graph.
tn_status graph_finish(tn_graph *graph);

// control.c
void control_release(const struct control *control);

// Names a node in the message of its failure.
tn_status node_failure(const tn_graph *graph, uint32_t index, tn_status status);

#endif
