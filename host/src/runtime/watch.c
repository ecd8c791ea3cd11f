// Finds out that a folder has changed, and passes that to folder_sync.c.
//
// inotify tells at once of most changes. A rescan each second finds the rest: those that another
// machine makes, or that change what the folder's path means. It serves alone where inotify cannot.
#include "base/clock.h"
#include "base/reclaim.h"
#include "base/thread.h"
#include "loader/folder.h"
#include "runtime/folder_sync.h"
#include "runtime/trials.h"

#include <descriptor.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/timerfd.h>

// Linkers and installers delete a file and then write it anew. That is a replacement, so a deleted
// file gets this long to come back.
#define DELETION_GRACE (200 * MILLISECOND)
#define RESCAN_EVERY SECOND

enum { SWEEP_TIMER, RESCAN_TIMER, STOP, TRIAL_NEWS, POLL, NOTIFY, DESCRIPTORS };

struct tn_watch {
  struct folder_sync sync;
  struct arena arena;
  tn_trial_policy policy;
  int descriptors[DESCRIPTORS];
  int following;            // inotify's number for the folder, or -1
  pthread_mutex_t lock;     // one poll at a time
  _Atomic uintptr_t poller; // the thread that has it, and so the one that `report` runs on
  bool is_released;         // by `report`: that thread frees it
  pthread_t thread;
  pid_t thread_process; // 0 without a thread
};

static void set_timer(int timer, uint64_t first, uint64_t every) {
  const struct itimerspec times = {clock_span(every), clock_span(first)};
  (void)timerfd_settime(timer, 0, &times, NULL);
}

// Of a timer or an eventfd.
static bool has_fired(int counter) {
  uint64_t count = 0;
  return read(counter, &count, sizeof count) > 0;
}

static void sweep_soon(tn_watch *watch) {
  set_timer(watch->descriptors[SWEEP_TIMER], DELETION_GRACE, 0);
}

static bool listen_to(tn_watch *watch, int descriptor) {
  return descriptor >= 0 && epoll_ctl(watch->descriptors[POLL], EPOLL_CTL_ADD, descriptor,
                                      &(struct epoll_event){.events = EPOLLIN}) == 0;
}

