// Making and editing the nodes and values of a model.
#include "import/model.h"

#include "files/types.h"

#include <inttypes.h>

enum { MAX_NODES = 1 << 20, MAX_PEEKED_ELEMENTS = 64, NEWEST_OPSET = INT32_MAX };

model_value *model_new_value(model *m, const char *name) {
  model_value *value = NEW(m->memory, model_value, 1);
  *value = (model_value){.name = name, .id = TN_NO_VALUE, .rank = UNKNOWN, .count = UNKNOWN};
  return value;
}

model_value *model_named_value(model *m, name_map *scope, const char *name) {
  void **slot = map_slot(m->memory, scope, name);
  if (!*slot) {
    *slot = model_new_value(m, name);
  }
  return *slot;
}

void model_append(model *m, model_node *node) {
  m->nodes = arena_grow(m->memory, m->nodes, sizeof *m->nodes, m->node_count, m->node_count + 1,
                        &m->node_capacity);
  m->nodes[m->node_count++] = node;
}

tn_status model_check_size(const model *m) {
  return m->node_count <= MAX_NODES ? TN_OK
                                    : FAIL(TN_UNSUPPORTED, "it has more than %d nodes", MAX_NODES);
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
    return INVALID("the value '%s' is defined twice", value->name);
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

static model_value *model_constant(model *m, tn_tensor *tensor) {
  model_value *value = model_new_value(m, "");
  value_define(value, &(model_value){.tensor = tensor});
  return value;
}

model_value *model_scalar(model *m, tn_dtype dtype, const void *data) {
  return model_constant(m, arena_tensor(m->memory, dtype, 0, NULL, data));
}

model_value *model_list(model *m, tn_dtype dtype, const void *data, size_t count) {
  return model_constant(m, arena_tensor(m->memory, dtype, 1, &(int64_t){(int64_t)count}, data));
}

model_value *model_ints(model *m, const int64_t *ints, size_t count) {
  return model_list(m, TN_INT64, ints, count);
}

void model_replace(model *m, model_node *node, const char *op, model_value *const *inputs,
                   size_t input_count) {
  node->op = op;
  node->opset = NEWEST_OPSET;
  node->inputs =
      memcpy(NEW(m->memory, model_value *, input_count), inputs, input_count * sizeof *inputs);
  node->input_count = (uint32_t)input_count;
  node->attr_count = 0;
}

model_value *model_add(model *m, const model_node *parent, const char *op,
                       model_value *const *inputs, size_t input_count) {
  model_node *node = NEW(m->memory, model_node, 1);
  model_replace(m, node, op, inputs, input_count);
  node->name = parent->name;
  node->outputs = NEW(m->memory, model_value *, 1);
  node->output_count = 1;
  node->outputs[0] = model_new_value(m, "");
  node->outputs[0]->producer = node;
  model_append(m, node);
  return node->outputs[0];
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
  void **shared = map_slot(m->memory, &m->loaded, arena_format(m->memory, "%" PRIu64, place));
  value->tensor = *shared;
  if (value->tensor) {
    return TN_OK;
  }
  const tn_status status =
      value->stored ? stored_read(m->memory, m->file, value->stored, &value->tensor)
                    : stored_read_sparse(m->memory, m->file, value->sparse, &value->tensor);
  *shared = value->tensor;
  return error_prefix(status, "tensor '%s'", value->name);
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
  if (value_load(m, value) != TN_OK ||
      tn_tensor_map(value->tensor, TN_ACCESS_READ, &data) != TN_OK) {
    m->has_unreadable_constant = true;
    return NULL;
  }
  *out_count = value->count;
  return data;
}

void node_set_input(model *m, model_node *node, uint32_t index, model_value *value) {
  if (index >= node->input_count) {
    node->inputs = arena_grow(m->memory, node->inputs, sizeof *node->inputs, node->input_count,
                              index + 1, &(size_t){0});
    node->input_count = index + 1;
  }
  node->inputs[index] = value;
}

tn_status node_blame(const model_node *node, tn_status status) {
  return error_prefix(status, "%s node '%s'", node->op, node->name);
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
  node->attrs = arena_grow(m->memory, node->attrs, sizeof attr, node->attr_count,
                           node->attr_count + 1, &(size_t){0});
  node->attrs[node->attr_count++] = attr;
}

model_value *with_attr(model *m, model_value *value, tn_attr attr) {
  node_set_attr(m, value->producer, attr);
  return value;
}
