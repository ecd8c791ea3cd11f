// Keeps a worker running for a proxy, and is what the proxy's functions ask it through.
#ifndef ISOLATION_SUPERVISOR_H
#define ISOLATION_SUPERVISOR_H

#include "isolation/proxy.h"
#include "remote/worker.h"

struct proxy_backend {
  const char *name, *extends;
  atomic_bool is_started; // so each new worker starts it too
  char description[256];
};

// Another plugin that a worker has been given.
struct companion {
  const char *name; // an atom's text
  uint64_t load_number;
};

// What a worker has been told. A new one starts with none of it.
struct equipment {
  uint64_t flag_changes, snapshot_version;
  bool has_backends;
  VECTOR(struct companion) companions;
};

// All that a worker holds can be made again from the application's side. So a worker that has ended
// is simply replaced at the next request, and whatever was made in it is known by its serial to be
// gone.
struct proxy {
  tn_runtime *runtime;
  struct module *module;
  const struct image *image;
  const char *name;
  struct arena arena;
  tn_manifest manifest;
  struct proxy_backend *backends;

  _Atomic pid_t owner;  // the process that the worker and these locks are of
  pthread_mutex_t lock; // held only to read or swap `worker`
  struct worker *worker;
  atomic_uint deaths; // since a run last succeeded
  _Atomic uint64_t followed_changes;

  pthread_mutex_t setup_lock; // held while a worker is started or equipped. It guards the rest.
  struct equipment equipment;
  uint64_t last_death;
  char last_fate[256];
  VECTOR(struct registered *) registered;
};

// Some requests to the worker, which may be made again on another if that had not begun on them.
typedef tn_status proxy_work(struct proxy *proxy, struct exchange *exchange, void *data);

// `call` is optional, and is that of a `run`, which may be cancelled.
tn_status proxy_ask(struct proxy *proxy, const tn_call *call, proxy_work *work, void *data);
// The worker has ended too often in a row, and no other is started.
bool proxy_has_given_up(struct proxy *proxy);
// Has the worker of that serial forget an id, if it is still there.
void proxy_forget(struct proxy *proxy, uint64_t serial, uint64_t id);
// Lets the plugin's `stop` run, and ends the worker.
void proxy_stop_worker(struct proxy *proxy);

// companions.c. Gives the worker the flags, the plugins that its own builds on, and its started
// backends. Only a reader may call it.
tn_status proxy_equip(struct proxy *proxy, struct exchange *exchange);

// registered.c. After a reply that says that the worker's registry has changed. It needs the setup
// lock.
tn_status follow_registrations(struct proxy *proxy, struct exchange *exchange);

#endif
