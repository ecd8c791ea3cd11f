// The life of a trial: its thread, its state, and who hears of that.
#include "trial/trial.h"

#include "base/atom.h"
#include "base/clock.h"
#include "base/thread.h"
#include "loader/folder.h"

#include <descriptor.h>
#include <limits.h>
#include <sized.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <tenon/plugins.h>

#define DEFAULT_SAMPLE_RATE 0.02
#define DEFAULT_SPEEDUP 0.95
enum { DEFAULT_SAMPLES = 16, DEFAULT_TIMEOUT_MS = 10000, DEFAULT_SAMPLE_BYTES = 64 << 20 };

static bool is_within(double value, double most) {
  return value >= 0 && value <= most;
}

tn_status trial_policy_read(tn_runtime *runtime, const tn_trial_policy *given, struct arena *arena,
                            tn_trial_policy *out_policy) {
  tn_trial_policy policy = {.size = sizeof policy};
  if (given && (!sized_read(&policy, sizeof policy, given) ||
                (policy.flags & ~(uint32_t)(TN_TRIAL_MANUAL | TN_TRIAL_ISOLATE)))) {
    return invalid("the trial's policy has a wrong size, or unknown flags");
  }
  if (!is_within(policy.sample_rate, 1) || !is_within(policy.tolerance, 1) ||
      !is_within(policy.speedup, 1e6)) {
    return invalid("a trial's sample rate and tolerance are from 0 to 1, and its speed-up is a "
                   "positive factor");
  }
  policy.sample_rate = policy.sample_rate > 0 ? policy.sample_rate : DEFAULT_SAMPLE_RATE;
  policy.speedup = policy.speedup > 0 ? policy.speedup : DEFAULT_SPEEDUP;
  policy.samples = policy.samples ? policy.samples : DEFAULT_SAMPLES;
  policy.timeout_ms = policy.timeout_ms ? policy.timeout_ms : DEFAULT_TIMEOUT_MS;
  policy.sample_bytes = policy.sample_bytes ? policy.sample_bytes : DEFAULT_SAMPLE_BYTES;
  const char *folder = policy.case_folder ? policy.case_folder : get_env(runtime, "TMPDIR");
  char whole[PATH_MAX]; // the application may change its working directory
  if (!path_from_root(folder && *folder ? folder : P_tmpdir, whole)) {
    return invalid("the folder for a trial's case has too long a name");
  }
  policy.case_folder = arena_string(arena, whole);
  *out_policy = policy;
  return arena_status(arena);
}

static const char *state_name(uint32_t state) {
#define NAME(constant, value, name) [constant] = (name),
  static const char *const names[] = {TN_TRIAL_STATE_LIST(NAME)};
#undef NAME
  return names[state];
}

static tn_trial_info info_of(const struct trial *trial, const struct standing *standing) {
  const bool is_waiting = standing->state == TN_TRIAL_WAITING;
  return (tn_trial_info){.size = sizeof(tn_trial_info),
                         .state = standing->state,
                         .id = trial->id,
                         .verdict = state_name(standing->state),
                         .path = trial->image.path,
                         .plugin = trial->name,
                         .reason = standing->reason,
                         .case_folder = standing->case_folder,
                         .agreed = standing->agreed,
                         .unreached = standing->unreached,
                         .left_out = standing->left_out,
                         .dropped = atomic_load(&trial->sampler.dropped),
                         .speedup = standing->speedup,
                         .is_busy = is_waiting &&
                                    (standing->is_starting || !sampler_is_empty(&trial->sampler))};
}

void trial_list(struct trial *trial, tn_list *list) {
  lock(&trial->lock);
  tn_trial_info info = info_of(trial, &trial->standing);
  info.path = list_string(list, info.path);
  info.plugin = list_string(list, info.plugin);
  info.reason = list_string(list, info.reason);
  info.case_folder = list_string(list, info.case_folder);
  unlock(&trial->lock);
  list_add(list, &info);
}

void trial_publish(struct trial *trial, const struct standing *standing) {
  lock(&trial->lock);
  trial->standing = *standing;
  unlock(&trial->lock);
}

static void announce(struct trial *trial, const struct standing *standing) {
  tn_runtime *runtime = trial->runtime;
  const bool is_rejected = standing->state > TN_TRIAL_PROMOTED;
  atomic_fetch_add(&runtime->promotions, standing->state == TN_TRIAL_PROMOTED);
  atomic_fetch_add(&runtime->rejections, is_rejected);
  if (is_rejected) {
    trial->host->note_rejection(trial, standing->reason);
  }
  log_message(runtime, is_rejected ? TN_LOG_WARNING : TN_LOG_INFO, "the trial of %s: %s: %s%s%s",
              trial->image.path, state_name(standing->state), standing->reason,
              *standing->case_folder ? "; its case is " : "", standing->case_folder);
  trial_publish(trial, standing);
  if (trial->news >= 0) {
    (void)eventfd_write(trial->news, 1);
  }
  if (trial->policy.report) {
    const tn_trial_info info = info_of(trial, standing);
    trial->policy.report(&info, trial->policy.data);
  }
}

static tn_status try_promoting(struct trial *trial, struct standing *standing) {
  const tn_status status = trial->host->promote(trial);
  standing->state = status == TN_OK ? TN_TRIAL_PROMOTED : TN_TRIAL_REFUSED;
  if (status != TN_OK) {
    (void)snprintf(standing->reason, sizeof standing->reason, "%s", tn_last_error());
  }
  return status;
}

