// Closes plugins and opens them, or their successors, again.
#include "runtime/close_first.h"

#include "base/clock.h"
#include "base/fork_guard.h"
#include "runtime/remnants.h"

#include <stdlib.h>

// The bytes of the reserve that plugins may lose. The rest is for other libraries, such as
// PyTorch's, and for a rollback.
enum { MOST_WASTED = 512, MOST_WASTED_GOING_BACK = 768, MOST_CLOSED = 32 };

// A plugin that is held while it is closed, with all that its next generation needs.
struct closed {
  struct generation *old;
  struct running_backends running;
  struct handover handover;
  bool is_out; // of the registry
};

// The plugin to be replaced comes first, and then the others, in the order of their mapping.
struct closing {
  tn_runtime *runtime;
  struct closed plugins[MOST_CLOSED];
  size_t count;
};

static uint64_t allowance(const struct install *request) {
  return request->mode == INSTALL_ROLLBACK ? MOST_WASTED_GOING_BACK : MOST_WASTED;
}

static bool may_waste(const struct mapping *mapping, const struct install *request) {
  const uint64_t share = mapping_static_tls(mapping);
  return share == 0 || wasted_static_tls() + share <= allowance(request);
}

static tn_status reserve_is_low(const char *obstacle) {
  return fail(
      TN_WRONG_STATE,
      "it has initial-exec thread-local data, and old builds are kept mapped by %s. Another "
      "would use up the process's reserve for such data; build it with another -ftls-model",
      obstacle);
}

tn_status check_static_tls(const struct image *image, const struct install *request) {
  return image->file.static_tls + request->library_tls != 0 &&
                 wasted_static_tls() > allowance(request)
             ? reserve_is_low("their threads or destructors")
             : TN_OK;
}

bool must_close_first(const struct generation *generation, const struct install *request) {
  tn_runtime *runtime = generation->module.runtime;
  const struct image *image = &generation->image;
  lock(&runtime->plugins->lock);
  const struct generation *old = find_plugin(runtime, request->name);
  const struct mapping *mapping = old && old->image.is_private ? old->image.mapping : NULL;
  // Without copies, the linker would take the same file for the object that it has.
  const bool must =
      mapping &&
      (mapping->static_tls != 0 || mapping->has_bound_library ||
       (request->library_tls != 0 && mapping_static_tls(mapping) != 0) ||
       (!image->is_copy && !old->image.is_copy &&
        (same_file(&image->identity, &old->image.identity) || image->file.unique_count != 0)));
  unlock(&runtime->plugins->lock);
  return must;
}

static void hold(struct closing *closing, struct generation *generation) {
  module_hold(&generation->module, HOLD_REPLACEMENT);
  closing->plugins[closing->count++] = (struct closed){.old = generation};
}

static int by_mapping(const void *left, const void *right) {
  const uint64_t a = ((const struct closed *)left)->old->image.mapping->serial;
  const uint64_t b = ((const struct closed *)right)->old->image.mapping->serial;
  return (a > b) - (a < b);
}

static bool hold_plugins(struct closing *closing, const char *name) {
  tn_runtime *runtime = closing->runtime;
  lock(&runtime->plugins->lock);
  struct generation *old = find_plugin(runtime, name);
  const struct mapping *own = old ? old->image.mapping : NULL;
  if (own) {
    hold(closing, old);
    RING_EACH(struct generation, other, &runtime->plugins->active) {
      const struct mapping *mapping = other->image.is_copy ? other->image.mapping : NULL;
      if (mapping && mapping_static_tls(own) != 0 && mapping_static_tls(mapping) != 0 &&
          mapping->serial > own->serial && !mapping->stays_because &&
          !remnants_have(runtime, other->module.name) && closing->count < MOST_CLOSED) {
        hold(closing, other);
      }
    }
  }
  unlock(&runtime->plugins->lock);
  qsort(closing->plugins, closing->count, sizeof *closing->plugins, by_mapping);
  return own != NULL;
}

// Another thread may be in the middle of destroying what held it.
static bool is_held_by_us_alone(struct generation *generation) {
  for (const uint64_t start = clock_ns(); clock_ns() - start < 200 * MILLISECOND;
       clock_back_off(start)) {
    reclaim_collect(generation->module.runtime);
    if (atomic_load(&generation->module.ref.refs) == 1) {
      return true;
    }
  }
  return false;
}

