// The claim hook of an isolated backend. It asks the worker which nodes the plugin would run, and
// takes those in as few regions as there can be, since each region is one crossing.
//
// A node's level counts how often a path to it leaves the plugin's nodes. Those of one level make a
// region, which no path can then leave and come back to.
#include "isolation/callbacks.h"
#include "tensor/layout.h"

enum { NOT_TAKEN = -1 };

struct node_mark {
  bool is_sent;
  bool follows_plugin; // it is the plugin's, or a view of what is
  uint8_t advice;
  int32_t level, region;
  uint32_t next; // 1 more than the index of the region's next node, or 0
};

struct claiming {
  const tn_offer *offer;
  const tn_graph_view *graph;
  struct node_mark *marks;
};

static bool is_fixed(const tn_value *value) {
  return (value->flags & TN_VALUE_FOLDABLE) ||
         (value->view && value->view->flags & TN_VIEW_CONSTANT);
}

// The application folds it, once for all its plans.
static bool is_folded(const tn_graph_view *graph, const tn_node *node) {
  return node->output_count != 0 && is_fixed(graph->values[node->outputs[0]]);
}

static struct wire_node describe_node(struct arena *arena, const tn_node *node) {
  struct wire_node described = {.op = node->op,
                                .name = node->name,
                                .inputs = node->inputs,
                                .input_count = node->input_count,
                                .output_count = node->output_count,
                                .first_output = node->output_count ? node->outputs[0] : 0};
  while (described.input_count != 0 && node->inputs[described.input_count - 1] < 0) {
    described.input_count--;
  }
  described.attrs = attrs_of_slots(arena, node->attrs, node->attr_count, &described.attr_count);
  return described;
}

static tn_status add_source(struct proxy *proxy, struct exchange *exchange, const tn_view *view,
                            int32_t value, struct wire_graph *graph) {
  const bool is_constant = (view->flags & TN_VIEW_CONSTANT) && (view->data || view->count == 0);
  graph->sources[graph->source_count++] =
      (struct wire_source){.value = value, .is_input = !is_constant, .tie = -1};
  return describe_operand(proxy, exchange, view, is_constant ? USE_CONSTANT : USE_SHAPE,
                          &graph->tensors.items[graph->tensors.count++]);
}

static tn_status describe_border(struct proxy *proxy, struct exchange *exchange,
                                 const struct claiming *job, struct wire_graph *graph) {
  for (uint32_t i = 0; i < job->graph->value_count; i++) {
    const tn_value *value = job->graph->values[i];
    bool is_read_inside = false;
    bool is_read_outside = value->flags & TN_VALUE_OUTPUT;
    for (uint32_t k = 0; k < value->user_count; k++) {
      *(job->marks[value->users[k]].is_sent ? &is_read_inside : &is_read_outside) = true;
    }
    const bool is_made_inside = value->producer >= 0 && job->marks[value->producer].is_sent;
    if (is_made_inside && is_read_outside) {
      graph->outputs[graph->output_count++] = (int32_t)i;
    } else if (!is_made_inside && is_read_inside) {
      TN_TRY(add_source(proxy, exchange, value->view, (int32_t)i, graph));
    }
  }
  return TN_OK;
}

static tn_status describe_offer(struct proxy *proxy, struct exchange *exchange,
                                const struct claiming *job, struct wire_graph *graph) {
  struct arena *arena = &exchange->arena;
  const uint32_t value_count = job->graph->value_count;
  *graph = (struct wire_graph){.tensors.items = ARENA_NEW(arena, struct wire_tensor, value_count),
                               .sources = ARENA_NEW(arena, struct wire_source, value_count),
                               .nodes = ARENA_NEW(arena, struct wire_node, job->graph->node_count),
                               .outputs = ARENA_NEW(arena, tn_value_id, value_count),
                               .value_count = value_count};
  TN_TRY(arena_status(arena));
  for (uint32_t i = 0; i < job->graph->node_count; i++) {
    const tn_node *node = job->graph->nodes[i];
    job->marks[i].is_sent =
        (node->flags & TN_NODE_OFFERED) && require_reachable_op(proxy->runtime, node->op) == TN_OK;
    if (job->marks[i].is_sent) {
      graph->nodes[graph->node_count++] = describe_node(arena, node);
    }
  }
  return describe_border(proxy, exchange, job, graph);
}

