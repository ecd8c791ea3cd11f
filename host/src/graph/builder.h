// Runs an op's `decompose` or `simplify`, and judges what comes of it.
#ifndef GRAPH_BUILDER_H
#define GRAPH_BUILDER_H

#include "graph/planner.h"

// What to compute in a call's place: a small graph, whose outputs are the call's.
struct recipe {
  tn_context *context;
  struct arena arena; // holds the recipe itself
  tn_graph *graph;
  // For each of the graph's inputs: the planner's value, or the call's slot if there is no planner.
  // It is -1 for an input whose values the graph has no use for.
  int32_t *sources;
  struct piece *pieces; // by the graph's node
  bool has_shapes;      // all its outputs have, before any run
  // Where the ops that it looks at are noted.
  struct op_set *consulted;
  struct arena *consulted_arena;
  struct setting setting;
};

struct piece {
  struct schema *schema;
  struct signature *signature; // null if its inputs' shapes are not known
  struct argument *arguments;
  bool is_constant;
};

typedef tn_status (*recipe_fn)(const tn_call *call);

// Any failure but a lack of memory is TN_DECLINED. Only inside a call.
tn_status recipe_of_call(tn_context *context, const struct request *request,
                         struct signature *signature, struct arena *arena, struct op_set *consulted,
                         struct recipe **out_recipe);
tn_status recipe_of_node(struct planner *planner, uint32_t index, recipe_fn write,
                         struct recipe **out_recipe);
// Accepts null.
void recipe_release(struct recipe *recipe);

// Who would take a recipe's pieces, going by the kernels' types and revisions alone.
struct service {
  bool lacks; // the target has no kernel for some piece
  bool gains; // some piece has a kernel that is no last resort
};

// survey.c: adds to `service`. It looks into the decompositions of pieces too.
tn_status recipe_survey(const struct recipe *recipe, const struct target *target,
                        struct service *service);

extern const tn_builder_table builder_table;

#endif