// Its code stays mapped if it must, and `out_obstacle` then says why.
static tn_status close_plugin(struct closed *closed, const char **out_obstacle) {
  struct generation *old = closed->old;
  tn_runtime *runtime = old->module.runtime;
  struct removal removal = {0};
  TN_TRY(running_backends_list(runtime, old->module.name, &closed->running));
  TN_TRY(generation_save(old, &closed->handover));
  lock(&runtime->plugins->lock);
  const tn_status status = atomic_load(&old->module.removed)
                               ? fail(TN_WRONG_STATE, "another thread has changed the plugin")
                               : change_publish(runtime, NULL, old, &removal);
  unlock(&runtime->plugins->lock);
  TN_TRY(status);
  closed->is_out = true;
  change_complete(runtime, &removal, true);
  *out_obstacle = "memory that is still in use";
  if (is_held_by_us_alone(old) && atomic_load(&old->image.mapping->refs) == 1) {
    generation_stop(old);
    *out_obstacle = mapping_unmap(old->image.mapping);
  }
  return TN_OK;
}

// The generation is mapped.
static tn_status start_successor(struct generation *generation, struct closed *closed,
                                 bool going_back, bool keeps_previous) {
  tn_runtime *runtime = generation->module.runtime;
  struct removal removal = {0};
  TN_TRY(generation_start(generation));
  TN_TRY(running_backends_restart(generation, &closed->running));
  TN_TRY(generation_restore(generation, &closed->handover));
  lock(&runtime->plugins->lock);
  tn_status status = find_plugin(runtime, generation->module.name)
                         ? fail(TN_CONFLICT, "another thread has loaded a plugin of its name")
                         : succeed(generation, closed->old, going_back, keeps_previous);
  if (status == TN_OK) {
    status = change_publish(runtime, generation, NULL, &removal);
  }
  unlock(&runtime->plugins->lock);
  closed->is_out = status != TN_OK;
  change_complete(runtime, &removal, true);
  return status;
}

static tn_status map_again(struct generation *generation, struct generation *old) {
  struct image *image = &generation->image;
  struct mapping *mapping = old->image.mapping;
  if (old->previous.descriptor >= 0) {
    TN_TRY(image_share(&generation->previous, &generation->arena, &old->previous));
  }
  generation->previous.entry = old->previous.entry;
  TN_TRY(image_reopen(image, &generation->arena, &old->image));
  if (!mapping->handle) {
    return image_map(image, generation->module.runtime, mapping->libraries, mapping->library_count);
  }
  atomic_fetch_add(&mapping->refs, 1);
  image->mapping = mapping;
  image->entry = old->image.entry;
  return TN_OK;
}

// Puts a closed build back into service, on the same code if that is still there.
static void reopen(struct closed *closed) {
  tn_runtime *runtime = closed->old->module.runtime;
  struct generation *generation = NULL;
  struct saved_error error;
  error_save(&error);
  tn_status status = generation_create(runtime, &generation);
  if (status == TN_OK) {
    status = map_again(generation, closed->old);
    status = status == TN_OK ? start_successor(generation, closed, true, false) : status;
    status = status == TN_OK ? TN_OK : generation_discard(generation, status);
  }
  if (status != TN_OK) {
    log_message(runtime, TN_LOG_ERROR, "'%s' was closed for a replacement, and is lost: %s",
                closed->old->module.name, tn_last_error());
  }
  closed->is_out = false;
  error_restore(&error);
}

static tn_status close_all(struct closing *closing, const struct install *request) {
  const char *obstacle = NULL;
  for (size_t i = closing->count; i-- > 1;) {
    (void)close_plugin(&closing->plugins[i], &obstacle); // at worst, it leaves a gap in the reserve
  }
  struct mapping *mapping = closing->plugins[0].old->image.mapping;
  TN_TRY(close_plugin(&closing->plugins[0], &obstacle));
  if (!obstacle) { // its libraries may have stayed
    return request->library_tls != 0 && wasted_static_tls() > allowance(request)
               ? reserve_is_low("their libraries' threads or destructors")
               : TN_OK;
  }
  if (mapping->static_tls + request->library_tls == 0) {
    return fail(TN_WRONG_STATE, "the old build must be unmapped first, but is kept by %s",
                obstacle);
  }
  if (!may_waste(mapping, request)) {
    return reserve_is_low(obstacle);
  }
  return TN_OK;
}

