// How a kernel's complaint about its input reaches the events that follow it.
//
// A stream numbers its launches that may complain. The first that does leaves its number in the
// stream's alarm, a word in host memory. An event watches the alarms of its own stream and of those
// that it waited for, each up to the number that had been queued by then.
#ifndef LEVEL_ZERO_ALARM_H
#define LEVEL_ZERO_ALARM_H

#include "device.h"

typedef enum lz_cause { LZ_NO_CAUSE, LZ_BAD_INDEX, LZ_ZERO_DIVISOR, LZ_CAUSES } lz_cause;

typedef struct lz_alarm lz_alarm;

typedef struct lz_watch {
  lz_alarm *alarm;
  uint64_t serial;
} lz_watch;

typedef struct lz_watches {
  lz_watch *items;
  uint32_t count;
  uint32_t capacity;
} lz_watches;

// Numbers a launch and adds it to `watches`. Makes the stream's alarm if that is null. The results
// are the kernel's two arguments.
tn_status lz_alarm_arm(lz_device *device, lz_alarm **inout_alarm, lz_watches *watches,
                       lz_cause cause, void **out_word, uint64_t *out_serial);
// Takes null.
void lz_alarm_release(lz_device *device, lz_alarm *alarm);

tn_status lz_watches_merge(lz_device *device, lz_watches *into, const lz_watches *from);
// Once the watched launches are complete: their complaint, if there is one.
tn_status lz_watches_check(lz_device *device, const lz_watches *watches);
// Drops those that a check has passed.
void lz_watches_prune(lz_device *device, lz_watches *watches);
// Drops all. The `items` remain to be freed.
void lz_watches_clear(lz_device *device, lz_watches *watches);

#endif
