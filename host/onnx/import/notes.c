// Reads the notes that Tenon's writer leaves on nodes.
#include "files/notes.h"
#include "import/decode.h"

static const Onnx__AttributeProto *find_note(const Onnx__NodeProto *proto, const char *name) {
  for (size_t i = 0; i < proto->n_attribute; i++) {
    if (proto->attribute[i]->name && strcmp(proto->attribute[i]->name, name) == 0) {
      return proto->attribute[i];
    }
  }
  return NULL;
}

// Null if it is absent.
static const char *text_of(model *m, const Onnx__NodeProto *proto, const char *name) {
  const Onnx__AttributeProto *note = find_note(proto, name);
  if (!note || note->s.len == 0) {
    return NULL;
  }
  return arena_format(m->arena, "%.*s", (int)note->s.len, (const char *)note->s.data);
}

tn_status decode_notes(model *m, scope *in, const Onnx__NodeProto *proto, model_node *node) {
  if (node->opset < WRITTEN_OPSET) {
    return TN_OK;
  }
  node->is_helper = find_note(proto, NOTE_HELPER) && node->input_count == 1 &&
                    node->output_count == 1 && (node_is(node, "Identity") || node_is(node, "Cast"));
  node->is_verbatim = node->is_helper || find_note(proto, NOTE_VERBATIM);
  if (!node->is_verbatim) {
    return TN_OK;
  }
  const char *name = text_of(m, proto, NOTE_NAME);
  node->name = name ? name : arena_string(m->arena, proto->name);
  const char *length = text_of(m, proto, NOTE_LENGTH);
  if (length && (node_is(node, "Cast") || node_is(node, "DequantizeLinear"))) {
    const uint32_t slot = node_is(node, "Cast") ? CAST_LENGTH_SLOT : DEQUANTIZE_LENGTH_SLOT;
    model_value *value = scope_read(m, in, length);
    node_set_input(m, node, slot, value && value->graph ? value : NULL);
  }
  return model_status(m);
}

// A number that somebody has edited since no longer rounds from its note, and so stands.
static void restore(double *numbers, size_t count, const Onnx__AttributeProto *note) {
  if (!note || note->n_ints != count) {
    return;
  }
  for (size_t i = 0; i < count; i++) {
    double exact = 0;
    memcpy(&exact, &note->ints[i], sizeof exact);
    numbers[i] = (float)exact == numbers[i] ? exact : numbers[i];
  }
}

void restore_doubles(model *m, const Onnx__NodeProto *proto, tn_attr *attr) {
  if (attr->type != TN_ATTR_FLOAT && attr->type != TN_ATTR_FLOATS) {
    return;
  }
  const Onnx__AttributeProto *note =
      find_note(proto, arena_format(m->arena, NOTE_DOUBLES "%s", attr->name));
  if (attr->type == TN_ATTR_FLOAT) {
    restore(&attr->f, 1, note);
  } else {
    restore((double *)attr->floats, (size_t)attr->count, note);
  }
}
