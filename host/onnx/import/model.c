// Making and editing the nodes and values of a model.
#include "import/model.h"

#include "files/types.h"

enum { MAX_NODES = 1 << 20, MAX_CAPTURES = 1 << 20, NEWEST_OPSET = INT32_MAX };

model_value *model_new_value(model *m, const char *name) {
  model_value *value = ARENA_NEW(m->arena, model_value, 1);
  if (value) {
    *value = (model_value){
        .name = name, .graph = m->graph, .id = TN_NO_VALUE, .rank = UNKNOWN, .count = UNKNOWN};
  }
  return value;
}

model_graph *model_new_body(model *m, model_node *owner) {
  model_graph *body = ARENA_NEW(m->arena, model_graph, 1);
  if (!body) {
    return NULL;
  }
  *body = (model_graph){.owner = owner, .parent = m->graph, .depth = m->graph->depth + 1};
  owner->control->bodies[owner->control->body_count++] = body;
  m->last_graph->next = body;
  m->last_graph = body;
  return body;
}

void model_append(model *m, model_node *node) {
  model_graph *graph = m->graph;
  model_node **nodes = arena_grow(m->arena, graph->nodes, sizeof *nodes, graph->node_count,
                                  graph->node_count + 1, &graph->node_capacity);
  if (nodes) {
    graph->nodes = nodes;
    graph->nodes[graph->node_count++] = node;
    m->node_count++;
  }
}

tn_status model_status(const model *m) {
  TN_TRY(arena_status(m->arena));
  if (m->node_count > MAX_NODES) {
    return fail(TN_UNSUPPORTED, "it has more than %d nodes", MAX_NODES);
  }
  if (m->capture_count > MAX_CAPTURES) {
    return fail(TN_UNSUPPORTED, "its bodies read more than %d outer values", MAX_CAPTURES);
  }
  return TN_OK;
}

static void describe(model_value *value, tn_dtype dtype, size_t rank, const int64_t *shape) {
  size_t count = 0;
  if (dtype && type_count_elements(dtype, rank, shape, &count) == TN_OK) {
    value->dtype = dtype;
    value->rank = (int64_t)rank;
    value->count = (int64_t)count;
    value->sizes = shape;
    value->row_length = rank > 0 ? shape[rank - 1] : 0;
  }
}

tn_status value_define(model_value *value, const model_value *data) {
  if (value->producer || value_has_data(value)) {
    return invalid("the value '%s' is defined twice", value->name);
  }
  value->stored = data->stored;
  value->sparse = data->sparse;
  value->tensor = data->tensor;
  value->is_initialiser = data->is_initialiser;
  if (data->stored) {
    describe(value, type_from_onnx(data->stored->data_type)->dtype, data->stored->n_dims,
             data->stored->dims);
  } else if (!data->sparse) {
    const tn_view *view = tn_tensor_describe(data->tensor);
    describe(value, view->dtype, view->rank, view->shape);
  } else if (data->sparse->values) {
    describe(value, type_from_onnx(data->sparse->values->data_type)->dtype, data->sparse->n_dims,
             data->sparse->dims);
  }
  return TN_OK;
}

// The shape is valid, so only memory can be lacking.
static model_value *model_constant(model *m, tn_dtype dtype, uint32_t rank, const int64_t *shape,
                                   const void *data) {
  tn_tensor *tensor = NULL;
  if (tn_tensor_create(m->reader->context, dtype, rank, shape, data, &tensor) != TN_OK) {
    m->arena->failed = true;
    return NULL;
  }
  model_value *value = model_new_value(m, "");
  if (value) {
    (void)value_define(value, &(model_value){.tensor = tensor});
  }
  return value;
}

model_value *model_scalar(model *m, tn_dtype dtype, const void *data) {
  return model_constant(m, dtype, 0, NULL, data);
}

model_value *model_list(model *m, tn_dtype dtype, const void *data, size_t count) {
  return model_constant(m, dtype, 1, &(int64_t){(int64_t)count}, data);
}

model_value *model_ints(model *m, const int64_t *ints, size_t count) {
  return model_list(m, TN_INT64, ints, count);
}

void model_replace(model *m, model_node *node, const char *op, model_value *const *inputs,
                   size_t input_count) {
  model_value **copy = arena_copy(m->arena, inputs, input_count, sizeof *inputs);
  if (!copy) {
    return;
  }
  node->op = op;
  node->opset = NEWEST_OPSET;
  node->inputs = copy;
  node->input_count = (uint32_t)input_count;
  node->attr_count = 0;
}

