// Records kernels, transfers, copies and fallbacks, and writes them as a Chrome trace.
#include "timing/trace.h"

#include "base/report.h"

#include <inttypes.h>
#include <sys/syscall.h>
#include <unistd.h>

// A track is written as a thread, under an id that Linux gives to none.
enum { MOST_EVENTS = 1 << 20, FIRST_TRACK_ID = 1 << 23 };

void trace_init(tn_runtime *runtime) {
  lock_init(&runtime->trace->lock);
  runtime->trace->arena = arena_make(&runtime->platform);
}

void trace_destroy(tn_runtime *runtime) {
  struct trace *trace = runtime->trace;
  for (size_t i = 0; i < trace->events.count; i++) {
    interval_release(runtime, &trace->events.items[i].interval);
  }
  arena_free(&trace->arena);
  DELETE(runtime, trace->events.items);
  DELETE(runtime, trace->tracks.items);
  memset(&trace->events, 0, sizeof trace->events);
  memset(&trace->tracks, 0, sizeof trace->tracks);
  trace->lost = 0;
}

static bool find_track(tn_runtime *runtime, const struct stream *stream, uint32_t *out_track) {
  struct trace *trace = runtime->trace;
  const struct trace_track wanted = {(uintptr_t)stream, stream->space->serial, stream->space->name,
                                     0};
  for (*out_track = 0; *out_track < trace->tracks.count; ++*out_track) {
    const struct trace_track *track = &trace->tracks.items[*out_track];
    if (track->stream == wanted.stream && track->space_serial == wanted.space_serial) {
      return true;
    }
  }
  return vector_push(&runtime->platform, &trace->tracks, wanted);
}

static void add_event(tn_runtime *runtime, struct trace_event event, const struct stream *stream) {
  struct trace *trace = runtime->trace;
  if (trace->events.count == MOST_EVENTS || !vector_room(&runtime->platform, &trace->events) ||
      (event.interval.first && !find_track(runtime, stream, &event.track))) {
    trace->lost++;
    return;
  }
  event.detail = arena_string(&trace->arena, event.detail);
  event.node = arena_string(&trace->arena, event.node);
  event.interval = interval_retain(event.interval);
  trace->events.items[trace->events.count++] = event;
}

void trace_add(tn_runtime *runtime, const struct work *work) {
  static const char *const labels[][2] = {[TN_WORK_KERNEL] = {"kernel", NULL},
                                          [TN_WORK_UPLOAD] = {"transfer", "upload"},
                                          [TN_WORK_DOWNLOAD] = {"transfer", "download"},
                                          [TN_WORK_COPY] = {"layout", "copy"}};
  const bool is_kernel = work->kind == TN_WORK_KERNEL;
  char bytes[48];
  (void)snprintf(bytes, sizeof bytes, "%" PRIu64 " bytes", work->bytes);
  struct trace_event event = {.category = labels[work->kind][0],
                              .name = is_kernel ? work->step->op : labels[work->kind][1],
                              .place = work->place,
                              .detail = is_kernel ? work->detail : bytes,
                              .node = work->step ? work->step->name : "",
                              .interval = work->interval,
                              .thread = (pid_t)syscall(SYS_gettid)};
  lock(&runtime->trace->lock);
  if (is_recording(runtime, RECORDS_TRACE)) {
    add_event(runtime, event, work->stream);
    if (work->reason) {
      event.category = "fallback";
      event.detail = work->reason;
      event.interval =
          (struct interval){.start_ns = event.interval.end_ns, .end_ns = event.interval.end_ns};
      add_event(runtime, event, NULL);
    }
  }
  unlock(&runtime->trace->lock);
}

// The two clocks have no common origin, but no work can begin before it is queued. So each track is
// moved as early as that allows.
static void align_tracks(struct trace *trace) {
  for (size_t i = 0; i < trace->tracks.count; i++) {
    trace->tracks.items[i].lead_ns = INT64_MIN;
  }
  for (size_t i = 0; i < trace->events.count; i++) {
    const struct trace_event *event = &trace->events.items[i];
    if (interval_has_timestamps(&event->interval)) {
      const int64_t lead = (int64_t)(event->interval.start_ns - event->interval.first->ns);
      int64_t *most = &trace->tracks.items[event->track].lead_ns;
      *most = lead > *most ? lead : *most;
    }
  }
}

// In whole numbers, which no locale spells differently.
static void write_microseconds(FILE *file, const char *key, uint64_t ns) {
  (void)fprintf(file, "\"%s\":%" PRIu64 ".%03" PRIu64 ",", key, ns / 1000, ns % 1000);
}

