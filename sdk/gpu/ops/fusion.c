// The claim hook: fuses a bias, a residual sum and an activation into the product before them.
// attention.c has the first pick, and what is left goes to chains.c.
#include "ops/ops.h"

#include <tenon/sdk/half.h>
#include <tenon/sdk/match.h>

#define PRODUCT TN_MATCH("MatMul|Gemm|Conv")
#define PLUS(pattern) TN_MATCH("Add", .flags = TN_MATCH_COMMUTES, TN_FROM(pattern))
#define ACTIVATED(pattern)                                                                         \
  TN_MATCH("Relu|LeakyRelu|Clip|Elu|Sigmoid|Tanh|HardSigmoid|HardSwish|Gelu",                      \
           .flags = TN_MATCH_OPTIONAL, TN_FROM(pattern))

// Longest first.
static const tn_pattern *const patterns[] = {ACTIVATED(PLUS(PLUS(PRODUCT))),
                                             ACTIVATED(PLUS(PRODUCT)), ACTIVATED(PRODUCT)};

// The parts of a region, as the graph's values; -1 for one that it lacks.
typedef struct fusion {
  const tn_node *product;
  const tn_node *activation;
  int32_t bias;
  int32_t residual;
} fusion;

// A convolution's bias is the same all over a channel.
static bool suits_as_bias(const tn_node *product, const tn_view *addend, const tn_view *result) {
  const uint32_t spatial = tn_min(result->rank - 2, addend->rank);
  return tn_node_input(product, 2) < 0 &&
         (!tn_node_is(product, "Conv") ||
          tn_view_span(addend, addend->rank - spatial, addend->rank) == 1);
}

static bool take_addend(const tn_graph_view *graph, int32_t value, const tn_view *result,
                        fusion *parts) {
  const tn_view *addend = tn_value_view(graph, value);
  if (parts->residual < 0 && addend->count == result->count && (addend->flags & TN_VIEW_DENSE)) {
    parts->residual = value;
    return true;
  }
  if (parts->bias < 0 && suits_as_bias(parts->product, addend, result)) {
    parts->bias = value;
    return true;
  }
  return false;
}

static bool has_constant_bounds(const tn_graph_view *graph, const tn_node *activation) {
  for (uint32_t slot = 1; slot < activation->input_count; slot++) {
    if (activation->inputs[slot] >= 0 && !tn_value_is_constant(graph, activation->inputs[slot])) {
      return false;
    }
  }
  return true;
}

// Whether one launch can compute a chain of nodes that a pattern has matched.
static bool read_chain(const tn_graph_view *graph, const uint32_t *nodes, uint32_t count,
                       fusion *parts) {
  if (count < 2) {
    return false;
  }
  *parts = (fusion){graph->nodes[nodes[0]], NULL, -1, -1};
  int32_t value = parts->product->outputs[0];
  const tn_view *result = tn_value_view(graph, value);
  if (!result || (result->dtype != TN_FLOAT32 && result->dtype != TN_FLOAT16) ||
      tn_value_is_constant(graph, value)) {
    return false;
  }
  for (uint32_t i = 1; i < count; i++) {
    const tn_node *node = graph->nodes[nodes[i]];
    const tn_view *next = tn_value_view(graph, node->outputs[0]);
    if (!next || !tn_same_shape(next, result) || tn_value_sole_user(graph, value) < 0) {
      return false;
    }
    if (!tn_node_is(node, "Add")) {
      parts->activation = node;
      return has_constant_bounds(graph, node);
    }
    if (!take_addend(graph, node->inputs[node->inputs[0] == value], result, parts)) {
      return false;
    }
    value = node->outputs[0];
  }
  return true;
}

static tn_status claim(const tn_offer *offer) {
  TN_TRY(gpu_claim_attention(offer));
  for (uint32_t node = offer->graph->node_count; node-- > 0;) {
    for (uint32_t i = 0; i < TN_COUNT(patterns); i++) {
      tn_match match;
      fusion parts;
      if (tn_match_node(offer->graph, node, patterns[i], &match) &&
          read_chain(offer->graph, match.nodes, match.node_count, &parts)) {
        TN_TRY(offer->host->claim_region(offer, match.nodes, match.node_count, GPU_PRODUCT_REGION));
        break;
      }
    }
  }
  return gpu_claim_chains(offer);
}

tn_status gpu_read_scalar(const tn_call *call, const tn_view *scalar, float *out_value) {
  if (!scalar->data) {
    return tn_decline(call, "a scalar is not constant");
  }
  *out_value = scalar->dtype == TN_FLOAT32 ? *(const float *)scalar->data
                                           : tn_float16_to_float(*(const uint16_t *)scalar->data);
  return TN_OK;
}

static tn_status read_bound(const tn_call *call, int32_t value, float *inout_bound) {
  const tn_view *bound = tn_input(call, gpu_region_input(call, value));
  return bound ? gpu_read_scalar(call, bound, inout_bound) : TN_OK;
}

static tn_status plan_region(tn_call *call, gpu_op op) {
  const tn_region *region = call->region;
  fusion parts;
  if (!read_chain(region->graph, region->nodes, region->node_count, &parts)) {
    return tn_decline(call, "the region is no longer one that can be fused");
  }
  gpu_product product = {.operation = GPU_OPERATION(parts.product),
                         .first = gpu_region_input(call, parts.product->inputs[0]),
                         .second = gpu_region_input(call, parts.product->inputs[1]),
                         .own_bias = gpu_region_input(call, tn_node_input(parts.product, 2)),
                         .bias = gpu_region_input(call, parts.bias),
                         .residual = gpu_region_input(call, parts.residual),
                         .activation = {.op = op}};
  const tn_view *residual = tn_input(call, product.residual);
  if (residual && !(residual->flags & TN_VIEW_DENSE)) {
    return tn_decline(call, "the residual is not dense");
  }
  if (parts.activation) {
    product.activation = gpu_function_of(GPU_OPERATION(parts.activation));
    TN_TRY(read_bound(call, tn_node_input(parts.activation, 1), &product.activation.alpha));
    TN_TRY(read_bound(call, tn_node_input(parts.activation, 2), &product.activation.beta));
  }
  return gpu_plan_product(call, &product);
}

static tn_status prepare(tn_call *call) {
  static const gpu_planner planners[] = {[GPU_PRODUCT_REGION] = plan_region,
                                         [GPU_CHAIN_REGION] = gpu_plan_chain,
                                         [GPU_ATTENTION_REGION] = gpu_plan_attention};
  return gpu_prepare_with(call, &(const gpu_recipe){planners[call->region->tag], GPU_IDENTITY});
}

const tn_claim_def gpu_fusion = {.size = sizeof(tn_claim_def),
                                 .flags = TN_KERNEL_STRIDED,
                                 .claim = claim,
                                 .prepare = prepare,
                                 .run = gpu_run,
                                 .destroy = tn_free_state};
