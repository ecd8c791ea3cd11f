// Decodes a model's nodes, and inlines the functions that it defines.
#include "import/passes.h"

enum {
  MAX_CALL_DEPTH = 64,
  // Counts the inlined nodes with their inputs, outputs and attributes, since a small file can
  // describe any number of them. Names and values count by their length.
  MAX_INLINED_ITEMS = 1 << 21,
  BYTES_PER_ITEM = 64,
  MAX_ATTRIBUTES = 256
};

typedef struct function {
  const Onnx__FunctionProto *proto;
  Onnx__AttributeProto **defaults;
  int64_t opset;
  size_t items; // of one call, without those of the functions that it calls
} function;

typedef struct decoder {
  model *m;
  name_map functions;
  size_t inlined_items;
  model_value absent; // what a function's input is bound to if the call leaves it out
} decoder;

// The main graph, or one call of a function.
typedef struct scope {
  name_map values;
  name_map arguments; // the call's attributes, and the defaults of the others
  int64_t opset;
  int depth;
} scope;

// ONNX leaves names that begin so to tools, for notes that have no effect.
static bool is_annotation(const Onnx__AttributeProto *proto) {
  return strncmp(proto->name, "__", 2) == 0;
}

static size_t count_attributes(const Onnx__NodeProto *proto) {
  size_t count = 0;
  for (size_t i = 0; i < proto->n_attribute; i++) {
    count += !is_annotation(proto->attribute[i]);
  }
  return count;
}

static const char *full_name(struct arena *arena, const char *domain, const char *name) {
  return domain_is_standard(domain) ? name : arena_format(arena, "%s.%s", domain, name);
}

static const char *function_key(struct arena *arena, const char *op,
                                const ProtobufCMessage *message) {
  const char *overload = skeleton_overload(arena, message);
  return *overload ? arena_format(arena, "%s:%s", op, overload) : op;
}

static size_t count_items(const Onnx__FunctionProto *proto) {
  size_t items = protobuf_c_message_get_packed_size(&proto->base) / BYTES_PER_ITEM +
                 proto->n_input + proto->n_attribute + proto->base.n_unknown_fields;
  for (size_t i = 0; i < proto->n_node; i++) {
    items += 1 + proto->node[i]->n_input + proto->node[i]->n_output + proto->node[i]->n_attribute;
  }
  return items;
}

static tn_status index_function(decoder *d, const Onnx__FunctionProto *proto, int64_t opset) {
  struct arena *arena = d->m->arena;
  if (!proto->name) {
    return invalid("one of its functions has no name");
  }
  const char *key = function_key(arena, full_name(arena, proto->domain, proto->name), &proto->base);
  function *entry = ARENA_NEW(arena, function, 1);
  TN_TRY(arena_status(arena));
  if (map_get(&d->functions, key)) {
    return invalid("the function %s is defined twice", key);
  }
  entry->proto = proto;
  entry->items = count_items(proto);
  entry->opset = standard_opset(proto->opset_import, proto->n_opset_import, opset);
  TN_TRY(map_put(arena, &d->functions, key, entry));
  return skeleton_defaults(arena, proto, &entry->defaults);
}

static tn_status spend(decoder *d, size_t items) {
  d->inlined_items += items;
  if (d->inlined_items > MAX_INLINED_ITEMS) {
    return fail(TN_UNSUPPORTED, "its functions expand to more than %d nodes, values and attributes",
                MAX_INLINED_ITEMS);
  }
  return TN_OK;
}

// Null if it refers to an attribute that the function's call does not have.
static const Onnx__AttributeProto *resolve(const scope *in, const Onnx__AttributeProto *proto) {
  const bool refers = proto->ref_attr_name && *proto->ref_attr_name;
  return refers ? map_get(&in->arguments, proto->ref_attr_name) : proto;
}

static tn_status check_attributes(const scope *in, const Onnx__NodeProto *proto) {
  if (proto->n_attribute > MAX_ATTRIBUTES) {
    return fail(TN_UNSUPPORTED, "it has more than %d attributes", MAX_ATTRIBUTES);
  }
  for (size_t i = 0; i < proto->n_attribute; i++) {
    const char *name = proto->attribute[i]->name;
    if (!name) {
      return invalid("one of its attributes has no name");
    }
    if (in->depth == 0 && !resolve(in, proto->attribute[i])) {
      return invalid("its attribute '%s' refers to a function's, outside any function", name);
    }
    for (size_t j = 0; j < i; j++) {
      if (strcmp(proto->attribute[j]->name, name) == 0) {
        return invalid("it has the attribute '%s' twice", name);
      }
    }
  }
  return TN_OK;
}

