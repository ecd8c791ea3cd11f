// Builds the lists that queries return.
#ifndef BASE_LIST_H
#define BASE_LIST_H

#include "base/platform.h"

struct tn_list {
  tn_platform platform; // its own, since it may outlive the runtime
  struct arena arena;   // for all that the items point to
  VECTOR(const void *) items;
  bool has_holdings; // it is a whole answer of tn_list_holdings, and so can be a mark
};

tn_status list_create(const tn_platform *platform, tn_list **out_list);

// Appends a copy of a struct that starts with its size. A failure shows in list_finish.
void list_add(tn_list *list, const void *item);

static inline const char *list_string(tn_list *list, const char *text) {
  return arena_string(&list->arena, text);
}

// Hands the list out, or releases it if `status` is a failure or memory ran out.
tn_status list_finish(tn_list *list, tn_status status, tn_list **out_list);

#endif
