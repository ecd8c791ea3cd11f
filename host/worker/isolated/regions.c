// Serves an isolated backend's regions. Each is a graph here, which this runtime plans as it would
// any other, so the plugin's own claim hook fuses within it.
#include "isolated/desk.h"
#include "wire/build.h"

static tn_status take_graph(struct desk *desk, struct wire_setting *setting,
                            struct wire_graph *described, tn_graph **out_graph) {
  struct served *served = desk->served;
  wire_setting(&served->in, setting);
  wire_graph(&served->in, described);
  TN_TRY(wire_status(&served->in));
  TN_TRY(desk_use(desk, setting));
  note_activity(served->channel.header, "its claim hook");
  return build_graph(&(struct graph_builder){desk->context, &served->arena, desk_tensor, desk},
                     described, out_graph);
}

// Stand-ins for the graph's inputs.
static tn_status make_inputs(struct desk *desk, const struct wire_graph *described,
                             tn_tensor ***out_inputs) {
  tn_tensor **next = *out_inputs =
      ARENA_NEW(&desk->served->arena, tn_tensor *, described->source_count);
  TN_TRY(arena_status(&desk->served->arena));
  for (uint32_t i = 0; i < described->source_count; i++) {
    if (described->sources[i].is_input) {
      TN_TRY(desk_tensor(desk, &described->tensors.items[i], next++));
    }
  }
  return TN_OK;
}

static uint8_t advice_for(const struct desk *desk, const tn_node_info *node) {
  if (strcmp(node->plugin, desk->plugin) != 0 || node->flags != 0) {
    return ADVICE_OTHERS;
  }
  if (node->placement == TN_PLACED_REGION) {
    return ADVICE_CLAIM_HOOK;
  }
  return node->placement == TN_PLACED_KERNEL ? ADVICE_KERNEL : ADVICE_OTHERS;
}

static tn_status advise(struct desk *desk, const struct wire_graph *described, tn_graph *graph) {
  struct arena *arena = &desk->served->arena;
  const uint32_t count = tn_graph_input_count(graph);
  tn_view *views = ARENA_NEW(arena, tn_view, count);
  const tn_view **inputs = ARENA_NEW(arena, const tn_view *, count);
  TN_TRY(arena_status(arena));
  for (uint32_t i = 0, input = 0; i < described->source_count; i++) {
    const struct wire_tensor *tensor = &described->tensors.items[i];
    if (described->sources[i].is_input) {
      views[input] = (tn_view){.size = sizeof *views,
                               .dtype = tensor->dtype,
                               .rank = tensor->rank,
                               .shape = tensor->shape};
      inputs[input] = &views[input];
      input++;
    }
  }
  tn_list *nodes = NULL;
  TN_TRY(tn_graph_advise(desk->context, graph, inputs, count, 1, &nodes));
  for (size_t i = 0; i < tn_list_count(nodes); i++) {
    const uint8_t advice = advice_for(desk, tn_list_at(nodes, i));
    WIRE(&desk->served->out, advice);
  }
  tn_list_release(nodes);
  return TN_OK;
}

tn_status serve_advice(struct desk *desk) {
  struct wire_setting setting = {0};
  struct wire_graph described = {0};
  tn_graph *graph = NULL;
  tn_status status = take_graph(desk, &setting, &described, &graph);
  if (status == TN_OK) {
    status = advise(desk, &described, graph);
  }
  tn_graph_release(graph);
  return status;
}

static tn_status plan(struct desk *desk, struct kept *region) {
  struct wire_setting setting = {0};
  struct wire_graph described = {0};
  tn_tensor **inputs = NULL;
  tn_list *outputs = NULL;
  TN_TRY(take_graph(desk, &setting, &described, &region->graph));
  TN_TRY(keep_setting(region, &setting));
  TN_TRY(make_inputs(desk, &described, &inputs));
  TN_TRY(tn_graph_plan(desk->context, region->graph, inputs, tn_graph_input_count(region->graph),
                       &outputs));
  tn_list_release(outputs);
  return TN_OK;
}

tn_status serve_prepare_region(struct desk *desk) {
  uint64_t id = 0;
  WIRE(&desk->served->in, id);
  struct kept *region = kept_new(id, 0);
  const tn_status status = region ? plan(desk, region) : out_of_memory();
  if (status != TN_OK) {
    kept_free(region);
    return status == TN_UNSUPPORTED ? TN_DECLINED : status;
  }
  return kept_add(region);
}
