// Parses an ONNX message, but leaves the values of its tensors in the source.
#include "files/skeleton.h"

#include <string.h>

enum {
  MAX_DEPTH = 64, // counted afresh in each subgraph
  MAX_BODY_DEPTH = 32,
  MAX_SKELETON_BYTES = 1 << 30,
  MAX_FIELDS = 1 << 24, // two bytes of the file can take hundreds once they are parsed
  // Tags and lengths are padded to one width, so that a length can be filled in afterwards.
  HEAD_BYTES = 5,
  // Numbers that no onnx.proto has, so that protobuf-c always hands these over as unknown fields.
  OWN_OVERLOAD = 10001,
  OWN_DEFAULT = 10002
};

typedef struct newer_field {
  const ProtobufCMessageDescriptor *parent;
  uint32_t number;
  uint32_t own_number;
  const ProtobufCMessageDescriptor *message; // null for a string
} newer_field;

static const newer_field newer_fields[] = {
    {&onnx__node_proto__descriptor, 8, OWN_OVERLOAD, NULL},
    {&onnx__function_proto__descriptor, 13, OWN_OVERLOAD, NULL},
    {&onnx__function_proto__descriptor, 11, OWN_DEFAULT, &onnx__attribute_proto__descriptor},
};

typedef struct skeleton {
  struct arena *arena;
  byte_source *source;
  uint8_t *bytes;
  size_t used;
  size_t capacity;
  size_t fields;
  int body_depth;
} skeleton;

bool skeleton_is_values_field(uint32_t number) {
  return (number >= FIELD_FLOATS && number <= FIELD_INT64S) ||
         (number >= FIELD_RAW && number <= FIELD_UINT64S);
}

tn_status skeleton_check_body_depth(int depth) {
  if (depth > MAX_BODY_DEPTH) {
    return fail(TN_UNSUPPORTED, "its branches and loops are nested more than %d deep",
                MAX_BODY_DEPTH);
  }
  return TN_OK;
}

// What the caller may ask to hear.
static bool is_metadata(const ProtobufCMessageDescriptor *parent, const char *field) {
  const bool is_models = parent == &onnx__model_proto__descriptor;
  if (strcmp(field, "doc_string") == 0) {
    return is_models || parent == &onnx__graph_proto__descriptor;
  }
  return is_models && strcmp(field, "metadata_props") == 0;
}

static bool is_needed(const ProtobufCMessageDescriptor *parent,
                      const ProtobufCFieldDescriptor *field) {
  static const char *const unread[] = {"doc_string", "metadata_props", "value_info",
                                       "training_info"};
  if (is_metadata(parent, field->name)) {
    return true;
  }
  for (size_t i = 0; i < COUNT(unread); i++) {
    if (strcmp(field->name, unread[i]) == 0) {
      return false;
    }
  }
  return parent != &onnx__tensor_proto__descriptor || !skeleton_is_values_field(field->id);
}

// Makes room for more bytes, at `used`.
static tn_status reserve(skeleton *copy, size_t bytes) {
  copy->bytes =
      arena_grow(copy->arena, copy->bytes, 1, copy->used, copy->used + bytes, &copy->capacity);
  return copy->bytes ? TN_OK : out_of_memory();
}

static void put_head(uint8_t *target, uint64_t number) {
  for (int i = 0; i < HEAD_BYTES; i++) {
    target[i] = (uint8_t)((number >> 7 * i & 0x7f) | (i + 1 < HEAD_BYTES ? 0x80 : 0));
  }
}

static tn_status append_head(skeleton *copy, uint64_t number) {
  TN_TRY(reserve(copy, HEAD_BYTES));
  put_head(copy->bytes + copy->used, number);
  copy->used += HEAD_BYTES;
  return TN_OK;
}

static tn_status append_content(skeleton *copy, byte_range content) {
  const size_t length = content.end - content.start;
  TN_TRY(reserve(copy, length));
  TN_TRY(source_read(copy->source, content.start, copy->bytes + copy->used, length));
  copy->used += length;
  return TN_OK;
}

static tn_status copy_message(skeleton *copy, byte_range rest,
                              const ProtobufCMessageDescriptor *descriptor, int depth);

static tn_status copy_child(skeleton *copy, byte_range content,
                            const ProtobufCMessageDescriptor *descriptor, int parent_depth) {
  if (descriptor != &onnx__graph_proto__descriptor || parent_depth == 0) {
    return copy_message(copy, content, descriptor, parent_depth + 1);
  }
  TN_TRY(skeleton_check_body_depth(++copy->body_depth));
  TN_TRY(copy_message(copy, content, descriptor, 1));
  copy->body_depth--;
  return TN_OK;
}

static tn_status copy_field(skeleton *copy, const wire_field *field,
                            const ProtobufCMessageDescriptor *message, int depth) {
  const uint64_t length = field->content.end - field->content.start;
  if (copy->used + (message ? 0 : length) > MAX_SKELETON_BYTES) {
    return fail(TN_UNSUPPORTED, "apart from its weights, a file may hold at most 1 GiB");
  }
  if (++copy->fields > MAX_FIELDS) {
    return fail(TN_UNSUPPORTED, "apart from its weights, a file may hold at most %d fields",
                MAX_FIELDS);
  }
  TN_TRY(append_head(copy, field->number << 3 | field->type));
  if (field->type != WIRE_BYTES) {
    return append_content(copy, field->content);
  }
  TN_TRY(append_head(copy, 0)); // the length, which is filled in below
  const size_t start = copy->used;
  if (message) {
    TN_TRY(copy_child(copy, field->content, message, depth));
  } else {
    TN_TRY(append_content(copy, field->content));
  }
  put_head(copy->bytes + start - HEAD_BYTES, copy->used - start);
  return TN_OK;
}

