// How a kernel's complaint about its input reaches the events that follow it.
//
// A stream numbers its launches that may complain. The first that does leaves its number in the
// stream's alarm, a word that the host can read. An event watches the alarms of its own stream and
// of those that it waited for, each up to the number that had been queued by then.
#ifndef GPU_ALARM_H
#define GPU_ALARM_H

#include "gpu.h"

typedef enum gpu_cause {
  GPU_NO_CAUSE,
  GPU_BAD_INDEX,
  GPU_BAD_SCATTER,
  GPU_BAD_POSITION,
  GPU_FULL_CACHE,
  GPU_ZERO_DIVISOR,
  GPU_CAUSES
} gpu_cause;

typedef struct gpu_alarm gpu_alarm;

typedef struct gpu_watch {
  gpu_alarm *alarm;
  uint64_t serial;
} gpu_watch;

typedef struct gpu_watches {
  gpu_watch *items;
  uint32_t count;
  uint32_t capacity;
} gpu_watches;

typedef struct gpu_stream {
  gpu_alarm *alarm; // null until a launch needs it
  gpu_watches watches;
  struct gpu_tape *tape; // null until it has launched
  bool never_replays;    // for the backend to set, as when others can queue work unseen
} gpu_stream;

// Numbers a launch, and has the stream watch it. The results are the kernel's two arguments.
tn_status gpu_stream_arm(gpu_device *device, gpu_stream *stream, gpu_cause cause,
                         gpu_address *out_word, uint64_t *out_serial);
// For a backend that must copy the flare to its word: the flare if a launch has been armed since
// the last gpu_stream_note_read, or else null.
const gpu_flare *gpu_stream_unread_flare(const gpu_stream *stream);
void gpu_stream_note_read(gpu_stream *stream);
void gpu_stream_end(gpu_device *device, gpu_stream *stream);

tn_status gpu_watches_merge(gpu_device *device, gpu_watches *into, const gpu_watches *from);
// Once the watched launches are complete: their complaint, if there is one.
tn_status gpu_watches_check(gpu_device *device, const gpu_watches *watches);
// Drops those that a check has passed.
void gpu_watches_prune(gpu_device *device, gpu_watches *watches);
// Drops all. The `items` remain to be freed.
void gpu_watches_clear(gpu_device *device, gpu_watches *watches);

#endif