tn_status trial_promote(struct trial *trial) {
  lock(&trial->lock);
  struct standing standing = trial->standing;
  const bool may = standing.state == TN_TRIAL_PASSED && !trial->is_being_promoted;
  trial->is_being_promoted |= may;
  unlock(&trial->lock);
  if (!may) {
    return fail(TN_WRONG_STATE, "only a candidate that has passed can be promoted, and %s is %s",
                trial->image.path,
                standing.state == TN_TRIAL_PASSED ? "being promoted" : state_name(standing.state));
  }
  const tn_status status = try_promoting(trial, &standing);
  standing.is_reported = true;
  announce(trial, &standing);
  descriptor_close(&trial->image.descriptor);
  return status == TN_OK ? TN_OK : fail(status, "%s", standing.reason);
}

static void *run(void *data) {
  struct trial *trial = data;
  struct standing standing = trial->standing;
  trial_conduct(trial, &standing);
  (void)tn_unregister(trial->runtime, trial->observer);
  if (standing.state == TN_TRIAL_PASSED && !(trial->policy.flags & TN_TRIAL_MANUAL) &&
      !atomic_load(&trial->is_stopping)) {
    (void)try_promoting(trial, &standing);
  }
  if (standing.state != TN_TRIAL_PASSED) {
    descriptor_close(&trial->image.descriptor);
  }
  if (standing.state != TN_TRIAL_WAITING) {
    announce(trial, &standing);
  }
  lock(&trial->lock);
  trial->standing.is_reported = true;
  (void)pthread_cond_broadcast(&trial->has_changed);
  unlock(&trial->lock);
  trial_release(trial);
  return NULL;
}

tn_status trial_wait(struct trial *trial, int32_t timeout_ms) {
  const struct timespec deadline = clock_span(clock_ns() + (uint64_t)timeout_ms * MILLISECOND);
  int error = 0;
  lock(&trial->lock);
  while (!trial->standing.is_reported && error == 0) {
    error = timeout_ms < 0 ? pthread_cond_wait(&trial->has_changed, &trial->lock)
                           : pthread_cond_timedwait(&trial->has_changed, &trial->lock, &deadline);
  }
  tn_status status = TN_OK;
  if (!trial->standing.is_reported) {
    status = fail(TN_TIMED_OUT, "the trial is waiting: %s", trial->standing.reason);
  } else if (trial->standing.state == TN_TRIAL_WAITING) {
    status = fail(TN_CANCELLED, "the trial has been ended without a verdict");
  }
  unlock(&trial->lock);
  return status;
}

void trial_release(struct trial *trial) {
  if (!trial || atomic_fetch_sub(&trial->refs, 1) != 1) {
    return;
  }
  tn_runtime *runtime = trial->runtime;
  sampler_destroy(&trial->sampler);
  image_close(&trial->image);
  descriptor_close(&trial->wake);
  descriptor_close(&trial->news);
  (void)pthread_cond_destroy(&trial->has_changed);
  arena_free(&trial->arena);
  DELETE(runtime, trial);
  runtime_drop(runtime);
}

static tn_status fill(struct trial *trial, const struct image *image,
                      const tn_trial_policy *policy) {
  if (trial->wake < 0) {
    return fail(TN_IO_ERROR, "%s", system_error());
  }
  TN_TRY(trial_policy_read(trial->runtime, policy, &trial->arena, &trial->policy));
  TN_TRY(image_reopen(&trial->image, &trial->arena, image));
  return atom_intern_text(trial->runtime, note_value(&image->file, "name"), &trial->name);
}

tn_status trial_create(tn_runtime *runtime, const struct trial_host *host,
                       const struct image *image, const tn_trial_policy *policy,
                       struct trial **out_trial) {
  struct trial *trial = NEW(runtime, struct trial);
  if (!trial) {
    return out_of_memory();
  }
  pthread_condattr_t monotonic;
  (void)pthread_condattr_init(&monotonic);
  (void)pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
  (void)pthread_cond_init(&trial->has_changed, &monotonic);
  lock_init(&trial->lock);
  atomic_init(&trial->refs, 1);
  trial->runtime = runtime_hold(runtime);
  trial->host = host;
  trial->id = next_serial(runtime);
  trial->owner = getpid();
  trial->arena = arena_make(&runtime->platform);
  trial->image = NO_IMAGE;
  trial->news = -1;
  trial->wake = descriptor_lift(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  trial->standing = (struct standing){
      .state = TN_TRIAL_WAITING, .is_starting = true, .reason = "its worker is starting"};
  const tn_status status = fill(trial, image, policy);
  sampler_init(&trial->sampler, runtime, trial->policy.sample_rate, trial->policy.sample_bytes,
               trial->wake);
  if (status != TN_OK) {
    trial_release(trial);
    return status;
  }
  *out_trial = trial;
  return TN_OK;
}

static void release_observer(void *sampler) {
  sampler_destroy(sampler);
  trial_release(CONTAINER_OF(sampler, struct trial, sampler));
}

tn_status trial_begin(struct trial *trial) {
  const tn_observer observer = sampler_observer(&trial->sampler);
  TN_TRY(tn_register_observer(trial->runtime, &observer, release_observer, &trial->observer));
  atomic_fetch_add(&trial->refs, 2);
  const int error = thread_start(&trial->thread, run, trial);
  if (error != 0) {
    (void)tn_unregister(trial->runtime, trial->observer);
    atomic_fetch_sub(&trial->refs, 1);
    return fail(TN_FAILED, "cannot start a thread: %s", strerror(error));
  }
  return TN_OK;
}

void trial_stop(struct trial *trial) {
  atomic_store(&trial->is_stopping, true);
  (void)eventfd_write(trial->wake, 1);
  if (pthread_equal(trial->thread, pthread_self())) {
    (void)pthread_detach(trial->thread);
  } else {
    (void)pthread_join(trial->thread, NULL);
  }
}
