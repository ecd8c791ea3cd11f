// Lists where the nodes of a plan run.
#ifndef GRAPH_EXPLAIN_H
#define GRAPH_EXPLAIN_H

#include "graph/plan.h"

// Adds a tn_node_info for each of the graph's nodes. `inputs` may be null.
void explain_nodes(tn_context *context, tn_list *list, const tn_graph *graph,
                   const struct plan *plan, tn_tensor *const *inputs);

#endif
