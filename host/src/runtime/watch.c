// Follows a folder with inotify, and keeps the runtime's plugins as its files are.
#include "loader/folder.h"
#include "runtime/install.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/timerfd.h>
#include <tenon/plugins.h>
#include <unistd.h>

// Linkers and installers delete a file and then write it anew. That is a replacement, so a deleted
// file gets this long to come back.
enum { DELETION_GRACE_NS = 200000000 };

enum { NOTIFY, TIMER, STOP, POLL, DESCRIPTORS };

struct seen {
  char name[NAME_MAX + 1];
  const char *plugin;    // the one that this file has loaded, or null
  const char *waits_for; // the one that it holds, and that another file has loaded
  struct stat identity;
  bool refused, lacks_library;
};

struct tn_watch {
  tn_runtime *runtime;
  void (*report)(const tn_watch_event *event);
  void *data;
  int descriptors[DESCRIPTORS];
  int following;        // inotify's number for the folder; -1 while that is gone
  pthread_mutex_t lock; // one poll at a time
  VECTOR(struct seen) files;
  pthread_t thread;
  pid_t thread_process; // 0 without a thread
  atomic_bool stopping;
  char folder[PATH_MAX];
};

struct path {
  char text[PATH_MAX + NAME_MAX + 2];
};

static struct path path_of(const tn_watch *watch, const char *name) {
  struct path path;
  (void)snprintf(path.text, sizeof path.text, "%s/%s", watch->folder, name);
  return path;
}

static void tell(const tn_watch *watch, uint32_t outcome, const char *path, const char *plugin) {
  struct saved_error reason = {0};
  if (outcome == TN_WATCH_EVENT_REFUSED) {
    error_save(&reason); // the callback may call Tenon in turn
  }
  if (watch->report && require_open(watch->runtime) == TN_OK) {
    watch->report(&(tn_watch_event){sizeof(tn_watch_event), outcome, path, plugin, reason.message,
                                    watch->data});
  } else if (!watch->report && outcome == TN_WATCH_EVENT_REFUSED) {
    log_message(watch->runtime, TN_LOG_WARNING, "%s", reason.message);
  }
}

static struct seen *find(tn_watch *watch, const char *name) {
  for (size_t i = 0; i < watch->files.count; i++) {
    if (strcmp(watch->files.items[i].name, name) == 0) {
      return &watch->files.items[i];
    }
  }
  return NULL;
}

static void unload(tn_watch *watch, const char *path, const char *plugin) {
  const tn_status status = plugin ? tn_plugin_unload(watch->runtime, plugin) : TN_NOT_FOUND;
  if (status != TN_NOT_FOUND) {
    tell(watch, status == TN_OK ? TN_WATCH_EVENT_UNLOADED : TN_WATCH_EVENT_REFUSED, path, plugin);
  }
}

// Makes `file` the one that stands for a plugin. One that was only renamed takes it over.
static void take_ownership(tn_watch *watch, struct seen *file, const char *plugin,
                           bool from_others) {
  for (struct seen *other = watch->files.items; other < watch->files.items + watch->files.count;
       other++) {
    if (other != file && other->plugin == plugin) {
      if (!from_others) {
        return;
      }
      other->plugin = NULL;
    }
  }
  file->plugin = plugin;
}

static tn_status load(tn_watch *watch, const char *name) {
  const struct path path = path_of(watch, name);
  struct seen *file = find(watch, name);
  struct stat identity;
  if (stat(path.text, &identity) != 0 || !S_ISREG(identity.st_mode)) {
    return TN_OK;
  }
  if (!file) {
    if (!vector_push(&watch->runtime->platform, &watch->files, (struct seen){0})) {
      return out_of_memory();
    }
    file = &watch->files.items[watch->files.count - 1];
    (void)snprintf(file->name, sizeof file->name, "%s", name);
  }
  const char *before = file->plugin;
  struct install request = {
      .mode = INSTALL_REPLACE, .path = path.text, .watched = true, .owned = before};
  file->identity = identity;
  file->refused = install(watch->runtime, &request) != TN_OK;
  file->waits_for = request.shadowed || request.already_loaded ? request.name : NULL;
  file->lacks_library = request.lacks_library;
  if (file->refused) {
    if (!request.is_library || before) {
      tell(watch, TN_WATCH_EVENT_REFUSED, path.text, request.name);
    }
    return TN_OK;
  }
  take_ownership(watch, file, request.name, !request.already_loaded);
  if (!request.already_loaded) {
    tell(watch, request.replaced ? TN_WATCH_EVENT_REPLACED : TN_WATCH_EVENT_LOADED, path.text,
         request.name);
  }
  if (before != file->plugin) {
    unload(watch, path.text, before); // the file now holds a plugin of another name
  }
  return TN_OK;
}

