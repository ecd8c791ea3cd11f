// Making and editing the nodes and values of a model.
#include "import/model.h"

#include "files/types.h"

#include <inttypes.h>

enum { MAX_NODES = 1 << 20, MAX_PEEKED_ELEMENTS = 64, NEWEST_OPSET = INT32_MAX };

model_value *model_new_value(model *m, const char *name) {
  model_value *value = ARENA_NEW(m->arena, model_value, 1);
  if (value) {
    *value = (model_value){.name = name, .id = TN_NO_VALUE, .rank = UNKNOWN, .count = UNKNOWN};
  }
  return value;
}

model_value *model_named_value(model *m, name_map *scope, const char *name) {
  model_value *value = map_get(scope, name);
  if (value) {
    return value;
  }
  value = model_new_value(m, name);
  return value && map_put(m->arena, scope, name, value) == TN_OK ? value : NULL;
}

void model_append(model *m, model_node *node) {
  model_node **nodes = arena_grow(m->arena, m->nodes, sizeof *m->nodes, m->node_count,
                                  m->node_count + 1, &m->node_capacity);
  if (nodes) {
    m->nodes = nodes;
    m->nodes[m->node_count++] = node;
  }
}

tn_status model_status(const model *m) {
  TN_TRY(arena_status(m->arena));
  return m->node_count <= MAX_NODES ? TN_OK
                                    : fail(TN_UNSUPPORTED, "it has more than %d nodes", MAX_NODES);
}

static void describe(model_value *value, tn_dtype dtype, size_t rank, const int64_t *shape) {
  size_t count = 0;
  if (dtype && type_count_elements(dtype, rank, shape, &count) == TN_OK) {
    value->dtype = dtype;
    value->rank = (int64_t)rank;
    value->count = (int64_t)count;
  }
}

tn_status value_define(model_value *value, const model_value *data) {
  if (value->producer || value_has_data(value)) {
    return invalid("the value '%s' is defined twice", value->name);
  }
  value->stored = data->stored;
  value->sparse = data->sparse;
  value->tensor = data->tensor;
  if (data->tensor) {
    const tn_view *view = tn_tensor_describe(data->tensor);
    describe(value, view->dtype, view->rank, view->shape);
  } else if (data->stored) {
    describe(value, type_from_onnx(data->stored->data_type)->dtype, data->stored->n_dims,
             data->stored->dims);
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

// Each call of a function has its own values for the function's constants, but they share a tensor.
tn_status value_load(model *m, model_value *value) {
  if (value->tensor) {
    return TN_OK;
  }
  const Onnx__TensorProto *message = value->stored ? value->stored : value->sparse->values;
  const uint64_t place = message ? skeleton_tensor_range(message).end : 0;
  const char *key = arena_format(m->arena, "%" PRIu64, place);
  TN_TRY(arena_status(m->arena));
  value->tensor = map_get(&m->loaded, key);
  if (value->tensor) {
    return TN_OK;
  }
  const tn_status status = value->stored
                               ? stored_read(m->reader, value->stored, &value->tensor)
                               : stored_read_sparse(m->reader, value->sparse, &value->tensor);
  TN_TRY(prefix_failure(status, "tensor '%s'", value->name));
  return map_put(m->arena, &m->loaded, key, value->tensor);
}

// A constant that cannot be read is reported later, when the graph needs it. None is tried after
// it, since each of its users would read it again.
const void *value_peek(model *m, model_value *value, tn_dtype dtype, int64_t *out_count) {
  if (!value_is_constant(value)) {
    return NULL;
  }
  void *data = NULL;
  if (value->dtype != dtype || value->count == UNKNOWN || value->count > MAX_PEEKED_ELEMENTS ||
      m->has_unreadable_constant) {
    return NULL;
  }
  tn_status status = value_load(m, value);
  if (status == TN_OK) {
    status = tn_tensor_map(value->tensor, TN_ACCESS_READ, &data);
  }
  if (status != TN_OK) {
    m->has_unreadable_constant = true;
    m->arena->failed |= status == TN_OUT_OF_MEMORY; // a later try might succeed, and hide it
    return NULL;
  }
  *out_count = value->count;
  return data;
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
