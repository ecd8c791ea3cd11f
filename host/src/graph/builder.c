// The builder table: how an op's `decompose` or `simplify` writes a recipe.
#include "graph/builder.h"

// A value, as the plugin numbers them.
struct built_value {
  struct argument argument;
  int32_t source; // as in a recipe's `sources`
  tn_value_id id; // in the recipe's graph, once it is there; else -1
  uint32_t port;  // of one of the call's inputs, its flags
  bool is_present, is_constant;
};

// The writing of one recipe. The graph is made only when something is added to it, since most calls
// of `simplify` decline.
struct builder {
  struct frame frame;
  struct recipe *recipe;
  const struct schema *schema;
  struct planner *planner; // null unless producers may be looked at
  VECTOR(struct built_value) values;
  int32_t *results;
  size_t source_room, piece_room;
  tn_status status; // the first failure
  const char *message;
};

static struct builder *builder_of(const tn_call *call) {
  struct frame *frame = call ? call->frame : NULL;
  struct builder *builder =
      frame && frame->phase == PHASE_BUILD ? CONTAINER_OF(frame, struct builder, frame) : NULL;
  return builder && builder->status == TN_OK ? builder : NULL;
}

static bool succeeds(struct builder *builder, tn_status status) {
  if (status != TN_OK) {
    builder->status = status;
    builder->message = arena_string(&builder->recipe->arena, tn_last_error());
  }
  return status == TN_OK;
}

static tn_status push_value(struct builder *builder, struct built_value value, int32_t *out_value) {
  *out_value = (int32_t)builder->values.count;
  return vector_push(&builder->recipe->context->runtime->platform, &builder->values, value)
             ? TN_OK
             : out_of_memory();
}

static tn_status push_outer(struct builder *builder, struct argument argument, int32_t source,
                            uint32_t port, int32_t *out_value) {
  return push_value(builder,
                    (struct built_value){.argument = argument,
                                         .source = source,
                                         .id = -1,
                                         .port = port,
                                         .is_present = argument.layout != NULL,
                                         .is_constant = argument.constant},
                    out_value);
}

static tn_status add_literal(struct builder *builder, const tn_view *view,
                             struct built_value *value) {
  struct recipe *recipe = builder->recipe;
  const struct origin origin = {builder->schema->name->text, NULL, builder->schema->module->name};
  tn_tensor *tensor = NULL;
  TN_TRY(tensor_new_from(recipe->context->workspace.pool, view->dtype, view->rank, view->shape,
                         view->data, origin, &tensor));
  const tn_status status = tensor_freeze(tensor);
  if (status != TN_OK) {
    tensor_release(tensor);
    return status;
  }
  TN_TRY(graph_adopt_constant(recipe->graph, tensor, &value->id));
  value->argument = (struct argument){&tensor->layout, tensor, true};
  value->is_present = value->is_constant = true;
  return TN_OK;
}

static tn_status add_input(struct builder *builder, struct built_value *value, const char *name) {
  struct recipe *recipe = builder->recipe;
  const size_t count = recipe->graph->inputs.count;
  int32_t *sources = arena_grow(&recipe->arena, recipe->sources, sizeof *sources, count, count + 1,
                                &builder->source_room);
  TN_TRY(arena_status(&recipe->arena));
  recipe->sources = sources;
  sources[count] = value->port & (TN_PORT_VALUE | TN_PORT_SHAPE_ONLY) ? -1 : value->source;
  const tn_graph_port port = {.size = sizeof port, .name = name, .rank = TN_ANY_RANK};
  return tn_graph_add_input(recipe->graph, &port, &value->id);
}

