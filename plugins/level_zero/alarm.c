// Alarms, and the lists of them that streams and events watch.
#include "alarm.h"

struct lz_alarm {
  atomic_uint references;
  volatile uint64_t *word;
  uint64_t launches;
  _Atomic uint64_t passed; // no launch up to this serial has complained
};

static const char *const complaints[LZ_CAUSES] = {
    [LZ_BAD_INDEX] = "Gather met an index that is out of range",
    [LZ_ZERO_DIVISOR] = "Div or Mod met an integer division by zero"};

static tn_status create(lz_device *device, lz_alarm **out_alarm) {
  void *word = NULL;
  TN_TRY(tn_pool_take(&device->staging, sizeof(uint64_t), &word));
  lz_alarm *alarm = tn_calloc(device->host, 1, sizeof *alarm);
  if (!alarm) {
    tn_pool_give(&device->staging, word, sizeof(uint64_t));
    return tn_out_of_memory(device);
  }
  alarm->references = 1;
  alarm->word = word;
  *alarm->word = 0;
  *out_alarm = alarm;
  return TN_OK;
}

void lz_alarm_release(lz_device *device, lz_alarm *alarm) {
  if (alarm && --alarm->references == 0) {
    tn_pool_give(&device->staging, (void *)alarm->word, sizeof(uint64_t));
    tn_free(device->host, alarm);
  }
}

static tn_status watch(lz_device *device, lz_watches *watches, lz_watch added) {
  for (uint32_t i = 0; i < watches->count; i++) {
    lz_watch *old = &watches->items[i];
    if (old->alarm == added.alarm) {
      old->serial = added.serial > old->serial ? added.serial : old->serial;
      return TN_OK;
    }
  }
  if (watches->count == watches->capacity) {
    lz_watch *items = tn_calloc(device->host, 2 * watches->capacity + 4, sizeof *items);
    if (!items) {
      return tn_out_of_memory(device);
    }
    for (uint32_t i = 0; i < watches->count; i++) {
      items[i] = watches->items[i];
    }
    tn_free(device->host, watches->items);
    watches->items = items;
    watches->capacity = 2 * watches->capacity + 4;
  }
  added.alarm->references++;
  watches->items[watches->count++] = added;
  return TN_OK;
}

tn_status lz_alarm_arm(lz_device *device, lz_alarm **inout_alarm, lz_watches *watches,
                       lz_cause cause, void **out_word, uint64_t *out_serial) {
  if (!*inout_alarm) {
    TN_TRY(create(device, inout_alarm));
  }
  lz_alarm *alarm = *inout_alarm;
  *out_word = (void *)alarm->word;
  *out_serial = ++alarm->launches * LZ_CAUSES + cause;
  return watch(device, watches, (lz_watch){alarm, *out_serial});
}

tn_status lz_watches_merge(lz_device *device, lz_watches *into, const lz_watches *from) {
  for (uint32_t i = 0; i < from->count; i++) {
    TN_TRY(watch(device, into, from->items[i]));
  }
  return TN_OK;
}

tn_status lz_watches_check(lz_device *device, const lz_watches *watches) {
  for (uint32_t i = 0; i < watches->count; i++) {
    const lz_watch *each = &watches->items[i];
    const uint64_t raised = *each->alarm->word;
    if (raised != 0 && raised <= each->serial) {
      return tn_invalid(device, "%s", complaints[raised % LZ_CAUSES]);
    }
    each->alarm->passed = each->serial; // may move back, which only delays pruning
  }
  return TN_OK;
}

void lz_watches_prune(lz_device *device, lz_watches *watches) {
  for (uint32_t i = watches->count; i-- > 0;) {
    if (watches->items[i].serial <= watches->items[i].alarm->passed) {
      lz_alarm_release(device, watches->items[i].alarm);
      watches->items[i] = watches->items[--watches->count];
    }
  }
}

void lz_watches_clear(lz_device *device, lz_watches *watches) {
  while (watches->count != 0) {
    lz_alarm_release(device, watches->items[--watches->count].alarm);
  }
}
