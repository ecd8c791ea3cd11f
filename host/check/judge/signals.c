// Judges what a device says of its progress: `event_done`, the events and queues that it exports
// and imports, and its timestamps. Each must stand behind a download that was queued before it.
#include "judge/direct.h"
#include <sched.h>
#include <stdlib.h>

enum { LARGE = 4 << 20, BACKLOG = 8 };

typedef struct signal_test {
  session *s;
  uint32_t index;
  void *handle;
  uint8_t *contents;
  uint8_t *seen;
  uint8_t *decoy;
  uint64_t times[2];
} signal_test;

// The end of a download arrives last.
static void expect_arrival(const signal_test *t, const char *mistake) {
  enum { TAIL = 64 };
  if (memcmp(t->seen + LARGE - TAIL, t->contents + LARGE - TAIL, TAIL) != 0) {
    verdict_fail(t->s, "%s, while a download in front of it was not done", mistake);
  }
}

// Behind a backlog, so that it is seldom done by chance.
static tn_status queue_download(const direct *d, signal_test *t) {
  for (int i = 0; i < BACKLOG; i++) {
    TN_TRY(d->device->download(&d->call, t->decoy, t->handle, 0, LARGE));
  }
  return d->device->download(&d->call, t->seen, t->handle, 0, LARGE);
}

static tn_status poll_event(const direct *d, signal_test *t) {
  void *event = NULL;
  set_stage(t->s, "polling `event_done`");
  TN_TRY(queue_download(d, t));
  TN_TRY(d->device->record_event(&d->call, &event));
  while (!d->device->event_done(&d->call, event)) {
    sched_yield();
  }
  expect_arrival(t, "`event_done` said that an event was complete");
  const tn_status status = d->device->wait_event(&d->call, event);
  d->device->destroy_event(&d->call, event);
  return status;
}

static tn_status fail_to_record(const direct *d, signal_test *t) {
  void *event = NULL;
  set_stage(t->s, "recording an event while the host has no memory");
  TN_TRY(queue_download(d, t));
  memory_fail_at(&t->s->memory, 1, true);
  const tn_status recorded = d->device->record_event(&d->call, &event);
  memory_fail_at(&t->s->memory, 0, false);
  if (recorded != TN_OK) {
    expect_arrival(t, "`record_event` failed and returned");
    return TN_OK;
  }
  const tn_status status = d->device->wait_event(&d->call, event);
  d->device->destroy_event(&d->call, event);
  return status;
}

static tn_status wait_for_import(const direct *d, signal_test *t, void *event) {
  tn_native native = {.size = sizeof native};
  TN_TRY(d->device->export_event(&d->call, event, &native));
  if (!native.kind) {
    return tn_set_error(TN_FAILED, "`export_event` does not set the event's `kind`");
  }
  if (!d->device->import_event) {
    return TN_OK;
  }
  void *imported = NULL;
  TN_TRY(d->device->import_event(&d->call, &native, &imported));
  const tn_status status = d->device->wait_event(&d->call, imported);
  expect_arrival(t, "an event that was exported and imported completed");
  d->device->destroy_event(&d->call, imported);
  return status;
}

// The event itself must outlive its import.
static tn_status share_event(const direct *d, signal_test *t) {
  void *event = NULL;
  set_stage(t->s, "exporting and importing an event");
  TN_TRY(queue_download(d, t));
  TN_TRY(d->device->record_event(&d->call, &event));
  const tn_status status = wait_for_import(d, t, event);
  const tn_status waited = d->device->wait_event(&d->call, event);
  d->device->destroy_event(&d->call, event);
  return status != TN_OK ? status : waited;
}

// A device need not take an application's queue, even of the kind that it exports.
static tn_status share_queue(const direct *d, signal_test *t) {
  tn_native native = {.size = sizeof native};
  tn_native again = native;
  direct guest = *d;
  set_stage(t->s, "exporting a queue, and making a stream of it");
  TN_TRY(d->device->export_queue(&d->call, &native));
  if (!native.kind || !native.handle) {
    return tn_set_error(TN_FAILED, "`export_queue` does not set the queue's `kind` and `handle`");
  }
  if (d->device->create_stream(&d->call, &native, &guest.call.stream) != TN_OK) {
    return TN_OK;
  }
  tn_status status = queue_download(&guest, t);
  status = status == TN_OK ? direct_finish(&guest) : status;
  expect_arrival(t, "an event on an application's queue completed");
  d->device->destroy_stream(&guest.call);
  TN_TRY(status);
  set_stage(t->s, "using a queue that `destroy_stream` must leave alone");
  TN_TRY(d->device->export_queue(&d->call, &again));
  return direct_fetch(d, t->seen, t->handle, 0, LARGE);
}

