// Alarms, and the lists of them that streams and events watch.
#include "alarm.h"

struct gpu_alarm {
  atomic_uint references;
  gpu_flare flare;
  bool is_armed;
  uint64_t launches;
  _Atomic uint64_t passed; // no launch up to this serial has complained
};

static const char *const complaints[GPU_CAUSES] = {
    [GPU_BAD_INDEX] = "Gather met an index that is out of range",
    [GPU_BAD_SCATTER] = "ScatterND met an index that is out of range",
    [GPU_BAD_POSITION] = "RotaryEmbedding met a position that is out of range of its tables",
    [GPU_FULL_CACHE] = "TensorScatter met a cache that is full, or a negative write index",
    [GPU_ZERO_DIVISOR] = "Div or Mod met an integer division by zero"};

static tn_status create(gpu_device *device, gpu_alarm **out_alarm) {
  gpu_alarm *alarm = tn_calloc(device->host, 1, sizeof *alarm);
  if (!alarm) {
    return tn_out_of_memory(device);
  }
  const tn_status status = device->driver->create_flare(device, &alarm->flare);
  if (status != TN_OK) {
    tn_free(device->host, alarm);
    return status;
  }
  alarm->references = 1;
  *out_alarm = alarm;
  return TN_OK;
}

static void release(gpu_device *device, gpu_alarm *alarm) {
  if (alarm && --alarm->references == 0) {
    device->driver->free_flare(device, alarm->flare);
    tn_free(device->host, alarm);
  }
}

static tn_status watch(gpu_device *device, gpu_watches *watches, gpu_watch added) {
  for (uint32_t i = 0; i < watches->count; i++) {
    gpu_watch *old = &watches->items[i];
    if (old->alarm == added.alarm) {
      old->serial = added.serial > old->serial ? added.serial : old->serial;
      return TN_OK;
    }
  }
  if (watches->count == watches->capacity) {
    gpu_watch *items = tn_calloc(device->host, 2 * watches->capacity + 4, sizeof *items);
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

tn_status gpu_stream_arm(gpu_device *device, gpu_stream *stream, gpu_cause cause,
                         gpu_address *out_word, uint64_t *out_serial) {
  if (!stream->alarm) {
    TN_TRY(create(device, &stream->alarm));
  }
  gpu_alarm *alarm = stream->alarm;
  alarm->is_armed = true;
  *out_word = (gpu_address){alarm->flare.handle, 0};
  *out_serial = ++alarm->launches * GPU_CAUSES + cause;
  return watch(device, &stream->watches, (gpu_watch){alarm, *out_serial});
}

const gpu_flare *gpu_stream_unread_flare(const gpu_stream *stream) {
  return stream->alarm && stream->alarm->is_armed ? &stream->alarm->flare : NULL;
}

void gpu_stream_note_read(gpu_stream *stream) {
  stream->alarm->is_armed = false;
}

void gpu_stream_end(gpu_device *device, gpu_stream *stream) {
  gpu_watches_clear(device, &stream->watches);
  release(device, stream->alarm);
  tn_free(device->host, stream->watches.items);
}

tn_status gpu_watches_merge(gpu_device *device, gpu_watches *into, const gpu_watches *from) {
  for (uint32_t i = 0; i < from->count; i++) {
    TN_TRY(watch(device, into, from->items[i]));
  }
  return TN_OK;
}

tn_status gpu_watches_check(gpu_device *device, const gpu_watches *watches) {
  for (uint32_t i = 0; i < watches->count; i++) {
    const gpu_watch *each = &watches->items[i];
    const uint64_t raised = *each->alarm->flare.word;
    if (raised != 0 && raised <= each->serial) {
      return tn_invalid(device, "%s", complaints[raised % GPU_CAUSES]);
    }
    each->alarm->passed = each->serial; // may move back, which only delays pruning
  }
  return TN_OK;
}

void gpu_watches_prune(gpu_device *device, gpu_watches *watches) {
  for (uint32_t i = watches->count; i-- > 0;) {
    if (watches->items[i].serial <= watches->items[i].alarm->passed) {
      release(device, watches->items[i].alarm);
      watches->items[i] = watches->items[--watches->count];
    }
  }
}

void gpu_watches_clear(gpu_device *device, gpu_watches *watches) {
  while (watches->count != 0) {
    release(device, watches->items[--watches->count].alarm);
  }
}
