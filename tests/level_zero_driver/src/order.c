// Sets of commands, kept as runs of neighbours.
#include "driver.h"

void order_add_span(order *set, span added) {
  for (size_t i = 0; i < set->count;) {
    const span *old = &set->spans[i];
    if (old->queue != added.queue || old->end < added.first || added.end < old->first) {
      i++;
      continue;
    }
    added.first = old->first < added.first ? old->first : added.first;
    added.end = old->end > added.end ? old->end : added.end;
    set->spans[i] = set->spans[--set->count];
  }
  APPEND(set->spans, set->count, added);
}

void order_add(order *set, stamp named) {
  order_add_span(set, (span){named.queue, named.index, named.index + 1});
}

void order_merge(order *set, const order *other) {
  for (size_t i = 0; i < other->count; i++) {
    order_add_span(set, other->spans[i]);
  }
}

bool order_has(const order *set, stamp named) {
  for (size_t i = 0; i < set->count; i++) {
    const span *run = &set->spans[i];
    if (run->queue == named.queue && run->first <= named.index && named.index < run->end) {
      return true;
    }
  }
  return false;
}

void order_clear(order *set) {
  free(set->spans);
  *set = (order){0};
}
