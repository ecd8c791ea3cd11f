// Finds a layer's ending, and folds what is constant in it.
#include "program/layer.h"

#include "weights.h"

#include <math.h>

typedef struct folding {
  dnn_compiler *compiler;
  dnn_layer *layer;
  uint32_t first; // the position of the layer's node
  double *spare;  // a scale and a bias, to try a step in
} folding;

static int32_t result_of(const dnn_layer *layer) {
  return layer->last->node->outputs[0];
}

static void take(dnn_layer *layer, dnn_value *value) {
  layer->last->is_stored = 0;
  layer->last = value;
  value->is_grouped = 1;
  value->group = UINT32_MAX; // until the last is known
}

static const tn_view *constant_of(const folding *f, int32_t value) {
  const tn_view *view = dnn_input_view(f->compiler->call, value);
  return view && dnn_is_constant(view) ? view : NULL;
}

// What is done to each filter's result so far: it is multiplied by one, and the other is added.
typedef struct affine {
  double factor;
  double shift;
} affine;

typedef affine affine_fn(const folding *f, const void *source, int64_t filter);

// Refuses a step that gives an infinite or a vanishing scale, which would not distribute.
static int fold(folding *f, affine_fn *step, const void *source) {
  dnn_layer *layer = f->layer;
  double *scale = f->spare;
  double *bias = scale + layer->filters;
  int scales = layer->scale.numbers != NULL;
  int shifts = layer->bias.numbers != NULL;
  for (int64_t i = 0; i < layer->filters; i++) {
    const affine next = step(f, source, i);
    scale[i] = (layer->scale.numbers ? layer->scale.numbers[i] : 1) * next.factor;
    bias[i] = (layer->bias.numbers ? layer->bias.numbers[i] : 0) * next.factor + next.shift;
    scales |= next.factor != 1;
    shifts |= next.shift != 0;
    if (!(fabs(scale[i]) < 1e30) || (scale[i] != 0 && fabs(scale[i]) < 1e-30) ||
        (next.factor != 1 && (layer->scale.value >= 0 || !(fabs(bias[i]) < 1e30)))) {
      return 0;
    }
  }
  if (layer->bias.value >= 0) {
    return 0;
  }
  double *kept = memcpy(bias + layer->filters, scale, 2 * layer->filters * sizeof *scale);
  layer->scale.numbers = scales ? kept : NULL;
  layer->bias.numbers = shifts ? kept + layer->filters : NULL;
  return 1;
}

static affine multiply(const folding *f, const void *source, int64_t filter) {
  (void)f;
  return (affine){dnn_number_at(source, filter), 0};
}

static affine divide(const folding *f, const void *source, int64_t filter) {
  (void)f;
  return (affine){1 / dnn_number_at(source, filter), 0};
}

static affine add(const folding *f, const void *source, int64_t filter) {
  (void)f;
  return (affine){1, dnn_number_at(source, filter)};
}

static affine subtract(const folding *f, const void *source, int64_t filter) {
  (void)f;
  return (affine){1, -dnn_number_at(source, filter)};
}

static affine normalize(const folding *f, const void *source, int64_t filter) {
  const tn_node *norm = source;
  const double factor = dnn_norm_factor(f->compiler, norm, filter);
  return (affine){factor, dnn_number_at(constant_of(f, norm->inputs[2]), filter) -
                              dnn_number_at(constant_of(f, norm->inputs[3]), filter) * factor};
}

// A term that only the run knows cannot be folded, so it must come where the epilogue has it.
static int take_term(folding *f, const char *op, int32_t operand) {
  static const struct {
    const char *op;
    affine_fn *step;
  } steps[] = {{"Add", add}, {"Sub", subtract}, {"Mul", multiply}, {"Div", divide}};
  dnn_layer *layer = f->layer;
  const tn_view *constant = constant_of(f, operand);
  for (uint32_t i = 0; constant && i < TN_COUNT(steps); i++) {
    if (strcmp(op, steps[i].op) == 0) {
      return fold(f, steps[i].step, constant);
    }
  }
  dnn_term *term = strcmp(op, "Mul") == 0 ? &layer->scale : &layer->bias;
  if ((term == &layer->bias && strcmp(op, "Add") != 0) || term->numbers || term->value >= 0 ||
      layer->bias.numbers || layer->bias.value >= 0) {
    return 0;
  }
  term->value = operand;
  return 1;
}