// The old build needs the newcomer's share of the reserve back, and its backends' names.
static void unmap_refused(struct generation *generation) {
  struct saved_error error;
  error_save(&error);
  (void)generation_discard(generation, TN_OK);
  if (is_held_by_us_alone(generation)) {
    generation_stop(generation);
    remnants_take_mapping(generation);
  }
  error_restore(&error);
}

static tn_status swap(struct closing *closing, struct generation *generation,
                      struct install *request) {
  struct closed *own = &closing->plugins[0];
  tn_status status = close_all(closing, request);
  for (size_t i = 1; i < closing->count; i++) {
    if (closing->plugins[i].is_out) {
      reopen(&closing->plugins[i]);
    }
  }
  if (status == TN_OK) {
    status = install_map(generation, request);
  }
  if (status == TN_OK) {
    status = start_successor(generation, own, request->mode == INSTALL_ROLLBACK,
                             flag_host(closing->runtime, FLAG_KEEP_PREVIOUS));
  }
  if (status == TN_OK && own->old->image.mapping->handle) {
    mapping_waste_static_tls(own->old->image.mapping);
  }
  if (status != TN_OK && own->is_out) {
    unmap_refused(generation);
    reopen(own);
  }
  return status;
}

// A plugin whose earlier builds have stayed is not stopped just to find out that this one does too.
static tn_status check_history(const struct closed *closed, const struct install *request) {
  tn_runtime *runtime = closed->old->module.runtime;
  const struct mapping *mapping = closed->old->image.mapping;
  lock(&runtime->plugins->lock);
  const bool has_stayed = remnants_have(runtime, closed->old->module.name);
  unlock(&runtime->plugins->lock);
  const char *obstacle = has_stayed || mapping->stays_because ? mapping_obstacle(mapping) : NULL;
  return obstacle && !may_waste(mapping, request) ? reserve_is_low(obstacle) : TN_OK;
}

// Calls cannot be paused, so the old build's share of the reserve is lost.
static tn_status go_beside(struct closed *closed, struct install *request) {
  struct mapping *mapping = closed->old->image.mapping;
  if (mapping->static_tls + request->library_tls != 0 && !mapping->has_bound_library &&
      may_waste(mapping, request)) {
    mapping_waste_static_tls(mapping);
    return TN_DECLINED;
  }
  request->may_succeed_later = true;
  return fail(TN_WRONG_STATE, "the old build must be closed first, but a call is still in flight");
}

static tn_status hold_and_swap(struct closing *closing, struct generation *generation,
                               struct install *request, bool is_paused) {
  if (!hold_plugins(closing, request->name)) {
    return TN_DECLINED;
  }
  TN_TRY(check_history(&closing->plugins[0], request));
  return is_paused ? swap(closing, generation, request) : go_beside(&closing->plugins[0], request);
}

tn_status replace_closing_first(struct generation *generation, struct install *request) {
  tn_runtime *runtime = generation->module.runtime;
  struct closing closing = {.runtime = runtime};
  const bool pauses = !reclaim_inside_call(runtime);
  if (pauses) {
    fork_guard_enter();
    reclaim_pause(runtime);
  }
  const bool is_paused = pauses && reclaim_synchronize(runtime, change_patience(runtime));
  const tn_status status = hold_and_swap(&closing, generation, request, is_paused);
  for (struct closed *closed = closing.plugins; closed < closing.plugins + closing.count;
       closed++) {
    DELETE(runtime, closed->running.items);
    handover_free(runtime, &closed->handover);
    module_drop(&closed->old->module, HOLD_REPLACEMENT);
  }
  reclaim_collect(runtime);
  if (pauses) {
    reclaim_resume(runtime);
    fork_guard_leave();
  }
  request->replaced = status == TN_OK;
  return status;
}
