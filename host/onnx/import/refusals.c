// Collects all that a model needs and Tenon lacks, for one message.
#include "files/types.h"
#include "import/passes.h"

#include <stdio.h>

enum { MAX_LISTED_BYTES = 1800 };

static void add_once(arena *memory, name_list *list, const char *key, const char *where) {
  void **slot = map_slot(memory, &list->seen, key);
  if (*slot) {
    return;
  }
  *slot = list;
  list->items = arena_grow(memory, list->items, sizeof *list->items, list->count, list->count + 1,
                           &list->capacity);
  list->items[list->count++] = where ? arena_format(memory, "%s (at '%s')", key, where) : key;
}

void refuse(model *m, const char *what, const char *where) {
  add_once(m->memory, &m->refusals, what, where);
}

void refuse_unless_supported(model *m, int64_t onnx_type, const char *where) {
  if (!type_from_onnx(onnx_type)->dtype) {
    refuse(m, type_describe(m->memory, onnx_type), where);
  }
}

void refuse_op(model *m, const char *op) {
  add_once(m->memory, &m->missing_ops, op, NULL);
}

static const char *join(arena *memory, const name_list *list) {
  const size_t room = MAX_LISTED_BYTES + 256;
  char *text = NEW(memory, char, room);
  size_t length = 0;
  size_t i = 0;
  for (; i < list->count && length < MAX_LISTED_BYTES; i++) {
    length += snprintf(text + length, room - length, "%s%.200s", i ? ", " : "", list->items[i]);
  }
  if (i < list->count) {
    snprintf(text + length, room - length, " and %zu more", list->count - i);
  }
  return text;
}

tn_status report_refusals(model *m) {
  const bool lacks_ops = m->missing_ops.count > 0;
  const bool lacks_more = m->refusals.count > 0;
  if (!lacks_ops && !lacks_more) {
    return TN_OK;
  }
  return FAIL(TN_UNSUPPORTED, "%s%s%s%s%s",
              lacks_ops ? "it uses unsupported ops, which no loaded plugin defines: " : "",
              join(m->memory, &m->missing_ops), lacks_ops && lacks_more ? "; " : "",
              lacks_more ? "it uses what Tenon does not support: " : "",
              join(m->memory, &m->refusals));
}
