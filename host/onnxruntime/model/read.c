// Reads ONNX Runtime's graph.
#include "model/model.h"

#include <files/types.h>

typedef OrtStatus *count_fn(const OrtNode *node, size_t *out_count);
typedef OrtStatus *list_fn(const OrtNode *node, const OrtValueInfo **infos, size_t count);

static tn_status read_infos(const struct ort *ort, struct arena *arena, const OrtNode *node,
                            count_fn *count, list_fn *list, const OrtValueInfo ***out_infos,
                            size_t *out_count) {
  TN_TRY(ort_check(ort, count(node, out_count)));
  *out_infos = ARENA_NEW(arena, const OrtValueInfo *, *out_count);
  TN_TRY(arena_status(arena));
  return *out_count == 0 ? TN_OK : ort_check(ort, list(node, *out_infos, *out_count));
}

tn_status read_inputs(const struct ort *ort, struct arena *arena, const OrtNode *node,
                      const OrtValueInfo ***out_infos, size_t *out_count) {
  return read_infos(ort, arena, node, ort->Node_GetNumInputs, ort->Node_GetInputs, out_infos,
                    out_count);
}

tn_status read_outputs(const struct ort *ort, struct arena *arena, const OrtNode *node,
                       const OrtValueInfo ***out_infos, size_t *out_count) {
  return read_infos(ort, arena, node, ort->Node_GetNumOutputs, ort->Node_GetOutputs, out_infos,
                    out_count);
}

static tn_status describe_value(struct model *model, struct value *value) {
  const struct ort *ort = model->ort;
  const OrtValue *constant = NULL;
  ORT_TRY(ort, ValueInfo_IsConstantInitializer(value->info, &value->is_constant));
  ORT_TRY(ort, ValueInfo_IsRequiredGraphInput(value->info, &value->is_input));
  ORT_TRY(ort, ValueInfo_IsGraphOutput(value->info, &value->is_output));
  ORT_TRY(ort, ValueInfo_IsFromOuterScope(value->info, &value->is_captured));
  if (value->is_constant) {
    ORT_TRY(ort, ValueInfo_GetInitializerValue(value->info, &constant));
  }
  TN_TRY(constant ? ort_value_shape(ort, constant, &value->declared)
                  : ort_declared_shape(ort, value->info, &value->declared));
  value->dtype = type_from_onnx(value->declared.type)->dtype;
  value->follows_shapes = value->is_constant = constant != NULL;
  model->is_subgraph = model->is_subgraph || value->is_captured;
  return TN_OK;
}

static tn_status find_value(struct model *model, const OrtValueInfo *info,
                            struct value **out_value) {
  const char *name = "";
  if (info) {
    ORT_TRY(model->ort, GetValueInfoName(info, &name));
  }
  *out_value = map_get(&model->values, name);
  if (*out_value || !*name) {
    return TN_OK;
  }
  *out_value =
      arena_copy(model->arena, &(struct value){.name = name, .info = info}, 1, sizeof **out_value);
  TN_TRY(arena_status(model->arena));
  TN_TRY(map_put(model->arena, &model->values, name, *out_value));
  return describe_value(model, *out_value);
}

static tn_status find_values(struct model *model, const OrtValueInfo **infos, size_t count,
                             struct value **values, char **names) {
  for (size_t i = 0; i < count; i++) {
    TN_TRY(find_value(model, infos[i], &values[i]));
    names[i] = (char *)(values[i] ? values[i]->name : "");
  }
  return TN_OK;
}

static tn_status add_reader(struct arena *arena, struct value *value, struct node *node) {
  value->readers = arena_grow(arena, value->readers, sizeof(struct node *), value->reader_count,
                              value->reader_count + 1, &value->reader_capacity);
  TN_TRY(arena_status(arena));
  value->readers[value->reader_count++] = node;
  return TN_OK;
}

static tn_status connect_inputs(struct model *model, struct node *node) {
  const struct ort *ort = model->ort;
  const OrtValueInfo **own = NULL;
  const OrtValueInfo **captured = NULL;
  size_t captured_count = 0;
  TN_TRY(read_inputs(ort, model->arena, node->handle, &own, &node->proto.n_input));
  TN_TRY(read_infos(ort, model->arena, node->handle, ort->Node_GetNumImplicitInputs,
                    ort->Node_GetImplicitInputs, &captured, &captured_count));
  const size_t own_count = node->proto.n_input;
  node->input_count = own_count + captured_count;
  node->inputs = ARENA_NEW(model->arena, struct value *, node->input_count);
  char **names = node->proto.input = ARENA_NEW(model->arena, char *, node->input_count);
  TN_TRY(arena_status(model->arena));
  TN_TRY(find_values(model, own, own_count, node->inputs, names));
  TN_TRY(find_values(model, captured, captured_count, node->inputs + own_count, names + own_count));
  for (size_t i = 0; i < node->input_count; i++) {
    TN_TRY(node->inputs[i] ? add_reader(model->arena, node->inputs[i], node) : TN_OK);
  }
  return TN_OK;
}

static bool follows_shapes(const struct node *node) {
  bool follows = node->input_count != 0;
  for (size_t i = 0; i < node->input_count; i++) {
    follows = follows && (!node->inputs[i] || node->inputs[i]->follows_shapes);
  }
  return follows || node_is_any(node, " Shape Size ");
}

static bool computes(const struct node *node) {
  const struct value *source = node_input(node, 0);
  if (source && node_is_any(node, " Cast ")) {
    return is_float(source->dtype);
  }
  bool computes = !node_is_any(node, " Concat Expand Flatten Gather Identity Reshape Slice Split "
                                     "Squeeze Transpose Unsqueeze ");
  for (size_t i = 0; i < node->input_count; i++) {
    const struct value *input = node->inputs[i];
    computes = computes || (input && is_float(input->dtype) && input->is_computed);
  }
  return computes;
}

