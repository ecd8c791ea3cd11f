// Times a piece of work, on the host and on its device, for whatever is recording.
#include "timing/timer.h"

#include "timing/profile.h"
#include "timing/trace.h"

struct timer timer_start(tn_runtime *runtime, struct stream *stream) {
  if (!is_recording(runtime, RECORDS_TRACE | RECORDS_PROFILE)) {
    return (struct timer){0};
  }
  struct timestamp *first = stream ? timestamp_queue(stream) : NULL;
  return (struct timer){runtime, stream, {.start_ns = now_ns(runtime), .first = first}};
}

void timer_mark_end(struct timer *timer) {
  struct interval *interval = &timer->interval;
  if (!interval->first) {
    return;
  }
  interval->last = timestamp_queue(timer->stream);
  if (!interval->last) {
    timestamp_release(timer->runtime, interval->first);
    interval->first = NULL;
  }
}

void timer_record(struct timer *timer, struct work *work) {
  tn_runtime *runtime = timer->runtime;
  if (runtime && work) {
    // Or else the time of queued work would go to whichever node waits next.
    if (timer->stream && !timer->interval.first && is_recording(runtime, RECORDS_PROFILE)) {
      stream_drain(timer->stream);
    }
    work->stream = timer->stream;
    work->interval = timer->interval;
    work->interval.end_ns = now_ns(runtime);
    trace_add(runtime, work);
    profile_add(runtime, work);
  }
  interval_release(runtime, &timer->interval);
}