model_value *model_add(model *m, const model_node *parent, const char *op,
                       model_value *const *inputs, size_t input_count) {
  model_node *node = ARENA_NEW(m->arena, model_node, 1);
  model_value **outputs = ARENA_NEW(m->arena, model_value *, 1);
  model_value *output = model_new_value(m, "");
  if (!node || !outputs || !output) {
    return NULL;
  }
  *node = (model_node){.name = parent->name, .outputs = outputs, .output_count = 1};
  outputs[0] = output;
  output->producer = node;
  model_replace(m, node, op, inputs, input_count);
  model_append(m, node);
  return m->arena->failed ? NULL : output;
}

bool value_has_data(const model_value *value) {
  return value->stored || value->sparse || value->tensor;
}

bool value_is_constant(const model_value *value) {
  return value && value_has_data(value) && !value->is_input;
}

void node_set_input(model *m, model_node *node, uint32_t index, model_value *value) {
  if (index >= node->input_count) {
    model_value **inputs = arena_grow(m->arena, node->inputs, sizeof *node->inputs,
                                      node->input_count, index + 1, &(size_t){0});
    if (!inputs) {
      return;
    }
    node->inputs = inputs;
    node->input_count = index + 1;
  }
  node->inputs[index] = value;
}

tn_status node_blame(const model_node *node, tn_status status) {
  return prefix_failure(status, "%s node '%s'", node->op, node->name);
}

const tn_attr *node_attr(const model_node *node, const char *name, uint32_t type) {
  for (uint32_t i = 0; i < node->attr_count; i++) {
    if (node->attrs[i].type == type && strcmp(node->attrs[i].name, name) == 0) {
      return &node->attrs[i];
    }
  }
  return NULL;
}

int64_t node_int(const model_node *node, const char *name, int64_t otherwise) {
  const tn_attr *attr = node_attr(node, name, TN_ATTR_INT);
  return attr ? attr->i : otherwise;
}

tn_attr node_take_attr(model_node *node, const char *name, uint32_t type) {
  const tn_attr *found = node_attr(node, name, type);
  if (!found) {
    return (tn_attr){0};
  }
  const tn_attr attr = *found;
  node->attrs[found - node->attrs] = node->attrs[--node->attr_count];
  return attr;
}

void node_set_attr(model *m, model_node *node, tn_attr attr) {
  node_take_attr(node, attr.name, attr.type);
  tn_attr *attrs = arena_grow(m->arena, node->attrs, sizeof attr, node->attr_count,
                              node->attr_count + 1, &(size_t){0});
  if (attrs) {
    node->attrs = attrs;
    node->attrs[node->attr_count++] = attr;
  }
}

model_value *with_attr(model *m, model_value *value, tn_attr attr) {
  if (value) {
    node_set_attr(m, value->producer, attr);
  }
  return value;
}

bool node_is_any(const model_node *node, const char *ops) {
  if (!node) {
    return false;
  }
  const size_t length = strlen(node->op);
  for (const char *at = ops + 1; *at; at = strchr(at, ' ') + 1) {
    if (strncmp(at, node->op, length) == 0 && at + length == strchr(at, ' ')) {
      return true;
    }
  }
  return false;
}

model_value *model_cast(model *m, const model_node *parent, model_value *value, tn_dtype dtype) {
  return with_attr(m, model_add(m, parent, "Cast", OF(value)),
                   (tn_attr)TN_INT_ATTR("to", type_to_onnx(dtype)));
}

model_value *model_along(model *m, const model_node *parent, const char *op, int64_t axis,
                         model_value *const *inputs, size_t input_count) {
  return with_attr(m, model_add(m, parent, op, inputs, input_count),
                   (tn_attr)TN_INT_ATTR("axis", axis));
}

model_value *model_shape(model *m, const model_node *parent, model_value *value, int64_t first,
                         int64_t end) {
  model_value *sizes =
      with_attr(m, model_add(m, parent, "Shape", OF(value)), (tn_attr)TN_INT_ATTR("start", first));
  return with_attr(m, sizes, (tn_attr)TN_INT_ATTR("end", end));
}

model_value **model_outputs(model *m, model_value *first, size_t count) {
  model_value **outputs = ARENA_NEW(m->arena, model_value *, count);
  if (!first || !outputs) {
    return NULL;
  }
  for (size_t i = 0; i < count; i++) {
    outputs[i] = i == 0 ? first : model_new_value(m, "");
    if (!outputs[i]) {
      return NULL;
    }
    outputs[i]->producer = first->producer;
  }
  first->producer->outputs = outputs;
  first->producer->output_count = (uint32_t)count;
  return outputs;
}
