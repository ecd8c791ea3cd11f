// Decodes a model's nodes, and inlines the functions that it defines.
#include "import/decode.h"

#include "files/notes.h"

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

struct decoder {
  model *m;
  name_map functions;
  size_t inlined_items;
  int depth;          // of the calls that are being inlined
  model_value absent; // what a function's input is bound to if the call leaves it out
};

// ONNX leaves names that begin so to tools, for notes that have no effect.
static bool is_annotation(const Onnx__AttributeProto *proto) {
  return strncmp(proto->name, "__", 2) == 0;
}

// In a node that Tenon wrote, any other such name is an attribute of a plugin's op.
static bool is_passed_over(const model_node *node, const Onnx__AttributeProto *proto) {
  if (node_is(node, "Optional") && proto->tp) {
    return true; // the type of what it does not hold
  }
  return node->is_verbatim ? strncmp(proto->name, NOTE_PREFIX, strlen(NOTE_PREFIX)) == 0
                           : is_annotation(proto);
}

static size_t count_attributes(const Onnx__NodeProto *proto) {
  size_t count = 0;
  for (size_t i = 0; i < proto->n_attribute; i++) {
    count += !is_annotation(proto->attribute[i]);
  }
  return count;
}

static const char *full_name(struct arena *arena, const char *domain, const char *name) {
  const bool is_bare = domain_is_standard(domain) || strcmp(domain, OWN_DOMAIN) == 0;
  return is_bare ? name : arena_format(arena, "%s.%s", domain, name);
}

static const char *function_key(struct arena *arena, const char *op,
                                const ProtobufCMessage *message) {
  const char *overload = skeleton_overload(arena, message);
  return *overload ? arena_format(arena, "%s:%s", op, overload) : op;
}