static tn_status take_advice(struct proxy *proxy, struct exchange *exchange, void *data) {
  const struct claiming *job = data;
  const struct proxy_backend *backend = job->offer->backend_state;
  struct wire_setting setting = {backend->name, job->offer->threads, false};
  struct wire_graph graph;
  TN_TRY(proxy_equip(proxy, exchange));
  TN_TRY(describe_offer(proxy, exchange, job, &graph));
  if (graph.output_count == 0) {
    return TN_DECLINED;
  }
  struct wire *out = exchange_request(exchange);
  wire_setting(out, &setting);
  wire_graph(out, &graph);
  TN_TRY(exchange_ask(exchange, ASK_ADVICE));
  for (uint32_t i = 0; i < job->graph->node_count; i++) {
    if (job->marks[i].is_sent) {
      WIRE(&exchange->in, job->marks[i].advice);
    }
  }
  return wire_status(&exchange->in);
}

static bool is_free_view(const struct claiming *job, uint32_t index) {
  const tn_node *node = job->graph->nodes[index];
  return job->marks[index].is_sent && (node->flags & TN_NODE_VIEW) && !is_folded(job->graph, node);
}

static void find_level(const struct claiming *job, uint32_t index) {
  const tn_node *node = job->graph->nodes[index];
  struct node_mark *mark = &job->marks[index];
  const bool is_view = is_free_view(job, index);
  const bool is_taken = mark->advice != ADVICE_OTHERS && !is_view && !is_folded(job->graph, node);
  mark->follows_plugin = is_taken;
  for (uint32_t i = 0; i < node->input_count; i++) {
    const tn_value *value = node->inputs[i] < 0 ? NULL : job->graph->values[node->inputs[i]];
    if (!value || value->producer < 0 || is_fixed(value)) {
      continue;
    }
    const struct node_mark *from = &job->marks[value->producer];
    const int32_t level = from->level + (from->follows_plugin && !is_taken && !is_view);
    mark->level = level > mark->level ? level : mark->level;
    mark->follows_plugin |= is_view && from->follows_plugin;
  }
  mark->region = is_taken ? mark->level : NOT_TAKEN;
}

// A view costs nothing outside a region. So it joins one only if it lies within it, or if nothing
// else reads it.
static void place_view(const struct claiming *job, uint32_t index) {
  const tn_node *node = job->graph->nodes[index];
  struct node_mark *mark = &job->marks[index];
  int32_t only = NOT_TAKEN;
  bool has_one_reader = true;
  for (uint32_t i = 0; i < node->output_count; i++) {
    const tn_value *value = job->graph->values[node->outputs[i]];
    has_one_reader &= !(value->flags & TN_VALUE_OUTPUT);
    for (const uint32_t *user = value->users; user < value->users + value->user_count; user++) {
      const int32_t region = job->marks[*user].region;
      if (mark->follows_plugin && region == mark->level) {
        mark->region = region;
        return;
      }
      has_one_reader &= region != NOT_TAKEN && (only == NOT_TAKEN || only == region);
      only = region;
    }
  }
  mark->region = has_one_reader ? only : NOT_TAKEN;
}

