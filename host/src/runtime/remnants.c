// Keeps code that must stay mapped, until it need not.
#include "runtime/remnants.h"

#include "loader/residue.h"

#include <descriptor.h>

static void append(tn_runtime *runtime, struct remnant *remnant) {
  lock(&runtime->plugins->lock);
  ring_append(&runtime->plugins->remnants, &remnant->link);
  runtime->plugins->remnant_count++;
  unlock(&runtime->plugins->lock);
}

// Builds that each keep a key would leave the process none. The threads of such a build then lose
// what they had stored, and a destructor may be running just now, so its code stays.
static void ration_keys(struct mapping *mapping) {
  if (residue_has_key(mapping->code) && !residue_has_thread(mapping->code, 0) &&
      residue_keys_are_scarce()) {
    residue_delete_keys(mapping->code);
    mapping->stays_because = "a destructor that it gave to pthread_key_create";
  }
}

void remnants_take_mapping(struct generation *generation) {
  struct mapping *mapping = generation->image.mapping;
  generation->image.mapping = NULL;
  // A generation that was started again on the same code has it now.
  const char *reason = mapping && atomic_load(&mapping->refs) == 1 ? mapping_unmap(mapping) : NULL;
  struct arena arena = arena_make(&generation->module.runtime->platform);
  struct remnant *remnant = reason ? ARENA_NEW(&arena, struct remnant, 1) : NULL;
  if (reason) {
    mapping_waste_static_tls(mapping);
    ration_keys(mapping);
    descriptor_close(&mapping->origin);
  }
  if (!remnant) {
    mapping_release(mapping);
    return;
  }
  *remnant =
      (struct remnant){.mapping = mapping,
                       .name = arena_string(&arena, note_value(&generation->image.file, "name")),
                       .version = arena_string(&arena, generation->manifest.version),
                       .path = arena_string(&arena, generation->image.path),
                       .reason = reason,
                       .load_number = generation->module.load_number};
  remnant->arena = arena;
  append(generation->module.runtime, remnant);
}

static void destroy(struct remnant *remnant) {
  mapping_release(remnant->mapping);
  arena_free(&remnant->arena);
}

// The first that nobody is trying. It goes to the back, and stays listed meanwhile.
static struct remnant *take_turn(struct plugins *plugins) {
  struct remnant *found = NULL;
  lock(&plugins->lock);
  RING_EACH(struct remnant, remnant, &plugins->remnants) {
    if (!remnant->is_being_tried) {
      found = remnant;
      found->is_being_tried = true;
      ring_remove(&found->link);
      ring_append(&plugins->remnants, &found->link);
      break;
    }
  }
  unlock(&plugins->lock);
  return found;
}

void remnants_retry(tn_runtime *runtime, size_t most) {
  struct plugins *plugins = runtime->plugins;
  lock(&plugins->lock);
  most = most < plugins->remnant_count ? most : plugins->remnant_count;
  unlock(&plugins->lock);
  for (struct remnant *remnant = NULL; most != 0 && (remnant = take_turn(plugins)); most--) {
    const char *reason = mapping_unmap(remnant->mapping);
    lock(&plugins->lock);
    remnant->is_being_tried = false;
    remnant->reason = reason;
    if (!reason) {
      ring_remove(&remnant->link);
      plugins->remnant_count--;
    }
    unlock(&plugins->lock);
    if (!reason) {
      destroy(remnant);
    }
  }
}

bool remnants_have(tn_runtime *runtime, const char *name) {
  assert(is_locked(&runtime->plugins->lock));
  RING_EACH(struct remnant, remnant, &runtime->plugins->remnants) {
    if (strcmp(remnant->name, name) == 0) {
      return true;
    }
  }
  return false;
}

void remnants_destroy(tn_runtime *runtime) {
  RING_EACH(struct remnant, remnant, &runtime->plugins->remnants) {
    (void)mapping_unmap(remnant->mapping);
    destroy(remnant);
  }
}