// The call is bound to the values that its schema reads, so those become constants.
static tn_status need_graph(struct builder *builder) {
  struct recipe *recipe = builder->recipe;
  const struct signature *signature = builder->frame.signature;
  const tn_op_def *op = &builder->schema->def;
  if (recipe->graph) {
    return TN_OK;
  }
  TN_TRY(graph_create_private(recipe->context->runtime, &recipe->graph));
  recipe->graph->unpacks = op->traits & TN_OP_TRAIT_UNPACKS;
  for (uint32_t i = 0; i < signature->given_count; i++) {
    struct built_value *value = &builder->values.items[i];
    if (value->is_present) {
      TN_TRY(add_input(builder, value, port_at(op->inputs, op->input_count, i)->name));
    }
    if (value->is_present && (value->port & TN_PORT_VALUE)) {
      TN_TRY(add_literal(builder, signature->input_views[i], value));
    }
  }
  return TN_OK;
}

// Null for an absent one.
static tn_status use_value(struct builder *builder, int32_t number,
                           struct built_value **out_value) {
  if (number < -1 || number >= (int64_t)builder->values.count) {
    return invalid("%d is no value", number);
  }
  struct built_value *value = number < 0 ? NULL : &builder->values.items[number];
  *out_value = value = value && value->is_present ? value : NULL;
  if (value && (value->port & TN_PORT_SHAPE_ONLY)) {
    return invalid("input %d is there for its shape alone", number);
  }
  return value && value->id < 0 ? add_input(builder, value, "") : TN_OK;
}

static tn_status find_schema(struct builder *builder, const char *op, struct schema **out_schema) {
  struct recipe *recipe = builder->recipe;
  struct atom *name = NULL;
  TN_TRY(atom_intern(recipe->context->runtime, op, &name));
  op_set_add(recipe->consulted_arena, recipe->consulted, name);
  TN_TRY(arena_status(recipe->consulted_arena));
  TN_TRY(snapshot_require_op(recipe->context->snapshot, op, out_schema));
  if (has_yielded(snapshot_op(recipe->context->snapshot, name)->yielders,
                  builder->schema->module)) {
    return fail(TN_DECLINED, "its own %s has given way to that of '%s'", op,
                (*out_schema)->module->name);
  }
  if (has_effects(*out_schema) && !has_effects(builder->schema)) {
    return invalid("%s has effects, and the op that it is to be a piece of has none", op);
  }
  return TN_OK;
}

// Checks the piece, and infers its outputs if that can be done.
static tn_status infer_piece(struct builder *builder, struct piece *piece,
                             const struct request *request) {
  struct recipe *recipe = builder->recipe;
  const tn_op_def *op = &piece->schema->def;
  TN_TRY(prefix_failure(signature_check_counts(op, request->input_count, request->output_count),
                        "%s", op->name));
  for (uint32_t i = 0; i < request->input_count; i++) {
    const struct argument *input = &request->inputs[i];
    if (input->layout && !input->constant &&
        (port_at(op->inputs, op->input_count, i)->flags & TN_PORT_VALUE)) {
      return TN_OK;
    }
  }
  piece->signature = ARENA_NEW(&recipe->arena, struct signature, 1);
  TN_TRY(arena_status(&recipe->arena));
  return signature_build(piece->signature, &recipe->arena, recipe->context, piece->schema, request);
}

static tn_status keep_piece(struct builder *builder, const struct piece *piece,
                            const tn_value_id *ids, int32_t *out_values, uint32_t count) {
  struct recipe *recipe = builder->recipe;
  const size_t index = recipe->graph->nodes.count - 1;
  struct piece *pieces = arena_grow(&recipe->arena, recipe->pieces, sizeof *pieces, index,
                                    index + 1, &builder->piece_room);
  TN_TRY(arena_status(&recipe->arena));
  recipe->pieces = pieces;
  pieces[index] = *piece;
  const bool has_shapes = piece->signature && !(piece->schema->def.flags & TN_OP_DYNAMIC);
  for (uint32_t i = 0; i < count; i++) {
    const struct built_value value = {.argument.layout =
                                          has_shapes ? &piece->signature->outputs[i].layout : NULL,
                                      .source = -1,
                                      .id = ids[i],
                                      .is_present = true,
                                      .is_constant = piece->is_constant};
    TN_TRY(push_value(builder, value, &out_values[i]));
  }
  return TN_OK;
}

