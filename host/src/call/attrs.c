// The attributes of a call: copied, compared, and resolved against a schema.
#include "call/attrs.h"

#include "base/text.h"
#include "tensor/layout.h"
#include <sized.h>

enum { MOST_ATTRS = 256 };

// An attribute in this host's struct, and the bytes of its value.
struct reading {
  tn_attr attr;
  struct layout tensor;
  int64_t dims[2 * TN_MAX_RANK];
  const void *bytes;
  size_t size;
};

static tn_status read_tensor(struct reading *reading) {
  tn_view view;
  if (!reading->attr.tensor || !sized_read(&view, sizeof view, reading->attr.tensor)) {
    return invalid("attribute '%s' has no tensor", reading->attr.name);
  }
  TN_TRY(layout_init(&reading->tensor, reading->dims, view.dtype, view.rank, view.shape, NULL));
  reading->bytes = view.data;
  reading->size = dense_bytes(&reading->tensor.view);
  return TN_OK;
}

static size_t strings_size(const tn_attr *attr) {
  size_t size = attr->s ? 0 : (size_t)attr->count;
  for (int64_t i = 0; attr->s && i < attr->count; i++) {
    size += strlen(attr->s + size) + 1;
  }
  return size;
}

static tn_status read_list(struct reading *reading) {
  const tn_attr *attr = &reading->attr;
  if (attr->count < 0 || attr->count > LONGEST_LIST) {
    return invalid("attribute '%s' has a count that is negative or over the limit of %d",
                   attr->name, LONGEST_LIST);
  }
  if (attr->type == TN_ATTR_STRINGS) {
    reading->bytes = attr->s;
    reading->size = strings_size(attr);
  } else {
    reading->bytes = attr->type == TN_ATTR_INTS ? (const void *)attr->ints : attr->floats;
    reading->size *= (size_t)attr->count;
  }
  return TN_OK;
}

static tn_status read_attr(struct reading *reading, struct attrs given, uint32_t index) {
  tn_attr *attr = &reading->attr;
  if (!given.items || given.count > MOST_ATTRS ||
      !sized_read_at(attr, sizeof *attr, given.items, index) || !attr->name) {
    return invalid("attribute %u is missing, or has a wrong size or no name", index);
  }
  reading->size = sizeof(int64_t);
  switch (attr->type) {
  case TN_ATTR_INT:
    reading->bytes = &attr->i;
    break;
  case TN_ATTR_FLOAT:
    reading->bytes = &attr->f;
    break;
  case TN_ATTR_STRING:
    reading->bytes = attr->s;
    reading->size = strlen(or_empty(attr->s)) + 1;
    break;
  case TN_ATTR_INTS:
  case TN_ATTR_FLOATS:
  case TN_ATTR_STRINGS:
    TN_TRY(read_list(reading));
    break;
  case TN_ATTR_TENSOR:
    TN_TRY(read_tensor(reading));
    break;
  default:
    return invalid("attribute '%s' has an unknown type", attr->name);
  }
  return reading->bytes || reading->size == 0 ? TN_OK
                                              : invalid("attribute '%s' has no value", attr->name);
}

static const tn_view *copy_view(struct arena *arena, const struct layout *source, void *data) {
  struct layout *layout = ARENA_NEW(arena, struct layout, 1);
  int64_t *dims = ARENA_NEW(arena, int64_t, 2 * (size_t)source->view.rank);
  if (!layout || !dims) {
    return NULL;
  }
  layout_copy(layout, dims, source);
  layout->view.flags |= TN_VIEW_CONSTANT;
  layout->view.data = data;
  return &layout->view;
}

static tn_attr copy_attr(struct arena *arena, const struct reading *reading) {
  const tn_attr *attr = &reading->attr;
  tn_attr copy = {.size = sizeof copy, .type = attr->type, .name = arena_string(arena, attr->name)};
  if (attr->type == TN_ATTR_INT || attr->type == TN_ATTR_FLOAT) {
    copy.i = attr->type == TN_ATTR_INT ? attr->i : 0;
    copy.f = attr->type == TN_ATTR_FLOAT ? attr->f : 0;
    return copy;
  }
  void *bytes = arena_copy(arena, reading->bytes, reading->size, 1);
  copy.s = attr->type == TN_ATTR_STRING || attr->type == TN_ATTR_STRINGS ? bytes : NULL;
  copy.ints = attr->type == TN_ATTR_INTS ? bytes : NULL;
  copy.floats = attr->type == TN_ATTR_FLOATS ? bytes : NULL;
  copy.count = copy.ints || copy.floats || attr->type == TN_ATTR_STRINGS ? attr->count : 0;
  copy.tensor = attr->type == TN_ATTR_TENSOR ? copy_view(arena, &reading->tensor, bytes) : NULL;
  return copy;
}

tn_status attrs_copy(struct arena *arena, struct attrs given, struct attrs *copy) {
  if (given.count > MOST_ATTRS) {
    return invalid("a call has at most %d attributes", MOST_ATTRS);
  }
  tn_attr *items = ARENA_NEW(arena, tn_attr, given.count);
  if (!items) {
    return out_of_memory();
  }
  for (uint32_t i = 0; i < given.count; i++) {
    struct reading reading;
    TN_TRY(read_attr(&reading, given, i));
    items[i] = copy_attr(arena, &reading);
  }
  *copy = (struct attrs){items, given.count};
  return arena_status(arena);
}

