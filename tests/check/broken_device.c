// A device with a thread for each stream, and the mistake that the build names in MISTAKE.
#include <pthread.h>
#include <stdatomic.h>
#include <tenon/plugin.h>
#include <unistd.h>

enum {
  sound_device,
  signals_early,
  ignores_waits,
  drops_the_tail,
  leaks_events,
  writes_its_input,
  is_always_done,
  takes_any_queue,
  fails_without_waiting
};
enum { DELAY_US = 20000, POLL_US = 20, SLOW_FROM = 1 << 19 };

static int makes(int mistake) {
  return mistake == MISTAKE;
}

// One piece of queued work: a copy, a wait for an event, or the signal of one.
typedef struct job {
  _Atomic(struct job *) next;
  void *target;
  const void *source;
  uint64_t bytes;
  atomic_int *wait;
  atomic_int *signal;
  atomic_int is_done;
  char staged[];
} job;

typedef struct stream {
  const tn_host *host;
  pthread_t thread;
  job *first; // done already; the thread frees it when another follows
  job *last;
  atomic_int closing;
} stream;

static void await(atomic_int *event) {
  while (event && !atomic_load(event)) {
    usleep(POLL_US);
  }
}

static void execute(const job *j) {
  await(j->wait);
  // Large uploads are the slowest, so that a download which does not wait overtakes them.
  if (j->bytes >= SLOW_FROM) {
    usleep(j->source == j->staged ? 5 * DELAY_US : DELAY_US);
  }
  if (j->bytes > 0) {
    memcpy(j->target, j->source, makes(drops_the_tail) ? j->bytes / 4 * 4 : j->bytes);
  }
  if (j->signal) {
    atomic_store(j->signal, 1);
  }
}

static void *serve(void *data) {
  stream *s = data;
  for (;;) {
    const int closing = atomic_load(&s->closing);
    job *next = atomic_load(&s->first->next);
    if (next) {
      tn_free(s->host, s->first);
      s->first = next;
      execute(next);
      atomic_store(&next->is_done, 1);
    } else if (closing) {
      return NULL;
    } else {
      usleep(POLL_US);
    }
  }
}

static tn_status queue(stream *s, job work, const void *staged) {
  job *j = tn_calloc(s->host, 1, sizeof *j + (staged ? work.bytes : 0));
  if (!j) {
    return tn_out_of_memory(s);
  }
  *j = work;
  j->source = staged ? memcpy(j->staged, staged, work.bytes) : work.source;
  atomic_store(&s->last->next, j);
  s->last = j;
  return TN_OK;
}

static tn_status allocate(const tn_backend_call *call, uint64_t bytes, void **out_handle) {
  *out_handle = tn_calloc(call->host, 1, bytes);
  return *out_handle ? TN_OK : tn_out_of_memory(call);
}

static void release(const tn_backend_call *call, void *handle, uint64_t bytes) {
  (void)bytes;
  tn_free(call->host, handle);
}

static tn_status upload(const tn_backend_call *call, void *handle, uint64_t offset,
                        const void *source, uint64_t bytes) {
  return queue(call->stream, (job){.target = (char *)handle + offset, .bytes = bytes}, source);
}

static tn_status download(const tn_backend_call *call, void *target, void *handle, uint64_t offset,
                          uint64_t bytes) {
  return queue(call->stream,
               (job){.target = target, .source = (char *)handle + offset, .bytes = bytes}, NULL);
}

static tn_status create_stream(const tn_backend_call *call, const tn_native *native, void **out) {
  if (native && !makes(takes_any_queue)) {
    return tn_invalid(call, "it takes no queue");
  }
  stream *s = *out = tn_calloc(call->host, 1, sizeof *s);
  job *first = tn_calloc(call->host, 1, sizeof *first);
  if (s && first) {
    first->is_done = 1;
    *s = (stream){.host = call->host, .first = first, .last = first};
    if (pthread_create(&s->thread, NULL, serve, s) == 0) {
      return TN_OK;
    }
  }
  tn_free(call->host, first);
  tn_free(call->host, s);
  return tn_out_of_memory(call);
}

static void destroy_stream(const tn_backend_call *call) {
  stream *s = call->stream;
  atomic_store(&s->closing, 1);
  pthread_join(s->thread, NULL);
  tn_free(call->host, s->first);
  tn_free(call->host, s);
}

static tn_status record_event(const tn_backend_call *call, void **out_event) {
  stream *s = call->stream;
  tn_status status = allocate(call, sizeof(atomic_int), out_event);
  if (status == TN_OK && makes(signals_early)) {
    atomic_store((atomic_int *)*out_event, 1);
    return TN_OK;
  }
  status = status == TN_OK ? queue(s, (job){.signal = *out_event}, NULL) : status;
  if (status != TN_OK) { // with no event, the host takes the work to be over
    tn_free(call->host, *out_event);
    await(makes(fails_without_waiting) ? NULL : &s->last->is_done);
  }
  return status;
}

static tn_status queue_wait(const tn_backend_call *call, void *event) {
  return makes(ignores_waits) ? TN_OK : queue(call->stream, (job){.wait = event}, NULL);
}

static tn_status wait_event(const tn_backend_call *call, void *event) {
  (void)call;
  await(event);
  return TN_OK;
}

static uint32_t event_done(const tn_backend_call *call, void *event) {
  (void)call;
  return makes(is_always_done) || atomic_load((atomic_int *)event);
}

static void destroy_event(const tn_backend_call *call, void *event) {
  if (!makes(leaks_events)) {
    tn_free(call->host, event);
  }
}

static tn_status export_queue(const tn_backend_call *call, tn_native *native) {
  native->kind = "copier_queue";
  native->handle = call->stream;
  return TN_OK;
}

// Dropout copies its input, which is all that this device can do.
static tn_status prepare_dropout(tn_call *call) {
  return call->output_count > 1 ? tn_decline(call, "it has no mask") : TN_OK;
}

static tn_status run_dropout(const tn_call *call) {
  char *x = (char *)call->inputs[0]->handle + call->inputs[0]->offset;
  char *y = (char *)call->outputs[0]->handle + call->outputs[0]->offset;
  TN_TRY(queue(call->stream,
               (job){.target = y, .source = x, .bytes = tn_view_bytes(call->inputs[0])}, NULL));
  return makes(writes_its_input) ? queue(call->stream, (job){.target = x, .bytes = 4}, "oops")
                                 : TN_OK;
}

static const tn_device_def device = {.size = sizeof device,
                                     .allocate = allocate,
                                     .free = release,
                                     .upload = upload,
                                     .download = download,
                                     .create_stream = create_stream,
                                     .destroy_stream = destroy_stream,
                                     .record_event = record_event,
                                     .queue_wait = queue_wait,
                                     .wait_event = wait_event,
                                     .event_done = event_done,
                                     .destroy_event = destroy_event,
                                     .export_queue = export_queue};

static const tn_backend_def backends[] = {TN_BACKEND(.name = "copier", .device = &device)};

static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "Dropout", .backend = "copier", .types = TN_TYPES(TN_FLOAT32),
              .prepare = prepare_dropout, .run = run_dropout),
};

TN_PLUGIN("copier", "1.0", TN_BACKENDS(backends), TN_KERNELS(kernels))
