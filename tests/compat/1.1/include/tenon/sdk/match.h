// Finds structures in a graph, for a claim hook.
//
//   enum { X = 1, WEIGHTS, BIAS };
//   static const tn_pattern *const dense = TN_MATCH(
//       "Relu|Gelu", .flags = TN_MATCH_OPTIONAL,
//       TN_FROM(TN_MATCH("Add", .flags = TN_MATCH_COMMUTES,
//                        TN_FROM(TN_MATCH("MatMul", TN_FROM(TN_ANY(X), TN_CONSTANT(WEIGHTS))),
//                                TN_CONSTANT(BIAS)))));
//
// A pattern is written from its result back to its inputs. Try it on the nodes from last to first,
// so that the longest match wins, and pass the match's `nodes` to `claim_region`. Name the parts
// of a deep pattern: clang-tidy's time grows exponentially with the nesting of initialisers.
#ifndef TENON_SDK_MATCH_H
#define TENON_SDK_MATCH_H

#include <tenon/sdk/graph.h>

enum { TN_MATCH_INPUTS = 4, TN_MATCH_NODES = 24, TN_MATCH_SLOTS = 16 };

enum {
  TN_MATCH_CONSTANT = 1 << 0, // the value is constant, or will be by `prepare`
  TN_MATCH_COMMUTES = 1 << 1, // the node's first two inputs may come in either order
  TN_MATCH_OPTIONAL = 1 << 2  // the node may be missing: its first input then stands in its place
};

// Describes a value and, if it has an `op`, the node that makes it.
typedef struct tn_pattern {
  const char *op; // such as "Add" or "Add|Sum"; null takes any value, and does not look behind it
  uint32_t flags;
  uint32_t slot; // nonzero: where the match keeps the value. A slot used twice means one value.
  int (*accept)(const tn_graph_view *graph, int32_t value); // optional: a further condition
  const struct tn_pattern *inputs[TN_MATCH_INPUTS];         // null takes anything, or nothing
} tn_pattern;

typedef struct tn_match {
  uint32_t node_count;
  uint32_t nodes[TN_MATCH_NODES]; // ascending
  int32_t values[TN_MATCH_SLOTS]; // by slot; -1 for one that took no part
} tn_match;

// clang-format off
#define TN_MATCH(...) (&(const tn_pattern){.op = __VA_ARGS__})
#define TN_FROM(...) .inputs = {__VA_ARGS__}
#define TN_ANY(index) (&(const tn_pattern){.slot = (index)})
#define TN_CONSTANT(index) (&(const tn_pattern){.flags = TN_MATCH_CONSTANT, .slot = (index)})
// clang-format on

// The rest, down to tn_match_node, is the search. It keeps a list of what is still to be matched,
// so that a late failure can undo an early choice.
typedef struct tni_match_goal {
  const tn_pattern *pattern;
  int32_t value;
  const struct tni_match_goal *next;
} tni_match_goal;

typedef struct tni_match_search {
  const tn_graph_view *graph;
  uint32_t root;
  const tn_region *region; // the nodes must be in it, or without one, offered
  uint32_t inner_slots;    // a bit for each slot that a pattern with an op has filled
  tn_match match;          // its nodes in the order of finding
} tni_match_search;

static inline int tni_match_has(const tn_match *match, uint32_t node) {
  for (uint32_t i = 0; i < match->node_count; i++) {
    if (match->nodes[i] == node) {
      return 1;
    }
  }
  return 0;
}

static inline int tni_match_hides(const tni_match_search *search, const tn_node *node) {
  for (uint32_t output = 0; output < node->output_count; output++) {
    if (node->outputs[output] < 0) {
      continue;
    }
    const tn_value *value = search->graph->values[node->outputs[output]];
    if (value->flags & TN_VALUE_OUTPUT) {
      return 0;
    }
    for (uint32_t i = 0; i < value->user_count; i++) {
      if (!tni_match_has(&search->match, value->users[i])) {
        return 0;
      }
    }
  }
  return 1;
}

static inline int tni_match_is_closed(const tni_match_search *search) {
  // In x + x, an input of the match would be one of its own inner values.
  for (uint32_t slot = 1; slot < TN_MATCH_SLOTS; slot++) {
    const int32_t value = search->match.values[slot];
    if (tn_value_producer(search->graph, value) && !(search->inner_slots >> slot & 1U) &&
        tni_match_has(&search->match, (uint32_t)search->graph->values[value]->producer)) {
      return 0;
    }
  }
  for (uint32_t i = 0; i < search->match.node_count; i++) {
    const uint32_t node = search->match.nodes[i];
    if (node != search->root && !tni_match_hides(search, search->graph->nodes[node])) {
      return 0;
    }
  }
  return tni_match_has(&search->match, search->root);
}

static inline int tni_match_solve(tni_match_search *search, const tni_match_goal *goal);

