// Fuses a tree of elementwise ops into one launch, which keeps the values between them in float32.
#include "ops/ops.h"

#include <tenon/sdk/graph.h>

#define UNARY                                                                                      \
  "Relu|Abs|Neg|Sign|Sigmoid|Tanh|Gelu|HardSwish|Softplus|Floor|Ceil|Round|Reciprocal|Sqrt|Exp|"   \
  "Log|Erf|Sin|Cos"
#define BINARY "Add|Sub|Mul|Div|Pow|Min|Max"

// Some nodes, and their program. Its operands are the graph's values.
typedef struct chain {
  const tn_graph_view *graph;
  const uint32_t *nodes;
  uint32_t node_count;
  uint8_t code[GPU_CHAIN_LENGTH];
  int32_t inputs[GPU_CHAIN_INPUTS];
  int32_t constants[GPU_CHAIN_CONSTANTS];
  uint32_t length, input_count, constant_count;
} chain;

static bool has_node(const chain *c, int32_t index) {
  for (uint32_t i = 0; i < c->node_count; i++) {
    if ((int32_t)c->nodes[i] == index) {
      return true;
    }
  }
  return false;
}

static bool emit(chain *c, uint32_t instruction) {
  if (c->length == GPU_CHAIN_LENGTH) {
    return false;
  }
  c->code[c->length++] = (uint8_t)instruction;
  return true;
}

static bool push(chain *c, int32_t value) {
  if (tn_value_view(c->graph, value)->count == 1 && tn_value_is_constant(c->graph, value) &&
      c->constant_count < GPU_CHAIN_CONSTANTS) {
    c->constants[c->constant_count++] = value;
    return emit(c, GPU_PUSH_CONSTANT);
  }
  int32_t index = tn_find_value(c->inputs, c->input_count, value);
  if (index < 0 && c->input_count < GPU_CHAIN_INPUTS) {
    index = (int32_t)c->input_count++;
    c->inputs[index] = value;
  }
  return index >= 0 && emit(c, GPU_PUSH_INPUT + (uint32_t)index);
}

// Leaves the value on a stack that already holds `height`. False if it does not fit the machine.
static bool compile_value(chain *c, int32_t value, uint32_t height) {
  if (!has_node(c, c->graph->values[value]->producer)) {
    return height < GPU_CHAIN_STACK && push(c, value);
  }
  const tn_node *node = tn_value_producer(c->graph, value);
  for (uint32_t slot = 0; slot < node->input_count; slot++) {
    if (!compile_value(c, node->inputs[slot], height + slot)) {
      return false;
    }
  }
  return emit(c, node->input_count == 2 ? gpu_binary_op_of(node->op)
                                        : gpu_function_of(GPU_OPERATION(node)).op);
}

static bool compile(const tn_graph_view *graph, const uint32_t *nodes, uint32_t count,
                    int32_t result, chain *out_chain) {
  *out_chain = (chain){.graph = graph, .nodes = nodes, .node_count = count};
  return compile_value(out_chain, result, 0);
}

static bool can_fuse(const tn_graph_view *graph, const tn_node *node) {
  if (!(node->flags & TN_NODE_OFFERED) || node->input_count > 2 ||
      !tn_node_is(node, node->input_count == 2 ? BINARY : UNARY)) {
    return false;
  }
  const tn_view *result = tn_value_view(graph, node->outputs[0]);
  if (!result || (result->dtype != TN_FLOAT32 && result->dtype != TN_FLOAT16) ||
      tn_value_is_constant(graph, node->outputs[0])) {
    return false;
  }
  for (uint32_t slot = 0; slot < node->input_count; slot++) {
    const tn_view *input = tn_value_view(graph, node->inputs[slot]);
    if (!input || input->dtype != result->dtype) {
      return false;
    }
  }
  return true;
}

// A smaller value would be computed again for each element that it is broadcast to.
static bool can_hide(const tn_graph_view *graph, int32_t value, int32_t result) {
  const tn_node *producer = tn_value_producer(graph, value);
  return producer && can_fuse(graph, producer) && tn_value_sole_user(graph, value) >= 0 &&
         tn_same_shape(tn_value_view(graph, value), tn_value_view(graph, result));
}

// Takes in the producers of the first node, and theirs, for as long as the program fits.
static uint32_t grow(const tn_graph_view *graph, uint32_t nodes[GPU_CHAIN_LENGTH]) {
  const int32_t result = graph->nodes[nodes[0]]->outputs[0];
  uint32_t count = 1;
  for (uint32_t i = 0; i < count; i++) {
    const tn_node *node = graph->nodes[nodes[i]];
    for (uint32_t slot = 0; slot < node->input_count && count < GPU_CHAIN_LENGTH; slot++) {
      if (can_hide(graph, node->inputs[slot], result)) {
        chain trial;
        nodes[count] = (uint32_t)graph->values[node->inputs[slot]]->producer;
        count += compile(graph, nodes, count + 1, result, &trial);
      }
    }
  }
  return count;
}

tn_status gpu_claim_chains(const tn_offer *offer) {
  for (uint32_t last = offer->graph->node_count; last-- > 0;) {
    uint32_t nodes[GPU_CHAIN_LENGTH] = {last};
    const uint32_t count =
        can_fuse(offer->graph, offer->graph->nodes[last]) ? grow(offer->graph, nodes) : 0;
    if (count > 1) {
      TN_TRY(offer->host->claim_region(offer, nodes, count, GPU_CHAIN_REGION));
    }
  }
  return TN_OK;
}

static tn_status bind_inputs(const tn_call *call, const chain *c, gpu_step *step) {
  const tn_view *views[2 * GPU_OPERANDS] = {0};
  for (uint32_t i = 0; i < GPU_CHAIN_INPUTS; i++) {
    const uint32_t index = i < c->input_count ? gpu_region_input(call, c->inputs[i]) : GPU_ABSENT;
    views[i] = tn_input(call, index);
    step->pointers[i] = gpu_input(call, index);
  }
  step->pointers[GPU_CHAIN_INPUTS] = gpu_output(call, 0);
  for (size_t i = 0; i < 2; i++) {
    const tn_view *const *some = &views[i * GPU_OPERANDS];
    const gpu_axes axes = gpu_axes_of(call->outputs[0], some[0], some[1], some[2]);
    TN_TRY(gpu_walk_from(call->device_state, &axes, &step->params.chain.walks[i]));
  }
  return TN_OK;
}

tn_status gpu_plan_chain(tn_call *call, gpu_op op) {
  (void)op;
  const tn_region *region = call->region;
  chain c;
  if (call->output_count != 1 ||
      !compile(region->graph, region->nodes, region->node_count, region->outputs[0], &c)) {
    return tn_decline(call, "the region is no longer one that can be fused");
  }
  gpu_step step = {.source = "elementwise",
                   .name = "chain",
                   .dtype = call->outputs[0]->dtype,
                   .params.chain = {.length = c.length},
                   .params_size = sizeof(gpu_chain_params)};
  gpu_chain_params *p = &step.params.chain;
  for (uint32_t i = 0; i < c.length; i++) {
    p->code[i / 8] |= (uint64_t)c.code[i] << i % 8 * 8;
  }
  for (uint32_t i = 0; i < c.constant_count; i++) {
    TN_TRY(gpu_read_scalar(call, call->inputs[gpu_region_input(call, c.constants[i])],
                           &p->constants[i]));
  }
  TN_TRY(bind_inputs(call, &c, &step));
  return gpu_add_map(call, &step, call->outputs[0]->count);
}
