// Judges a device's contract, and the starting and stopping of any backend.
//
// They need no kernel of the backend's: the host uploads a tensor for device_touch, and must
// download it for the next read.
#include "judge/direct.h"
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LARGE = 8 << 20, LATE_NS = 300000000 };

// Bytes that go to the device from one context, and come back through the same or another.
typedef struct trip {
  const session *s;
  const char *backend;
  int64_t bytes;
  int64_t salt;
  bool second_stream;
  check_message problem;
} trip;

static uint8_t pattern(const trip *t, int64_t position) {
  return (uint8_t)((position + position / 251 + t->salt * 7) % 199);
}

// Looks from the end, which a copy that is still under way reaches last.
static int64_t last_wrong(const trip *t, const volatile uint8_t *bytes) {
  int64_t position = t->bytes - 1;
  while (position >= 0 && bytes[position] == pattern(t, position)) {
    position--;
  }
  return position;
}

static void judge_arrival(trip *t, const volatile uint8_t *bytes) {
  const int64_t wrong = last_wrong(t, bytes);
  if (wrong < 0) {
    return;
  }
  const uint8_t seen = bytes[wrong];
  nanosleep(&(struct timespec){.tv_nsec = LATE_NS}, NULL);
  if (bytes[wrong] != seen) {
    message_add(&t->problem,
                "signals before its work is done: a download of %lld bytes went on after "
                "the event behind it had completed",
                (long long)t->bytes);
    return;
  }
  message_add(&t->problem, "byte %lld of %lld went to the device as %u, and came back as %u",
              (long long)wrong, (long long)t->bytes, pattern(t, wrong), seen);
  message_add(&t->problem,
              seen == SCRIBBLE
                  ? ". Either the download missed it, or `upload` read it after returning"
                  : ". Either a copy is wrong, or the download's stream did not wait for "
                    "the upload's event");
}

static tn_status open_context(const trip *t, tn_context **out_context) {
  TN_TRY(tn_context_create(t->s->runtime, out_context));
  TN_TRY(tn_context_set_backend(*out_context, t->backend));
  TN_TRY(tn_context_set_fallback(*out_context, 0));
  return tn_scope_begin(*out_context);
}

static tn_status travel(trip *t, uint8_t *bytes, tn_context **contexts) {
  for (int64_t i = 0; i < t->bytes; i++) {
    bytes[i] = pattern(t, i);
  }
  const tn_memory memory = {
      .size = sizeof memory, .kind = "host", .handle = bytes, .bytes = (uint64_t)t->bytes};
  const tn_import source = {.size = sizeof source,
                            .flags = TN_IMPORT_REPORTS_WRITES,
                            .memory = &memory,
                            .dtype = TN_UINT8,
                            .rank = 1,
                            .shape = &t->bytes};
  tn_tensor *tensor = NULL;
  void *arrived = NULL;
  TN_TRY(open_context(t, &contexts[0]));
  TN_TRY(tn_tensor_import(contexts[0], &source, &tensor));
  TN_TRY(device_touch(contexts[0], tensor, bytes));
  if (t->second_stream) {
    TN_TRY(open_context(t, &contexts[1]));
    TN_TRY(device_touch(contexts[1], tensor, NULL));
  }
  TN_TRY(tn_tensor_map(tensor, TN_ACCESS_READ, &arrived));
  judge_arrival(t, arrived);
  return TN_OK;
}

static bool make_trip(trip *t) {
  uint8_t *bytes = worker_alloc((size_t)t->bytes);
  tn_context *contexts[2] = {NULL};
  if (travel(t, bytes, contexts) != TN_OK) {
    message_add(&t->problem, "a round trip of %lld bytes failed: %s", (long long)t->bytes,
                tn_last_error());
  }
  tn_context_release(contexts[1]);
  tn_context_release(contexts[0]);
  free(bytes);
  return !t->problem.chars[0];
}

static bool trip_passes(session *s, const void *data) {
  trip t = *(const trip *)data;
  return make_trip(&t) || verdict_fail(s, "%s", t.problem.chars);
}

static void *make_many_trips(void *data) {
  trip *t = data;
  for (int i = 0; i < 40 && make_trip(t); i++) {
    t->salt += 2;
    t->bytes += 997;
  }
  return NULL;
}

static bool two_threads_pass(session *s, trip first) {
  trip second = first;
  second.salt++;
  pthread_t thread;
  if (pthread_create(&thread, NULL, make_many_trips, &second) != 0) {
    return verdict_fail(s, "cannot start a thread");
  }
  make_many_trips(&first);
  pthread_join(thread, NULL);
  const check_message *problem = first.problem.chars[0] ? &first.problem : &second.problem;
  return !problem->chars[0] || verdict_fail(s, "with two threads at once: %s", problem->chars);
}

static bool judge_trips(session *s, const group *g, uint32_t index) {
  static const int64_t sizes[] = {1, 7, 4096, 100003};
  trip t = {.s = s, .backend = g->backend, .bytes = sizes[index % COUNT(sizes)], .salt = index};
  t.second_stream = strcmp(g->subject, "streams") == 0;
  if (t.second_stream || strcmp(g->subject, "events") == 0) {
    t.bytes = LARGE >> index;
  }
  message_add(&s->verdict->description, "%lld bytes to the device and back", (long long)t.bytes);
  set_stage(s, "copying");
  if (!succeeds(s, device_equip(s, g->backend)) || !trip_passes(s, &t)) {
    return false;
  }
  if (strcmp(g->subject, "leaks") == 0) {
    t.second_stream = index % 2;
    return does_not_leak(s, trip_passes, &t, "that a new stream copies to new memory and back");
  }
  return strcmp(g->subject, "threads") != 0 || two_threads_pass(s, t);
}

const device_part device_parts[] = {
    {"round_trips", 4, judge_trips}, {"offsets", 8, judge_offsets},
    {"copies", 40, judge_copies},    {"sharing", 4, judge_sharing},
    {"events", 4, judge_trips},      {"signals", 6, judge_signals},
    {"streams", 4, judge_trips},     {"threads", 4, judge_trips},
    {"leaks", 4, judge_trips},       {0},
};

bool judge_device(session *s, const group *g, uint32_t index) {
  const device_part *part = device_parts;
  while (strcmp(part->name, g->subject) != 0) {
    part++;
  }
  return part->judge(s, g, index);
}

static bool start_and_stop(session *s, const group *g) {
  const trip t = {.s = s, .backend = g->backend, .bytes = 4096};
  set_stage(s, "starting");
  const bool passed =
      succeeds(s, session_open(s)) && succeeds(s, tn_backend_start(s->runtime, g->backend)) &&
      (!g->on_device || (succeeds(s, device_equip(s, g->backend)) && trip_passes(s, &t)));
  set_stage(s, "stopping");
  session_close(s);
  return passed;
}

// The first runtime to be released is the one that ran the earlier cases.
bool judge_lifecycle(session *s, const group *g, uint32_t index) {
  (void)index;
  message_add(&s->verdict->description, "starting and stopping '%s' three times", g->backend);
  for (int turn = 0; turn < 3; turn++) {
    if (!start_and_stop(s, g)) {
      return false;
    }
    const int64_t left = memory_in_use(&s->memory).host;
    if (left > 0) {
      return verdict_fail(
          s, "leaks %lld bytes from the host's allocator: they remain after it has stopped",
          (long long)left);
    }
  }
  return true;
}
