// Starts a proxy's worker, and another when that has ended: at once the first time, then after
// growing pauses, and in the end no more.
#include "isolation/supervisor.h"

#include "base/clock.h"
#include "base/flags.h"
#include "call/frame.h"

#include <stdio.h>
#include <unistd.h>

#define FIRST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE SECOND

enum { MOST_ATTEMPTS = 3 };

// A forked child leaves its parent's worker alone, and frees nothing of it: other threads may have
// been in the middle of any of this.
static void adopt_after_fork(struct proxy *proxy) {
  const pid_t own = getpid();
  for (pid_t owner = atomic_load(&proxy->owner); owner != own; owner = atomic_load(&proxy->owner)) {
    if (owner != -own && atomic_compare_exchange_strong(&proxy->owner, &owner, -own)) {
      lock_init(&proxy->lock);
      lock_init(&proxy->setup_lock);
      proxy->worker = NULL;
      proxy->equipment = (struct equipment){0};
      atomic_store(&proxy->owner, own);
    }
  }
}

// With a reference, or null.
static struct worker *current_worker(struct proxy *proxy) {
  adopt_after_fork(proxy);
  lock(&proxy->lock);
  struct worker *worker = proxy->worker ? worker_retain(proxy->worker) : NULL;
  unlock(&proxy->lock);
  return worker;
}

static void set_worker(struct proxy *proxy, struct worker *worker) {
  lock(&proxy->lock);
  struct worker *old = proxy->worker;
  proxy->worker = worker;
  unlock(&proxy->lock);
  worker_release(old);
}

bool proxy_has_given_up(struct proxy *proxy) {
  const unsigned deaths = atomic_load(&proxy->deaths);
  return deaths != 0 && deaths > flag_host(proxy->runtime, FLAG_WORKER_RESTARTS);
}

static void note_death(struct proxy *proxy, const char *fate) {
  (void)snprintf(proxy->last_fate, sizeof proxy->last_fate, "%s", fate);
  proxy->last_death = clock_ns();
  atomic_fetch_add(&proxy->deaths, 1);
  if (proxy->manifest.size != 0) { // or else it is being refused
    const bool is_last = proxy_has_given_up(proxy);
    log_message(proxy->runtime, is_last ? TN_LOG_ERROR : TN_LOG_WARNING,
                "the worker of '%s' %s; %s", proxy->name, fate,
                is_last ? "no other is started" : "another is started when it is needed");
  }
}

// So that one which ends as soon as it is used does not keep the machine busy.
static void back_off(const struct proxy *proxy) {
  uint64_t pause = 0;
  for (unsigned i = atomic_load(&proxy->deaths); i > 1 && pause < LONGEST_PAUSE; i--) {
    pause = pause ? 2 * pause : FIRST_PAUSE;
  }
  const uint64_t until = proxy->last_death + (pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE);
  for (uint64_t now = clock_ns(); now < until; now = clock_ns()) {
    const struct timespec span = clock_span(until - now);
    (void)nanosleep(&span, NULL);
  }
}

static tn_status load_plugin(struct proxy *proxy, struct worker *worker) {
  struct exchange exchange;
  tn_status status = exchange_begin(&exchange, worker_retain(worker));
  exchange.timeout_ms = (uint64_t)flag_host(proxy->runtime, FLAG_PROBE_TIMEOUT);
  proxy->equipment.flag_changes = flags_changes(proxy->runtime);
  status = status == TN_OK ? exchange_settings(&exchange) : status;
  if (status == TN_OK) {
    const struct wire_load load = {LOAD_SUBJECT, proxy->image->full_path, proxy->name};
    status = exchange_load(&exchange, proxy->image->descriptor, load);
  }
  exchange_end(&exchange);
  return status;
}

static tn_status start_worker(struct proxy *proxy) {
  if (proxy_has_given_up(proxy)) {
    return fail(TN_WORKER_LOST,
                "the worker of '%s' has ended %u times in a row, and is not started again; the "
                "last time it %s. Replace the plugin, or unload it",
                proxy->name, atomic_load(&proxy->deaths), proxy->last_fate);
  }
  back_off(proxy);
  DELETE(proxy->runtime, proxy->equipment.companions.items);
  proxy->equipment = (struct equipment){0};
  atomic_store(&proxy->followed_changes, 0);
  struct worker *worker = NULL;
  TN_TRY(worker_start(proxy->runtime, ROLE_ISOLATE, &worker));
  const tn_status status = load_plugin(proxy, worker);
  if (status == TN_OK) {
    atomic_fetch_add(&proxy->runtime->worker_restarts, proxy->last_death != 0);
    set_worker(proxy, worker);
    return TN_OK;
  }
  struct saved_error error;
  error_save(&error);
  if (status != TN_OUT_OF_MEMORY) {
    note_death(proxy, status == TN_WORKER_LOST ? worker->fate : "refused the plugin");
  }
  worker_release(worker);
  return status == TN_WORKER_LOST ? fail(status, "the worker of '%s' %s while it loaded the plugin",
                                         proxy->name, error.message)
                                  : fail(status, "%s", error.message);
}

