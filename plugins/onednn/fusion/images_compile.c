// Turns a region's nodes into steps. A convolution takes its ending with it.
#include "fusion/images.h"

enum { CONV = DNN_OWN_SLOT, NORM, X };

#define NORMALISED(input)                                                                          \
  { .op = "BatchNormalization", .flags = TN_MATCH_OPTIONAL, .slot = NORM, TN_FROM(input) }

static const tn_pattern convolved = {.op = "Conv", .slot = CONV, TN_FROM(TN_ANY(X))};
static const tn_pattern normalised_conv = NORMALISED(&convolved);
static const tn_pattern normalised_alone = NORMALISED(TN_ANY(X));
static const tn_pattern *const after_conv = DNN_ENDING(&normalised_conv);
static const tn_pattern *const ending_alone = DNN_ENDING(&normalised_alone);

typedef struct group {
  int is_inner; // its node is part of a later node's group
  int is_match;
  tn_match match;
  dnn_place result;
} group;

typedef struct compiler {
  const tn_call *call;
  const tn_graph_view *graph;
  dnn_program *program;
  group *groups;     // by the region's node
  dnn_place *inputs; // channels-last forms of the call's inputs, made on first need
} compiler;

static void find_groups(const compiler *state) {
  const tn_region *region = state->call->region;
  for (uint32_t i = region->node_count; i-- > 0;) {
    group *found = &state->groups[i];
    if (found->is_inner) {
      continue;
    }
    found->is_match = tn_match_region(region, region->nodes[i], after_conv, &found->match) ||
                      tn_match_region(region, region->nodes[i], ending_alone, &found->match);
    if (found->is_match) {
      for (uint32_t j = 0; j + 1 < found->match.node_count; j++) {
        state->groups[tn_region_find_node(region, found->match.nodes[j])].is_inner = 1;
      }
    }
  }
}

static dnn_place add_buffer(const compiler *state, uint64_t bytes) {
  dnn_program *program = state->program;
  const uint32_t step = program->step_count - 1;
  program->buffers[program->buffer_count] = (dnn_buffer){bytes, 0, step, step};
  return (dnn_place){DNN_BUFFER, program->buffer_count++};
}

// A tensor of lower rank counts as the images that it broadcasts to.
static void image_sizes(const tn_view *view, int64_t *sizes) {
  for (uint32_t axis = 0; axis < 4; axis++) {
    sizes[axis] = axis + view->rank < 4 ? 1 : view->shape[axis + view->rank - 4];
  }
}

static int has_one_layout(const tn_view *view) {
  int64_t sizes[4];
  image_sizes(view, sizes);
  return sizes[1] == 1 || sizes[2] * sizes[3] == 1;
}

static dnn_step *add_step(const compiler *state, dnn_action action, const tn_view *result,
                          dnn_place x, dnn_place other) {
  dnn_program *program = state->program;
  int64_t sizes[4];
  image_sizes(result, sizes);
  dnn_step *step = &program->steps[program->step_count];
  *step = (dnn_step){.action = action,
                     .x = x,
                     .other = other,
                     .count = sizes[0],
                     .rows = sizes[2] * sizes[3],
                     .columns = sizes[1]};
  const dnn_place read[] = {x, other};
  for (uint32_t i = 0; i < TN_COUNT(read); i++) {
    if (read[i].area == DNN_BUFFER) {
      program->buffers[read[i].index].last_step = program->step_count;
    }
  }
  program->step_count++;
  return step;
}

// Where a value is, channels-last. It may add a step, so ask before adding the one that reads it.
static dnn_place place_of(const compiler *state, int32_t value) {
  const dnn_place nowhere = {DNN_NOWHERE, 0};
  const int32_t slot = dnn_input_slot(state->call, value);
  if (value < 0) {
    return nowhere;
  }
  if (slot < 0) {
    const uint32_t producer = (uint32_t)state->graph->values[value]->producer;
    return state->groups[tn_region_find_node(state->call->region, producer)].result;
  }
  const tn_view *view = state->call->inputs[slot];
  const dnn_place given = {DNN_INPUT, (uint32_t)slot};
  if (has_one_layout(view)) {
    return given;
  }
  if (state->inputs[slot].area == DNN_NOWHERE) {
    dnn_step *step = add_step(state, DNN_STEP_TRANSPOSE, view, given, nowhere);
    state->inputs[slot] = step->y = add_buffer(state, tn_view_bytes(view));
  }
  return state->inputs[slot];
}

// Gives the last step its result, and copies that out if the region's caller wants it.
static dnn_place store_result(const compiler *state, int32_t value) {
  const tn_call *call = state->call;
  const tn_view *view = tn_value_view(state->graph, value);
  dnn_step *step = &state->program->steps[state->program->step_count - 1];
  const int32_t slot = tn_find_value(call->region->outputs, call->output_count, value);
  const dnn_place output = {DNN_OUTPUT, (uint32_t)slot};
  step->y = slot >= 0 && has_one_layout(view) ? output : add_buffer(state, tn_view_bytes(view));
  if (slot >= 0 && !has_one_layout(view)) {
    dnn_step *copy = add_step(state, DNN_STEP_TRANSPOSE, view, step->y, (dnn_place){0});
    copy->y = output;
    copy->rows = step->columns;
    copy->columns = step->rows;
  }
  return step->y;
}

