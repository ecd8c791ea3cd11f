// Finds what a name means, and hands outer values down to the bodies that read them.
#include "import/decode.h"

model_value *scope_declare(model *m, scope *in, const char *name) {
  model_value *value = map_get(&in->values, name);
  if (value) {
    return value;
  }
  value = model_new_value(m, name);
  if (!value) {
    return NULL;
  }
  value->graph = in->graph;
  return map_put(m->arena, &in->values, name, value) == TN_OK ? value : NULL;
}

// Nodes may be out of order, so a body's own names are declared before any is read.
scope scope_of_body(model *m, scope *outer, const Onnx__GraphProto *proto) {
  scope body = {
      .graph = m->graph, .outer = outer, .arguments = outer->arguments, .opset = outer->opset};
  for (size_t i = 0; i < proto->n_node; i++) {
    for (size_t j = 0; j < proto->node[i]->n_output; j++) {
      scope_declare(m, &body, proto->node[i]->output[j]);
    }
  }
  return body;
}

// The nearest value that is defined by now, or else the nearest that will be.
static model_value *look_up(model *m, scope *in, const char *name) {
  model_value *later = NULL;
  for (;; in = in->outer) {
    model_value *value = map_get(&in->values, name);
    if (value && (value->producer || value->is_input || value_has_data(value))) {
      return value;
    }
    later = later ? later : value;
    if (!in->outer) {
      return later ? later : scope_declare(m, in, name);
    }
  }
}

static model_value *add_capture(model *m, model_graph *body, model_value *outer) {
  model_node *node = body->owner;
  model_control *control = node->control;
  const uint32_t count = control->def.capture_count;
  model_value *inner = model_new_value(m, outer->name);
  model_value **inputs = arena_grow(m->arena, node->inputs, sizeof *inputs, node->input_count,
                                    node->input_count + 1, &control->input_capacity);
  model_value **captures = arena_grow(m->arena, control->captures, sizeof *captures, count,
                                      count + 1, &control->capture_capacity);
  if (!inner || !inputs || !captures) {
    return NULL;
  }
  inner->graph = body;
  inner->is_input = true;
  node->inputs = inputs;
  node->inputs[node->input_count++] = outer;
  control->captures = captures;
  control->captures[control->def.capture_count++] = inner;
  m->capture_count++;
  outer->capture = inner;
  return inner;
}

// The value passes through every body on its way. A body is decoded in one go, so each value need
// only remember its last capture.
static model_value *capture(model *m, model_graph *graph, model_value *value) {
  if (value->graph == graph) {
    return value;
  }
  assert(graph->parent);
  model_value *outer = capture(m, graph->parent, value);
  if (!outer) {
    return NULL;
  }
  const bool is_captured = outer->capture && outer->capture->graph == graph;
  return is_captured ? outer->capture : add_capture(m, graph, outer);
}

model_value *model_capture(model *m, model_graph *body, model_value *outer) {
  const model_node *node = body->owner;
  if (!outer || !node) {
    return outer;
  }
  for (uint32_t i = 0; i < node->control->def.capture_count; i++) {
    if (node->inputs[node_own_count(node) + i] == outer &&
        node->control->captures[i]->graph == body) {
      return node->control->captures[i];
    }
  }
  return add_capture(m, body, outer);
}

model_value *scope_read(model *m, scope *in, const char *name) {
  if (model_status(m) != TN_OK) {
    return NULL;
  }
  model_value *value = look_up(m, in, name);
  // What stands for a function's absent input belongs to no graph.
  return value && value->graph ? capture(m, m->graph, value) : value;
}

scoped_attribute scope_resolve(scope *in, const Onnx__AttributeProto *proto) {
  if (!proto->ref_attr_name || !*proto->ref_attr_name) {
    return (scoped_attribute){proto, in};
  }
  const scoped_attribute *argument =
      in->arguments ? map_get(in->arguments, proto->ref_attr_name) : NULL;
  return argument ? *argument : (scoped_attribute){0};
}