// Points inotify at what the path means now. True if that is another folder than before.
static bool follow_folder(tn_watch *watch) {
  int *notify = &watch->descriptors[NOTIFY];
  if (*notify < 0) {
    *notify = descriptor_lift(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    if (!listen_to(watch, *notify)) {
      descriptor_close(notify);
      return false;
    }
  }
  const int before = watch->following;
  watch->following =
      inotify_add_watch(*notify, watch->sync.folder,
                        IN_ONLYDIR | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVE | IN_CREATE | IN_DELETE |
                            IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF);
  if (before >= 0 && watch->following != before) {
    (void)inotify_rm_watch(*notify, before);
  }
  return watch->following >= 0 && watch->following != before;
}

// A file that takes a missing one's place must be seen first, or their plugin would have a gap.
static tn_status sweep(tn_watch *watch) {
  if (follow_folder(watch) || folder_sync_misses_a_file(&watch->sync)) {
    const tn_status status = folder_sync_scan(&watch->sync);
    if (status == TN_OUT_OF_MEMORY) {
      return status;
    }
  }
  return folder_sync_sweep(&watch->sync);
}

static tn_status rescan(tn_watch *watch) {
  reclaim_collect(watch->sync.runtime); // what was waiting for a long call
  if (follow_folder(watch) || folder_sync_misses_a_file(&watch->sync)) {
    sweep_soon(watch);
  }
  return folder_sync_rescan(&watch->sync);
}

static tn_status handle(tn_watch *watch, const struct inotify_event *event) {
  if (event->mask & IN_Q_OVERFLOW) {
    sweep_soon(watch);
    return folder_sync_scan(&watch->sync);
  }
  if (event->wd != watch->following) {
    return TN_OK;
  }
  if (event->len == 0 || (event->mask & (IN_DELETE | IN_MOVED_FROM))) {
    sweep_soon(watch);
    return TN_OK;
  }
  if ((event->mask & (IN_CLOSE_WRITE | IN_MOVED_TO)) ||
      ((event->mask & IN_CREATE) && folder_sync_is_link(&watch->sync, event->name))) {
    return folder_sync_file_arrived(&watch->sync, event->name);
  }
  if (event->mask & IN_MODIFY) {
    return folder_sync_file_changing(&watch->sync, event->name);
  }
  return event->mask & IN_ATTRIB ? folder_sync_mode_changed(&watch->sync, event->name) : TN_OK;
}

static tn_status handle_all(tn_watch *watch) {
  _Alignas(struct inotify_event) char events[4096];
  tn_status status = TN_OK;
  while (!atomic_load(&watch->sync.stopping)) {
    const ssize_t size = read(watch->descriptors[NOTIFY], events, sizeof events);
    if (size <= 0) {
      break;
    }
    for (const char *at = events; at < events + size;) {
      const struct inotify_event *event = (const struct inotify_event *)at;
      const tn_status handled = handle(watch, event);
      status = handled != TN_OK ? handled : status;
      at += sizeof *event + event->len;
    }
  }
  if (has_fired(watch->descriptors[TRIAL_NEWS])) {
    folder_sync_hear_trials(&watch->sync);
  }
  if (has_fired(watch->descriptors[SWEEP_TIMER])) {
    TN_TRY(sweep(watch));
  }
  if (has_fired(watch->descriptors[RESCAN_TIMER])) {
    TN_TRY(rescan(watch));
  }
  return status;
}

static void destroy(tn_watch *watch) {
  tn_runtime *runtime = watch->sync.runtime;
  atomic_store(&watch->sync.stopping, true);
  folder_sync_end_trials(&watch->sync);
  arena_free(&watch->arena);
  for (int i = 0; i < DESCRIPTORS; i++) {
    descriptor_close(&watch->descriptors[i]);
  }
  DELETE(runtime, watch->sync.files.items);
  DELETE(runtime, watch);
  runtime_drop(runtime);
}

// What one round of polling came to.
struct round {
  bool has_news;     // more than a rescan that found nothing
  bool must_destroy; // `report` has released it, and it has no thread to do that
};

static tn_status poll_once(tn_watch *watch, int timeout_ms, struct round *out_round) {
  struct epoll_event ready;
  const int count = epoll_wait(watch->descriptors[POLL], &ready, 1, timeout_ms);
  *out_round = (struct round){.has_news = count <= 0};
  if (count < 0 && errno != EINTR) {
    return fail(TN_IO_ERROR, "cannot wait for changes in %s: %s", watch->sync.folder,
                system_error());
  }
  TN_TRY(require_open(watch->sync.runtime));
  lock(&watch->lock);
  atomic_store(&watch->poller, this_thread());
  const uint64_t changes = watch->sync.changes;
  const tn_status status = handle_all(watch);
  out_round->has_news |= watch->sync.changes != changes;
  out_round->must_destroy = watch->is_released && watch->thread_process != getpid();
  out_round->has_news |= watch->is_released;
  atomic_store(&watch->poller, 0);
  unlock(&watch->lock);
  return status;
}

static bool is_inside_report(const tn_watch *watch) {
  return atomic_load(&watch->poller) == this_thread();
}

tn_status tn_watch_poll(tn_watch *watch, int32_t timeout_ms) {
  REQUIRE(watch && timeout_ms >= -1);
  if (is_inside_report(watch)) {
    return fail(TN_WRONG_STATE, "a watcher cannot be polled from its own `report`");
  }
  const uint64_t start = clock_ns();
  struct round round = {0};
  tn_status status = TN_OK;
  for (int64_t left = timeout_ms; status == TN_OK && !round.has_news;) {
    status = poll_once(watch, (int)left, &round);
    if (timeout_ms >= 0) {
      left = timeout_ms - (int64_t)((clock_ns() - start) / MILLISECOND);
      round.has_news |= left <= 0;
    }
  }
  if (round.must_destroy) {
    destroy(watch);
  }
  return status;
}

static void *run(void *data) {
  tn_watch *watch = data;
  struct round round = {0};
  tn_status status = TN_OK;
  while (!atomic_load(&watch->sync.stopping) && status != TN_WRONG_STATE) {
    status = poll_once(watch, -1, &round);
    if (status != TN_OK && status != TN_WRONG_STATE) {
      log_message(watch->sync.runtime, TN_LOG_WARNING, "watching %s: %s", watch->sync.folder,
                  tn_last_error());
    }
    if (status != TN_OK && round.has_news) { // it cannot wait, and must not spin
      clock_back_off(0);
    }
  }
  lock(&watch->lock);
  const bool is_released = watch->is_released;
  unlock(&watch->lock);
  if (is_released) {
    (void)pthread_detach(pthread_self());
    destroy(watch);
  }
  return NULL;
}

static tn_status start_thread(tn_watch *watch) {
  watch->thread_process = getpid();
  const int error = thread_start(&watch->thread, run, watch);
  if (error != 0) {
    watch->thread_process = 0;
    return fail(TN_FAILED, "cannot start a thread: %s", strerror(error));
  }
  return TN_OK;
}

static tn_status take_policy(tn_watch *watch, const tn_trial_policy *policy) {
  TN_TRY(trial_policy_read(watch->sync.runtime, policy, &watch->arena, &watch->policy));
  watch->sync.isolates |= (watch->policy.flags & TN_TRIAL_ISOLATE) != 0;
  watch->policy.flags |= watch->sync.isolates ? TN_TRIAL_ISOLATE : 0;
  watch->sync.policy = &watch->policy;
  return TN_OK;
}

static tn_status start(tn_watch *watch, const char *folder, uint32_t flags,
                       const tn_trial_policy *policy) {
  int *descriptors = watch->descriptors;
  for (int i = SWEEP_TIMER; i <= RESCAN_TIMER; i++) {
    descriptors[i] = descriptor_lift(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
  }
  descriptors[STOP] = descriptor_lift(eventfd(0, EFD_CLOEXEC));
  descriptors[TRIAL_NEWS] = descriptor_lift(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  watch->sync.trial_news = descriptors[TRIAL_NEWS];
  descriptors[POLL] = descriptor_lift(epoll_create1(EPOLL_CLOEXEC));
  descriptors[NOTIFY] = watch->following = -1;
  bool ready = descriptors[POLL] >= 0 && path_from_root(folder, watch->sync.folder);
  for (int i = 0; ready && i < POLL; i++) {
    ready = listen_to(watch, descriptors[i]);
  }
  if (!ready) {
    return fail(TN_IO_ERROR, "%s", system_error());
  }
  for (size_t end = strlen(watch->sync.folder); end > 1 && watch->sync.folder[end - 1] == '/';) {
    watch->sync.folder[--end] = '\0';
  }
  (void)follow_folder(watch);
  set_timer(descriptors[RESCAN_TIMER], RESCAN_EVERY, RESCAN_EVERY);
  TN_TRY(policy ? take_policy(watch, policy) : TN_OK);
  TN_TRY(require_protected(watch->sync.folder));
  TN_TRY(folder_sync_scan(&watch->sync));
  return flags & TN_WATCH_THREAD ? start_thread(watch) : TN_OK;
}

enum { KNOWN_FLAGS = TN_WATCH_THREAD | TN_WATCH_ISOLATE };

// Without a policy there are no trials.
static tn_status create(tn_runtime *runtime, const char *folder, uint32_t flags,
                        const tn_trial_policy *policy, void (*report)(const tn_watch_event *event),
                        void *data, tn_watch **out_watch) {
  TN_TRY(require_open(runtime));
  if (!*folder) {
    return fail(TN_NOT_FOUND, "cannot watch a folder without a name");
  }
  tn_watch *watch = NEW(runtime, tn_watch);
  if (!watch) {
    return out_of_memory();
  }
  watch->sync.runtime = runtime_hold(runtime);
  watch->sync.report = report;
  watch->sync.data = data;
  watch->sync.isolates = flags & TN_WATCH_ISOLATE;
  watch->arena = arena_make(&runtime->platform);
  lock_init(&watch->lock);
  lock(&watch->lock); // its thread must not report before the caller has the watcher
  const tn_status status = start(watch, folder, flags, policy);
  if (status == TN_OK) {
    *out_watch = watch;
  }
  unlock(&watch->lock);
  if (status != TN_OK) {
    destroy(watch);
    return fail_within(status, "cannot watch %s", folder);
  }
  return TN_OK;
}

tn_status tn_watch_create(tn_runtime *runtime, const char *folder, uint32_t flags,
                          void (*report)(const tn_watch_event *event), void *data,
                          tn_watch **out_watch) {
  REQUIRE(runtime && folder && out_watch && (flags & ~(uint32_t)KNOWN_FLAGS) == 0);
  return create(runtime, folder, flags, NULL, report, data, out_watch);
}

tn_status tn_watch_create_with_trials(tn_runtime *runtime, const char *folder, uint32_t flags,
                                      const tn_trial_policy *policy,
                                      void (*report)(const tn_watch_event *event), void *data,
                                      tn_watch **out_watch) {
  REQUIRE(runtime && folder && out_watch && (flags & ~(uint32_t)KNOWN_FLAGS) == 0);
  const tn_trial_policy defaults = {.size = sizeof defaults};
  return create(runtime, folder, flags, policy ? policy : &defaults, report, data, out_watch);
}

int tn_watch_descriptor(const tn_watch *watch) {
  return watch ? watch->descriptors[POLL] : -1;
}

void tn_watch_release(tn_watch *watch) {
  if (!watch) {
    return;
  }
  const bool has_thread = watch->thread_process == getpid(); // a forked child has no such thread
  atomic_store(&watch->sync.stopping, true);
  if (has_thread) {
    (void)eventfd_write(watch->descriptors[STOP], 1);
  }
  if (is_inside_report(watch)) {
    watch->is_released = true;
    return;
  }
  if (has_thread) {
    (void)pthread_join(watch->thread, NULL);
  }
  destroy(watch);
}
