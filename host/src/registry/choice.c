// Which backend a call goes to, and the order in which kernels are asked.
#include "registry/choice.h"

#include "base/text.h"

tn_status backend_start(const struct backend_slot *slot, uint32_t device,
                        struct instance **out_instance) {
  if (slot->missing) {
    return fail(TN_UNAVAILABLE, "it extends '%s', which is not loaded, or which extends it in turn",
                slot->missing->text);
  }
  struct instance *parent = NULL;
  const tn_status status = slot->parent ? backend_start(slot->parent, device, &parent) : TN_OK;
  if (status != TN_OK) {
    return fail_within(status, "it extends '%s'", slot->parent->backend->name->text);
  }
  return instance_get(slot->backend, parent, device, out_instance);
}

tn_status backend_start_unnamed(const struct backend_slot *slot, struct instance **out_instance) {
  TN_TRY(backend_start(slot, 0, out_instance));
  return instance_self_test(*out_instance);
}

static tn_status first_that_starts(const struct snapshot *snapshot, struct target *target) {
  TN_TRY(snapshot_status(snapshot));
  struct text reasons;
  text_clear(&reasons);
  for (size_t i = 0; i < snapshot->backend_count; i++) {
    target->slot = &snapshot->backends[i];
    const tn_status status = has_trait(target->slot, TN_BACKEND_TRAIT_OPT_IN)
                                 ? fail(TN_UNAVAILABLE, ONLY_BY_NAME)
                                 : backend_start_unnamed(target->slot, &target->instance);
    if (status == TN_OK || status == TN_OUT_OF_MEMORY) {
      return status;
    }
    text_separate(&reasons, "; ");
    text_add(&reasons, "'%s': %s", target->slot->backend->name->text, tn_last_error());
  }
  return fail(TN_UNAVAILABLE, "no backend is available: %s",
              reasons.length ? reasons.data : "no loaded plugin has one");
}

tn_status target_resolve(const struct snapshot *snapshot, const char *name, struct target *target) {
  if (!name) {
    return first_that_starts(snapshot, target);
  }
  uint32_t device = 0;
  TN_TRY(snapshot_require_backend(snapshot, name, &target->slot, &device));
  const tn_status status = backend_start(target->slot, device, &target->instance);
  return prefix_failure(status, "backend '%s' is unavailable", name);
}

bool is_in_chain(const struct backend_slot *chain, const struct backend_slot *slot) {
  while (chain && chain != slot) {
    chain = chain->parent;
  }
  return chain != NULL;
}

static enum foreign_turn turn_of(const struct choice *choice, const struct backend_slot *backend) {
  if (backend->has_device && !choice->target->has_device) {
    return TURN_OF_DEVICES;
  }
  return choice->folds && has_trait(backend, TN_BACKEND_TRAIT_ORACLE) ? TURN_OF_ORACLES
                                                                      : TURN_OF_OTHERS;
}

static bool has_turn(const struct choice *choice, const struct backend_slot *backend) {
  if (choice->level) {
    return backend == choice->level;
  }
  return backend && !is_in_chain(choice->target, backend) &&
         !has_trait(backend, TN_BACKEND_TRAIT_OPT_IN) && choice->turn == turn_of(choice, backend);
}

static bool next_turn(struct choice *choice) {
  if (choice->level) {
    choice->level = choice->level->parent;
  } else if (choice->turn != TURN_OF_DEVICES) {
    choice->turn++;
  } else {
    return false;
  }
  choice->next = 0;
  return true;
}

static uint32_t flags_of_turn(const struct choice *choice) {
  if (!choice->level) {
    return choice->op->is_portable && !choice->target->has_device ? 0 : TN_CANDIDATE_FALLBACK;
  }
  return choice->level == choice->target ? 0 : TN_CANDIDATE_INHERITED;
}

static struct candidate candidate_of(const struct choice *choice,
                                     const struct listed_kernel *listed) {
  const struct schema *schema = choice->op->schema;
  const bool is_oracle = has_trait(listed->backend, TN_BACKEND_TRAIT_ORACLE) && schema &&
                         schema->module->name == listed->kernel->module->name;
  return (struct candidate){.kernel = listed->kernel,
                            .backend = listed->backend,
                            .revision = listed->revision,
                            .flags = flags_of_turn(choice),
                            .is_foreign = !choice->level,
                            .is_oracle = is_oracle,
                            .is_last_resort =
                                !choice->level && (is_oracle || choice->turn == TURN_OF_DEVICES)};
}

bool choice_next(struct choice *choice, struct candidate *candidate) {
  do {
    while (choice->next < choice->op->kernel_count) {
      const struct listed_kernel *listed = &choice->op->kernels[choice->next++];
      if (has_turn(choice, listed->backend)) {
        *candidate = candidate_of(choice, listed);
        return true;
      }
    }
  } while (next_turn(choice));
  return false;
}

bool kernel_takes_type(const struct kernel *kernel, tn_dtype dtype) {
  return dtype == 0 || types_include(kernel->def.types, dtype);
}

bool choice_first(const struct op_slot *op, const struct backend_slot *target, tn_dtype dtype,
                  uint32_t revision, struct candidate *out_candidate) {
  for (struct choice choice = choice_begin(op, target); choice_next(&choice, out_candidate);) {
    if (candidate_fits(out_candidate, dtype, revision)) {
      return true;
    }
  }
  return false;
}

void op_set_add(struct arena *arena, struct op_set *set, const struct atom *op) {
  for (size_t i = set->count; i-- > 0;) {
    if (set->items[i] == op) {
      return;
    }
  }
  const struct atom **items =
      arena_grow(arena, set->items, sizeof *set->items, set->count, set->count + 1, &set->capacity);
  if (items) {
    set->items = items;
    set->items[set->count++] = op;
  }
}

void op_set_merge(struct arena *arena, struct op_set *set, const struct op_set *more) {
  for (size_t i = 0; i < more->count; i++) {
    op_set_add(arena, set, more->items[i]);
  }
}

uint64_t op_set_fingerprint(const struct snapshot *snapshot, const struct backend_slot *target,
                            const struct op_set *set) {
  uint64_t fingerprint = hash_mix(target->chain_fingerprint, snapshot->conversion != NULL);
  for (size_t i = 0; i < set->count; i++) {
    const struct op_slot *op = snapshot_op(snapshot, set->items[i]);
    struct choice choice = choice_begin(op, target);
    fingerprint = hash_mix(fingerprint, op->schema ? op->schema->serial : 0);
    for (struct candidate candidate; choice_next(&choice, &candidate);) {
      fingerprint = candidate_fingerprint(fingerprint, &candidate);
    }
  }
  return fingerprint;
}
