// A backend with no kernels, whose claim hook fuses Add and Relu, with the mistake in MISTAKE.
#include <tenon/plugin.h>

enum { sound_fusion, drops_the_relu, forgets_an_inner_output };

static int makes(int mistake) {
  return mistake == MISTAKE;
}

static int is_float32(const tn_graph_view *graph, int32_t value) {
  return graph->values[value]->view && graph->values[value]->view->dtype == TN_FLOAT32;
}

static tn_status claim(const tn_offer *offer) {
  const tn_graph_view *graph = offer->graph;
  for (uint32_t i = 0; i < graph->node_count; i++) {
    const tn_node *relu = graph->nodes[i];
    if (!(relu->flags & TN_NODE_OFFERED) || strcmp(relu->op, "Relu") != 0) {
      continue;
    }
    const int32_t producer = graph->values[relu->inputs[0]]->producer;
    const tn_node *add = producer >= 0 ? graph->nodes[producer] : NULL;
    if (add && add->flags & TN_NODE_OFFERED && strcmp(add->op, "Add") == 0 &&
        add->inputs[0] != add->inputs[1] && is_float32(graph, add->outputs[0])) {
      TN_TRY(offer->host->claim_region(offer, (const uint32_t[]){producer, i}, 2, 0));
    }
  }
  return TN_OK;
}

// The state is which output is the Relu's. The other, if there is one, is the sum.
static tn_status prepare(tn_call *call) {
  const tn_region *region = call->region;
  const int32_t last = region->graph->nodes[region->nodes[1]]->outputs[0];
  call->state = (void *)(uintptr_t)(region->outputs[0] != last);
  return TN_OK;
}

static tn_status run(const tn_call *call) {
  const uintptr_t last = (uintptr_t)call->state;
  const tn_view *y = call->outputs[last];
  tn_loop loop;
  tn_loop_init(&loop, y->rank, y->shape, call->inputs, 2);
  for (tn_run r = tn_loop_range(0, y->count); tn_loop_next(&loop, &r);) {
    for (int64_t i = 0; i < r.count; i++) {
      const float sum = tn_in(call, 0, float)[r.offsets[0] + i * r.steps[0]] +
                        tn_in(call, 1, float)[r.offsets[1] + i * r.steps[1]];
      tn_out(call, last, float)[r.position + i] = sum < 0 && !makes(drops_the_relu) ? 0 : sum;
      if (call->output_count > 1 && !makes(forgets_an_inner_output)) {
        tn_out(call, 1 - last, float)[r.position + i] = sum;
      }
    }
  }
  return TN_OK;
}

static const tn_claim_def hook = {
    .size = sizeof hook, .claim = claim, .prepare = prepare, .run = run};
static const tn_backend_def backends[] = {TN_BACKEND(.name = "fuser", .claim = &hook)};

TN_PLUGIN("fuser", "1.0", TN_BACKENDS(backends))