// Loads the files that are new or changed.
static tn_status scan(tn_watch *watch) {
  struct arena arena = arena_make(&watch->runtime->platform);
  const char **paths = NULL;
  tn_status status = folder_list(watch->folder, &arena, &paths);
  for (; status == TN_OK && *paths; paths++) {
    const char *name = strrchr(*paths, '/') + 1;
    const struct seen *file = find(watch, name);
    struct stat identity;
    if (!file || (stat(*paths, &identity) == 0 && !same_contents(&identity, &file->identity))) {
      status = load(watch, name);
    }
  }
  arena_free(&arena);
  return status;
}

static bool is_gone(const tn_watch *watch, const struct seen *file) {
  return access(path_of(watch, file->name).text, F_OK) != 0;
}

// A file that was passed over for a deleted one's plugin takes its place, without a gap.
static tn_status promote(tn_watch *watch, const char *plugin) {
  for (size_t i = 0; plugin && i < watch->files.count; i++) {
    const struct seen file = watch->files.items[i];
    if (file.waits_for == plugin && !is_gone(watch, &file)) {
      return load(watch, file.name);
    }
  }
  return TN_OK;
}

// Unloads what is gone.
static tn_status sweep(tn_watch *watch) {
  for (size_t i = watch->files.count; i-- > 0;) {
    if (is_gone(watch, &watch->files.items[i])) {
      TN_TRY(promote(watch, watch->files.items[i].plugin));
      const struct seen file = watch->files.items[i];
      const struct path path = path_of(watch, file.name);
      watch->files.items[i] = watch->files.items[--watch->files.count];
      record_remove(watch->runtime, path.text);
      unload(watch, path.text, file.plugin);
    }
  }
  return TN_OK;
}

// A link is whole as soon as it exists. Any other new file is still being written.
static bool is_link(const tn_watch *watch, const char *name) {
  struct stat status;
  return lstat(path_of(watch, name).text, &status) == 0 &&
         (S_ISLNK(status.st_mode) || status.st_nlink > 1);
}

// Another file has arrived, which may be a library that was missing, or the target of a link.
static tn_status load_dependents(tn_watch *watch, const char *arrived) {
  for (size_t i = 0; i < watch->files.count; i++) {
    const struct seen file = watch->files.items[i];
    struct stat now;
    const bool changed = is_link(watch, file.name) &&
                         stat(path_of(watch, file.name).text, &now) == 0 &&
                         !same_contents(&now, &file.identity);
    if (strcmp(file.name, arrived) != 0 &&
        (changed || (file.lacks_library && strstr(arrived, ".so")))) {
      TN_TRY(load(watch, file.name));
    }
  }
  return TN_OK;
}

static void sweep_soon(tn_watch *watch) {
  const struct itimerspec soon = {.it_value.tv_nsec = DELETION_GRACE_NS};
  (void)timerfd_settime(watch->descriptors[TIMER], 0, &soon, NULL);
}

static bool follow_folder(tn_watch *watch) {
  watch->following = inotify_add_watch(watch->descriptors[NOTIFY], watch->folder,
                                       IN_ONLYDIR | IN_CLOSE_WRITE | IN_MOVE | IN_CREATE |
                                           IN_DELETE | IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF);
  return watch->following >= 0;
}

// A folder that was deleted or moved away is looked for until it is there again.
static tn_status on_timer(tn_watch *watch) {
  if (watch->following < 0 && follow_folder(watch)) {
    TN_TRY(scan(watch));
  } else if (watch->following < 0) {
    sweep_soon(watch);
  }
  return sweep(watch);
}

