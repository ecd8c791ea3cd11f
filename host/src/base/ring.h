// Lists that are linked through the objects that they hold.
#ifndef BASE_RING_H
#define BASE_RING_H

#include "base/util.h"

// A ring's head is a link that belongs to no object.
struct link {
  struct link *previous, *next;
};

static inline void ring_init(struct link *head) {
  head->previous = head->next = head;
}

static inline void ring_append(struct link *head, struct link *link) {
  *link = (struct link){head->previous, head};
  head->previous->next = link;
  head->previous = link;
}

static inline void ring_prepend(struct link *head, struct link *link) {
  ring_append(head->next, link);
}

static inline void ring_remove(struct link *link) {
  link->previous->next = link->next;
  link->next->previous = link->previous;
  ring_init(link);
}

static inline bool ring_empty(const struct link *head) {
  return head->next == head;
}

// Visits each `type` by its member `link`. The body may remove the one that it is given.
// NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` make a declaration
#define RING_EACH(type, item, head)                                                                \
  for (type *item = CONTAINER_OF((head)->next, type, link), *item##_next = NULL;                   \
       (char *)item + offsetof(type, link) != (const char *)(head) &&                              \
       (item##_next = CONTAINER_OF(item->link.next, type, link));                                  \
       item = item##_next)
// NOLINTEND(bugprone-macro-parentheses)

#endif
