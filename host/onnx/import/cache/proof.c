// Checks that a decoder means the same with a cache of fixed capacity, and that its outputs' shapes
// are known while planning.
#include "import/cache/cache.h"

static bool is_unused(const model *m, const model_node *node) {
  const tn_op_def *schema = map_get(&m->schemas, node->op);
  bool is_read = node->control || may_write(schema) || schema->flags & TN_OP_IMPURE;
  for (uint32_t i = 0; i < node->output_count; i++) {
    is_read = is_read || node->outputs[i]->uses > 0;
  }
  return !is_read;
}

// The nodes that the rewrites have passed by still read the cache.
static tn_status drop_unused(model *m) {
  TN_TRY(order_nodes(m));
  for (size_t i = m->graph->node_count; i-- > 0;) {
    model_node *node = m->graph->nodes[i];
    node->is_dead = is_unused(m, node);
    for (uint32_t slot = 0; node->is_dead && slot < node->input_count; slot++) {
      if (node->inputs[slot]) {
        node->inputs[slot]->uses--;
      }
    }
  }
  return order_nodes(m);
}

// The marks that a node's outputs have from one of its inputs.
static uint32_t passed_on(const model *m, const model_node *node, uint32_t slot) {
  const uint32_t mark = node->inputs[slot]->mark;
  const tn_op_def *schema = map_get(&m->schemas, node->op);
  if (!schema || schema->input_count == 0) {
    return mark & (FROM_LENGTH | SIZED_BY_LENGTH);
  }
  const uint32_t port = slot < schema->input_count ? slot : schema->input_count - 1;
  const uint32_t flags = TN_ARRAY_AT(tn_port, schema->inputs, port)->flags;
  const bool keeps_first_shape = slot > 0 && node_is(node, "TensorScatter");
  const bool sets_shape = mark & SIZED_BY_LENGTH || (mark & FROM_LENGTH && flags & TN_PORT_VALUE);
  if (sets_shape) {
    return keeps_first_shape ? FROM_LENGTH : FROM_LENGTH | SIZED_BY_LENGTH;
  }
  return flags & TN_PORT_SHAPE_ONLY ? 0 : mark & FROM_LENGTH;
}

static tn_status prove_graph(model *m, const model_graph *graph);

static tn_status prove_bodies(model *m, const model_node *node) {
  const model_control *control = node->control;
  for (uint32_t i = 0; i < control->def.capture_count; i++) {
    control->captures[i]->mark |= node->inputs[node_own_count(node) + i]->mark;
  }
  for (uint32_t i = 0; i < control->body_count; i++) {
    TN_TRY(prove_graph(m, control->bodies[i]));
  }
  return TN_OK;
}

static tn_status prove_node(model *m, const model_node *node) {
  const uint32_t count = node->control ? node_own_count(node) : node->input_count;
  const bool knows_capacity = node->output_count > 0 && node->outputs[0]->mark & IS_FIXED;
  uint32_t marks = 0;
  for (uint32_t slot = 0; slot < count; slot++) {
    if (!node->inputs[slot]) {
      continue;
    }
    if (node->inputs[slot]->mark & (IS_PAST | IS_PRESENT) && !knows_capacity) {
      return TN_DECLINED;
    }
    marks |= passed_on(m, node, slot);
  }
  for (uint32_t i = 0; i < node->output_count; i++) {
    node->outputs[i]->mark |= marks;
  }
  return node->control ? prove_bodies(m, node) : TN_OK;
}

static tn_status prove_graph(model *m, const model_graph *graph) {
  for (size_t i = 0; i < graph->node_count; i++) {
    TN_TRY(prove_node(m, graph->nodes[i]));
  }
  for (size_t i = 0; i < graph->output_count; i++) {
    if (graph->outputs[i].value->mark & SIZED_BY_LENGTH) {
      return TN_DECLINED;
    }
  }
  return TN_OK;
}

// The cache must not leave by any output but its own.
static tn_status check_outputs(const cache *c, const model_graph *graph) {
  size_t presents = 0;
  for (size_t i = 0; i < graph->output_count; i++) {
    presents += (graph->outputs[i].value->mark & (IS_PAST | IS_PRESENT)) != 0;
  }
  for (size_t i = 0; i < c->pair_count && presents > 0; i++) {
    presents -= c->pairs[i].token_axis != UNKNOWN;
  }
  return presents == 0 ? TN_OK : TN_DECLINED;
}

tn_status prove_fixed(cache *c) {
  model *m = c->m;
  for (size_t i = 0; i < c->pair_count; i++) {
    m->main.inputs[c->pairs[i].past].value->mark |= c->pairs[i].token_axis != UNKNOWN ? IS_PAST : 0;
  }
  for (m->graph = &m->main; m->graph; m->graph = m->graph->next) {
    TN_TRY(drop_unused(m));
    TN_TRY(check_outputs(c, m->graph));
  }
  m->graph = &m->main;
  return prove_graph(m, &m->main);
}
