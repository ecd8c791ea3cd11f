// One candidate's trial.
#ifndef TRIAL_TRIAL_H
#define TRIAL_TRIAL_H

#include "base/list.h"
#include "loader/image.h"
#include "trial/sampler.h"

#include <tenon/trial.h>

struct trial;

// A plugin in service. The descriptor is the holder's to close.
struct plugin_copy {
  const char *name, *path;
  int descriptor;
  bool is_isolated;
};

// What a trial needs of the runtime's layer, which lies above it.
struct trial_host {
  // It changes with the plugins in service, and with the flags.
  uint64_t (*fingerprint)(tn_runtime *runtime);
  // Of the plugin of that name; 0 if there is none.
  uint64_t (*load_number)(tn_runtime *runtime, const char *name);
  // In the order of their loading. There may be some to close after a failure too.
  tn_status (*copy_plugins)(tn_runtime *runtime, struct arena *arena,
                            struct plugin_copy **out_plugins, size_t *out_count);
  tn_status (*promote)(struct trial *trial);
  void (*note_rejection)(struct trial *trial, const char *reason);
};

// How a trial stands. Only its own thread writes it, until it has passed.
struct standing {
  uint32_t state;
  bool is_starting, is_reported;
  uint64_t agreed, unreached, left_out;
  double speedup;
  char reason[ERROR_SIZE / 2];
  char case_folder[ERROR_SIZE];
};

// A trial has a thread, which does all the talking to its worker. It is counted: by the runtime's
// list, by that thread, and by its observer.
struct trial {
  struct link link;
  atomic_uint refs;
  tn_runtime *runtime;
  const struct trial_host *host;
  uint64_t id;
  pid_t owner; // a forked child has no such thread
  struct arena arena;
  struct image image;
  const char *name;
  tn_trial_policy policy; // with its defaults
  uint64_t incumbent;     // the load number of the plugin that it is judged against, or 0

  // For a watched folder's.
  bool is_watched, has_replaced;
  int news; // an eventfd that hears of each state, or -1

  pthread_t thread;
  int wake;
  atomic_bool is_stopping;
  struct sampler sampler;
  uint64_t observer;

  pthread_mutex_t lock; // guards the rest
  pthread_cond_t has_changed;
  struct standing standing;
  bool is_being_promoted;
};

// Checks a policy, which may be null, and fills in its defaults. Its folder goes into the arena.
tn_status trial_policy_read(tn_runtime *runtime, const tn_trial_policy *given, struct arena *arena,
                            tn_trial_policy *out_policy);

// Copies the image. The caller has the one reference.
tn_status trial_create(tn_runtime *runtime, const struct trial_host *host,
                       const struct image *image, const tn_trial_policy *policy,
                       struct trial **out_trial);
tn_status trial_begin(struct trial *trial);
// Once, after it has begun. Waits for its thread, unless this is that.
void trial_stop(struct trial *trial);
void trial_release(struct trial *trial);

static inline struct trial *trial_retain(struct trial *trial) {
  atomic_fetch_add(&trial->refs, 1);
  return trial;
}

void trial_list(struct trial *trial, tn_list *list);
tn_status trial_wait(struct trial *trial, int32_t timeout_ms);
tn_status trial_promote(struct trial *trial);

// For conduct.c, which is the thread's own work. That ends with a state other than waiting, unless
// the trial is stopped.
void trial_conduct(struct trial *trial, struct standing *standing);
void trial_publish(struct trial *trial, const struct standing *standing);

#endif