static size_t count_items(const ProtobufCMessage *message, Onnx__NodeProto *const *nodes,
                          size_t node_count) {
  size_t items = protobuf_c_message_get_packed_size(message) / BYTES_PER_ITEM;
  for (size_t i = 0; i < node_count; i++) {
    items += 1 + nodes[i]->n_input + nodes[i]->n_output + nodes[i]->n_attribute;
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
  entry->items = count_items(&proto->base, proto->node, proto->n_node) + proto->n_input +
                 proto->n_attribute + proto->base.n_unknown_fields;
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

static tn_status check_attributes(scope *in, const Onnx__NodeProto *proto) {
  if (proto->n_attribute > MAX_ATTRIBUTES) {
    return fail(TN_UNSUPPORTED, "it has more than %d attributes", MAX_ATTRIBUTES);
  }
  for (size_t i = 0; i < proto->n_attribute; i++) {
    const char *name = proto->attribute[i]->name;
    if (!name) {
      return invalid("one of its attributes has no name");
    }
    if (!in->arguments && !scope_resolve(in, proto->attribute[i]).proto) {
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
    model_value *value = *name ? scope_read(m, in, name) : &d->absent;
    if (value != &d->absent) {
      node->inputs[i] = value;
      node->input_count = (uint32_t)i + 1;
    }
  }
  for (size_t i = 0; i < proto->n_output; i++) {
    const char *name = proto->output[i];
    node->outputs[i] = *name ? scope_declare(m, in, name) : model_new_value(m, "");
    if (*name || node_is(node, "Split")) {
      node->output_count = (uint32_t)i + 1;
    }
  }
  return model_status(m);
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

static tn_status bind_argument(struct arena *arena, scope *inner, const char *name,
                               scoped_attribute argument) {
  const scoped_attribute *copy = arena_copy(arena, &argument, 1, sizeof argument);
  return copy ? map_put(arena, inner->arguments, name, copy) : out_of_memory();
}

static tn_status bind_arguments(decoder *d, scope *outer, const Onnx__NodeProto *call,
                                const function *callee, scope *inner) {
  struct arena *arena = d->m->arena;
  name_map declared = {0};
  for (size_t i = 0; i < callee->proto->n_attribute; i++) {
    TN_TRY(map_put(arena, &declared, callee->proto->attribute[i], d));
  }
  for (Onnx__AttributeProto **preset = callee->defaults; *preset; preset++) {
    const char *name = (*preset)->name ? (*preset)->name : "";
    TN_TRY(map_put(arena, &declared, name, d));
    TN_TRY(bind_argument(arena, inner, name, (scoped_attribute){*preset, inner}));
  }
  for (size_t i = 0; i < call->n_attribute; i++) {
    const char *name = call->attribute[i]->name;
    if (!map_get(&declared, name) && !is_annotation(call->attribute[i])) {
      return invalid("it has the unknown attribute '%s'", name);
    }
    const scoped_attribute argument = scope_resolve(outer, call->attribute[i]);
    if (argument.proto) {
      TN_TRY(bind_argument(arena, inner, name, argument));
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

static tn_status inline_call(decoder *d, scope *outer, const Onnx__NodeProto *proto,
                             const model_node *call, const function *callee) {
  if (d->depth == MAX_CALL_DEPTH) {
    return fail(TN_UNSUPPORTED, "the function %s is recursive, or nested more than %d deep",
                call->op, MAX_CALL_DEPTH);
  }
  TN_TRY(spend(d, callee->items));
  name_map arguments = {0};
  scope inner = {.graph = d->m->graph, .arguments = &arguments, .opset = callee->opset};
  TN_TRY(node_blame(call, bind_arguments(d, outer, proto, callee, &inner)));
  TN_TRY(node_blame(call, bind_values(d, call, callee->proto, &inner)));
  d->depth++;
  for (size_t i = 0; i < callee->proto->n_node; i++) {
    TN_TRY(decode_node(d, &inner, callee->proto->node[i]));
  }
  d->depth--;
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
  for (size_t i = 0; i < proto->n_strings; i++) {
    bytes += proto->strings[i].len;
  }
  return proto->n_floats + proto->n_ints + proto->n_strings + bytes / BYTES_PER_ITEM;
}

static tn_status decode_call(decoder *d, scope *in, const Onnx__NodeProto *proto,
                             model_node *node) {
  const bool is_constant = node_is(node, "Constant") && !node->is_verbatim;
  if (is_constant && (count_attributes(proto) != 1 || node->input_count != 0 ||
                      node->output_count != 1 || node->outputs[0]->is_input)) {
    return invalid("it must have one attribute, no input, and one output of its own");
  }
  node->attrs = ARENA_NEW(d->m->arena, tn_attr, proto->n_attribute);
  node->control = control_of(d->m, in, proto, node);
  TN_TRY(arena_status(d->m->arena));
  for (size_t i = 0; i < proto->n_attribute; i++) {
    const char *name = proto->attribute[i]->name;
    const Onnx__AttributeProto *attribute = scope_resolve(in, proto->attribute[i]).proto;
    if (!attribute || is_passed_over(node, proto->attribute[i])) {
      continue;
    }
    const tn_attr *decoded = NULL;
    if (is_constant) {
      TN_TRY(decode_constant(d->m, node, name, attribute));
    } else if (!node->control || !attribute->g) {
      TN_TRY(decode_attribute(d->m, node, name, attribute));
      if (node->is_verbatim) {
        restore_doubles(d->m, proto, &node->attrs[node->attr_count - 1]);
      }
      decoded = &node->attrs[node->attr_count - 1];
    }
    if (d->depth != 0) {
      TN_TRY(spend(d, items_in(attribute, decoded)));
    }
  }
  if (node->control) {
    TN_TRY(decode_control(d, d->m, in, proto, node));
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
  TN_TRY(decode_notes(d->m, in, proto, node));
  const function *callee = map_get(&d->functions, function_key(arena, node->op, &proto->base));
  return callee ? inline_call(d, in, proto, node, callee)
                : node_blame(node, decode_call(d, in, proto, node));
}

static tn_status decode_graph(decoder *d, scope *in, const Onnx__GraphProto *proto,
                              size_t given_count) {
  TN_TRY(decode_inputs(d->m, in, proto, given_count));
  for (size_t i = 0; i < proto->n_node; i++) {
    TN_TRY(decode_node(d, in, proto->node[i]));
  }
  return decode_outputs(d->m, in, proto);
}

tn_status decode_body(decoder *d, model_node *owner, scoped_attribute attribute,
                      size_t given_count) {
  model *m = d->m;
  const Onnx__GraphProto *proto = attribute.proto->g;
  if (d->depth != 0) {
    TN_TRY(spend(d, count_items(&proto->base, proto->node, proto->n_node) + proto->n_input +
                        proto->n_output + proto->n_initializer + proto->n_sparse_initializer));
  }
  model_graph *body = model_new_body(m, owner);
  TN_TRY(model_status(m));
  TN_TRY(skeleton_check_body_depth(body->depth)); // functions nest them deeper than the file does
  m->graph = body;
  scope inner = scope_of_body(m, attribute.written_in, proto);
  const tn_status status = decode_graph(d, &inner, proto, given_count);
  m->graph = body->parent;
  return status;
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
  scope graph = {.graph = m->graph,
                 .opset = standard_opset(proto->opset_import, proto->n_opset_import, is_ancient)};
  for (size_t i = 0; i < proto->n_functions; i++) {
    TN_TRY(index_function(d, proto->functions[i], graph.opset));
  }
  return decode_graph(d, &graph, proto->graph, proto->graph->n_input);
}
