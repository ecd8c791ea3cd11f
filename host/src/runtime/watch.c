// Hears of changes in a folder through inotify, and passes them to folder_sync.c.
#include "loader/folder.h"
#include "runtime/folder_sync.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/timerfd.h>
#include <unistd.h>

// Linkers and installers delete a file and then write it anew. That is a replacement, so a deleted
// file gets this long to come back.
enum { DELETION_GRACE_NS = 200000000 };

enum { NOTIFY, TIMER, STOP, POLL, DESCRIPTORS };

struct tn_watch {
  struct folder_sync sync;
  int descriptors[DESCRIPTORS];
  int following;        // inotify's number for the folder; -1 while that is gone
  pthread_mutex_t lock; // one poll at a time
  pthread_t thread;
  pid_t thread_process; // 0 without a thread
  atomic_bool stopping;
};

static void sweep_soon(tn_watch *watch) {
  const struct itimerspec soon = {.it_value.tv_nsec = DELETION_GRACE_NS};
  (void)timerfd_settime(watch->descriptors[TIMER], 0, &soon, NULL);
}

static bool follow_folder(tn_watch *watch) {
  watch->following = inotify_add_watch(watch->descriptors[NOTIFY], watch->sync.folder,
                                       IN_ONLYDIR | IN_CLOSE_WRITE | IN_MOVE | IN_CREATE |
                                           IN_DELETE | IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF);
  return watch->following >= 0;
}

// A folder that was deleted or moved away is looked for until it is there again.
static tn_status on_timer(tn_watch *watch) {
  if (watch->following < 0 && follow_folder(watch)) {
    TN_TRY(folder_sync_scan(&watch->sync));
  } else if (watch->following < 0) {
    sweep_soon(watch);
  }
  return folder_sync_sweep(&watch->sync);
}

static tn_status handle(tn_watch *watch, const struct inotify_event *event) {
  if (event->mask & IN_Q_OVERFLOW) {
    TN_TRY(folder_sync_sweep(&watch->sync));
    return folder_sync_scan(&watch->sync);
  }
  if (event->wd != watch->following) {
    return TN_OK;
  }
  if (event->mask & (IN_DELETE_SELF | IN_MOVE_SELF)) {
    (void)inotify_rm_watch(watch->descriptors[NOTIFY], watch->following);
    watch->following = -1;
  }
  if (event->len == 0 || (event->mask & (IN_DELETE | IN_MOVED_FROM))) {
    sweep_soon(watch);
    return TN_OK;
  }
  if ((event->mask & (IN_CLOSE_WRITE | IN_MOVED_TO)) ||
      ((event->mask & IN_CREATE) && folder_sync_is_link(&watch->sync, event->name))) {
    return folder_sync_file_arrived(&watch->sync, event->name);
  }
  return event->mask & IN_ATTRIB ? folder_sync_mode_changed(&watch->sync, event->name) : TN_OK;
}

static tn_status handle_all(tn_watch *watch) {
  _Alignas(struct inotify_event) char events[4096];
  tn_status status = TN_OK;
  while (!atomic_load(&watch->stopping)) {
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
  uint64_t expirations = 0;
  if (read(watch->descriptors[TIMER], &expirations, sizeof expirations) > 0) {
    TN_TRY(on_timer(watch));
  }
  return status;
}

tn_status tn_watch_poll(tn_watch *watch, int32_t timeout_ms) {
  REQUIRE(watch && timeout_ms >= -1);
  struct epoll_event ready;
  if (epoll_wait(watch->descriptors[POLL], &ready, 1, timeout_ms) < 0 && errno != EINTR) {
    return fail(TN_IO_ERROR, "cannot wait for changes in %s: %s", watch->sync.folder,
                system_error());
  }
  TN_TRY(require_open(watch->sync.runtime));
  lock(&watch->lock);
  const tn_status status = handle_all(watch);
  unlock(&watch->lock);
  return status;
}

static void *run(void *data) {
  tn_watch *watch = data;
  tn_status status = TN_OK;
  while (!atomic_load(&watch->stopping) && status != TN_WRONG_STATE && status != TN_IO_ERROR) {
    status = tn_watch_poll(watch, -1);
    if (status != TN_OK && status != TN_WRONG_STATE) {
      log_message(watch->sync.runtime, TN_LOG_WARNING, "watching %s: %s", watch->sync.folder,
                  tn_last_error());
    }
  }
  return NULL;
}

// The application's signals are not for this thread.
static tn_status start_thread(tn_watch *watch) {
  sigset_t all;
  sigset_t before;
  (void)sigfillset(&all);
  (void)pthread_sigmask(SIG_SETMASK, &all, &before);
  const int error = pthread_create(&watch->thread, NULL, run, watch);
  (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
  watch->thread_process = error ? 0 : getpid();
  return error ? fail(TN_FAILED, "cannot start a thread: %s", strerror(error)) : TN_OK;
}

static tn_status start(tn_watch *watch, const char *folder, uint32_t flags) {
  int *descriptors = watch->descriptors;
  descriptors[NOTIFY] = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  descriptors[TIMER] = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
  descriptors[STOP] = eventfd(0, EFD_CLOEXEC);
  descriptors[POLL] = epoll_create1(EPOLL_CLOEXEC);
  bool ready =
      descriptors[NOTIFY] >= 0 && realpath(folder, watch->sync.folder) && follow_folder(watch);
  for (int i = 0; ready && i < POLL; i++) {
    ready = epoll_ctl(descriptors[POLL], EPOLL_CTL_ADD, descriptors[i],
                      &(struct epoll_event){.events = EPOLLIN}) == 0;
  }
  if (!ready) {
    return fail(errno == ENOENT ? TN_NOT_FOUND : TN_IO_ERROR, "%s", system_error());
  }
  TN_TRY(require_protected(watch->sync.folder));
  TN_TRY(folder_sync_scan(&watch->sync));
  return flags & TN_WATCH_THREAD ? start_thread(watch) : TN_OK;
}

tn_status tn_watch_create(tn_runtime *runtime, const char *folder, uint32_t flags,
                          void (*report)(const tn_watch_event *event), void *data,
                          tn_watch **out_watch) {
  REQUIRE(runtime && folder && out_watch && (flags & ~(uint32_t)TN_WATCH_THREAD) == 0);
  TN_TRY(require_open(runtime));
  tn_watch *watch = NEW(runtime, tn_watch);
  if (!watch) {
    return out_of_memory();
  }
  watch->sync.runtime = runtime_hold(runtime);
  watch->sync.report = report;
  watch->sync.data = data;
  lock_init(&watch->lock);
  const tn_status status = start(watch, folder, flags);
  if (status != TN_OK) {
    tn_watch_release(watch);
    return fail_within(status, "cannot watch %s", folder);
  }
  *out_watch = watch;
  return TN_OK;
}

int tn_watch_descriptor(const tn_watch *watch) {
  return watch ? watch->descriptors[POLL] : -1;
}

void tn_watch_release(tn_watch *watch) {
  if (!watch) {
    return;
  }
  tn_runtime *runtime = watch->sync.runtime;
  if (watch->thread_process == getpid()) { // a forked child has no such thread
    atomic_store(&watch->stopping, true);
    (void)eventfd_write(watch->descriptors[STOP], 1);
    (void)pthread_join(watch->thread, NULL);
  }
  for (int i = 0; i < DESCRIPTORS; i++) {
    (void)(watch->descriptors[i] >= 0 && close(watch->descriptors[i]));
  }
  DELETE(runtime, watch->sync.files.items);
  DELETE(runtime, watch);
  runtime_drop(runtime);
}
