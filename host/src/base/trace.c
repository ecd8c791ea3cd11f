// Records kernels, transfers and fallbacks, and writes them as a Chrome trace.
#include "base/trace.h"

#include "base/reclaim.h"
#include "base/report.h"

#include <inttypes.h>
#include <unistd.h>

enum { MOST_EVENTS = 1 << 20 };

void trace_init(tn_runtime *runtime) {
  lock_init(&runtime->trace->lock);
  runtime->trace->arena = arena_make(&runtime->platform);
}

void trace_destroy(tn_runtime *runtime) {
  struct trace *trace = runtime->trace;
  arena_free(&trace->arena);
  DELETE(runtime, trace->events.items);
  memset(&trace->events, 0, sizeof trace->events);
  trace->lost = 0;
}

void trace_add(tn_runtime *runtime, const char *category, const char *name, const char *place,
               const char *detail, uint64_t start_ns) {
  struct trace *trace = runtime->trace;
  struct trace_event event = {category, name, place, NULL, start_ns, now_ns(runtime), gettid()};
  lock(&trace->lock);
  if (tracing(runtime) && trace->events.count < MOST_EVENTS &&
      vector_room(&runtime->platform, &trace->events)) {
    event.detail = arena_string(&trace->arena, detail);
    trace->events.items[trace->events.count++] = event;
  } else {
    trace->lost += tracing(runtime);
  }
  unlock(&trace->lock);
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

static void write_events(FILE *file, const void *data) {
  const struct trace *trace = data;
  (void)fputs("{\"traceEvents\":[", file);
  for (size_t i = 0; i < trace->events.count; i++) {
    const struct trace_event *event = &trace->events.items[i];
    (void)fprintf(file, "%s\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%d,", i ? "," : "", (int)getpid(),
                  event->thread);
    write_microseconds(file, "ts", event->start_ns);
    write_microseconds(file, "dur", event->end_ns - event->start_ns);
    write_string(file, "cat", event->category, ",");
    write_string(file, "name", event->name, ",\"args\":{");
    write_string(file, "on", event->place, ",");
    write_string(file, "detail", event->detail, "}}");
  }
  (void)fprintf(file, "\n],\"otherData\":{\"lost_events\":%" PRIu64 "}}\n", trace->lost);
}

tn_status tn_trace_start(tn_runtime *runtime) {
  REQUIRE(runtime);
  if (atomic_exchange(&runtime->tracing, true)) {
    return fail(TN_WRONG_STATE, "a trace is already being recorded");
  }
  (void)reclaim_advance(runtime); // contexts leave their fast path
  return TN_OK;
}

tn_status tn_trace_stop(tn_runtime *runtime, const char *path) {
  REQUIRE(runtime);
  lock(&runtime->trace->lock);
  tn_status status = tracing(runtime) ? TN_OK : fail(TN_WRONG_STATE, "no trace was started");
  if (status == TN_OK && path) {
    status = report_write(path, write_events, runtime->trace);
  }
  if (status == TN_OK) {
    atomic_store(&runtime->tracing, false);
    trace_destroy(runtime);
  }
  unlock(&runtime->trace->lock);
  (void)reclaim_advance(runtime);
  return status;
}
