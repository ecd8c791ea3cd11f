// A plugin of 1.0: a backend that extends another, and runs Relu(A + B) as one region.
#include <tenon/plugin.h>
#include <tenon/sdk/match.h>

enum { A = 1, B, TAG = 42 };

static const tn_pattern *const sum = TN_MATCH("Add", TN_FROM(TN_ANY(A), TN_ANY(B)));

static tn_status claim(const tn_offer *offer) {
  const tn_pattern *const pattern = TN_MATCH("Relu", TN_FROM(sum));
  for (uint32_t node = offer->graph->node_count; node-- > 0;) {
    const tn_node *seen = offer->graph->nodes[node];
    if (tn_node_is(seen, "frozen.Scale") && !(seen->flags & TN_NODE_OFFERED)) {
      return tn_fail(offer, TN_FAILED, "a revision that the hook knows was not offered");
    }
    tn_match match;
    if (tn_match_node(offer->graph, node, pattern, &match)) {
      TN_TRY(offer->host->claim_region(offer, match.nodes, match.node_count, TAG));
    }
  }
  return TN_OK;
}

static tn_status prepare(tn_call *call) {
  const tn_region *region = call->region;
  const tn_view *y = tn_value_view(region->graph, region->outputs[0]);
  return region->tag == TAG && call->input_count == 2 && y->dtype == TN_FLOAT32
             ? TN_OK
             : tn_decline(call, "it is not a sum of two floats");
}

static tn_status run(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  tn_loop loop;
  tn_loop_init(&loop, y->rank, y->shape, call->inputs, 2);
  for (tn_run at = tn_loop_range(0, y->count); tn_loop_next(&loop, &at);) {
    for (int64_t i = 0; i < at.count; i++) {
      const float value = tn_in(call, 0, float)[at.offsets[0] + i * at.steps[0]] +
                          tn_in(call, 1, float)[at.offsets[1] + i * at.steps[1]];
      tn_out(call, 0, float)[at.position + i] = value < 0 ? 0 : value;
    }
  }
  return TN_OK;
}

static uint32_t op_revision(const tn_offer *offer, const char *op) {
  (void)offer;
  return strcmp(op, "frozen.Scale") == 0;
}

static const tn_claim_def hook = {.size = sizeof hook,
                                  .flags = TN_KERNEL_STRIDED,
                                  .claim = claim,
                                  .prepare = prepare,
                                  .run = run,
                                  .op_revision = op_revision};
static const tn_backend_def backends[] = {
    TN_BACKEND(.name = "fuser", .extends = "reference", .priority = -2000, .claim = &hook)};

TN_PLUGIN("frozen_fuser", "1.0", TN_BACKENDS(backends))