static tn_status connect_outputs(struct model *model, struct node *node) {
  const OrtValueInfo **infos = NULL;
  TN_TRY(read_outputs(model->ort, model->arena, node->handle, &infos, &node->output_count));
  node->proto.n_output = node->output_count;
  node->outputs = ARENA_NEW(model->arena, struct value *, node->output_count);
  node->proto.output = ARENA_NEW(model->arena, char *, node->output_count);
  TN_TRY(arena_status(model->arena));
  TN_TRY(find_values(model, infos, node->output_count, node->outputs, node->proto.output));
  for (size_t i = 0; i < node->output_count; i++) {
    if (node->outputs[i]) {
      node->outputs[i]->producer = node;
      node->outputs[i]->follows_shapes = follows_shapes(node);
      node->outputs[i]->is_computed = computes(node);
    }
  }
  return TN_OK;
}

// Tenon's advice names its nodes, and no more, so each needs a name of its own.
static tn_status name_node(struct model *model, struct node *node) {
  const char *name = NULL;
  const char *type = NULL;
  const char *domain = NULL;
  ORT_TRY(model->ort, Node_GetName(node->handle, &name));
  ORT_TRY(model->ort, Node_GetOperatorType(node->handle, &type));
  ORT_TRY(model->ort, Node_GetDomain(node->handle, &domain));
  while (!*name || map_get(&model->nodes_by_name, name)) {
    name = arena_format(model->arena, "%s #%td", *name ? name : type, node - model->nodes);
    TN_TRY(arena_status(model->arena));
  }
  node->proto.name = (char *)name;
  node->proto.op_type = (char *)type;
  node->proto.domain = (char *)domain;
  node->op = *domain ? arena_format(model->arena, "%s.%s", domain, type) : type;
  return map_put(model->arena, &model->nodes_by_name, name, node);
}

static tn_status read_node(struct model *model, struct node *node) {
  const char *provider = NULL;
  size_t subgraphs = 0;
  onnx__node_proto__init(&node->proto);
  TN_TRY(name_node(model, node));
  TN_TRY(connect_inputs(model, node));
  TN_TRY(connect_outputs(model, node));
  ORT_TRY(model->ort, Node_GetEpName(node->handle, &provider));
  ORT_TRY(model->ort, Node_GetNumSubgraphs(node->handle, &subgraphs));
  if (provider && *provider) {
    node->is_taken = true;
    leave(node, "a provider has it already");
  } else if (subgraphs != 0) {
    leave(node, "ONNX Runtime runs branches and loops itself, and offers what is inside them");
  } else if (read_attributes(model, node) != TN_OK) {
    leave(node, arena_string(model->arena, tn_last_error()));
  }
  node->is_foreign = node->reason != NULL;
  return arena_status(model->arena);
}

static tn_status read_opsets(struct model *model, const OrtGraph *graph) {
  ORT_TRY(model->ort, Graph_GetNumOperatorSets(graph, &model->opset_count));
  const size_t count = model->opset_count;
  const char **domains = ARENA_NEW(model->arena, const char *, count);
  int64_t *versions = ARENA_NEW(model->arena, int64_t, count);
  Onnx__OperatorSetIdProto *opsets = ARENA_NEW(model->arena, Onnx__OperatorSetIdProto, count);
  model->opsets = ARENA_NEW(model->arena, Onnx__OperatorSetIdProto *, count);
  TN_TRY(arena_status(model->arena));
  ORT_TRY(model->ort, Graph_GetOperatorSets(graph, domains, versions, count));
  for (size_t i = 0; i < count; i++) {
    onnx__operator_set_id_proto__init(&opsets[i]);
    opsets[i].domain = (char *)domains[i];
    opsets[i].has_version = true;
    opsets[i].version = versions[i];
    model->opsets[i] = &opsets[i];
  }
  return TN_OK;
}

// The body of any other op is copied when ONNX Runtime expands that, or is run by its own rules.
static const char *refuse_body(const struct model *model, const char *op) {
  const bool is_usual = strcmp(op, "If") == 0 || strcmp(op, "Loop") == 0 || strcmp(op, "Scan") == 0;
  return is_usual ? NULL : arena_format(model->arena, "it is in the body of a %s", op);
}

tn_status model_read(struct model *model, const OrtGraph *graph) {
  const OrtNode *parent = NULL;
  const char *owner = NULL;
  TN_TRY(read_opsets(model, graph));
  ORT_TRY(model->ort, Graph_GetParentNode(graph, &parent));
  ORT_TRY(model->ort, Graph_GetNumNodes(graph, &model->node_count));
  if (parent) {
    ORT_TRY(model->ort, Node_GetOperatorType(parent, &owner));
    model->is_subgraph = true;
  }
  const OrtNode **handles = ARENA_NEW(model->arena, const OrtNode *, model->node_count);
  model->nodes = ARENA_NEW(model->arena, struct node, model->node_count);
  TN_TRY(arena_status(model->arena));
  if (model->node_count != 0) {
    ORT_TRY(model->ort, Graph_GetNodes(graph, handles, model->node_count));
  }
  EACH_NODE(node, model) {
    node->handle = *handles++;
    leave(node, owner ? refuse_body(model, owner) : NULL);
    TN_TRY(read_node(model, node));
  }
  return TN_OK;
}

bool node_is_any(const struct node *node, const char *ops) {
  const size_t length = strlen(node->op);
  for (const char *at = strstr(ops, node->op); at && length != 0; at = strstr(at + 1, node->op)) {
    if (at != ops && at[-1] == ' ' && at[length] == ' ') {
      return true;
    }
  }
  return false;
}
