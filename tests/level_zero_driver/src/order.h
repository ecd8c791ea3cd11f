// Sets of commands: what a command, an event or the host knows to be complete.
#ifndef TEST_DRIVER_ORDER_H
#define TEST_DRIVER_ORDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Names a command by its queue and its place there.
typedef struct stamp {
  uint64_t queue;
  uint64_t index;
} stamp;

typedef struct span {
  uint64_t queue;
  uint64_t first;
  uint64_t end;
} span;

typedef struct order {
  span *spans;
  size_t count;
} order;

// A queue's number, until it is closed. From then on its commands count as being in every set: it
// was idle, and sets would otherwise grow with every queue that there has ever been.
uint64_t order_open_queue(void);
void order_close_queue(uint64_t id);

void order_add_span(order *set, span added);
void order_add(order *set, stamp named);
void order_merge(order *set, const order *other);
bool order_has(const order *set, stamp named);
void order_clear(order *set);

#endif