static tn_status add_piece(struct builder *builder, const char *op, const int32_t *inputs,
                           struct request request, int32_t *out_values) {
  struct recipe *recipe = builder->recipe;
  REQUIRE(op && (inputs || request.input_count == 0) && (out_values || request.output_count == 0));
  REQUIRE(request.input_count <= MAX_PORTS && request.output_count <= MAX_PORTS);
  struct piece piece = {.arguments =
                            ARENA_NEW(&recipe->arena, struct argument, request.input_count)};
  tn_value_id *ids =
      ARENA_NEW(&recipe->arena, tn_value_id, (size_t)request.input_count + request.output_count);
  TN_TRY(arena_status(&recipe->arena));
  TN_TRY(need_graph(builder));
  TN_TRY(find_schema(builder, op, &piece.schema));
  bool has_shapes = true;
  piece.is_constant = !has_effects(piece.schema) && !recipe->graph->unpacks;
  for (uint32_t i = 0; i < request.input_count; i++) {
    struct built_value *value = NULL;
    TN_TRY(use_value(builder, inputs[i], &value));
    ids[i] = value ? value->id : TN_NO_VALUE;
    piece.arguments[i] = value ? value->argument : (struct argument){0};
    has_shapes = has_shapes && (!value || value->argument.layout);
    piece.is_constant = piece.is_constant && (!value || value->is_constant);
  }
  request.op = piece.schema->name;
  request.inputs = piece.arguments;
  if (has_shapes) {
    TN_TRY(infer_piece(builder, &piece, &request));
  }
  const struct graph_node node = {.op = request.op,
                                  .inputs = ids,
                                  .input_count = request.input_count,
                                  .output_count = request.output_count,
                                  .attrs = request.attrs};
  TN_TRY(graph_add(recipe->graph, node, ids + request.input_count));
  return keep_piece(builder, &piece, ids + request.input_count, out_values, request.output_count);
}

static void add_node(const tn_call *call, const char *op, const int32_t *inputs,
                     uint32_t input_count, const tn_attr *attrs, uint32_t attr_count,
                     int32_t *out_values, uint32_t output_count) {
  struct builder *builder = builder_of(call);
  struct request request = {
      .input_count = input_count, .output_count = output_count, .attrs = {attrs, attr_count}};
  if (builder) {
    request.setting = builder->recipe->setting;
  }
  if ((!builder || !succeeds(builder, add_piece(builder, op, inputs, request, out_values))) &&
      out_values) {
    memset(out_values, 0xff, output_count * sizeof *out_values);
  }
}

static tn_status add_constant_value(struct builder *builder, const tn_view *view,
                                    int32_t *out_value) {
  struct built_value value = {.source = -1};
  TN_TRY(need_graph(builder));
  TN_TRY(add_literal(builder, view, &value));
  return push_value(builder, value, out_value);
}

static int32_t add_constant(const tn_call *call, tn_dtype dtype, uint32_t rank,
                            const int64_t *shape, const void *data) {
  struct builder *builder = builder_of(call);
  const tn_view view = {.dtype = dtype, .rank = rank, .shape = shape, .data = (void *)data};
  int32_t value = -1;
  return builder && succeeds(builder, add_constant_value(builder, &view, &value)) ? value : -1;
}

static const struct built_value *find_value(const struct builder *builder, int32_t value) {
  return builder && value >= 0 && (size_t)value < builder->values.count
             ? &builder->values.items[value]
             : NULL;
}

static const tn_view *describe(const tn_call *call, int32_t value) {
  const struct built_value *found = find_value(builder_of(call), value);
  return found && found->argument.layout ? &found->argument.layout->view : NULL;
}