// Absent inputs and unnamed outputs at the end do not count.
static tn_status decode_values(decoder *d, scope *in, const Onnx__NodeProto *proto,
                               model_node *node) {
  model *m = d->m;
  node->inputs = ARENA_NEW(m->arena, model_value *, proto->n_input);
  node->outputs = ARENA_NEW(m->arena, model_value *, proto->n_output);
  TN_TRY(arena_status(m->arena));
  for (size_t i = 0; i < proto->n_input; i++) {
    const char *name = proto->input[i];
    model_value *value = *name ? model_named_value(m, &in->values, name) : &d->absent;
    if (value != &d->absent) {
      node->inputs[i] = value;
      node->input_count = (uint32_t)i + 1;
    }
  }
  for (size_t i = 0; i < proto->n_output; i++) {
    const char *name = proto->output[i];
    node->outputs[i] = *name ? model_named_value(m, &in->values, name) : model_new_value(m, "");
    if (*name || node_is(node, "Split")) {
      node->output_count = (uint32_t)i + 1;
    }
  }
  return arena_status(m->arena);
}

static tn_status add_node(decoder *d, model_node *node) {
  for (uint32_t i = 0; i < node->output_count; i++) {
    model_value *output = node->outputs[i];
    if (output->producer || output->is_input || value_has_data(output) || output == &d->absent) {
      return invalid("the value '%s' is defined twice", output->name);
    }
    output->producer = node;
  }
  model_append(d->m, node);
  return model_status(d->m);
}

static tn_status bind_arguments(decoder *d, const scope *outer, const Onnx__NodeProto *call,
                                const function *callee, scope *inner) {
  struct arena *arena = d->m->arena;
  name_map declared = {0};
  for (size_t i = 0; i < callee->proto->n_attribute; i++) {
    TN_TRY(map_put(arena, &declared, callee->proto->attribute[i], d));
  }
  for (Onnx__AttributeProto **preset = callee->defaults; *preset; preset++) {
    const char *name = (*preset)->name ? (*preset)->name : "";
    TN_TRY(map_put(arena, &declared, name, d));
    TN_TRY(map_put(arena, &inner->arguments, name, *preset));
  }
  for (size_t i = 0; i < call->n_attribute; i++) {
    const char *name = call->attribute[i]->name;
    if (!map_get(&declared, name) && !is_annotation(call->attribute[i])) {
      return invalid("it has the unknown attribute '%s'", name);
    }
    const Onnx__AttributeProto *argument = resolve(outer, call->attribute[i]);
    if (argument) {
      TN_TRY(map_put(arena, &inner->arguments, name, argument));
    }
  }
  return TN_OK;
}

static tn_status bind_values(decoder *d, const model_node *call, const Onnx__FunctionProto *callee,
                             scope *inner) {
  if (call->input_count > callee->n_input || call->output_count > callee->n_output) {
    return invalid("it has more inputs or outputs than its function");
  }
  for (uint32_t i = 0; i < callee->n_input; i++) {
    model_value *argument = node_input(call, i);
    if (!argument) {
      argument = &d->absent;
    }
    TN_TRY(map_put(d->m->arena, &inner->values, callee->input[i], argument));
  }
  for (uint32_t i = 0; i < call->output_count; i++) {
    model_value *bound = map_get(&inner->values, callee->output[i]);
    if (!bound) {
      TN_TRY(map_put(d->m->arena, &inner->values, callee->output[i], call->outputs[i]));
      continue;
    }
    // The function returns one of its inputs, or one value twice.
    model_node *copy = ARENA_NEW(d->m->arena, model_node, 1);
    TN_TRY(arena_status(d->m->arena));
    *copy = (model_node){.name = call->name, .outputs = &call->outputs[i], .output_count = 1};
    model_replace(d->m, copy, "Identity", OF(bound));
    TN_TRY(add_node(d, copy));
  }
  return TN_OK;
}

static tn_status decode_node(decoder *d, scope *in, const Onnx__NodeProto *proto);

