// Times a piece of work, on the host and on its device, for whatever is recording.
#ifndef TIMING_TIMER_H
#define TIMING_TIMER_H

#include "timing/work.h"

// Start it, queue the work, mark its end, and record it. A zeroed one does nothing. The caller
// holds the stream at none of these.
struct timer {
  tn_runtime *runtime; // null unless it is running
  struct stream *stream;
  struct interval interval;
};

// `stream` is null for work on the host. Nothing is timed unless something records.
struct timer timer_start(tn_runtime *runtime, struct stream *stream);
void timer_mark_end(struct timer *timer);
// With null, the work is not to count.
void timer_record(struct timer *timer, struct work *work);

#endif