static tn_status describe_producer(struct builder *builder, const struct node_state *state,
                                   tn_node **out_node) {
  struct arena *arena = &builder->recipe->arena;
  const struct signature *signature = state->signature;
  int32_t *ports =
      ARENA_NEW(arena, int32_t, (size_t)signature->input_count + signature->output_count);
  *out_node = ARENA_NEW(arena, tn_node, 1);
  TN_TRY(arena_status(arena));
  for (uint32_t i = 0; i < signature->input_count + signature->output_count; i++) {
    tn_value_id outer = i < signature->given_count ? state->call.inputs[i] : TN_NO_VALUE;
    if (i >= signature->input_count) {
      outer = state->call.first_output + (int32_t)(i - signature->input_count);
    }
    ports[i] = -1;
    if (outer >= 0) {
      TN_TRY(push_outer(builder, planner_argument(builder->planner, outer), outer, 0, &ports[i]));
    }
  }
  **out_node = (tn_node){.size = sizeof(tn_node),
                         .flags = signature->op_flags & TN_OP_VIEW ? TN_NODE_VIEW : 0,
                         .op = signature->op->text,
                         .name = state->placed.name,
                         .inputs = ports,
                         .outputs = ports + signature->input_count,
                         .attrs = signature->attrs,
                         .input_count = signature->input_count,
                         .output_count = signature->output_count,
                         .attr_count = signature->attr_count,
                         .revision = signature->revision};
  return TN_OK;
}

// A node that keeps its place may read something else by the time that its reader runs.
static const tn_node *get_producer(const tn_call *call, int32_t value) {
  struct builder *builder = builder_of(call);
  const struct built_value *found = find_value(builder, value);
  if (!found || !builder->planner || found->source < 0) {
    return NULL;
  }
  const int32_t producer = value_at(builder->planner, found->source)->producer;
  const struct node_state *state =
      producer < 0 ? NULL : state_at(builder->planner, (uint32_t)producer);
  if (!state || !state->signature || state->ordered || state->placed.is_conversion) {
    return NULL;
  }
  tn_node *node = NULL;
  return succeeds(builder, describe_producer(builder, state, &node)) ? node : NULL;
}

static tn_status set_result(const tn_call *call, uint32_t index, int32_t value) {
  struct builder *builder = builder_of(call);
  if (!builder) {
    return fail(TN_WRONG_STATE, "set_result is for an op's decompose or simplify function");
  }
  if (index < call->output_count) {
    builder->results[index] = value;
  }
  return TN_OK;
}

static void explain_refusal(const tn_call *call, const char *meaning) {
  struct builder *builder = builder_of(call);
  if (builder && meaning && succeeds(builder, need_graph(builder))) {
    tn_graph *graph = builder->recipe->graph;
    graph->refusal_meaning = arena_string(&graph->arena, meaning);
    (void)succeeds(builder, arena_status(&graph->arena));
  }
}

const tn_builder_table builder_table = {.size = sizeof(tn_builder_table),
                                        .version = 1,
                                        .add_node = add_node,
                                        .add_constant = add_constant,
                                        .describe = describe,
                                        .get_producer = get_producer,
                                        .set_result = set_result,
                                        .explain_refusal = explain_refusal};

static tn_status add_result(struct builder *builder, uint32_t index) {
  const struct signature *signature = builder->frame.signature;
  const tn_view *wanted = signature->output_views[index];
  struct built_value *value = NULL;
  TN_TRY(use_value(builder, builder->results[index], &value));
  if (!value) {
    return invalid("it gives no output %u", index);
  }
  const tn_view *given = value->argument.layout ? &value->argument.layout->view : NULL;
  const bool is_dynamic = signature->op_flags & TN_OP_DYNAMIC;
  if (given && (is_dynamic ? given->dtype != wanted->dtype : !same_type_and_shape(given, wanted))) {
    struct text text;
    text_clear(&text);
    text_add_view(&text, given);
    text_add(&text, ", but the op's is ");
    text_add_view(&text, wanted);
    return invalid("its output %u is %s", index, text.data);
  }
  builder->recipe->has_shapes = builder->recipe->has_shapes && given && !is_dynamic;
  const tn_op_def *op = &builder->schema->def;
  const tn_graph_port port = {.size = sizeof port,
                              .name = port_at(op->outputs, op->output_count, index)->name,
                              .rank = TN_ANY_RANK};
  return tn_graph_add_output(builder->recipe->graph, &port, value->id);
}