uint64_t attrs_hash(uint64_t hash, struct attrs given) {
  struct reading reading;
  for (uint32_t i = 0; i < given.count && read_attr(&reading, given, i) == TN_OK; i++) {
    hash = hash_bytes(hash_mix(hash, (unsigned char)reading.attr.name[0]), reading.bytes,
                      reading.size);
  }
  return hash;
}

static bool same_value(const struct reading *a, const struct reading *b) {
  return a->attr.type == b->attr.type && a->size == b->size &&
         same_bytes(a->bytes, b->bytes, a->size) &&
         (a->attr.type != TN_ATTR_TENSOR || same_layout(&a->tensor, &b->tensor));
}

bool attrs_equal(struct attrs copy, struct attrs given) {
  bool equal = copy.count == given.count;
  for (uint32_t i = 0; equal && i < copy.count; i++) {
    struct reading a;
    struct reading b;
    equal = read_attr(&a, copy, i) == TN_OK && read_attr(&b, given, i) == TN_OK &&
            strcmp(a.attr.name, b.attr.name) == 0 && same_value(&a, &b);
  }
  return equal;
}

static tn_status find_def(const tn_op_def *op, const char *name, uint32_t *out_index) {
  for (uint32_t i = 0; i < op->attr_count; i++) {
    if (strcmp(op->attrs[i].name, name) == 0) {
      *out_index = i;
      return TN_OK;
    }
  }
  struct suggestion suggestion = {.wanted = name};
  for (uint32_t i = 0; i < op->attr_count; i++) {
    suggestion_offer(&suggestion, op->attrs[i].name);
  }
  return invalid("unknown attribute '%s'%s", name, suggestion_text(&suggestion));
}

// Whole numbers will do for real ones.
static const tn_attr *widen(struct arena *arena, const tn_attr *attr, uint32_t type) {
  tn_attr *wide = arena_copy(arena, attr, 1, sizeof *attr);
  double *floats = ARENA_NEW(arena, double, (size_t)attr->count);
  if (!wide || !floats) {
    return attr;
  }
  for (int64_t i = 0; i < attr->count; i++) {
    floats[i] = (double)attr->ints[i];
  }
  wide->type = type;
  wide->f = (double)attr->i;
  wide->floats = floats;
  return wide;
}

static tn_status check_choice(const tn_attr_def *def, const char *choice, uint32_t *revision) {
  if (attr_offers(def, choice, strlen(choice), revision)) {
    return TN_OK;
  }
  struct text added;
  text_clear(&added);
  for (uint32_t i = 0; i < def->addition_count; i++) {
    text_add(&added, "|%s", or_empty(def->additions[i].choices));
  }
  return invalid("attribute '%s' is one of %s%s, not '%s'", def->name, def->choices, added.data,
                 choice);
}

static tn_status check_choices(const tn_attr_def *def, const tn_attr *attr, uint32_t *revision) {
  if (attr->type == TN_ATTR_STRING) {
    return check_choice(def, attr->s, revision);
  }
  const char *choice = attr->s;
  const int64_t count = attr->type == TN_ATTR_STRINGS ? attr->count : 0;
  for (int64_t i = 0; i < count; i++, choice += strlen(choice) + 1) {
    TN_TRY(check_choice(def, choice, revision));
  }
  return TN_OK;
}

static tn_status conform(struct arena *arena, const tn_attr_def *def, const tn_attr **attr) {
  static const char *const names[] = {"",         "an integer",         "a number",
                                      "a string", "a list of integers", "a list of numbers",
                                      "a tensor", "a list of strings"};
  const uint32_t type = (*attr)->type;
  if ((def->type == TN_ATTR_FLOAT && type == TN_ATTR_INT) ||
      (def->type == TN_ATTR_FLOATS && type == TN_ATTR_INTS)) {
    *attr = widen(arena, *attr, def->type);
  } else if (def->type != type) {
    return invalid("attribute '%s' is %s, not %s", def->name, names[def->type], names[type]);
  }
  return TN_OK;
}

static bool is_default(const tn_attr *attr, const tn_attr *fallback) {
  return fallback && attrs_equal((struct attrs){attr, 1}, (struct attrs){fallback, 1});
}

tn_status attrs_resolve(struct arena *arena, const struct schema *schema, struct attrs copy,
                        const tn_attr *const **out_slots, uint32_t *revision) {
  const tn_op_def *op = &schema->def;
  const tn_attr **slots = ARENA_NEW(arena, const tn_attr *, op->attr_count);
  TN_TRY(arena_status(arena));
  for (const tn_attr *attr = copy.items; attr < copy.items + copy.count; attr++) {
    uint32_t index = 0;
    TN_TRY(find_def(op, attr->name, &index));
    if (slots[index]) {
      return invalid("attribute '%s' is given twice", attr->name);
    }
    slots[index] = attr;
    TN_TRY(conform(arena, &op->attrs[index], &slots[index]));
    TN_TRY(check_choices(&op->attrs[index], slots[index], revision));
    if (op->attrs[index].revision > *revision &&
        !is_default(slots[index], schema->defaults[index])) {
      *revision = op->attrs[index].revision;
    }
  }
  for (uint32_t i = 0; i < op->attr_count; i++) {
    if (!slots[i] && (op->attrs[i].flags & TN_ATTR_REQUIRED)) {
      return invalid("attribute '%s' is required", op->attrs[i].name);
    }
    if (!slots[i] && schema->defaults[i]) {
      struct attrs fallback; // copied, since the call may outlive the schema's plugin
      TN_TRY(attrs_copy(arena, (struct attrs){schema->defaults[i], 1}, &fallback));
      slots[i] = fallback.items;
    }
  }
  *out_slots = slots;
  return arena_status(arena);
}