#define FOREIGN_KIND "tenon.check.foreign"

static tn_status offer_foreign_event(const direct *d, const signal_test *t, void *event) {
  tn_native native = {.size = sizeof native};
  void *imported = NULL;
  TN_TRY(d->device->wait_event(&d->call, event));
  TN_TRY(d->device->export_event(&d->call, event, &native));
  native.kind = FOREIGN_KIND;
  if (d->device->import_event(&d->call, &native, &imported) == TN_OK) {
    d->device->destroy_event(&d->call, imported);
    verdict_fail(t->s, "`import_event` takes an event of a kind that it cannot know");
  }
  return TN_OK;
}

// An application may hand over another driver's object. Here the handles are the device's own, so
// taking one does no harm.
static tn_status offer_foreign_kinds(const direct *d, signal_test *t) {
  tn_native native = {.size = sizeof native};
  direct guest = *d;
  set_stage(t->s, "offering a queue and an event of an unknown kind");
  TN_TRY(d->device->export_queue(&d->call, &native));
  native.kind = FOREIGN_KIND;
  if (d->device->create_stream(&d->call, &native, &guest.call.stream) == TN_OK) {
    d->device->destroy_stream(&guest.call);
    verdict_fail(t->s, "`create_stream` takes a queue of a kind that it cannot know");
    return TN_OK;
  }
  if (!d->device->export_event || !d->device->import_event) {
    return TN_OK;
  }
  void *event = NULL;
  TN_TRY(d->device->record_event(&d->call, &event));
  const tn_status status = offer_foreign_event(d, t, event);
  d->device->destroy_event(&d->call, event);
  return status;
}

static tn_status read_clock(const direct *d, signal_test *t) {
  set_stage(t->s, "reading the device's clock");
  t->times[0] = UINT64_MAX; // so that readings which never arrive are out of order
  TN_TRY(d->device->queue_timestamp(&d->call, &t->times[0]));
  TN_TRY(queue_download(d, t));
  TN_TRY(d->device->queue_timestamp(&d->call, &t->times[1]));
  TN_TRY(direct_finish(d));
  if (t->times[1] < t->times[0]) {
    verdict_fail(t->s, "`queue_timestamp` gave %llu before a download, and %llu after it",
                 (unsigned long long)t->times[0], (unsigned long long)t->times[1]);
  }
  return TN_OK;
}

static tn_status try_signal(direct *d, void *data) {
  signal_test *t = data;
  const tn_device_def *device = d->device;
  const struct {
    const char *function;
    bool is_there;
    tn_status (*run)(const direct *d, signal_test *t);
  } tests[] = {
      {"event_done", device->event_done, poll_event},
      {"export_event", device->record_event && device->export_event, share_event},
      {"export_queue", device->create_stream && device->export_queue, share_queue},
      {"create_stream", device->create_stream && device->export_queue, offer_foreign_kinds},
      {"queue_timestamp", device->queue_timestamp, read_clock},
      {"record_event", device->record_event, fail_to_record}};
  const uint32_t which = t->index % COUNT(tests);
  message_add(&t->s->verdict->description, "`%s`", tests[which].function);
  t->s->verdict->is_moot = !tests[which].is_there;
  if (!tests[which].is_there) {
    return TN_OK;
  }
  TN_TRY(direct_place(d, t->contents, LARGE, &t->handle));
  TN_TRY(direct_finish(d)); // another stream may read it
  return tests[which].run(d, t);
}

bool judge_signals(session *s, const group *g, uint32_t index) {
  signal_test t = {.s = s,
                   .index = index,
                   .contents = patterned_bytes(LARGE, 1),
                   .seen = worker_alloc(LARGE),
                   .decoy = worker_alloc(LARGE)};
  set_stage(s, "copying");
  succeeds(s, direct_run(s, g->backend, try_signal, &t));
  free(t.contents);
  free(t.seen);
  free(t.decoy);
  return s->verdict->outcome == TN_CHECK_PASSED;
}