// Needs the setup lock.
static void bury_if_ended(struct proxy *proxy) {
  if (proxy->worker && atomic_load(&proxy->worker->has_ended)) {
    note_death(proxy, proxy->worker->fate);
    set_worker(proxy, NULL);
  }
}

static tn_status get_worker(struct proxy *proxy, struct worker **out_worker) {
  *out_worker = current_worker(proxy);
  if (*out_worker && !atomic_load(&(*out_worker)->has_ended)) {
    return TN_OK;
  }
  worker_release(*out_worker);
  lock(&proxy->setup_lock);
  bury_if_ended(proxy);
  const tn_status status = proxy->worker ? TN_OK : start_worker(proxy);
  *out_worker = status == TN_OK ? worker_retain(proxy->worker) : NULL;
  unlock(&proxy->setup_lock);
  return status;
}

static void pass_on_cancelling(struct exchange *exchange) {
  if (host_is_cancelled(exchange->data)) {
    atomic_store(&exchange->channel->header->is_cancelled, true);
  }
}

// What the plugin registers is no part of the request, and cannot fail it.
static void catch_up(struct proxy *proxy, struct exchange *exchange) {
  if (atomic_load(&exchange->worker->changes) == atomic_load(&proxy->followed_changes)) {
    return;
  }
  lock(&proxy->setup_lock);
  if (proxy->equipment.has_backends && !atomic_load(&exchange->worker->has_ended)) {
    (void)follow_registrations(proxy, exchange);
  }
  unlock(&proxy->setup_lock);
}

static tn_status try_once(struct proxy *proxy, const tn_call *call, proxy_work *work, void *data,
                          bool *out_may_retry) {
  struct worker *worker = NULL;
  TN_TRY(get_worker(proxy, &worker));
  struct exchange exchange;
  tn_status status = exchange_begin(&exchange, worker);
  exchange.on_wait = call ? pass_on_cancelling : NULL;
  exchange.data = call;
  status = status == TN_OK ? work(proxy, &exchange, data) : status;
  if (status == TN_OK) {
    catch_up(proxy, &exchange);
  } else if (status == TN_WORKER_LOST) {
    struct saved_error error;
    error_save(&error);
    *out_may_retry = !exchange.was_taken && !worker->has_hung;
    lock(&proxy->setup_lock);
    bury_if_ended(proxy);
    unlock(&proxy->setup_lock);
    (void)fail(status, "the worker of '%s' %s", proxy->name, error.message);
  }
  exchange_end(&exchange);
  return status;
}

tn_status proxy_ask(struct proxy *proxy, const tn_call *call, proxy_work *work, void *data) {
  tn_status status = TN_OK;
  bool may_retry = true;
  for (int attempt = 0; may_retry && attempt < MOST_ATTEMPTS; attempt++) {
    may_retry = false;
    status = try_once(proxy, call, work, data, &may_retry);
  }
  return status;
}

void proxy_forget(struct proxy *proxy, uint64_t serial, uint64_t id) {
  struct worker *worker = current_worker(proxy);
  if (worker && worker->serial == serial) {
    worker_forget(worker, id);
  }
  worker_release(worker);
}

pid_t proxy_process(struct proxy *proxy) {
  struct worker *worker = current_worker(proxy);
  const pid_t id = worker && !atomic_load(&worker->has_ended) ? worker->id : 0;
  worker_release(worker);
  return id;
}

void proxy_stop_worker(struct proxy *proxy) {
  struct worker *worker = current_worker(proxy);
  if (!worker) {
    return;
  }
  struct saved_error error;
  struct exchange exchange;
  error_save(&error);
  if (exchange_begin(&exchange, worker) == TN_OK) {
    exchange.timeout_ms = (uint64_t)flag_host(proxy->runtime, FLAG_DRAIN_TIMEOUT);
    (void)exchange_request(&exchange);
    (void)exchange_ask(&exchange, ASK_STOP);
  }
  exchange_end(&exchange);
  set_worker(proxy, NULL);
  error_restore(&error);
}
