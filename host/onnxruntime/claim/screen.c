// Leaves the nodes whose values Tenon cannot take, whatever their shapes.
#include "claim/claim.h"

#include <files/types.h>
#include <tenon/tenon.h>

static bool is_in_domain(const char *op, const char *domain) {
  return strncmp(op, domain, strlen(domain)) == 0;
}

bool is_plugins_op(const char *op) {
  return strchr(op, '.') && !is_in_domain(op, "ai.onnx.ml.") &&
         !is_in_domain(op, "ai.onnx.preview.") && !is_in_domain(op, "com.microsoft.");
}

bool port_takes(const tn_port *port, tn_dtype dtype) {
  bool takes = !port->types || has_type(port->types, dtype);
  for (uint32_t i = 0; i < port->addition_count; i++) {
    takes = takes || has_type(TN_ARRAY_AT(tn_addition, port->additions, i)->types, dtype);
  }
  return takes;
}

static const char *screen_value(struct arena *arena, const struct value *value) {
  if (!value) {
    return NULL;
  }
  if (value->declared.type == 0) {
    return "a value of it is no tensor, or its type is not known";
  }
  if (value->declared.type == ORT_OTHER_TYPE) {
    return "Tenon cannot share the type of a value of it";
  }
  if (!value->dtype) {
    return arena_format(arena, "Tenon lacks %s", type_describe(arena, value->declared.type));
  }
  return value->declared.rank > TN_MAX_RANK ? "a value of it has more axes than Tenon allows"
                                            : NULL;
}

// Where shapes are not known, nothing else would check the types before a run.
static const char *screen_types(struct arena *arena, const struct node *node,
                                const tn_op_def *schema) {
  for (uint32_t i = 0; i < node->proto.n_input && i < schema->input_count; i++) {
    const struct value *value = node->inputs[i];
    const tn_port *port = TN_ARRAY_AT(tn_port, schema->inputs, i);
    if (value && value->dtype && !port_takes(port, value->dtype)) {
      return arena_format(arena, "in Tenon, its input '%s' cannot be %s", port->name,
                          type_describe(arena, value->declared.type));
    }
  }
  return NULL;
}

static void screen_node(struct arena *arena, struct node *node, const tn_op_def *schema) {
  for (size_t i = 0; i < node->input_count; i++) {
    leave(node, screen_value(arena, node->inputs[i]));
  }
  for (size_t i = 0; i < node->output_count; i++) {
    leave(node, screen_value(arena, node->outputs[i]));
  }
  if (schema) {
    leave(node, screen_types(arena, node, schema));
  }
  node->is_foreign = node->reason != NULL;
  node->is_plugins = schema && is_plugins_op(node->op);
}

tn_status screen(struct claim *claim) {
  struct model *model = &claim->model;
  name_map schemas = {0};
  tn_list *ops = NULL;
  tn_status status = tn_list_ops(tn_context_runtime(claim->context), NULL, &ops);
  for (size_t i = 0; status == TN_OK && i < tn_list_count(ops); i++) {
    const tn_op_def *schema = ((const tn_op_info *)tn_list_at(ops, i))->schema;
    status = map_put(model->arena, &schemas, schema->name, schema);
  }
  EACH_NODE(node, model) {
    screen_node(model->arena, node, map_get(&schemas, node->op));
  }
  tn_list_release(ops);
  return status == TN_OK ? arena_status(model->arena) : status;
}
