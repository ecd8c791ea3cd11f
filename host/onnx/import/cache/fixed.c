// Gives a recognised cache its fixed capacity: what was appended to it is scattered into it.
#include "import/cache/cache.h"

#define GROUP_QUERY "com.microsoft.GroupQueryAttention"

enum { GROUP_QUERY_PAST = 3, GROUP_QUERY_TOTAL = 6, GROUP_QUERY_BIAS = 10, ATTENTION_PAST = 4 };

// Where the graph that is being edited keeps its value for that output of the model, or null.
static model_value **output_of(const cache *c, size_t port) {
  model_graph *graph = c->m->graph;
  if (!c->branch) {
    return &graph->outputs[port].value;
  }
  for (uint32_t i = 0; i < c->branch->output_count; i++) {
    if (c->branch->outputs[i] == c->m->main.outputs[port].value) {
      return &graph->outputs[i].value;
    }
  }
  return NULL;
}

static model_value *past_of(const cache *c, const cache_pair *pair) {
  return model_capture(c->m, c->m->graph, c->m->main.inputs[pair->past].value);
}

// The slot in which the producer of `present` takes the past that it extends, or UNKNOWN.
static int64_t past_slot(const model *m, const model_value *present) {
  const model_node *node = present->producer;
  if (match_axis(node, "Concat", TOKEN_AXIS, CACHE_RANK) && node->input_count == 2 &&
      node->inputs[1]) {
    return 0;
  }
  const bool is_fused = node_is_any(node, " Attention " GROUP_QUERY " ") &&
                        node->output_count == 3 && !is_taken_over(m, node);
  if (!is_fused || present == node->outputs[0] || !node_input(node, 0)) {
    return UNKNOWN;
  }
  const int64_t which = present == node->outputs[2];
  if (node_is(node, GROUP_QUERY)) {
    return node_input(node, GROUP_QUERY_BIAS) ? UNKNOWN : GROUP_QUERY_PAST + which;
  }
  return node->inputs[0]->rank == CACHE_RANK && node_input(node, 1 + (uint32_t)which)
             ? ATTENTION_PAST + which
             : UNKNOWN;
}

static tn_status recognise(cache *c, const cache_pair *pair) {
  model_value **output = output_of(c, pair->present);
  const tn_graph_port *port = &c->m->main.inputs[pair->past].port;
  if (!output || pair->token_axis != TOKEN_AXIS || port->rank != CACHE_RANK) {
    return TN_DECLINED;
  }
  model_value *present = unconverted(*output);
  const int64_t slot = past_slot(c->m, present);
  model_value *past = past_of(c, pair);
  TN_TRY(model_status(c->m));
  model_value *extended = slot == UNKNOWN ? NULL : node_input(present->producer, (uint32_t)slot);
  const bool has_size = port->shape[CACHE_RANK - 1] > 0 || node_is(present->producer, GROUP_QUERY);
  if (!extended || unconverted(extended) != past || !extended->dtype || !has_size ||
      present->mark || past->mark) {
    return TN_DECLINED;
  }
  past->mark = IS_PAST;
  present->mark = IS_PRESENT;
  present->dtype = extended->dtype;
  return TN_OK;
}

// The model builder leaves that size open.
static model_value *head_size(cache *c, const tn_graph_port *port, const model_node *node) {
  if (port->shape[CACHE_RANK - 1] > 0) {
    return CACHE_INTS(port->shape[CACHE_RANK - 1]);
  }
  model_value *heads = CACHE_INTS(node_int(node, "num_heads", 1));
  model_value *key_heads = CACHE_INTS(node_int(node, "kv_num_heads", 1));
  model_value *in_query =
      node_input(node, 1) ? heads : CACHE_OP("Add", heads, CACHE_OP("Add", key_heads, key_heads));
  return CACHE_OP("Div", model_shape(c->m, &c->label, node->inputs[0], 2, 3), in_query);
}

// A variable starts as one zero, and the first run stretches it. From then on this costs nothing.
static model_value *stretched(cache *c, model_value *value, const tn_graph_port *port,
                              model_value *size) {
  model_value *room =
      CACHE_OP("Expand", value,
               CACHE_LIST(c->sizes.batch, CACHE_INTS(port->shape[HEAD_AXIS], c->capacity), size));
  if (room) {
    room->mark = IS_FIXED;
  }
  return room;
}

// Makes a node give `room` with the tokens of `fresh` in their place. The Reshape refuses a number
// of tokens other than the one that the length counts on by.
static void scatter(cache *c, model_node *node, model_value *room, model_value *fresh) {
  const cache_sizes *s = &c->sizes;
  model_value *counted =
      CACHE_OP("Reshape", fresh, CACHE_LIST(CACHE_INTS(0, 0), s->steps, CACHE_INTS(0)));
  model_replace(c->m, node, "TensorScatter",
                OF(room, counted, CACHE_OP("Expand", s->length, s->batch)));
  node_set_attr(c->m, node, (tn_attr)TN_INT_ATTR("axis", TOKEN_AXIS));
  node->outputs[0]->mark |= IS_FIXED;
}

// The standard op's own past becomes a TensorScatter in front of it.
static tn_status scatter_before(cache *c, model_value *present, int64_t slot, model_value *room) {
  model_node *attention = present->producer;
  const int64_t which = slot - ATTENTION_PAST;
  model_value *stand_in = CACHE_OP("Identity", room);
  TN_TRY(model_status(c->m));
  model_node *node = stand_in->producer;
  node->outputs[0] = present;
  present->producer = node;
  attention->outputs[1 + which] = stand_in;
  stand_in->producer = attention;
  scatter(c, node, room, attention->inputs[1 + which]);
  attention->inputs[1 + which] = present;
  attention->inputs[slot] = NULL;
  attention->outputs[0]->mark = IS_FIXED;
  return TN_OK;
}

