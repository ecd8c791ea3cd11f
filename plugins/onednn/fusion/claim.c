// The claim hook: finds the regions, and passes each one's calls to its kind.
#include "region.h"

#include <attention_pattern.h>

static const dnn_region_kind *const kinds[] = {
    [DNN_REGION_ATTENTION] = &dnn_attention_region, [DNN_REGION_PROGRAM] = &dnn_program_region};

static tn_status claim_attention(const tn_offer *offer) {
  const tn_graph_view *graph = offer->graph;
  for (uint32_t index = graph->node_count; index-- > 0;) {
    const tn_node *node = graph->nodes[index];
    tn_match match;
    if ((node->flags & TN_NODE_OFFERED) && node->output_count == 1 &&
        dnn_is_floats(graph, node->outputs[0]) && match_attention(graph, index, &match)) {
      TN_TRY(offer->host->claim_region(offer, match.nodes, match.node_count, DNN_REGION_ATTENTION));
    }
  }
  return TN_OK;
}

static tn_status claim(const tn_offer *offer) {
  const dnn_backend *backend = offer->backend_state;
  if (!backend->library_only) {
    TN_TRY(claim_attention(offer));
  }
  return dnn_claim_programs(offer);
}

static tn_status prepare(tn_call *call) {
  return kinds[call->region->tag]->prepare(call);
}

static const dnn_region_kind *kind_of(const tn_call *call) {
  return *(const dnn_region_kind *const *)call->state;
}

static tn_status run(const tn_call *call) {
  return kind_of(call)->run(call);
}

static void destroy(const tn_call *call) {
  kind_of(call)->destroy(call);
}

const tn_claim_def dnn_claim_hook = {.size = sizeof(tn_claim_def),
                                     .flags = TN_KERNEL_STRIDED,
                                     .claim = claim,
                                     .prepare = prepare,
                                     .run = run,
                                     .destroy = destroy};
