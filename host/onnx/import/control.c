// Decodes If, Loop and Scan, whose attributes become their structure.
#include "import/decode.h"

#include <inttypes.h>

enum { BATCHED_SCAN_OPSET = 8 };

static const struct control_kind {
  const char *op;
  const char *bodies[2];
} kinds[] = {[TN_CONTROL_IF] = {"If", {"then_branch", "else_branch"}},
             [TN_CONTROL_LOOP] = {"Loop", {"body"}},
             [TN_CONTROL_SCAN] = {"Scan", {"body"}}};

static scoped_attribute find_body(scope *in, const Onnx__NodeProto *proto, const char *name) {
  for (size_t i = 0; i < proto->n_attribute; i++) {
    const scoped_attribute found = scope_resolve(in, proto->attribute[i]);
    if (found.proto && found.proto->g && strcmp(proto->attribute[i]->name, name) == 0) {
      return found;
    }
  }
  return (scoped_attribute){0};
}

model_control *control_of(model *m, scope *in, const Onnx__NodeProto *proto,
                          const model_node *node) {
  for (uint32_t kind = TN_CONTROL_IF; kind < COUNT(kinds); kind++) {
    // Without a body, it may be a call of some plugin's op of that name.
    if (node_is(node, kinds[kind].op) && find_body(in, proto, kinds[kind].bodies[0]).proto) {
      const model_control control = {.def = {.size = sizeof(tn_control), .kind = kind}};
      return arena_copy(m->arena, &control, 1, sizeof control);
    }
  }
  return NULL;
}

static bool is_body_name(const struct control_kind *kind, const char *name) {
  return strcmp(name, kind->bodies[0]) == 0 ||
         (kind->bodies[1] && strcmp(name, kind->bodies[1]) == 0);
}

static tn_status check_leftovers(scope *in, const Onnx__NodeProto *proto, const model_node *node) {
  const char *unknown = node->attr_count > 0 ? node->attrs[0].name : NULL;
  for (size_t i = 0; i < proto->n_attribute; i++) {
    const Onnx__AttributeProto *attribute = scope_resolve(in, proto->attribute[i]).proto;
    const char *name = proto->attribute[i]->name;
    if (attribute && attribute->g && !is_body_name(&kinds[node->control->def.kind], name)) {
      unknown = name;
    }
  }
  return unknown ? invalid("it has the unknown attribute '%s', or one of the wrong type", unknown)
                 : TN_OK;
}

static tn_status check_inputs(model *m, model_node *node) {
  const uint32_t kind = node->control->def.kind;
  if (kind == TN_CONTROL_IF && node->input_count != 1) {
    return invalid("it needs one input, its condition");
  }
  if (kind == TN_CONTROL_LOOP && node->input_count < 2) {
    node_set_input(m, node, 1, NULL);
  }
  for (uint32_t i = kind == TN_CONTROL_LOOP ? 2 : 0; i < node->input_count; i++) {
    if (!node->inputs[i]) {
      return invalid("its input %u is missing", i);
    }
  }
  return model_status(m);
}

// A node need not name its last outputs.
static tn_status fit_to_body(model *m, model_node *node, const model_graph *body) {
  const uint32_t kind = node->control->def.kind;
  const size_t input_count = kind == TN_CONTROL_IF ? 0 : node_own_count(node);
  const size_t count = body->output_count - (kind == TN_CONTROL_LOOP);
  const bool is_settled = node->control->body_count == 2;
  if (body->input_count != input_count) {
    return invalid("its body takes %zu inputs, but is given %zu", body->input_count, input_count);
  }
  if (count < node->output_count || (is_settled && count != node->output_count)) {
    return invalid("it has %u outputs, but its body gives %zu", node->output_count, count);
  }
  node->outputs = arena_grow(m->arena, node->outputs, sizeof *node->outputs, node->output_count,
                             count, &(size_t){0});
  TN_TRY(model_status(m));
  while (node->output_count < count) {
    node->outputs[node->output_count++] = model_new_value(m, "");
  }
  return model_status(m);
}