// Casts at both ends of the cache are dropped, so it is kept in the type that it is computed in.
static tn_status declare(cache *c, const cache_pair *pair, tn_dtype dtype) {
  model_port *past = &c->m->main.inputs[pair->past];
  int64_t *shape = ARENA_NEW(c->m->arena, int64_t, CACHE_RANK);
  TN_TRY(model_status(c->m));
  memset(shape, 0xff, CACHE_RANK * sizeof *shape);
  past->port.shape = shape;
  past->port.size_names = NULL;
  past->port.dtype = c->m->main.outputs[pair->present].port.dtype = dtype;
  return set_preset(c->m, past, CACHE_RANK, (const int64_t[]){1, 1, 1, 1}, 0);
}

static tn_status append_in_place(cache *c, const cache_pair *pair) {
  model_value **output = output_of(c, pair->present);
  model_value *present = *output = unconverted(*output);
  model_node *node = present->producer;
  const int64_t slot = past_slot(c->m, present);
  const tn_graph_port *port = &c->m->main.inputs[pair->past].port;
  model_value *room = stretched(c, past_of(c, pair), port, head_size(c, port, node));
  if (node_is(node, GROUP_QUERY)) {
    node->inputs[slot] = room;
    node_set_input(c->m, node, GROUP_QUERY_TOTAL,
                   model_scalar(c->m, TN_INT32, &(int32_t){(int32_t)c->capacity}));
    present->mark |= IS_FIXED;
  } else if (node_is(node, "Concat")) {
    scatter(c, node, room, node->inputs[1]);
  } else {
    TN_TRY(scatter_before(c, present, slot, room));
  }
  return model_status(c->m);
}

static tn_status for_each_growing(cache *c, tn_status (*visit)(cache *c, const cache_pair *pair)) {
  for (size_t i = 0; i < c->pair_count; i++) {
    if (c->pairs[i].token_axis != UNKNOWN) {
      TN_TRY(visit(c, &c->pairs[i]));
    }
  }
  return TN_OK;
}

// Makes a body the graph that is being edited. `outer` are the sizes of the main graph.
static tn_status enter(cache *c, model_graph *body, const cache_sizes *outer) {
  model *m = c->m;
  m->graph = body;
  c->sizes = (cache_sizes){
      model_capture(m, body, outer->batch),       model_capture(m, body, outer->steps),
      model_capture(m, body, outer->length),      model_capture(m, body, outer->total),
      model_capture(m, body, outer->padded_mask), model_capture(m, body, outer->mask)};
  return model_status(m);
}

static tn_status fix_later_runs(cache *c) {
  TN_TRY(for_each_growing(c, recognise));
  TN_TRY(fuse_attentions(c));
  TN_TRY(for_each_growing(c, append_in_place));
  TN_TRY(use_lengths(c));
  return pad_masks(c);
}

// What the other branch has made of a pair says which type it is kept in.
static tn_dtype kept_type(cache *c, const cache_pair *pair) {
  model_graph *edited = c->m->graph;
  c->m->graph = c->branch ? c->branch->control->bodies[0] : edited;
  const tn_dtype dtype = (*output_of(c, pair->present))->dtype;
  c->m->graph = edited;
  return dtype;
}

static tn_status begin_in_place(cache *c, const cache_pair *pair) {
  model_value **output = output_of(c, pair->present);
  const tn_graph_port *port = &c->m->main.inputs[pair->past].port;
  model_value *first = model_cast(c->m, &c->label, *output, kept_type(c, pair));
  model_value *zero = model_cast(c->m, &c->label, CACHE_INTS(0), kept_type(c, pair));
  model_value *room =
      stretched(c, zero, port, model_shape(c->m, &c->label, first, CACHE_RANK - 1, CACHE_RANK));
  *output = CACHE_OP("Identity", room);
  TN_TRY(model_status(c->m));
  scatter(c, (*output)->producer, room, first);
  return model_status(c->m);
}

// A merged decoder's first run has no past, so its mask is only as long as its tokens.
static tn_status fix_first_run(cache *c) {
  if (c->sizes.mask) {
    const size_t count = c->m->graph->node_count;
    replace_uses(
        c->m, count, c->sizes.mask,
        CACHE_OP("Slice", c->sizes.padded_mask, CACHE_INTS(0), c->sizes.steps, CACHE_INTS(1)));
  }
  return for_each_growing(c, begin_in_place);
}

static tn_status declare_kept(cache *c, const cache_pair *pair) {
  return declare(c, pair, kept_type(c, pair));
}

static tn_status check_heads(cache *c, const cache_pair *pair) {
  const tn_graph_port *port = &c->m->main.inputs[pair->past].port;
  return port->rank == CACHE_RANK && port->shape[HEAD_AXIS] > 0 ? TN_OK : TN_DECLINED;
}

tn_status fix_capacity(cache *c) {
  const cache_sizes outer = c->sizes;
  if (!is_in_force(c->m, "Attention") || !is_in_force(c->m, "TensorScatter")) {
    return TN_DECLINED;
  }
  TN_TRY(for_each_growing(c, check_heads));
  if (c->branch) {
    TN_TRY(enter(c, c->branch->control->bodies[0], &outer));
  }
  TN_TRY(fix_later_runs(c));
  if (c->branch) {
    TN_TRY(enter(c, c->branch->control->bodies[1], &outer));
    TN_TRY(fix_first_run(c));
  }
  c->m->graph = &c->m->main;
  TN_TRY(for_each_growing(c, declare_kept));
  return prove_fixed(c);
}
