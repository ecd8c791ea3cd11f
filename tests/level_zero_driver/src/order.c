// Sets of commands, kept as runs of neighbours.
#include "driver.h"

static uint64_t *open_queues;
static size_t open_count;

static size_t find_open(uint64_t id) {
  size_t i = 0;
  while (i < open_count && open_queues[i] != id) {
    i++;
  }
  return i;
}

static bool is_closed(uint64_t id) {
  return find_open(id) == open_count;
}

uint64_t order_open_queue(void) {
  static uint64_t opened;
  APPEND(open_queues, open_count, ++opened);
  return opened;
}

void order_close_queue(uint64_t id) {
  const size_t index = find_open(id);
  open_queues[index] = open_queues[--open_count];
}

void order_add_span(order *set, span added) {
  if (is_closed(added.queue)) {
    return;
  }
  for (size_t i = 0; i < set->count;) {
    const span *old = &set->spans[i];
    if (is_closed(old->queue)) {
      set->spans[i] = set->spans[--set->count];
      continue;
    }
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
  return is_closed(named.queue);
}

void order_clear(order *set) {
  free(set->spans);
  *set = (order){0};
}