static tn_status decode_bodies(decoder *d, model *m, scope *in, const Onnx__NodeProto *proto,
                               model_node *node) {
  const uint32_t kind = node->control->def.kind;
  const size_t given_count = kind == TN_CONTROL_IF ? 0 : node->input_count;
  for (size_t i = 0; i < (kind == TN_CONTROL_IF ? 2 : 1); i++) {
    const scoped_attribute body = find_body(in, proto, kinds[kind].bodies[i]);
    if (!body.proto) {
      return invalid("it lacks its '%s'", kinds[kind].bodies[i]);
    }
    TN_TRY(decode_body(d, node, body, given_count));
    TN_TRY(fit_to_body(m, node, node->control->bodies[i]));
  }
  return TN_OK;
}

// An absent or empty list leaves zeros.
static tn_status take_list(model_node *node, const char *name, size_t count, int64_t *out_list) {
  const tn_attr list = node_take_attr(node, name, TN_ATTR_INTS);
  if (list.count == 0) {
    return TN_OK;
  }
  if ((size_t)list.count != count) {
    return invalid("its '%s' has %" PRId64 " numbers, but needs %zu", name, list.count, count);
  }
  memcpy(out_list, list.ints, count * sizeof *out_list);
  return TN_OK;
}

static tn_status take_axes(model *m, model_node *node, size_t stack_count) {
  tn_control *def = &node->control->def;
  const size_t scanned = def->scanned_count;
  int64_t *axes = ARENA_NEW(m->arena, int64_t, scanned + stack_count);
  int64_t *directions = ARENA_NEW(m->arena, int64_t, scanned + stack_count);
  TN_TRY(model_status(m));
  def->axes = axes;
  def->directions = directions;
  if (node->opset == BATCHED_SCAN_OPSET) {
    TN_TRY(take_list(node, "directions", scanned, directions));
  } else {
    TN_TRY(take_list(node, "scan_input_axes", scanned, axes));
    TN_TRY(take_list(node, "scan_output_axes", stack_count, axes + scanned));
    TN_TRY(take_list(node, "scan_input_directions", scanned, directions));
    TN_TRY(take_list(node, "scan_output_directions", stack_count, directions + scanned));
  }
  for (size_t i = 0; i < scanned + stack_count; i++) {
    if (directions[i] != 0 && directions[i] != 1) {
      return invalid("a direction is 0 or 1, not %" PRId64, directions[i]);
    }
  }
  return TN_OK;
}

static tn_status decode_turns(model *m, model_node *node) {
  const bool is_scan = node->control->def.kind == TN_CONTROL_SCAN;
  const int64_t others = is_scan ? node_take_attr(node, "num_scan_inputs", TN_ATTR_INT).i : 2;
  if (others < 1 || others > node_own_count(node)) {
    return invalid("its 'num_scan_inputs' must be from 1 to %u", node_own_count(node));
  }
  const uint32_t carried_count = node_own_count(node) - (uint32_t)others;
  if (node->output_count < carried_count) {
    return invalid("it carries %u values, but its body gives %u", carried_count,
                   node->output_count);
  }
  if (!is_scan) {
    return TN_OK;
  }
  node->control->def.scanned_count = (uint32_t)others;
  return take_axes(m, node, node->output_count - carried_count);
}

tn_status decode_control(decoder *d, model *m, scope *in, const Onnx__NodeProto *proto,
                         model_node *node) {
  const uint32_t kind = node->control->def.kind;
  const bool is_batched = kind == TN_CONTROL_SCAN && node->opset == BATCHED_SCAN_OPSET;
  model_value *lengths = is_batched ? node_input(node, 0) : NULL;
  if (is_batched && node->input_count > 0) {
    node->inputs++;
    node->input_count--;
  }
  TN_TRY(check_inputs(m, node));
  TN_TRY(decode_bodies(d, m, in, proto, node));
  if (kind != TN_CONTROL_IF) {
    TN_TRY(decode_turns(m, node));
  }
  TN_TRY(check_leftovers(in, proto, node));
  return is_batched ? scan_each_item(m, node, lengths) : TN_OK;
}