// `sources` has the planner's value for each of the call's slots, or is null.
static tn_status write_recipe(struct builder *builder, const struct request *request,
                              const tn_value_id *sources, recipe_fn write) {
  struct recipe *recipe = builder->recipe;
  const struct signature *signature = builder->frame.signature;
  for (uint32_t i = 0; i < signature->input_count; i++) {
    const bool is_given = i < request->input_count;
    const int32_t source = sources && is_given ? sources[i] : (int32_t)i;
    TN_TRY(push_outer(builder, is_given ? request->inputs[i] : (struct argument){0}, source,
                      signature->inputs[i].port, &(int32_t){0}));
  }
  builder->results = ARENA_NEW(&recipe->arena, int32_t, signature->output_count);
  TN_TRY(arena_status(&recipe->arena));
  memset(builder->results, 0xff, signature->output_count * sizeof *builder->results);

  builder->frame.call = call_of(signature, builder->schema->module, NULL, request->setting.threads);
  builder->frame.call.data = builder->schema->def.data;
  builder->frame.call.frame = &builder->frame;
  error_deliver();
  const tn_status status = write(&builder->frame.call);
  if (builder->status != TN_OK) {
    return fail(builder->status, "%s", builder->message);
  }
  TN_TRY(plugin_status(status));
  TN_TRY(need_graph(builder));
  for (uint32_t i = 0; i < signature->output_count; i++) {
    TN_TRY(add_result(builder, i));
  }
  return graph_finish(recipe->graph);
}

static tn_status build(struct builder builder, struct recipe blank, const struct request *request,
                       const tn_value_id *sources, recipe_fn write, struct recipe **out_recipe) {
  tn_runtime *runtime = blank.context->runtime;
  struct arena arena = arena_make(&runtime->platform);
  struct recipe *recipe = builder.recipe = arena_copy(&arena, &blank, 1, sizeof blank);
  if (!recipe) {
    return out_of_memory();
  }
  recipe->arena = arena;
  recipe->setting = request->setting;
  recipe->has_shapes = true;
  builder.frame.phase = PHASE_BUILD;
  builder.frame.context = recipe->context;
  const tn_status status = write_recipe(&builder, request, sources, write);
  DELETE(runtime, builder.values.items);
  if (status == TN_OK) {
    *out_recipe = recipe;
    return TN_OK;
  }
  recipe_release(recipe);
  if (!is_passing(status) && status != TN_DECLINED) {
    log_message(runtime, TN_LOG_DEBUG, "'%s' failed to rewrite %s: %s",
                builder.schema->module->name, request->op->text, tn_last_error());
  }
  return is_passing(status) ? status : TN_DECLINED;
}

tn_status recipe_of_call(tn_context *context, const struct request *request,
                         struct signature *signature, struct arena *arena, struct op_set *consulted,
                         struct recipe **out_recipe) {
  const struct schema *schema = snapshot_op(context->snapshot, request->op)->schema;
  assert(schema); // the signature was built from it
  return build(
      (struct builder){.frame.signature = signature, .schema = schema},
      (struct recipe){.context = context, .consulted = consulted, .consulted_arena = arena},
      request, NULL, schema->def.decompose, out_recipe);
}

tn_status recipe_of_node(struct planner *planner, uint32_t index, recipe_fn write,
                         struct recipe **out_recipe) {
  const struct node_state *state = state_at(planner, index);
  const struct request request = planner_request(planner, index);
  const bool simplifies = write == state->schema->def.simplify;
  return build((struct builder){.frame.signature = state->signature,
                                .schema = state->schema,
                                .planner = simplifies ? planner : NULL},
               (struct recipe){.context = planner->context,
                               .consulted = &planner->consulted,
                               .consulted_arena = &planner->scratch},
               &request, state->call.inputs, write, out_recipe);
}

void recipe_release(struct recipe *recipe) {
  if (recipe) {
    graph_release(recipe->graph);
    arena_free(&recipe->arena);
  }
}