static int take_norm(folding *f, const dnn_value *norm) {
  dnn_layer *layer = f->layer;
  if (dnn_are_constant(f->compiler->graph.view, norm->node, 1)) {
    return fold(f, normalize, norm->node);
  }
  if (!dnn_has_given_weights(f->compiler->graph.view, layer->node) || layer->scale.numbers ||
      layer->scale.value >= 0) {
    return 0;
  }
  layer->norm = norm;
  return 1;
}

static int32_t other_input(const tn_node *node, int32_t value) {
  return node->inputs[node->inputs[0] == value];
}

static int take_affine(folding *f) {
  dnn_layer *layer = f->layer;
  const int32_t result = result_of(layer);
  dnn_value *user = dnn_free_sole_user(f->compiler, result);
  if (!user || user->role != DNN_ROLE_ELEMENTWISE ||
      !tn_same_shape(user->view, layer->last->view)) {
    return 0;
  }
  const tn_node *node = user->node;
  const uint32_t axis = dnn_channel_axis(layer->node, user->view->rank);
  int is_taken = 0;
  if (tn_node_is(node, "BatchNormalization")) {
    is_taken = axis == 1 && take_norm(f, user);
  } else if (tn_node_is(node, "Add|Mul") ||
             (tn_node_is(node, "Sub|Div") && node->inputs[0] == result)) {
    const int32_t operand = other_input(node, result);
    is_taken =
        dnn_is_per_channel(tn_value_view(f->compiler->graph.view, operand), user->view, axis) &&
        take_term(f, node->op, operand);
  }
  if (is_taken) {
    take(layer, user);
  }
  return is_taken;
}

// One that is quantised is better added by a chain, which reads its bytes.
static void take_residual(const folding *f) {
  dnn_layer *layer = f->layer;
  dnn_value *user = dnn_free_sole_user(f->compiler, result_of(layer));
  if (!user || !tn_node_is(user->node, "Add|Sum") || user->node->input_count != 2) {
    return;
  }
  const int32_t operand = other_input(user->node, result_of(layer));
  const dnn_value *made = dnn_value_of(f->compiler, operand);
  if (tn_same_shape(tn_value_view(f->compiler->graph.view, operand), layer->last->view) &&
      !(made && made->role == DNN_ROLE_DEQUANTIZE)) {
    layer->residual = operand;
    take(layer, user);
  }
}

// x * Sigmoid(x), or x * HardSigmoid(x) with the constants of HardSwish.
static void take_gate(const folding *f) {
  dnn_layer *layer = f->layer;
  const tn_value *result = f->compiler->graph.view->values[result_of(layer)];
  if (result->user_count != 2 || (result->flags & TN_VALUE_OUTPUT)) {
    return;
  }
  const int is_ordered = result->users[0] < result->users[1];
  dnn_value *gate = dnn_value_of_node(f->compiler, (int32_t)result->users[!is_ordered]);
  dnn_value *product = dnn_value_of_node(f->compiler, (int32_t)result->users[is_ordered]);
  if (!gate || !product || !tn_node_is(gate->node, "Sigmoid|HardSigmoid") ||
      !tn_node_is(product->node, "Mul") ||
      dnn_free_sole_user(f->compiler, gate->node->outputs[0]) != product) {
    return;
  }
  const dnn_activation function = dnn_function_of(f->compiler, gate->node);
  if (function.kind == DNN_SIGMOID || (function.a == 1.0F / 6 && function.b == 0.5F)) {
    layer->activation =
        (dnn_activation){function.kind == DNN_SIGMOID ? DNN_SWISH : DNN_HARD_SWISH, 1, 0};
    take(layer, gate);
    take(layer, product);
  }
}

