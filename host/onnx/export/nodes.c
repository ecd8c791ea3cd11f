// Encodes nodes, and adapts those whose schema in ONNX is not Tenon's.
#include "export/saver.h"

#include <tenon/context.h>
#include <tenon/query.h>

static tn_status new_node(saver *s, size_t input_count, size_t output_count,
                          Onnx__NodeProto **out_proto) {
  Onnx__NodeProto *proto = NEW_MESSAGE(s->arena, node_proto);
  char **inputs = ARENA_NEW(s->arena, char *, input_count);
  char **outputs = ARENA_NEW(s->arena, char *, output_count);
  TN_TRY(arena_status(s->arena));
  proto->input = inputs;
  proto->n_input = input_count;
  proto->output = outputs;
  proto->n_output = output_count;
  *out_proto = proto;
  return TN_OK;
}

tn_status encode_helper(saver *s, const char *input, const char *output, tn_dtype dtype,
                        Onnx__GraphProto *into) {
  Onnx__NodeProto *proto = NULL;
  TN_TRY(new_node(s, 1, 1, &proto));
  proto->op_type = dtype ? "Cast" : "Identity";
  proto->input[0] = (char *)input;
  proto->output[0] = (char *)output;
  if (dtype) {
    put_int(s, proto, "to", type_to_onnx(dtype));
  }
  put_int(s, proto, NOTE_HELPER, 1);
  into->node[into->n_node++] = proto;
  return arena_status(s->arena);
}

static void name_node(saver *s, const char *name, Onnx__NodeProto *proto) {
  if (!*name) {
    return;
  }
  proto->name = (char *)name_take(s, &s->node_names, name, "node");
  if (proto->name != name) {
    put_string(s, proto, NOTE_NAME, name);
  }
}

static void name_values(saver *s, const saved_node *node, Onnx__NodeProto *proto) {
  for (uint32_t i = 0; i < proto->n_input; i++) {
    saved_value *input = saved_input(node, i);
    proto->input[i] = input ? (char *)name_of_value(s, input) : "";
  }
  for (uint32_t i = 0; i < proto->n_output; i++) {
    proto->output[i] = (char *)name_of_value(s, saved_output(node, i));
  }
}

static void put_nonzero(saver *s, Onnx__NodeProto *proto, const char *name, const int64_t *list,
                        size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (list[i] != 0) {
      put_ints(s, proto, name, list, count);
      return;
    }
  }
}

static void describe_scan(saver *s, const saved_node *node, Onnx__NodeProto *proto) {
  const tn_control *scan = node->def->control;
  const uint32_t scanned = scan->scanned_count;
  const uint32_t stacks = node->def->output_count - (saved_own_count(node) - scanned);
  put_int(s, proto, "num_scan_inputs", scanned);
  put_nonzero(s, proto, "scan_input_axes", scan->axes, scanned);
  put_nonzero(s, proto, "scan_input_directions", scan->directions, scanned);
  put_nonzero(s, proto, "scan_output_axes", scan->axes + scanned, stacks);
  put_nonzero(s, proto, "scan_output_directions", scan->directions + scanned, stacks);
}

static tn_status encode_body(saver *s, const saved_graph *body, const char *name,
                             Onnx__NodeProto *proto) {
  Onnx__GraphProto *graph = NULL;
  TN_TRY(encode_graph(s, body, &graph));
  graph->name = (char *)name;
  put_graph(s, proto, name, graph);
  return TN_OK;
}

static tn_status encode_control(saver *s, const saved_node *node, Onnx__NodeProto *proto) {
  if (node->def->control->kind == TN_CONTROL_IF) {
    TN_TRY(encode_body(s, node->bodies[0], "then_branch", proto));
    return encode_body(s, node->bodies[1], "else_branch", proto);
  }
  if (node->def->control->kind == TN_CONTROL_SCAN) {
    describe_scan(s, node, proto);
  }
  return encode_body(s, node->bodies[0], "body", proto);
}

