// Finds a decoder's cache among its ports, and ties it.
#include "import/cache/cache.h"

model_port *find_input(const model *m, const char *name) {
  for (size_t i = 0; i < m->main.input_count; i++) {
    if (strcmp(m->main.inputs[i].port.name, name) == 0) {
      return &m->main.inputs[i];
    }
  }
  return NULL;
}

// A number other than 0 is for a type of integers.
tn_status set_preset(model *m, model_port *input, size_t rank, const int64_t *shape,
                     int64_t number) {
  model_value *value = input->value;
  void *data = NULL;
  value->stored = NULL;
  value->sparse = NULL;
  TN_TRY(tn_tensor_create(m->reader->context, input->port.dtype, (uint32_t)rank, shape, NULL,
                          &value->tensor));
  TN_TRY(tn_tensor_map(value->tensor, TN_ACCESS_WRITE, &data));
  const size_t width = TN_DTYPE_SIZE(input->port.dtype);
  for (int64_t i = 0; i < tn_tensor_describe(value->tensor)->count; i++) {
    memcpy((char *)data + (size_t)i * width, &number, width);
  }
  return TN_OK;
}

tn_status add_variable(cache *c, const char *name, tn_graph_port port, int64_t number,
                       model_value **out_value) {
  model *m = c->m;
  model_graph *g = &m->main;
  model_port *inputs = arena_grow(m->arena, g->inputs, sizeof *inputs, g->input_count,
                                  g->input_count + 1, &(size_t){0});
  model_port *outputs = arena_grow(m->arena, g->outputs, sizeof *outputs, g->output_count,
                                   g->output_count + 1, &(size_t){0});
  *out_value = model_new_value(m, name);
  port.size = sizeof port;
  port.shape = arena_copy(m->arena, port.shape, (size_t)port.rank, sizeof *port.shape);
  TN_TRY(model_status(m));
  g->inputs = inputs;
  g->outputs = outputs;
  (*out_value)->is_input = true;
  port.name = arena_format(m->arena, "present.%s", name);
  outputs[g->output_count++] = (model_port){.port = port, .value = *out_value};
  port.name = arena_format(m->arena, "past_key_values.%s", name);
  inputs[g->input_count++] = (model_port){port, *out_value, g->output_count};
  int64_t shape[TN_MAX_RANK];
  for (int32_t axis = 0; axis < port.rank; axis++) {
    shape[axis] = port.shape[axis] < 0 ? 1 : port.shape[axis];
  }
  return set_preset(m, &inputs[g->input_count - 1], (size_t)port.rank, shape, number);
}

void replace_uses(model *m, size_t count, const model_value *from, model_value *to) {
  for (size_t i = 0; i < count; i++) {
    model_node *node = m->graph->nodes[i];
    for (uint32_t slot = 0; slot < node->input_count; slot++) {
      node->inputs[slot] = node->inputs[slot] == from ? to : node->inputs[slot];
    }
  }
}

