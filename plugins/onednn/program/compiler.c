// Turns a region's nodes into steps. It groups the nodes, chooses each stored value's order and
// type, gives homes to those that are part of another, and then has each group make its steps.
#include "program/layer.h"

// At most: for a value, its temporary form, those of its operands, and its step's scratch.
enum { BUFFERS_FOR_A_NODE = 16 };

static uint32_t node_count(const dnn_compiler *compiler) {
  return compiler->call->region->node_count;
}

static int is_last_of_group(const dnn_compiler *compiler, const dnn_value *value) {
  return value->is_stored && value == &compiler->values[value->group];
}

static int is_read_as_filters(const tn_graph_view *graph, int32_t value) {
  int found = 0;
  for (uint32_t i = 0; i < graph->values[value]->user_count; i++) {
    const tn_node *user = graph->nodes[graph->values[value]->users[i]];
    found |= dnn_has_given_weights(graph, user) && user->inputs[1] == value;
  }
  return found;
}

// Only a product's weights are read through their strides, and only if they are a matrix that has
// been transposed.
static tn_status make_weights_dense(const tn_call *call) {
  for (uint32_t slot = 0; slot < call->input_count; slot++) {
    const tn_view *view = call->inputs[slot];
    const int is_transposed = view->rank == 2 && view->shape[0] > 1 && view->strides[0] == 1 &&
                              view->strides[1] == view->shape[0];
    if ((dnn_is_constant(view) && !is_transposed) ||
        is_read_as_filters(call->region->graph, call->region->inputs[slot])) {
      TN_TRY(call->host->make_dense(call, slot));
    }
  }
  return TN_OK;
}

static tn_status group_nodes(dnn_compiler *compiler) {
  const tn_graph_view *graph = compiler->graph.view;
  for (uint32_t i = 0; i < node_count(compiler); i++) {
    const tn_node *node = graph->nodes[compiler->call->region->nodes[i]];
    compiler->values[i] = (dnn_value){.node = node,
                                      .view = tn_value_view(graph, node->outputs[0]),
                                      .role = dnn_role_of(&compiler->graph, node),
                                      .group = i,
                                      .first = i,
                                      .is_stored = 1};
  }
  for (dnn_value *value = compiler->values; value < compiler->values + node_count(compiler);
       value++) {
    if (value->role == DNN_ROLE_LAYER) {
      TN_TRY(dnn_group_layer(compiler, value));
    } else if (value->role == DNN_ROLE_POOL) {
      TN_TRY(dnn_absorb_pad(compiler, value, &(int32_t){0}, &(tn_window){0}));
    } else if (value->role == DNN_ROLE_CONCAT) {
      dnn_group_concat(compiler, value);
    }
  }
  dnn_group_chains(compiler);
  return TN_OK;
}

// Whether a value that is as large as `result` has its channels adjacent, and not its last axis.
static int lies_channels_last(const dnn_compiler *compiler, int32_t value, const tn_view *result) {
  const tn_view *view = tn_value_view(compiler->graph.view, value);
  if (!view || view->rank != result->rank || view->shape[1] == 1 ||
      view->count == view->shape[0] * view->shape[1]) {
    return 0;
  }
  const dnn_value *made = dnn_value_of(compiler, value);
  return made ? made->channels_last : dnn_input_view(compiler->call, value)->strides[1] == 1;
}

static int is_read_by(const tn_graph_view *graph, int32_t value, const char *ops) {
  int found = 0;
  for (uint32_t i = 0; i < graph->values[value]->user_count; i++) {
    const tn_node *user = graph->nodes[graph->values[value]->users[i]];
    found |= tn_node_is(user, ops) ||
             (tn_node_is(user, "DequantizeLinear") && user->inputs[0] == value &&
              is_read_by(graph, user->outputs[0], ops));
  }
  return found;
}

// Convolutions and poolings make images channels-last. All else follows its readers, or its inputs.
static int prefers_channels_last(const dnn_compiler *compiler, const dnn_value *value) {
  const tn_graph_view *graph = compiler->graph.view;
  const int32_t result = value->node->outputs[0];
  if (value->view->rank != 3 && value->view->rank != 4) {
    return 0;
  }
  if (value->layer || value->role == DNN_ROLE_POOL) {
    return !value->layer || value->layer->is_conv;
  }
  if (is_read_by(graph, result, "Conv|ConvInteger|MaxPool|AveragePool")) {
    return 1;
  }
  int follows = 0;
  for (uint32_t slot = 0; slot < value->node->input_count; slot++) {
    follows |= lies_channels_last(compiler, value->node->inputs[slot], value->view);
  }
  return follows && !is_read_by(graph, result, "MatMul|Gemm|LayerNormalization");
}

