// The application's side of a worker process: starting it, asking it, and outliving it.
#ifndef REMOTE_WORKER_H
#define REMOTE_WORKER_H

#include "base/platform.h"

#include <wire/channel.h>
#include <wire/process.h>
#include <wire/protocol.h>

struct pooled_channel {
  struct channel channel;
  uint32_t number;     // of its last request
  uint32_t small_uses; // in a row, of far less memory than it has
  struct pooled_channel *next;
};

// Any number of threads ask it at once, each on a channel of its own. It is counted, and its
// process ends with the last reference at the latest. Once it has ended it stays so: whoever wants
// another starts one.
//
// Nothing that it sends is trusted, and no wait for it is without limit.
struct worker {
  atomic_uint refs;
  tn_runtime *runtime;
  uint64_t serial;
  pid_t id;
  _Atomic uint64_t changes; // of its registry, by its last reply
  atomic_bool has_ended;

  pthread_mutex_t lock;
  struct process process;
  struct pooled_channel *idle;
  // These are set before `has_ended`, and then never change.
  bool has_hung;
  bool was_killed; // by someone else
  char fate[128];  // "crashed with SIGSEGV (Segmentation fault)"
};

tn_status worker_start(tn_runtime *runtime, const char *role, struct worker **out_worker);
// Accepts null.
void worker_release(struct worker *worker);
// Kills it, unless it has ended. `fate` says why, or is null if it is known to be dying.
void worker_end(struct worker *worker, const char *fate);
// Has it drop what it keeps under that id, without waiting for that.
void worker_forget(struct worker *worker, uint64_t id);

static inline struct worker *worker_retain(struct worker *worker) {
  atomic_fetch_add(&worker->refs, 1);
  return worker;
}

// A conversation of one thread with a worker: any number of requests, one after another. Write a
// request into `out`, with its tensors in the channel, ask, and read the reply from `in`. The reply
// lasts until the end, but the channel's contents only until the next request is begun.
struct exchange {
  struct worker *worker;
  struct pooled_channel *pooled;
  struct channel *channel;
  struct arena arena;
  struct wire out, in;

  uint64_t timeout_ms; // for each request; 0 for the flag's
  bool heeds_beats;    // the time counts from the worker's last sign of life, with its grace
  // Optional. It is called now and then during a long wait, and may cancel, or end the worker.
  void (*on_wait)(struct exchange *exchange);
  const void *data;

  // After TN_WORKER_LOST.
  bool was_taken; // the worker had begun on the request
  char activity[ACTIVITY_SIZE];
};

// It takes over a reference to the worker. End it after a failure too.
tn_status exchange_begin(struct exchange *exchange, struct worker *worker);
void exchange_end(struct exchange *exchange);

// Starts on a new request, and returns where to write it.
struct wire *exchange_request(struct exchange *exchange);
// Reserves a tensor's run of bytes in the channel, and copies it there if it has `data`.
tn_status exchange_place(struct exchange *exchange, struct wire_tensor *tensor);
// Gives the worker's status and message, or TN_WORKER_LOST if it ends or hangs first.
tn_status exchange_ask(struct exchange *exchange, enum request_kind kind);

// Two whole requests: for the flags that are set, and to load a file.
tn_status exchange_settings(struct exchange *exchange);
tn_status exchange_load(struct exchange *exchange, int descriptor, struct wire_load load);

// wait.c. Sends the request, and waits until it is answered or the worker has ended.
tn_status exchange_post_and_wait(struct exchange *exchange, enum request_kind kind,
                                 uint32_t number);

#endif