// What follows the prefix, or null.
static const char *after(const char *name, const char *prefix) {
  return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

// The first open axis after the batch. The encoder's keys are there once and for all.
static int64_t token_axis(const tn_graph_port *port) {
  if (strstr(port->name, "encoder") || strstr(port->name, "cross")) {
    return UNKNOWN;
  }
  for (int32_t axis = 1; axis < port->rank; axis++) {
    if (port->shape[axis] < 0) {
      return axis;
    }
  }
  return UNKNOWN;
}

static tn_status find_pairs(cache *c) {
  model *m = c->m;
  name_map presents = {0};
  for (size_t i = 0; i < m->main.output_count; i++) {
    const char *name = m->main.outputs[i].port.name;
    const char *suffix =
        after(name, after(name, "present_key_values") ? "present_key_values" : "present");
    if (suffix) {
      TN_TRY(map_put(m->arena, &presents, suffix, &m->main.outputs[i]));
    }
  }
  c->pairs = ARENA_NEW(m->arena, cache_pair, m->main.input_count);
  TN_TRY(model_status(m));
  for (size_t i = 0; i < m->main.input_count; i++) {
    model_port *past = &m->main.inputs[i];
    const char *name = past->port.name;
    const char *suffix = after(name, after(name, "past_key_values") ? "past_key_values" : "past");
    const model_port *present = suffix ? map_get(&presents, suffix) : NULL;
    if (!present) {
      continue;
    }
    if (!past->port.dtype || past->port.rank == TN_ANY_RANK ||
        TN_DTYPE_LANES(past->port.dtype) != 1) {
      return fail(TN_UNSUPPORTED, "its cache '%s' has no type or no rank, or has 4 bits", name);
    }
    past->tie = (size_t)(present - m->main.outputs) + 1;
    c->pairs[c->pair_count++] = (cache_pair){i, past->tie - 1, token_axis(&past->port)};
  }
  return c->pair_count > 0
             ? TN_OK
             : invalid("it has no cache: no input 'past_key_values.X' has an output 'present.X'");
}

// Optimum's merged decoders are one If on this input.
static model_node *find_branch(const model *m) {
  const model_port *choice = find_input(m, "use_cache_branch");
  for (size_t i = 0; choice && i < m->main.node_count; i++) {
    model_node *node = m->main.nodes[i];
    if (node_is(node, "If") && node->control && node->inputs[0] == choice->value) {
      return node;
    }
  }
  return NULL;
}

// Once it has the encoder's keys, a merged decoder gives empty constants in their place.
static void hand_on_unchanged(const cache *c, const cache_pair *pair) {
  const model_graph *main = &c->m->main;
  model_graph *body = c->branch->control->bodies[0];
  for (uint32_t i = 0; i < c->branch->output_count; i++) {
    model_port *output = &body->outputs[i];
    if (c->branch->outputs[i] == main->outputs[pair->present].value &&
        value_is_constant(output->value)) {
      output->value = model_capture(c->m, body, main->inputs[pair->past].value);
    }
  }
}

// It has no tokens, and is for a batch of one.
static tn_status start_empty(const cache *c, const cache_pair *pair) {
  model_port *past = &c->m->main.inputs[pair->past];
  int64_t shape[TN_MAX_RANK];
  for (int32_t axis = 0; axis < past->port.rank; axis++) {
    shape[axis] = past->port.shape[axis] < 0 ? axis == 0 : past->port.shape[axis];
  }
  return set_preset(c->m, past, (size_t)past->port.rank, shape, 0);
}

// The first run says how large the batch is.
static void stretch_to_batch(cache *c, const cache_pair *pair, size_t count) {
  const model_port *past = &c->m->main.inputs[pair->past];
  const char *name = past->port.rank > 1 && past->port.size_names ? past->port.size_names[0] : NULL;
  if (past->port.rank < 2 || past->port.shape[0] >= 0 || (name && strpbrk(name, "*+ "))) {
    return;
  }
  int64_t ones[TN_MAX_RANK];
  for (int32_t axis = 0; axis < past->port.rank; axis++) {
    ones[axis] = 1;
  }
  model_value *shape =
      CACHE_LIST(c->sizes.batch, model_ints(c->m, ones, (size_t)past->port.rank - 1));
  replace_uses(c->m, count, past->value, CACHE_OP("Expand", past->value, shape));
}

static model_value *find_tokens(const model *m) {
  static const char *const names[] = {"decoder_input_ids", "input_ids", "inputs_embeds"};
  for (size_t i = 0; i < COUNT(names); i++) {
    const model_port *input = find_input(m, names[i]);
    if (input && input->port.rank >= 2) {
      return input->value;
    }
  }
  return NULL;
}

static const cache_pair *first_growing(const cache *c) {
  for (size_t i = 0; i < c->pair_count; i++) {
    if (c->pairs[i].token_axis != UNKNOWN) {
      return &c->pairs[i];
    }
  }
  return NULL;
}

static tn_status find_length(cache *c, const cache_pair *pair, bool is_fixed) {
  model *m = c->m;
  if (is_fixed) {
    const tn_graph_port port = {.dtype = TN_INT64, .rank = 1, .shape = (const int64_t[]){1}};
    TN_TRY(add_variable(c, "length", port, 0, &c->sizes.length));
    c->sizes.length->mark = FROM_LENGTH;
  } else {
    c->sizes.length = model_shape(m, &c->label, m->main.inputs[pair->past].value, pair->token_axis,
                                  pair->token_axis + 1);
  }
  c->sizes.total = CACHE_OP("Add", c->sizes.length, c->sizes.steps);
  if (is_fixed) {
    m->main.outputs[m->main.output_count - 1].value = c->sizes.total;
  }
  return model_status(m);
}

// A variable starts with at most one element. So its shape decides the branch, and plans fold that.
static tn_status choose_branch(cache *c, const cache_pair *pair) {
  model_port *choice = find_input(c->m, "use_cache_branch");
  model_value *size = CACHE_OP("Size", c->m->main.inputs[pair->past].value);
  c->branch->inputs[0] = CACHE_OP("Less", CACHE_INTS(1), size);
  choice->port.dtype = TN_BOOL;
  TN_TRY(model_status(c->m));
  size->mark = IS_FIXED;
  return set_preset(c->m, choice, 1, (const int64_t[]){1}, 0);
}

static tn_status follow_tokens(cache *c, model_value *tokens, bool is_fixed) {
  const size_t count = c->m->main.node_count;
  const cache_pair *growing = first_growing(c);
  c->sizes.batch = model_shape(c->m, &c->label, tokens, 0, 1);
  c->sizes.steps = model_shape(c->m, &c->label, tokens, 1, 2);
  for (size_t i = 0; i < c->pair_count; i++) {
    if (!is_fixed || c->pairs[i].token_axis == UNKNOWN) {
      stretch_to_batch(c, &c->pairs[i], count);
    }
  }
  if (!growing) {
    return TN_OK;
  }
  TN_TRY(find_length(c, growing, is_fixed));
  TN_TRY(derive_inputs(c, count));
  if (c->branch) {
    TN_TRY(choose_branch(c, growing));
  }
  return is_fixed ? fix_capacity(c) : TN_OK;
}

tn_status open_cache(model *m, int64_t capacity, bool is_fixed) {
  cache c = {.m = m, .label.name = "cache", .capacity = capacity, .branch = find_branch(m)};
  TN_TRY(find_pairs(&c));
  for (size_t i = 0; i < c.pair_count; i++) {
    TN_TRY(start_empty(&c, &c.pairs[i]));
    if (c.branch) {
      hand_on_unchanged(&c, &c.pairs[i]);
    }
  }
  model_value *tokens = find_tokens(m);
  if (tokens) {
    TN_TRY(follow_tokens(&c, tokens, is_fixed));
  }
  return model_status(m);
}