static tn_status inline_call(decoder *d, const scope *outer, const Onnx__NodeProto *proto,
                             const model_node *call, const function *callee) {
  if (outer->depth == MAX_CALL_DEPTH) {
    return fail(TN_UNSUPPORTED, "the function %s is recursive, or nested more than %d deep",
                call->op, MAX_CALL_DEPTH);
  }
  TN_TRY(spend(d, callee->items));
  scope inner = {.opset = callee->opset, .depth = outer->depth + 1};
  TN_TRY(node_blame(call, bind_arguments(d, outer, proto, callee, &inner)));
  TN_TRY(node_blame(call, bind_values(d, call, callee->proto, &inner)));
  for (size_t i = 0; i < callee->proto->n_node; i++) {
    TN_TRY(decode_node(d, &inner, callee->proto->node[i]));
  }
  return TN_OK;
}

// A Constant's tensor is left out: all the calls share it.
static size_t items_in(const Onnx__AttributeProto *proto, const tn_attr *decoded) {
  size_t bytes = proto->s.len;
  if (decoded && decoded->tensor) {
    const byte_range stored = skeleton_tensor_range(proto->t);
    bytes += stored.end - stored.start;
    bytes += (size_t)decoded->tensor->count * TN_DTYPE_SIZE(decoded->tensor->dtype);
  }
  return proto->n_floats + proto->n_ints + bytes / BYTES_PER_ITEM;
}

static tn_status decode_call(decoder *d, const scope *in, const Onnx__NodeProto *proto,
                             model_node *node) {
  const bool is_constant = node_is(node, "Constant");
  if (is_constant && (count_attributes(proto) != 1 || node->input_count != 0 ||
                      node->output_count != 1 || node->outputs[0]->is_input)) {
    return invalid("it must have one attribute, no input, and one output of its own");
  }
  node->attrs = ARENA_NEW(d->m->arena, tn_attr, proto->n_attribute);
  TN_TRY(arena_status(d->m->arena));
  for (size_t i = 0; i < proto->n_attribute; i++) {
    const char *name = proto->attribute[i]->name;
    const Onnx__AttributeProto *attribute = resolve(in, proto->attribute[i]);
    if (!attribute || is_annotation(proto->attribute[i])) {
      continue;
    }
    const tn_attr *decoded = NULL;
    if (is_constant) {
      TN_TRY(decode_constant(d->m, node, name, attribute));
    } else {
      TN_TRY(decode_attribute(d->m, node, name, attribute));
      decoded = &node->attrs[node->attr_count - 1];
    }
    if (in->depth != 0) {
      TN_TRY(spend(d, items_in(attribute, decoded)));
    }
  }
  return is_constant ? TN_OK : add_node(d, node);
}

static const char *name_of(const Onnx__NodeProto *proto) {
  if (proto->name && *proto->name) {
    return proto->name;
  }
  return proto->n_output ? proto->output[0] : "";
}

static tn_status decode_node(decoder *d, scope *in, const Onnx__NodeProto *proto) {
  struct arena *arena = d->m->arena;
  model_node *node = ARENA_NEW(arena, model_node, 1);
  TN_TRY(arena_status(arena));
  node->name = name_of(proto);
  if (!proto->op_type || !*proto->op_type) {
    return invalid("the node '%s' has no op", node->name);
  }
  node->op = full_name(arena, proto->domain, proto->op_type);
  node->opset = domain_is_standard(proto->domain) ? in->opset : INT64_MAX;
  TN_TRY(decode_values(d, in, proto, node));
  TN_TRY(node_blame(node, check_attributes(in, proto)));
  const function *callee = map_get(&d->functions, function_key(arena, node->op, &proto->base));
  return callee ? inline_call(d, in, proto, node, callee)
                : node_blame(node, decode_call(d, in, proto, node));
}

tn_status decode_model(model *m, const Onnx__ModelProto *proto) {
  decoder *d = ARENA_NEW(m->arena, decoder, 1);
  TN_TRY(arena_status(m->arena));
  *d = (decoder){.m = m, .absent.name = "an absent input"};
  // Before version 3 of the format, there was one opset and no need to name it.
  const bool is_ancient = proto->ir_version > 0 && proto->ir_version < 3;
  if (proto->n_opset_import == 0 && !is_ancient) {
    return invalid("it names no opset, so the file may be cut short");
  }
  scope graph = {.opset = standard_opset(proto->opset_import, proto->n_opset_import, is_ancient)};
  for (size_t i = 0; i < proto->n_functions; i++) {
    TN_TRY(index_function(d, proto->functions[i], graph.opset));
  }
  TN_TRY(decode_ports(m, &graph.values, proto->graph));
  for (size_t i = 0; i < proto->graph->n_node; i++) {
    TN_TRY(decode_node(d, &graph, proto->graph->node[i]));
  }
  return TN_OK;
}