static const newer_field *find_newer(const ProtobufCMessageDescriptor *parent,
                                     const wire_field *field) {
  if (field->type != WIRE_BYTES) {
    return NULL;
  }
  for (size_t i = 0; i < COUNT(newer_fields); i++) {
    if (newer_fields[i].parent == parent && newer_fields[i].number == field->number) {
      return &newer_fields[i];
    }
  }
  return NULL;
}

// A tensor's `raw_data` becomes the range that the tensor came from.
static tn_status append_range(skeleton *copy, byte_range range) {
  TN_TRY(append_head(copy, FIELD_RAW << 3 | WIRE_BYTES));
  TN_TRY(append_head(copy, sizeof range));
  TN_TRY(reserve(copy, sizeof range));
  memcpy(copy->bytes + copy->used, &range, sizeof range);
  copy->used += sizeof range;
  return TN_OK;
}

static tn_status copy_message(skeleton *copy, byte_range rest,
                              const ProtobufCMessageDescriptor *descriptor, int depth) {
  if (depth > MAX_DEPTH) {
    return fail(TN_UNSUPPORTED, "its messages are nested more than %d deep", MAX_DEPTH);
  }
  if (descriptor == &onnx__tensor_proto__descriptor) {
    TN_TRY(append_range(copy, rest));
  }
  uint64_t seen = 0;
  while (rest.start < rest.end) {
    wire_field field = {0};
    TN_TRY(wire_read_field(copy->source, &rest, &field));
    const newer_field *newer = find_newer(descriptor, &field);
    if (newer) {
      field.number = newer->own_number;
      TN_TRY(copy_field(copy, &field, newer->message, depth));
      continue;
    }
    const ProtobufCFieldDescriptor *known =
        protobuf_c_message_descriptor_get_field(descriptor, field.number);
    if (!known || !is_needed(descriptor, known)) {
      continue;
    }
    const bool is_message = known->type == PROTOBUF_C_TYPE_MESSAGE;
    const uint64_t bit = UINT64_C(1) << (known - descriptor->fields) % 64;
    // No writer repeats a single message, and protobuf-c takes quadratic time to merge them.
    if (is_message && known->label != PROTOBUF_C_LABEL_REPEATED && (seen & bit)) {
      return invalid("the file is damaged, or not in ONNX's format: a %s has two of '%s'",
                     descriptor->short_name, known->name);
    }
    seen |= bit;
    const ProtobufCMessageDescriptor *message = is_message ? known->descriptor : NULL;
    TN_TRY(copy_field(copy, &field, message, depth));
  }
  return TN_OK;
}

static void *allocate(void *arena, size_t bytes) {
  return arena_new(arena, bytes, 1);
}

static void keep(void *arena, void *pointer) {
  (void)arena;
  (void)pointer;
}

static tn_status unpack(struct arena *arena, const ProtobufCMessageDescriptor *descriptor,
                        const uint8_t *bytes, size_t length, void **out_message) {
  ProtobufCAllocator allocator = {allocate, keep, arena};
  *out_message = protobuf_c_message_unpack(descriptor, &allocator, length, bytes);
  TN_TRY(arena_status(arena));
  if (!*out_message) {
    return invalid("the file is damaged, or is not an ONNX %s", descriptor->short_name);
  }
  return TN_OK;
}

tn_status skeleton_parse(struct arena *arena, byte_source *source,
                         const ProtobufCMessageDescriptor *descriptor, void **out_message) {
  skeleton copy = {.arena = arena, .source = source};
  TN_TRY(reserve(&copy, 0));
  TN_TRY(copy_message(&copy, (byte_range){0, source->size}, descriptor, 0));
  return unpack(arena, descriptor, copy.bytes, copy.used, out_message);
}

byte_range skeleton_tensor_range(const Onnx__TensorProto *tensor) {
  byte_range range;
  memcpy(&range, tensor->raw_data.data, sizeof range);
  return range;
}

const char *skeleton_overload(struct arena *arena, const ProtobufCMessage *message) {
  for (unsigned i = 0; i < message->n_unknown_fields; i++) {
    const ProtobufCMessageUnknownField *field = &message->unknown_fields[i];
    if (field->tag == OWN_OVERLOAD) {
      return arena_format(arena, "%.*s", (int)(field->len - HEAD_BYTES),
                          (const char *)field->data + HEAD_BYTES);
    }
  }
  return "";
}

tn_status skeleton_defaults(struct arena *arena, const Onnx__FunctionProto *function,
                            Onnx__AttributeProto ***out_defaults) {
  Onnx__AttributeProto **next =
      ARENA_NEW(arena, Onnx__AttributeProto *, function->base.n_unknown_fields + 1);
  TN_TRY(arena_status(arena));
  *out_defaults = next;
  for (unsigned i = 0; i < function->base.n_unknown_fields; i++) {
    const ProtobufCMessageUnknownField *field = &function->base.unknown_fields[i];
    if (field->tag == OWN_DEFAULT) {
      void *attribute = NULL;
      TN_TRY(unpack(arena, &onnx__attribute_proto__descriptor, field->data + HEAD_BYTES,
                    field->len - HEAD_BYTES, &attribute));
      *next++ = attribute;
    }
  }
  return TN_OK;
}