static void take_activation(const folding *f) {
  dnn_value *user = dnn_free_sole_user(f->compiler, result_of(f->layer));
  if (!user) {
    take_gate(f);
  } else if (tn_node_is(user->node, DNN_ACTIVATIONS "|Tanh") &&
             user->node->inputs[0] == result_of(f->layer)) {
    f->layer->activation = dnn_function_of(f->compiler, user->node);
    take(f->layer, user);
  }
}

// oneDNN does all of such an ending, if it is no more than constants and a clamp.
static void take_quantization(const folding *f) {
  dnn_layer *layer = f->layer;
  const tn_graph_view *graph = f->compiler->graph.view;
  dnn_value *user = dnn_free_sole_user(f->compiler, result_of(layer));
  const dnn_activation *clamp = &layer->activation;
  const int knows_zero = layer->node->input_count < 3 || tn_node_is(layer->node, "Conv|Gemm") ||
                         layer->node->inputs[2] < 0 || constant_of(f, layer->node->inputs[2]);
  if (!user || !tn_node_is(user->node, "QuantizeLinear") ||
      !dnn_has_fixed_scale(graph, user->node) || !knows_zero || layer->scale.value >= 0 ||
      layer->bias.value >= 0 || layer->residual >= 0 ||
      (clamp->kind != DNN_IDENTITY && !(clamp->kind == DNN_CLAMP && clamp->a <= clamp->b))) {
    return;
  }
  layer->quantization = dnn_quantization_of(graph, user->node);
  take(layer, user);
}

// Sets the weights, and the scale of sums of bytes.
static int unpack(folding *f, const dnn_companions *with) {
  dnn_layer *layer = f->layer;
  const tn_graph_view *graph = f->compiler->graph.view;
  dnn_value *unpacking = dnn_value_of_node(f->compiler, with->unpacking);
  layer->weights = unpacking ? unpacking->node->inputs[0] : layer->node->inputs[1];
  if (with->cast >= 0) {
    layer->code = DNN_ON_BYTES;
    layer->weight_zeros = constant_of(f, tn_node_input(layer->node, 3));
  }
  if (!unpacking) {
    return 1;
  }
  unpacking->is_grouped = 1;
  unpacking->is_stored = 0;
  if (!tn_node_is(unpacking->node, "DequantizeLinear")) {
    return 1;
  }
  layer->code = DNN_ON_BYTES;
  layer->weight_zeros = constant_of(f, tn_node_input(unpacking->node, 2));
  const tn_node *source = tn_value_producer(graph, layer->node->inputs[0]);
  return fold(f, multiply, tn_value_view(graph, source->inputs[1])) &&
         fold(f, multiply, constant_of(f, unpacking->node->inputs[1]));
}

// The layer's own bias, or the way from its sums to float32.
static int begin_ending(folding *f, const dnn_companions *with) {
  dnn_layer *layer = f->layer;
  dnn_value *offset = dnn_value_of_node(f->compiler, with->offset);
  if (with->cast < 0) {
    const int32_t bias = tn_node_input(layer->node, 2);
    return bias < 0 || take_term(f, "Add", bias);
  }
  if (offset) {
    take(layer, offset);
  }
  take(layer, dnn_value_of_node(f->compiler, with->cast));
  return !offset || take_term(f, "Add", offset->node->inputs[1]);
}

static int has_constants(const folding *f, const dnn_companions *with) {
  const tn_graph_view *graph = f->compiler->graph.view;
  const int32_t nodes[] = {with->unpacking, with->offset, with->cast};
  int has = 1;
  for (uint32_t i = 0; i < TN_COUNT(nodes); i++) {
    has &= nodes[i] < 0 || dnn_value_of_node(f->compiler, nodes[i]) != NULL;
  }
  const int32_t weights =
      with->unpacking < 0 ? f->layer->node->inputs[1] : graph->nodes[with->unpacking]->inputs[0];
  return has && (constant_of(f, weights) || dnn_has_given_weights(graph, f->layer->node));
}