static tn_status adapt_to_onnx(saver *s, const saved_node *node, Onnx__NodeProto *proto,
                               Onnx__GraphProto *into) {
  const uint32_t length_slot = pairs_length_slot(node);
  if (length_slot && proto->n_input == length_slot + 1) {
    put_string(s, proto, NOTE_LENGTH, proto->input[--proto->n_input]);
  }
  const saved_value *second = saved_input(node, 1);
  if (saved_is(node, "Split") && !second && !saved_attr(node, "num_outputs")) {
    put_int(s, proto, "num_outputs", node->def->output_count);
  }
  if (saved_is(node, "MeanVarianceNormalization") && !saved_attr(node, "axes")) {
    static const int64_t by_default[] = {0, 2, 3}; // ONNX's checker needs them spelled out
    put_ints(s, proto, "axes", by_default, COUNT(by_default));
  }
  if (saved_is(node, "ScatterND") && second && second->dtype == TN_INT32) {
    const char *indices = proto->input[1];
    proto->input[1] = (char *)name_take(s, &s->value_names, NULL, "indices");
    return encode_helper(s, indices, proto->input[1], TN_INT64, into);
  }
  return TN_OK;
}

static uint32_t type_in_schema(const tn_op_def *schema, const tn_attr *attr) {
  for (uint32_t i = 0; schema && i < schema->attr_count; i++) {
    const tn_attr_def *def = TN_ARRAY_AT(tn_attr_def, schema->attrs, i);
    if (strcmp(def->name, attr->name) == 0) {
      return def->type;
    }
  }
  return attr->type;
}

// Tenon takes integers where an op wants floats, and ONNX does not.
static tn_status put_as_type(saver *s, Onnx__NodeProto *proto, tn_attr attr, uint32_t type) {
  if (attr.type == TN_ATTR_INT && type == TN_ATTR_FLOAT) {
    attr.type = type;
    attr.f = (double)attr.i;
  } else if (attr.type == TN_ATTR_INTS && type == TN_ATTR_FLOATS) {
    double *floats = ARENA_NEW(s->arena, double, attr.count);
    TN_TRY(arena_status(s->arena));
    for (int64_t i = 0; i < attr.count; i++) {
      floats[i] = (double)attr.ints[i];
    }
    attr.type = type;
    attr.floats = floats;
  }
  return put_attribute(s, proto, &attr);
}

static tn_status encode_attributes(saver *s, const tn_graph_node *def, Onnx__NodeProto *proto) {
  tn_list *ops = NULL;
  const bool asks = def->attr_count > 0 && !proto->domain;
  if (asks && tn_list_ops(tn_context_runtime(s->context), def->op, &ops) == TN_OUT_OF_MEMORY) {
    return TN_OUT_OF_MEMORY;
  }
  const tn_op_def *schema = ops ? ((const tn_op_info *)tn_list_at(ops, 0))->schema : NULL;
  tn_status status = TN_OK;
  for (uint32_t i = 0; i < def->attr_count && status == TN_OK; i++) {
    const tn_attr *attr = TN_ARRAY_AT(tn_attr, def->attrs, i);
    status = prefix_failure(put_as_type(s, proto, *attr, type_in_schema(schema, attr)),
                            "attribute '%s'", attr->name);
  }
  tn_list_release(ops);
  return status;
}

static tn_status encode_call(saver *s, const saved_node *node, Onnx__NodeProto *proto,
                             Onnx__GraphProto *into) {
  while (proto->n_input > 0 && !*proto->input[proto->n_input - 1]) {
    proto->n_input--;
  }
  TN_TRY(encode_attributes(s, node->def, proto));
  return proto->domain ? TN_OK : adapt_to_onnx(s, node, proto, into);
}

tn_status encode_node(saver *s, const saved_node *node, Onnx__GraphProto *into) {
  const tn_graph_node *def = node->def;
  Onnx__NodeProto *proto = NULL;
  TN_TRY(new_node(s, saved_own_count(node), def->output_count, &proto));
  TN_TRY(choose_domain(s, node, proto));
  name_values(s, node, proto);
  const tn_status status =
      def->control ? encode_control(s, node, proto) : encode_call(s, node, proto, into);
  TN_TRY(prefix_failure(status, "%s node '%s'", def->op, def->name));
  name_node(s, def->name, proto);
  put_int(s, proto, NOTE_VERBATIM, 1);
  into->node[into->n_node++] = proto;
  return arena_status(s->arena);
}
