// Keeps a runtime's trials, tells them what is in service, and promotes their candidates.
#include "runtime/trials.h"

#include <descriptor.h>
#include <tenon/query.h>

static bool is_file_in_service(struct generation *generation) {
  return generation->module.image && !stands_by(generation, NULL, NULL);
}

static uint64_t fingerprint(tn_runtime *runtime) {
  uint64_t hash = hash_mix(1, flags_changes(runtime));
  lock(&runtime->plugins->lock);
  RING_EACH(struct generation, generation, &runtime->plugins->active) {
    hash = is_plugin(generation) ? hash_mix(hash, generation->module.load_number) : hash;
  }
  unlock(&runtime->plugins->lock);
  return hash;
}

static uint64_t load_number(tn_runtime *runtime, const char *name) {
  lock(&runtime->plugins->lock);
  const struct generation *generation = find_plugin(runtime, name);
  const uint64_t number = generation ? generation->module.load_number : 0;
  unlock(&runtime->plugins->lock);
  return number;
}

static tn_status copy_plugins(tn_runtime *runtime, struct arena *arena,
                              struct plugin_copy **out_plugins, size_t *out_count) {
  size_t most = 0;
  bool has_all = true;
  lock(&runtime->plugins->lock);
  RING_EACH(struct generation, generation, &runtime->plugins->active) {
    most += is_file_in_service(generation);
  }
  *out_plugins = ARENA_NEW(arena, struct plugin_copy, most);
  RING_EACH(struct generation, generation, &runtime->plugins->active) {
    const struct image *image = &generation->image;
    if (*out_plugins && is_file_in_service(generation)) {
      const struct plugin_copy copy = {generation->module.name,
                                       arena_string(arena, image->full_path),
                                       descriptor_copy(image->descriptor), image->is_isolated};
      (*out_plugins)[(*out_count)++] = copy;
      has_all &= copy.descriptor >= 0;
    }
  }
  unlock(&runtime->plugins->lock);
  return has_all ? arena_status(arena) : fail(TN_IO_ERROR, "the process has too many open files");
}

static tn_status promote(struct trial *trial) {
  struct install request = {.mode = INSTALL_REPLACE,
                            .path = trial->image.path,
                            .tried = &trial->image,
                            .incumbent = trial->incumbent,
                            .isolates = trial->policy.flags & TN_TRIAL_ISOLATE,
                            .watched = trial->is_watched};
  const tn_status status = install(trial->runtime, &request);
  trial->has_replaced = request.replaced;
  return status;
}

static void note_rejection(struct trial *trial, const char *reason) {
  record_add(trial->runtime, TN_PLUGIN_STATE_REFUSED, &trial->image, reason);
}

static const struct trial_host host = {fingerprint, load_number, copy_plugins, promote,
                                       note_rejection};

tn_status put_on_trial(const struct image *image, struct install *request) {
  struct summons *summons = request->admit_data;
  tn_runtime *runtime = summons->runtime;
  struct trial *trial = NULL;
  TN_TRY(trial_create(runtime, &host, image, summons->policy, &trial));
  trial->is_watched = request->watched;
  trial->news = summons->news >= 0 ? descriptor_copy(summons->news) : -1;
  summons->id = trial->id;
  record_remove(runtime, image->path);
  // Its thread may report at once, and the application then look it up.
  lock(&trial->lock);
  const tn_status status = summons->news >= 0 && trial->news < 0
                               ? fail(TN_IO_ERROR, "%s", system_error())
                               : trial_begin(trial);
  if (status == TN_OK) {
    lock(&runtime->plugins->lock);
    ring_append(&runtime->plugins->trials, &trial->link);
    unlock(&runtime->plugins->lock);
  }
  unlock(&trial->lock);
  if (status != TN_OK) {
    trial_release(trial);
  }
  return status;
}

tn_status tn_trial_start(tn_runtime *runtime, const char *path, const tn_trial_policy *policy,
                         uint64_t *out_id) {
  REQUIRE(runtime && path && out_id);
  struct summons summons = {.runtime = runtime, .news = -1};
  struct arena arena = arena_make(&runtime->platform);
  tn_trial_policy checked;
  tn_status status = trial_policy_read(runtime, policy, &arena, &checked);
  if (status == TN_OK) {
    summons.policy = &checked;
    status = install(runtime, &(struct install){.mode = INSTALL_REPLACE,
                                                .path = path,
                                                .isolates = checked.flags & TN_TRIAL_ISOLATE,
                                                .admit = put_on_trial,
                                                .admit_data = &summons});
  }
  arena_free(&arena);
  if (status == TN_OK) {
    *out_id = summons.id;
  }
  return status;
}

// The first after that id, or with `is_exact` that one. A forked child has none of its parent's.
static struct trial *look_up(tn_runtime *runtime, uint64_t id, bool is_exact, bool takes_out) {
  const pid_t process = getpid();
  struct trial *found = NULL;
  lock(&runtime->plugins->lock);
  RING_EACH(struct trial, trial, &runtime->plugins->trials) {
    const bool fits = is_exact ? trial->id == id : trial->id > id;
    found = fits && trial->owner == process && (!found || trial->id < found->id) ? trial : found;
  }
  if (found && takes_out) {
    ring_remove(&found->link);
  } else if (found) {
    (void)trial_retain(found);
  }
  unlock(&runtime->plugins->lock);
  return found;
}

struct trial *trial_find(tn_runtime *runtime, uint64_t id) {
  return look_up(runtime, id, true, false);
}

static tn_status no_such_trial(void) {
  return fail(TN_NOT_FOUND, "there is no trial with that id");
}

tn_status tn_trial_wait(tn_runtime *runtime, uint64_t id, int32_t timeout_ms) {
  REQUIRE(runtime && timeout_ms >= -1);
  struct trial *trial = trial_find(runtime, id);
  const tn_status status = trial ? trial_wait(trial, timeout_ms) : no_such_trial();
  trial_release(trial);
  return status;
}

tn_status tn_trial_promote(tn_runtime *runtime, uint64_t id) {
  REQUIRE(runtime);
  struct trial *trial = trial_find(runtime, id);
  const tn_status status = trial ? trial_promote(trial) : no_such_trial();
  trial_release(trial);
  return status;
}

tn_status tn_trial_end(tn_runtime *runtime, uint64_t id) {
  REQUIRE(runtime);
  struct trial *trial = look_up(runtime, id, true, true);
  if (!trial) {
    return no_such_trial();
  }
  trial_stop(trial);
  trial_release(trial);
  return TN_OK;
}

void trials_end(tn_runtime *runtime) {
  for (struct trial *trial = NULL; (trial = look_up(runtime, 0, false, true));) {
    trial_stop(trial);
    trial_release(trial);
  }
}

tn_status tn_list_trials(tn_runtime *runtime, uint64_t id, tn_list **out_list) {
  REQUIRE(runtime && out_list);
  tn_list *list = NULL;
  TN_TRY(list_create(&runtime->platform, &list));
  struct trial *trial = look_up(runtime, id, id != 0, false);
  const tn_status status = trial || id == 0 ? TN_OK : no_such_trial();
  while (trial) {
    struct trial *next = id == 0 ? look_up(runtime, trial->id, false, false) : NULL;
    trial_list(trial, list);
    trial_release(trial);
    trial = next;
  }
  return list_finish(list, status, out_list);
}
