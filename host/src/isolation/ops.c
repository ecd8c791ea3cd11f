// The functions of an isolated plugin's ops.
#include "graph/builder.h"
#include "isolation/callbacks.h"

enum { NO_SUCH_VALUE = -2 };

tn_status require_reachable_op(tn_runtime *runtime, const char *op) {
  struct schema *schema = NULL;
  TN_TRY(snapshot_require_op(snapshot_current(runtime), op, &schema));
  return module_of(schema->module->host)->image
             ? TN_OK
             : fail(TN_DECLINED, "%s is defined by '%s', whose code cannot reach a worker", op,
                    schema->module->name);
}

static tn_status ask_about(struct proxy *proxy, struct exchange *exchange, const tn_call *call,
                           enum request_kind kind) {
  struct wire_call described;
  TN_TRY(proxy_equip(proxy, exchange));
  TN_TRY(describe_call(proxy, exchange, call, &described));
  wire_call(exchange_request(exchange), &described);
  return exchange_ask(exchange, kind);
}

// The host's functions check these as they would a plugin's.
static tn_status set_output(const tn_call *call, uint32_t index, const struct wire_tensor *output) {
  if (!(((const struct frame *)call->frame)->signature->op_flags & TN_OP_VIEW)) {
    return host_set_output(call, index, output->dtype, output->rank, output->shape);
  }
  const int64_t size = (int64_t)TN_DTYPE_SIZE(call->inputs[0]->dtype);
  return host_set_view(call, index, output->rank, output->shape, output->strides,
                       (int64_t)output->first / size);
}

static tn_status infer(struct proxy *proxy, struct exchange *exchange, void *data) {
  const tn_call *call = data;
  uint32_t revision = 0;
  struct wire_tensors outputs = {0};
  TN_TRY(ask_about(proxy, exchange, call, ASK_INFER));
  WIRE(&exchange->in, revision);
  wire_tensors(&exchange->in, &outputs);
  TN_TRY(wire_status(&exchange->in));
  for (uint32_t i = 0; i < outputs.count; i++) {
    TN_TRY(set_output(call, i, &outputs.items[i]));
  }
  return host_need_revision(call, revision);
}

tn_status proxy_infer(const tn_call *call) {
  return proxy_ask(call->plugin_state, NULL, infer, (void *)call);
}

static tn_status add_sources(const tn_call *call, struct wire *in, const struct wire_graph *graph,
                             int32_t *map) {
  uint32_t slot = 0;
  for (uint32_t i = 0; i < graph->source_count; i++) {
    const struct wire_tensor *tensor = &graph->tensors.items[i];
    int32_t *value = &map[graph->sources[i].value];
    if (graph->sources[i].is_input) {
      while (slot < call->input_count && !call->inputs[slot]) {
        slot++;
      }
      *value = slot < call->input_count ? (int32_t)slot++ : NO_SUCH_VALUE;
    } else if (wire_require(in, tensor->place == PLACE_INLINE && wire_tensor_is_whole(tensor))) {
      *value = builder_table.add_constant(call, tensor->dtype, tensor->rank, tensor->shape,
                                          tensor->data);
    }
  }
  return wire_status(in);
}

static tn_status add_piece(const tn_call *call, struct wire *in, const struct wire_node *node,
                           int32_t *map) {
  int32_t *inputs = ARENA_NEW(in->arena, int32_t, node->input_count);
  (void)wire_require(in, node->control.kind == 0);
  TN_TRY(wire_status(in));
  for (uint32_t i = 0; i < node->input_count; i++) {
    inputs[i] = node->inputs[i] < 0 ? -1 : map[node->inputs[i]];
  }
  builder_table.add_node(call, node->op, inputs, node->input_count, node->attrs, node->attr_count,
                         map + node->first_output, node->output_count);
  return TN_OK;
}

static tn_status decompose(struct proxy *proxy, struct exchange *exchange, void *data) {
  const tn_call *call = data;
  struct wire *in = &exchange->in;
  struct wire_graph graph = {0};
  TN_TRY(ask_about(proxy, exchange, call, ASK_DECOMPOSE));
  wire_graph(in, &graph);
  (void)wire_require(in, graph.value_count <= in->size);
  TN_TRY(wire_status(in));
  int32_t *map = ARENA_NEW(in->arena, int32_t, graph.value_count);
  TN_TRY(arena_status(in->arena));
  for (uint32_t i = 0; i < graph.value_count; i++) {
    map[i] = NO_SUCH_VALUE;
  }
  TN_TRY(add_sources(call, in, &graph, map));
  for (uint32_t i = 0; i < graph.node_count; i++) {
    TN_TRY(add_piece(call, in, &graph.nodes[i], map));
  }
  for (uint32_t i = 0; i < graph.output_count; i++) {
    TN_TRY(builder_table.set_result(call, i, map[graph.outputs[i]]));
  }
  return TN_OK;
}

tn_status proxy_decompose(const tn_call *call) {
  return proxy_ask(call->plugin_state, NULL, decompose, (void *)call);
}