static inline int tni_match_inputs(tni_match_search *search, const tni_match_goal *goal,
                                   const tn_node *node, uint32_t swap) {
  tni_match_goal goals[TN_MATCH_INPUTS];
  const tni_match_goal *next = goal->next;
  for (uint32_t slot = TN_MATCH_INPUTS; slot-- > 0;) {
    if (goal->pattern->inputs[slot]) {
      goals[slot].pattern = goal->pattern->inputs[slot];
      goals[slot].value = tn_node_input(node, slot < 2 ? slot ^ swap : slot);
      goals[slot].next = next;
      next = &goals[slot];
    }
  }
  return tni_match_solve(search, next);
}

static inline int tni_match_producer(tni_match_search *search, const tni_match_goal *goal) {
  const tn_pattern *pattern = goal->pattern;
  tn_match *match = &search->match;
  const uint32_t index = (uint32_t)search->graph->values[goal->value]->producer;
  const tn_node *node = search->graph->nodes[index];
  const uint32_t count = match->node_count;
  if (!tni_match_has(match, index)) {
    if (count == TN_MATCH_NODES) {
      return 0;
    }
    match->nodes[match->node_count++] = index;
  }
  if (tni_match_inputs(search, goal, node, 0) ||
      ((pattern->flags & TN_MATCH_COMMUTES) && tni_match_inputs(search, goal, node, 1))) {
    return 1;
  }
  match->node_count = count;
  return 0;
}

static inline int tni_match_fits(const tni_match_search *search, const tn_pattern *pattern,
                                 int32_t value) {
  const tn_graph_view *graph = search->graph;
  const tn_node *node = tn_value_producer(graph, value);
  if (value < 0 || pattern->slot >= TN_MATCH_SLOTS) {
    return 0;
  }
  if (pattern->op && (!node || !tn_node_is(node, pattern->op))) {
    return 0;
  }
  if (pattern->op &&
      (search->region
           ? tn_region_find_node(search->region, (uint32_t)graph->values[value]->producer) < 0
           : !(node->flags & TN_NODE_OFFERED))) {
    return 0;
  }
  const int32_t bound = search->match.values[pattern->slot];
  return (bound < 0 || bound == value) &&
         (!(pattern->flags & TN_MATCH_CONSTANT) || tn_value_is_constant(graph, value)) &&
         (!pattern->accept || pattern->accept(graph, value));
}

static inline int tni_match_solve(tni_match_search *search, const tni_match_goal *goal) {
  if (!goal) {
    return tni_match_is_closed(search);
  }
  const tn_pattern *pattern = goal->pattern;
  if (tni_match_fits(search, pattern, goal->value)) {
    int32_t *slot = &search->match.values[pattern->slot];
    const int32_t before = *slot;
    const uint32_t inner_before = search->inner_slots;
    *slot = pattern->slot ? goal->value : -1;
    search->inner_slots |= pattern->op ? 1U << pattern->slot : 0;
    if (pattern->op ? tni_match_producer(search, goal) : tni_match_solve(search, goal->next)) {
      return 1;
    }
    *slot = before;
    search->inner_slots = inner_before;
  }
  if (!(pattern->flags & TN_MATCH_OPTIONAL) || !pattern->inputs[0]) {
    return 0;
  }
  const tni_match_goal without = {pattern->inputs[0], goal->value, goal->next};
  return tni_match_solve(search, &without);
}

static inline int tni_match_run(const tn_graph_view *graph, uint32_t node,
                                const tn_pattern *pattern, const tn_region *region,
                                tn_match *out_match) {
  if (graph->nodes[node]->output_count == 0) {
    return 0;
  }
  tni_match_search search;
  search.graph = graph;
  search.root = node;
  search.region = region;
  search.inner_slots = 0;
  search.match.node_count = 0;
  memset(search.match.values, 0xff, sizeof search.match.values);
  const tni_match_goal goal = {pattern, graph->nodes[node]->outputs[0], NULL};
  if (!tni_match_solve(&search, &goal)) {
    return 0;
  }
  memcpy(out_match->values, search.match.values, sizeof out_match->values);
  out_match->node_count = search.match.node_count;
  for (uint32_t i = 0; i < search.match.node_count; i++) {
    uint32_t rank = 0;
    for (uint32_t j = 0; j < search.match.node_count; j++) {
      rank += search.match.nodes[j] < search.match.nodes[i];
    }
    out_match->nodes[rank] = search.match.nodes[i];
  }
  return 1;
}

// For `claim`: whether the pattern describes the first output of `node`. All the matched nodes are
// offered, and only that last one is read from outside.
static inline int tn_match_node(const tn_graph_view *graph, uint32_t node,
                                const tn_pattern *pattern, tn_match *out_match) {
  return tni_match_run(graph, node, pattern, NULL, out_match);
}

// For `prepare`: the same, among the nodes of a region.
static inline int tn_match_region(const tn_region *region, uint32_t node, const tn_pattern *pattern,
                                  tn_match *out_match) {
  return tni_match_run(region->graph, node, pattern, region, out_match);
}

#endif
