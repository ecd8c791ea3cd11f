// Chooses which plan gives up its place in a graph's cache, in the manner of 2Q.
//
// Where every request has a new length, plans would fill the cache and never run again. So those
// that have run only once share a little memory. One that is dropped for that leaves a hash of its
// shapes, and if those come back, their next plan stays like any other.
#include "graph/plan.h"

enum { UNPROVEN_BYTES = 4 << 20, FEWEST_UNPROVEN = 2 };

static uint64_t hash_of_shapes(const tn_graph *graph, const struct plan *plan) {
  uint64_t hash = hash_bytes(0, &plan->setting, sizeof plan->setting);
  for (size_t i = 0; i < graph->inputs.count; i++) {
    hash = hash_mix(hash, plan->inputs[i].key);
    const struct graph_port *input = &graph->inputs.items[i];
    const tn_tensor *sizes = plan->constants[input->value];
    if (sizes && (input->port.flags & TN_GRAPH_PORT_SIZES) && !input->port.preset) {
      hash = hash_bytes(hash, sizes->layout.view.data, dense_bytes(&sizes->layout.view));
    }
  }
  return hash;
}

static bool was_dropped(const tn_graph *graph, const struct plan *plan) {
  const uint64_t hash = hash_of_shapes(graph, plan);
  bool found = false;
  for (size_t i = 0; i < graph->plan_limit; i++) {
    found = found || graph->dropped[i] == hash;
  }
  return found;
}

// The oldest unproven plan's place, if there are too many of those; or else `count`.
static size_t surplus_unproven(tn_graph *graph, size_t count) {
  const struct plan *oldest = NULL;
  size_t place = count;
  size_t unproven = 0;
  uint64_t bytes = 0;
  for (size_t i = 0; i < count; i++) {
    struct plan *plan = load_relaxed(&graph->plans[i]);
    if (load_relaxed(&plan->is_proven)) {
      continue;
    }
    unproven++;
    bytes += plan->own_bytes;
    if (!oldest || plan->serial < oldest->serial) {
      oldest = plan;
      place = i;
    }
  }
  return unproven >= FEWEST_UNPROVEN && bytes > UNPROVEN_BYTES ? place : count;
}

static size_t next_unreferenced(tn_graph *graph) {
  for (;;) {
    graph->hand = graph->hand + 1 < graph->plan_limit ? graph->hand + 1 : 0;
    if (!atomic_exchange(&load_relaxed(&graph->plans[graph->hand])->referenced, false)) {
      return graph->hand;
    }
  }
}

size_t plan_admit(tn_graph *graph, struct plan *plan, size_t vacant) {
  assert(is_locked(&graph->planning_lock));
  const bool is_proven = was_dropped(graph, plan);
  const size_t place = is_proven ? vacant : surplus_unproven(graph, vacant);
  store_relaxed(&plan->is_proven, is_proven);
  if (place != vacant) {
    graph->dropped[graph->dropped_count++ % graph->plan_limit] =
        hash_of_shapes(graph, load_relaxed(&graph->plans[place]));
  }
  return place < graph->plan_limit ? place : next_unreferenced(graph);
}
