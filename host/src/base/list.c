// The lists that queries return.
#include "base/list.h"

#include <sized.h>

tn_status list_create(const tn_platform *platform, tn_list **out_list) {
  tn_list *list = memory_new(platform, 1, sizeof *list);
  if (!list) {
    return out_of_memory();
  }
  list->platform = *platform;
  list->arena = arena_make(&list->platform);
  *out_list = list;
  return TN_OK;
}

void list_add(tn_list *list, const void *item) {
  const void *copy = arena_copy(&list->arena, item, 1, sized_size(item));
  if (copy && !vector_push(&list->platform, &list->items, copy)) {
    list->arena.failed = true;
  }
}

tn_status list_finish(tn_list *list, tn_status status, tn_list **out_list) {
  if (status == TN_OK) {
    status = arena_status(&list->arena);
  }
  if (status != TN_OK) {
    tn_list_release(list);
    return status;
  }
  *out_list = list;
  return TN_OK;
}

size_t tn_list_count(const tn_list *list) {
  return list ? list->items.count : 0;
}

const void *tn_list_at(const tn_list *list, size_t index) {
  return index < tn_list_count(list) ? list->items.items[index] : NULL;
}

void tn_list_release(tn_list *list) {
  if (list) {
    const tn_platform platform = list->platform;
    arena_free(&list->arena);
    memory_free(&platform, list->items.items);
    memory_free(&platform, list);
  }
}