static void close_group(const folding *f) {
  dnn_value *last = f->layer->last;
  const uint32_t position = (uint32_t)(last - f->compiler->values);
  for (dnn_value *value = &f->compiler->values[f->first]; value <= last; value++) {
    value->group = value->group == UINT32_MAX ? position : value->group;
  }
  last->first = f->first;
  last->layer = f->layer;
}

tn_status dnn_group_layer(dnn_compiler *compiler, dnn_value *value) {
  const tn_node *node = value->node;
  const tn_view *weights = tn_value_view(compiler->graph.view, node->inputs[1]);
  const int64_t filters = weights->shape[dnn_filter_axis(node)];
  dnn_layer *layer = dnn_allocate(compiler->call->host, &compiler->temporary, sizeof *layer);
  const int has_ending = tn_node_input(node, 2) >= 0 || compiler->call->region->node_count > 1;
  folding f = {compiler, layer, value->group,
               dnn_allocate(compiler->call->host, &compiler->temporary,
                            has_ending ? 4 * filters * sizeof(double) : 0)};
  if (!layer || !f.spare) {
    return tn_out_of_memory(compiler->call);
  }
  *layer = (dnn_layer){.node = node,
                       .is_conv = dnn_is_convolution(node),
                       .x = node->inputs[0],
                       .groups = 1,
                       .depth = weights->shape[!dnn_filter_axis(node)],
                       .filters = filters,
                       .scale.value = -1,
                       .bias.value = -1,
                       .residual = -1,
                       .last = value};
  if (layer->is_conv) {
    layer->groups = tn_attr_int(node, "group");
    TN_TRY(dnn_absorb_pad(compiler, value, &layer->x, &layer->window));
  }
  value->is_grouped = 1;
  value->group = UINT32_MAX;
  const dnn_companions with = dnn_companions_of(&compiler->graph, node);
  if (!has_constants(&f, &with) || !unpack(&f, &with) || !begin_ending(&f, &with)) {
    return tn_decline(compiler->call,
                      "a layer's weights are not constant, or its scales are out of range");
  }
  while (!layer->norm && take_affine(&f)) {
  }
  take_residual(&f);
  take_activation(&f);
  if (layer->code == DNN_ON_BYTES) {
    take_quantization(&f);
  } else {
    layer->code = dnn_choose_code(compiler, layer);
  }
  close_group(&f);
  return TN_OK;
}

static tn_status place_term(dnn_compiler *compiler, const dnn_layer *layer, const dnn_term *term,
                            dnn_place *out_place) {
  if (term->numbers) {
    float *floats = NULL;
    TN_TRY(dnn_new_floats(compiler, layer->filters, &floats));
    dnn_narrow(floats, term->numbers, 1, layer->filters);
    *out_place = dnn_owned(floats);
  } else if (term->value >= 0) {
    const dnn_tensor given = dnn_read(compiler, term->value);
    dnn_tensor row = {given.place, given.encoding, 1, {layer->filters}, {0}};
    for (uint32_t axis = 0; axis < given.rank; axis++) {
      row.strides[0] = given.shape[axis] > 1 ? given.strides[axis] : row.strides[0];
    }
    TN_TRY(dnn_as_pixels(compiler, (dnn_form){DNN_FLOATS, 0, 1}, &row));
    *out_place = row.place;
  }
  return TN_OK;
}

tn_status dnn_place_ending(dnn_compiler *compiler, const dnn_layer *layer, dnn_place *places) {
  if (layer->residual >= 0) {
    dnn_tensor residual = dnn_read(compiler, layer->residual);
    TN_TRY(dnn_as_pixels(compiler, dnn_form_for(layer, DNN_FLOAT32, residual.rank, 1), &residual));
    places[DNN_AT_RESIDUAL] = residual.place;
  }
  TN_TRY(place_term(compiler, layer, &layer->scale, &places[DNN_AT_SCALE]));
  TN_TRY(place_term(compiler, layer, &layer->bias, &places[DNN_AT_BIAS]));
  return layer->norm ? dnn_emit_norm_terms(compiler, layer->norm->node, &places[DNN_AT_SCALE],
                                           &places[DNN_AT_BIAS])
                     : (tn_status)TN_OK;
}