static tn_status handle(tn_watch *watch, const struct inotify_event *event) {
  if (event->mask & IN_Q_OVERFLOW) {
    TN_TRY(sweep(watch));
    return scan(watch);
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
  const struct seen *file = find(watch, event->name);
  struct stat now;
  // A chmod may cure a refusal.
  const bool cured = (event->mask & IN_ATTRIB) && file && file->refused &&
                     stat(path_of(watch, event->name).text, &now) == 0 &&
                     same_contents(&now, &file->identity) && now.st_mode != file->identity.st_mode;
  const bool complete = (event->mask & (IN_CLOSE_WRITE | IN_MOVED_TO)) ||
                        ((event->mask & IN_CREATE) && is_link(watch, event->name));
  TN_TRY((complete || cured) && is_plugin_name(event->name) ? load(watch, event->name) : TN_OK);
  return complete ? load_dependents(watch, event->name) : TN_OK;
}

static tn_status handle_all(tn_watch *watch) {
  _Alignas(struct inotify_event) char events[4096];
  tn_status status = TN_OK;
  for (ssize_t size = 0; !atomic_load(&watch->stopping) &&
                         (size = read(watch->descriptors[NOTIFY], events, sizeof events)) > 0;) {
    for (const char *at = events; at < events + size;) {
      const struct inotify_event *event = (const struct inotify_event *)at;
      const tn_status handled = handle(watch, event);
      status = handled != TN_OK ? handled : status;
      at += sizeof *event + event->len;
    }
  }
  uint64_t expirations = 0;
  TN_TRY(read(watch->descriptors[TIMER], &expirations, sizeof expirations) > 0 ? on_timer(watch)
                                                                               : TN_OK);
  return status;
}

tn_status tn_watch_poll(tn_watch *watch, int32_t timeout_ms) {
  REQUIRE(watch);
  struct epoll_event ready;
  if (epoll_wait(watch->descriptors[POLL], &ready, 1, timeout_ms) < 0 && errno != EINTR) {
    return fail(TN_IO_ERROR, "cannot wait for changes in %s: %s", watch->folder, system_error());
  }
  TN_TRY(require_open(watch->runtime));
  lock(&watch->lock);
  const tn_status status = handle_all(watch);
  unlock(&watch->lock);
  return status;
}

static void *run(void *data) {
  tn_watch *watch = data;
  for (tn_status status = TN_OK;
       !atomic_load(&watch->stopping) && status != TN_WRONG_STATE && status != TN_IO_ERROR;) {
    status = tn_watch_poll(watch, -1);
    if (status != TN_OK && status != TN_WRONG_STATE) {
      log_message(watch->runtime, TN_LOG_WARNING, "watching %s: %s", watch->folder,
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
  bool ready = descriptors[NOTIFY] >= 0 && realpath(folder, watch->folder) && follow_folder(watch);
  for (int i = 0; ready && i < POLL; i++) {
    ready = epoll_ctl(descriptors[POLL], EPOLL_CTL_ADD, descriptors[i],
                      &(struct epoll_event){.events = EPOLLIN}) == 0;
  }
  if (!ready) {
    return fail(errno == ENOENT ? TN_NOT_FOUND : TN_IO_ERROR, "%s", system_error());
  }
  TN_TRY(require_protected(watch->folder));
  TN_TRY(scan(watch));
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
  watch->runtime = runtime_hold(runtime);
  watch->report = report;
  watch->data = data;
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
  tn_runtime *runtime = watch->runtime;
  if (watch->thread_process == getpid()) { // a forked child has no such thread
    atomic_store(&watch->stopping, true);
    (void)eventfd_write(watch->descriptors[STOP], 1);
    (void)pthread_join(watch->thread, NULL);
  }
  for (int i = 0; i < DESCRIPTORS; i++) {
    (void)(watch->descriptors[i] >= 0 && close(watch->descriptors[i]));
  }
  DELETE(runtime, watch->files.items);
  DELETE(runtime, watch);
  runtime_drop(runtime);
}
