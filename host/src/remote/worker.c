// The life of a worker process, as its application sees it.
#include "remote/worker.h"

#include "base/util.h"

#include <descriptor.h>
#include <signal.h>
#include <stdio.h>

// A worker that has so many ids still to forget is stuck in some `destroy`.
enum { FORGETTING_PATIENCE_MS = 10000 };

tn_status worker_start(tn_runtime *runtime, const char *role, struct worker **out_worker) {
  struct worker *worker = NEW(runtime, struct worker);
  if (!worker) {
    return out_of_memory();
  }
  const tn_status status = process_start(role, false, &worker->process);
  if (status != TN_OK) {
    DELETE(runtime, worker);
    return status;
  }
  atomic_init(&worker->refs, 1);
  lock_init(&worker->lock);
  worker->runtime = runtime;
  worker->serial = next_serial(runtime);
  worker->id = worker->process.id;
  *out_worker = worker;
  return TN_OK;
}

static const char *signal_name(int number) {
#define NAME(signal) [signal] = #signal
  static const char *const names[] = {NAME(SIGHUP),  NAME(SIGINT),  NAME(SIGQUIT), NAME(SIGILL),
                                      NAME(SIGTRAP), NAME(SIGABRT), NAME(SIGBUS),  NAME(SIGFPE),
                                      NAME(SIGKILL), NAME(SIGSEGV), NAME(SIGPIPE), NAME(SIGALRM),
                                      NAME(SIGTERM), NAME(SIGXCPU), NAME(SIGSYS)};
#undef NAME
  return (size_t)number < COUNT(names) && names[number] ? names[number] : "a signal";
}

static void describe_ending(struct worker *worker, struct ending ending) {
  const size_t size = sizeof worker->fate;
  if (ending.signal > 0) {
    worker->was_killed = ending.signal == SIGKILL || ending.signal == SIGTERM;
    (void)snprintf(worker->fate, size, "%s %s (%s)",
                   worker->was_killed ? "was ended by" : "crashed with", signal_name(ending.signal),
                   strsignal(ending.signal));
  } else if (ending.status >= 0) {
    (void)snprintf(worker->fate, size, "exited with status %d", ending.status);
  } else {
    (void)snprintf(worker->fate, size, "ended, and the application has taken its exit status");
  }
}

void worker_end(struct worker *worker, const char *fate) {
  lock(&worker->lock);
  if (!atomic_load(&worker->has_ended)) {
    const bool was_alive = fate && !process_has_ended(&worker->process);
    describe_ending(worker, process_reap(&worker->process));
    if (was_alive) {
      (void)snprintf(worker->fate, sizeof worker->fate, "%s", fate);
    }
    worker->has_hung = was_alive;
    worker->was_killed &= !was_alive;
    atomic_store(&worker->has_ended, true);
  }
  unlock(&worker->lock);
}

void worker_forget(struct worker *worker, uint64_t id) {
  if (!message_send(worker->process.socket, &id, sizeof id, -1, FORGETTING_PATIENCE_MS)) {
    worker_end(worker, errno == EAGAIN ? "hung while it freed a kernel's state" : NULL);
  }
}

void worker_release(struct worker *worker) {
  if (!worker || atomic_fetch_sub(&worker->refs, 1) != 1) {
    return;
  }
  worker_end(worker, NULL);
  for (struct pooled_channel *at = worker->idle, *next = NULL; at; at = next) {
    next = at->next;
    channel_close(&at->channel);
    DELETE(worker->runtime, at);
  }
  descriptor_close(&worker->process.socket);
  DELETE(worker->runtime, worker);
}
