// Readings of a device's clock.
#ifndef DEVICE_TIMESTAMP_H
#define DEVICE_TIMESTAMP_H

#include "device/stream.h"

// The device writes `ns` at some time before its fence is done, and the fence holds it until then.
// It holds nothing itself, so it may outlive the device and its plugin.
struct timestamp {
  struct timestamp *next; // of the same fence
  atomic_uint refs;
  atomic_bool is_done;
  bool is_valid; // once done: the work before it did not fail
  uint64_t ns;
};

// Null if the device has no clock, or cannot read it now. The caller does not hold the stream.
struct timestamp *timestamp_queue(struct stream *stream);
// Both accept null.
struct timestamp *timestamp_retain(struct timestamp *timestamp);
void timestamp_release(tn_runtime *runtime, struct timestamp *timestamp);

// For a fence that has ended.
void timestamps_finish(struct fence *fence);
// Waits for the work of every device that has a clock.
void timestamps_await(tn_runtime *runtime);

#endif