// A lone kernel crosses as well by itself.
static tn_status claim_region(const struct claiming *job, uint32_t first, uint32_t *nodes) {
  uint32_t count = 0;
  uint32_t worth = 0;
  for (uint32_t next = first; next != 0; next = job->marks[next - 1].next) {
    const uint8_t advice = job->marks[next - 1].advice;
    worth += (advice != ADVICE_OTHERS) + (advice == ADVICE_CLAIM_HOOK);
    nodes[count++] = next - 1;
  }
  return worth > 1 ? job->offer->host->claim_region(job->offer, nodes, count, 0) : TN_OK;
}

static tn_status claim_regions(const struct claiming *job, struct arena *arena) {
  const uint32_t count = job->graph->node_count;
  uint32_t *firsts = ARENA_NEW(arena, uint32_t, count);
  uint32_t *nodes = ARENA_NEW(arena, uint32_t, count);
  TN_TRY(arena_status(arena));
  for (uint32_t i = 0; i < count; i++) {
    find_level(job, i);
  }
  for (uint32_t i = count; i-- > 0;) {
    struct node_mark *mark = &job->marks[i];
    if (is_free_view(job, i)) {
      place_view(job, i);
    }
    if (mark->region != NOT_TAKEN) {
      mark->next = firsts[mark->region];
      firsts[mark->region] = i + 1;
    }
  }
  for (uint32_t region = 0; region < count; region++) {
    TN_TRY(claim_region(job, firsts[region], nodes));
  }
  return TN_OK;
}

static tn_status claim(const tn_offer *offer) {
  struct proxy *proxy = offer->plugin_state;
  if (proxy_has_given_up(proxy)) {
    return TN_OK;
  }
  struct arena arena = arena_make(&proxy->runtime->platform);
  struct claiming job = {offer, offer->graph,
                         ARENA_NEW(&arena, struct node_mark, offer->graph->node_count)};
  tn_status status = job.marks ? proxy_ask(proxy, NULL, take_advice, &job) : out_of_memory();
  if (status == TN_OK) {
    status = claim_regions(&job, &arena);
  }
  arena_free(&arena);
  return status == TN_NOT_FOUND ? TN_DECLINED : status; // the worker does without some op
}

static tn_status describe_region(struct wire *structure, const tn_call *call) {
  const tn_region *region = call->region;
  struct wire_graph graph = {
      .sources = ARENA_NEW(structure->arena, struct wire_source, call->input_count),
      .nodes = ARENA_NEW(structure->arena, struct wire_node, region->node_count),
      .outputs = (tn_value_id *)region->outputs,
      .source_count = call->input_count,
      .node_count = region->node_count,
      .output_count = call->output_count,
      .value_count = region->graph->value_count};
  TN_TRY(arena_status(structure->arena));
  for (uint32_t i = 0; i < call->input_count; i++) {
    graph.sources[i] = (struct wire_source){
        .value = region->inputs[i], .is_input = operand_use_of(call, i) != USE_CONSTANT, .tie = -1};
  }
  for (uint32_t i = 0; i < region->node_count; i++) {
    graph.nodes[i] = describe_node(structure->arena, region->graph->nodes[region->nodes[i]]);
  }
  wire_structure(structure, &graph);
  return wire_status(structure);
}

static tn_status prepare(tn_call *call) {
  const struct proxy *proxy = call->plugin_state;
  struct arena arena = arena_make(&proxy->runtime->platform);
  struct wire structure = wire_for_writing(&arena);
  tn_status status = describe_region(&structure, call);
  if (status == TN_OK) {
    status = proxy_prepare_region(call, &structure);
  }
  arena_free(&arena);
  return status;
}

// The worker's runtime knows what the plugin was written for.
static uint32_t any_revision(const tn_offer *offer, const char *op) {
  (void)offer, (void)op;
  return UINT32_MAX;
}

const tn_claim_def proxy_claim_hook = {.size = sizeof(tn_claim_def),
                                       .flags = TN_KERNEL_STRIDED,
                                       .claim = claim,
                                       .prepare = prepare,
                                       .run = proxy_run,
                                       .destroy = proxy_destroy,
                                       .op_revision = any_revision};