// Rounding it there saves the next layers from doing so, and halves what they read.
static int may_be_bfloat16(const dnn_compiler *compiler, const dnn_value *value) {
  const tn_value *made = compiler->graph.view->values[value->node->outputs[0]];
  int may = value->layer && dnn_may_end_in_bfloat16(value->layer) && !value->has_home;
  for (uint32_t i = 0; may && i < made->user_count; i++) {
    const dnn_value *user = dnn_value_of_node(compiler, (int32_t)made->users[i]);
    const dnn_layer *layer = user ? compiler->values[user->group].layer : NULL;
    may = layer && layer->code == DNN_ON_BFLOAT16;
  }
  return may;
}

static tn_status choose_form(dnn_compiler *compiler, dnn_value *value) {
  const tn_call *call = compiler->call;
  const int32_t slot =
      tn_find_value(call->region->outputs, call->output_count, value->node->outputs[0]);
  value->channels_last = prefers_channels_last(compiler, value);
  if (slot >= 0) {
    if (value->channels_last) {
      TN_TRY(
          tn_ask_order(call, (uint32_t)slot,
                       value->view->rank == 3 ? (uint32_t[]){0, 2, 1} : (uint32_t[]){0, 2, 3, 1}));
    }
    value->tensor =
        dnn_tensor_of_view((dnn_place){DNN_OUTPUT, (uint32_t)slot, 0}, call->outputs[slot]);
    value->has_home = 1;
  }
  value->is_bfloat16 = may_be_bfloat16(compiler, value);
  return TN_OK;
}

// It is its input's bytes, with another meaning.
static tn_status emit_dequantization(dnn_compiler *compiler, dnn_value *value) {
  const dnn_activation parameters = dnn_quantization_of(compiler->graph.view, value->node);
  dnn_tensor bytes = dnn_read(compiler, value->node->inputs[0]);
  bytes.encoding.zero += parameters.b;
  bytes.encoding.scale = parameters.a;
  return dnn_deliver(compiler, value, &bytes);
}

static tn_status emit_layer(dnn_compiler *compiler, const dnn_layer *layer) {
  if (layer->code == DNN_OWN_CODE) {
    return dnn_emit_own_layer(compiler, layer);
  }
  return layer->code == DNN_ON_BYTES ? dnn_emit_integer_layer(compiler, layer)
                                     : dnn_emit_library_layer(compiler, layer);
}

static tn_status emit_group(dnn_compiler *compiler, dnn_value *last) {
  switch (compiler->values[last->first].role) {
  case DNN_ROLE_LAYER:
    return emit_layer(compiler, last->layer);
  case DNN_ROLE_POOL:
    return dnn_emit_pool(compiler, last);
  case DNN_ROLE_ELEMENTWISE:
    return dnn_emit_chain(compiler, last);
  case DNN_ROLE_DEQUANTIZE:
    return emit_dequantization(compiler, last);
  case DNN_ROLE_CONCAT:
    return dnn_emit_concat(compiler, last);
  case DNN_ROLE_PAD:
    return dnn_emit_pad(compiler, last);
  default:
    return tn_decline(compiler->call, "no step runs this %s", last->node->op);
  }
}

static tn_status run_passes(dnn_compiler *compiler) {
  dnn_value *const first = compiler->values;
  dnn_value *const end = first + node_count(compiler);
  TN_TRY(make_weights_dense(compiler->call));
  TN_TRY(group_nodes(compiler));
  for (dnn_value *value = first; value < end; value++) {
    TN_TRY(choose_form(compiler, value));
  }
  for (dnn_value *value = end; value-- > first;) {
    if (value->is_stored && (value->role == DNN_ROLE_CONCAT || value->role == DNN_ROLE_PAD)) {
      dnn_house_inputs(compiler, value);
    }
  }
  for (dnn_value *value = first; value < end; value++) {
    if (is_last_of_group(compiler, value)) {
      TN_TRY(emit_group(compiler, value));
    }
  }
  dnn_lay_out_memory(compiler);
  return TN_OK;
}

tn_status dnn_program_compile(tn_call *call, dnn_program *program) {
  const size_t count = call->region->node_count;
  dnn_compiler compiler = {.call = call,
                           .graph = {call->host, dnn_backend_of(call), call->region->graph},
                           .program = program,
                           .last_link = &program->steps};
  compiler.values = dnn_allocate(call->host, &compiler.temporary, count * sizeof(dnn_value));
  compiler.buffers = dnn_allocate(call->host, &compiler.temporary,
                                  count * BUFFERS_FOR_A_NODE * sizeof(dnn_buffer));
  const tn_status status =
      compiler.values && compiler.buffers ? run_passes(&compiler) : tn_out_of_memory(call);
  dnn_free_all(call->host, compiler.temporary);
  return status;
}