static void add_name(dnn_program *program, const char *name) {
  const size_t used = strlen(program->names);
  if (!strstr(program->names, name)) {
    (void)snprintf(program->names + used, DNN_NAMES_SIZE - used, "%s%s", used ? ", " : "", name);
  }
}

static tn_status compile_match(const compiler *state, const tn_match *match, const tn_view *y) {
  const tn_node *conv = tn_value_producer(state->graph, match->values[CONV]);
  const tn_node *norm = tn_value_producer(state->graph, match->values[NORM]);
  const dnn_place x = place_of(state, match->values[X]);
  const dnn_place residual = place_of(state, match->values[DNN_RESIDUAL]);
  dnn_step *step = add_step(state, DNN_STEP_EPILOGUE, y, x, residual);
  step->epilogue.activation = dnn_fused_activation(state->call, match->values[DNN_ACTIVATED]);
  TN_TRY(dnn_step_set_affine(state->call, conv, norm, step));
  if (conv) {
    uint64_t scratch = 0;
    const char *name = NULL;
    TN_TRY(dnn_step_convolve(state->call, conv, step, &scratch, &name));
    step->scratch = add_buffer(state, scratch);
    add_name(state->program, name);
  }
  return TN_OK;
}

static tn_status compile_pooling(const compiler *state, const tn_node *node, const tn_view *y) {
  const dnn_place x = place_of(state, node->inputs[0]);
  dnn_step *step = add_step(state, DNN_STEP_POOL, y, x, (dnn_place){0});
  if (tn_node_is(node, "MaxPool|GlobalMaxPool")) {
    step->pooling = DNN_POOL_MAX;
  } else {
    step->pooling =
        tn_attr_int(node, "count_include_pad") ? DNN_POOL_AVERAGE_WITH_PADS : DNN_POOL_AVERAGE;
  }
  return dnn_node_window(state->call->host, state->graph, node, &step->window);
}

static void compile_operator(const compiler *state, const tn_node *node, const tn_view *y) {
  const dnn_place a = place_of(state, node->inputs[0]);
  const dnn_place b = place_of(state, node->inputs[1]);
  dnn_step *step = add_step(state, DNN_STEP_COMBINE, y, a, b);
  int64_t shapes[2][4];
  int64_t strides[2][4];
  tn_view operands[2];
  for (int i = 0; i < 2; i++) {
    int64_t sizes[4];
    image_sizes(tn_value_view(state->graph, node->inputs[i]), sizes);
    memcpy(shapes[i], (int64_t[]){sizes[0], sizes[2], sizes[3], sizes[1]}, sizeof sizes);
    operands[i] = (tn_view){.rank = 4, .shape = shapes[i], .strides = strides[i]};
    for (uint32_t axis = 0; axis < 4; axis++) {
      strides[i][axis] = tn_view_span(&operands[i], axis + 1, 4);
    }
  }
  step->op = dnn_operator_of(node->op);
  tn_loop_init(&step->loop, 4, (int64_t[]){y->shape[0], y->shape[2], y->shape[3], y->shape[1]},
               (const tn_view *[]){&operands[0], &operands[1]}, 2);
}

static tn_status compile_groups(const compiler *state) {
  const tn_region *region = state->call->region;
  find_groups(state);
  for (uint32_t i = 0; i < region->node_count; i++) {
    group *current = &state->groups[i];
    const tn_node *node = state->graph->nodes[region->nodes[i]];
    const tn_view *y = tn_value_view(state->graph, node->outputs[0]);
    if (current->is_inner) {
      continue;
    }
    if (current->is_match) {
      TN_TRY(compile_match(state, &current->match, y));
    } else if (tn_node_is(node, DNN_OPERATORS)) {
      compile_operator(state, node, y);
    } else if (tn_node_is(node, DNN_POOLINGS)) {
      TN_TRY(compile_pooling(state, node, y));
    } else {
      return tn_decline(state->call, "no step runs this %s", node->op);
    }
    current->result = store_result(state, node->outputs[0]);
  }
  return TN_OK;
}

tn_status dnn_program_compile(const tn_call *call, dnn_program *program) {
  const tn_host *host = call->host;
  const size_t most_steps =
      (size_t)call->region->node_count + call->input_count + call->output_count;
  program->steps = host->allocate(host, most_steps * sizeof(dnn_step));
  program->buffers = host->allocate(host, 2 * most_steps * sizeof(dnn_buffer));
  const compiler state = {call, call->region->graph, program,
                          tn_calloc(host, call->region->node_count, sizeof(group)),
                          tn_calloc(host, call->input_count, sizeof(dnn_place))};
  const tn_status status = program->steps && program->buffers && state.groups && state.inputs
                               ? compile_groups(&state)
                               : tn_out_of_memory(call);
  tn_free(host, state.groups);
  tn_free(host, state.inputs);
  return status;
}
