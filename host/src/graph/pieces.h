// A single call that runs as its op's decomposition, through a private plan.
#ifndef GRAPH_PIECES_H
#define GRAPH_PIECES_H

#include "graph/plan.h"

extern const struct decomposer graph_decomposer;

// Whether the backend would serve all the pieces: TN_OK or TN_DECLINED. It keeps nothing.
tn_status pieces_try_wholly(tn_context *context, const struct request *request,
                            struct signature *signature, struct arena *arena,
                            struct op_set *consulted);

// The candidate flags of all that a plan runs.
uint32_t plan_candidate_flags(const struct plan *plan);

#endif
