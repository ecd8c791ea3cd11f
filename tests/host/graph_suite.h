// The fixture of suites that build one graph, on `reference`, with `core` and the toy at hand.
#ifndef TESTS_HOST_GRAPH_SUITE_H
#define TESTS_HOST_GRAPH_SUITE_H

#include "host/helpers.h"

static tn_graph *graph;

static inline void start(void) {
  start_observed(STRINGS(BUNDLED("reference"), FIXTURE("core"), TOY), NULL);
  assert_ok(tn_context_set_backend(context, "reference"));
  graph = new_graph();
}

static inline void finish(void) {
  tn_graph_release(graph);
  stop_clean();
}

#endif
