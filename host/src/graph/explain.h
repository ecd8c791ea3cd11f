// Lists where the nodes of a plan run.
#ifndef GRAPH_EXPLAIN_H
#define GRAPH_EXPLAIN_H

#include "graph/plan.h"

// Adds a tn_node_info for each of the graph's nodes. `inputs` may be null.
void explain_nodes(tn_context *context, tn_list *list, const tn_graph *graph,
                   const struct plan *plan, tn_tensor *const *inputs);

// Adds a dense tn_view of that type and shape, or for null one of the type 0.
void explain_shape(tn_list *list, const tn_view *shape);

#endif
