// Collects all that a model needs and Tenon lacks, for one message.
#include "files/types.h"
#include "import/passes.h"

#include <stdio.h>

enum { MAX_LISTED_BYTES = 1800, LIST_SIZE = MAX_LISTED_BYTES + 256 };

static void add_once(struct arena *arena, name_list *list, const char *key, const char *where) {
  if (map_get(&list->seen, key)) {
    return;
  }
  const char **items = arena_grow(arena, list->items, sizeof *list->items, list->count,
                                  list->count + 1, &list->capacity);
  if (!items) {
    return; // report_refusals sees the arena's failure
  }
  list->items = items;
  (void)map_put(arena, &list->seen, key, list);
  list->items[list->count++] = where ? arena_format(arena, "%s (at '%s')", key, where) : key;
}

void refuse(model *m, const char *what, const char *where) {
  add_once(m->arena, &m->refusals, what, where);
}

void refuse_unless_supported(model *m, int64_t onnx_type, const char *where) {
  if (!type_from_onnx(onnx_type)->dtype) {
    refuse(m, type_describe(m->arena, onnx_type), where);
  }
}

void refuse_op(model *m, const char *op) {
  add_once(m->arena, &m->missing_ops, op, NULL);
}

static const char *join(const name_list *list, char text[LIST_SIZE]) {
  const size_t room = LIST_SIZE;
  *text = '\0';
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
  TN_TRY(model_status(m));
  const bool lacks_ops = m->missing_ops.count > 0;
  const bool lacks_more = m->refusals.count > 0;
  if (!lacks_ops && !lacks_more) {
    return TN_OK;
  }
  char ops[LIST_SIZE];
  char others[LIST_SIZE];
  return fail(TN_UNSUPPORTED, "%s%s%s%s%s",
              lacks_ops ? "it uses unsupported ops, which no loaded plugin defines: " : "",
              join(&m->missing_ops, ops), lacks_ops && lacks_more ? "; " : "",
              lacks_more ? "it uses what Tenon does not support: " : "",
              join(&m->refusals, others));
}