static void write_string(FILE *file, const char *key, const char *text, const char *after) {
  (void)fprintf(file, "\"%s\":\"", key);
  report_text(file, text);
  (void)fprintf(file, "\"%s", after);
}

// A slice, or with the phase 'M' the name of a thread, which is then in `node`.
static void write_event(FILE *file, const char *before, char phase,
                        const struct trace_event *event) {
  (void)fprintf(file, "%s\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d,", before, phase, (int)getpid(),
                event->thread);
  write_microseconds(file, "ts", event->interval.start_ns);
  write_microseconds(file, "dur", event->interval.end_ns - event->interval.start_ns);
  write_string(file, "cat", event->category, ",");
  write_string(file, "name", event->name, ",\"args\":{");
  if (*event->node) {
    write_string(file, phase == 'M' ? "name" : "node", event->node, ",");
  }
  write_string(file, "on", event->place, ",");
  write_string(file, "detail", event->detail, "}}");
}

// Readers parse microseconds as doubles. Counted from boot, those lose nanoseconds within two
// months, and then neighbouring slices overlap. So the file's times count from its first event.
static uint64_t find_origin(const struct trace *trace) {
  uint64_t origin = UINT64_MAX;
  for (size_t i = 0; i < trace->events.count; i++) {
    if (trace->events.items[i].interval.start_ns < origin) {
      origin = trace->events.items[i].interval.start_ns;
    }
  }
  return origin;
}

static void write_slice(FILE *file, const char *before, uint64_t origin, struct trace_event event) {
  event.interval.start_ns -= origin;
  event.interval.end_ns -= origin;
  write_event(file, before, 'X', &event);
}

static struct trace_event on_track(const struct trace *trace, struct trace_event event) {
  const uint64_t lead = (uint64_t)trace->tracks.items[event.track].lead_ns;
  event.category = "device";
  event.thread = FIRST_TRACK_ID + (int)event.track;
  event.interval.start_ns = event.interval.first->ns + lead;
  event.interval.end_ns = event.interval.last->ns + lead;
  return event;
}

static void write_events(FILE *file, const void *data) {
  const struct trace *trace = data;
  const uint64_t origin = find_origin(trace);
  (void)fputs("{\"traceEvents\":[", file);
  for (size_t i = 0; i < trace->events.count; i++) {
    const struct trace_event *event = &trace->events.items[i];
    write_slice(file, i ? "," : "", origin, *event);
    if (interval_has_timestamps(&event->interval) &&
        trace->tracks.items[event->track].lead_ns != INT64_MIN) {
      write_slice(file, ",", origin, on_track(trace, *event));
    }
  }
  for (size_t i = 0; i < trace->tracks.count; i++) {
    const char *space = trace->tracks.items[i].space;
    write_event(file, ",", 'M',
                &(struct trace_event){.category = "__metadata",
                                      .name = "thread_name",
                                      .place = space,
                                      .detail = "",
                                      .node = space,
                                      .thread = FIRST_TRACK_ID + (int)i});
  }
  (void)fprintf(file, "\n],\"otherData\":{\"lost_events\":%" PRIu64 "}}\n", trace->lost);
}

tn_status tn_trace_start(tn_runtime *runtime) {
  REQUIRE(runtime);
  if (atomic_fetch_or(&runtime->recorders, RECORDS_TRACE) & RECORDS_TRACE) {
    return fail(TN_WRONG_STATE, "a trace is already being recorded");
  }
  (void)reclaim_advance(runtime); // contexts leave their fast path
  return TN_OK;
}

tn_status tn_trace_stop(tn_runtime *runtime, const char *path) {
  REQUIRE(runtime);
  // A kernel that asks may be holding a stream.
  if (path && is_recording(runtime, RECORDS_TRACE) && !reclaim_inside_call(runtime)) {
    timestamps_await(runtime);
  }
  lock(&runtime->trace->lock);
  tn_status status =
      is_recording(runtime, RECORDS_TRACE) ? TN_OK : fail(TN_WRONG_STATE, "no trace was started");
  if (status == TN_OK && path) {
    align_tracks(runtime->trace);
    status = report_write(path, write_events, runtime->trace);
  }
  if (status == TN_OK) {
    atomic_fetch_and(&runtime->recorders, ~(unsigned)RECORDS_TRACE);
    trace_destroy(runtime);
  }
  unlock(&runtime->trace->lock);
  (void)reclaim_advance(runtime);
  return status;
}
