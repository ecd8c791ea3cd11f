// Builds the registry's table, and looks names up in it.
#include "registry/snapshot.h"

#include "base/text.h"

#include <stdlib.h>

enum { LONGEST_CHAIN = 16, MOST_DEVICES = 1024 };

// The highest version, so that nothing which was prepared before is taken for current.
static struct snapshot stand_ins[] = {
    {.version = UINT64_MAX}, {.version = UINT64_MAX}, {.version = UINT64_MAX}};

struct snapshot *snapshot_empty(void) {
  return &stand_ins[0];
}

struct snapshot *snapshot_pending(void) {
  return &stand_ins[1];
}

struct snapshot *snapshot_unavailable(void) {
  return &stand_ins[2];
}

const struct snapshot *snapshot_current(tn_runtime *runtime) {
  struct snapshot *snapshot = atomic_load(&runtime->snapshot);
  if (snapshot == snapshot_pending()) {
    snapshot = runtime->build_snapshot(runtime);
  }
  if (!load_relaxed(&snapshot->was_read)) {
    store_relaxed(&snapshot->was_read, true);
  }
  return snapshot;
}

void snapshot_free(struct snapshot *snapshot) {
  if (snapshot_is_built(snapshot)) {
    arena_free(&snapshot->arena);
  }
}

void snapshot_renumber(tn_runtime *runtime) {
  struct snapshot *snapshot = atomic_load(&runtime->snapshot);
  if (snapshot_is_built(snapshot)) {
    snapshot->version = next_serial(runtime);
    atomic_fetch_add(&runtime->epoch, 1);
  }
}

static void destroy_queued(struct deferred_ref *ref) {
  snapshot_free(CONTAINER_OF(ref, struct snapshot, ref));
}

static int falling(int64_t a, int64_t b) {
  return (a < b) - (a > b);
}

static int compare_backends(const void *left, const void *right) {
  const struct backend *a = ((const struct backend_slot *)left)->backend;
  const struct backend *b = ((const struct backend_slot *)right)->backend;
  const int order = falling(a->def.priority, b->def.priority);
  return order ? order : strcmp(a->name->text, b->name->text);
}

// Nothing here depends on the order of loading.
static int compare_kernels(const void *left, const void *right) {
  const struct listed_kernel *a = left;
  const struct listed_kernel *b = right;
  if (a->backend != b->backend) {
    return !a->backend || (b->backend && a->backend > b->backend) ? 1 : -1;
  }
  int order = a->backend ? 0 : strcmp(a->kernel->def.backend, b->kernel->def.backend);
  order = order ? order : falling(a->kernel->def.priority, b->kernel->def.priority);
  order = order ? order : strcmp(a->kernel->module->name, b->kernel->module->name);
  return order ? order : falling(b->kernel->order, a->kernel->order);
}

struct rival {
  const struct module *module;
  bool yields;
};

// Of two definitions of a name, which one is in force, whatever the order of loading.
static tn_status settle(struct snapshot *snapshot, const char *what, const struct atom *name,
                        const struct rival rivals[2], const struct yielder **yielders,
                        bool *out_second_wins) {
  const char *first = rivals[0].module->name;
  const char *second = rivals[1].module->name;
  if ((!rivals[0].yields && !rivals[1].yields) || first == second) {
    return fail(TN_CONFLICT, "%s '%s' is defined by both '%s' and '%s'", what, name->text, first,
                second);
  }
  struct yielder *yielder = ARENA_NEW(&snapshot->arena, struct yielder, 1);
  TN_TRY(arena_status(&snapshot->arena));
  *out_second_wins = rivals[0].yields && (!rivals[1].yields || strcmp(second, first) < 0);
  *yielder = (struct yielder){*out_second_wins ? first : second, *yielders};
  *yielders = yielder;
  return TN_OK;
}

static void resolve_chain(struct backend_slot *slot, struct backend_slot *const *by_atom) {
  const struct backend_slot *level = slot;
  slot->parent = slot->backend->extends ? by_atom[slot->backend->extends->index] : NULL;
  for (int depth = 0;; depth++) {
    const struct atom *extends = level->backend->extends;
    slot->chain_fingerprint = hash_mix(slot->chain_fingerprint, level->backend->serial);
    slot->has_device = level->backend->def.device != NULL;
    slot->has_hook = slot->has_hook || level->backend->def.claim;
    if (!extends) {
      return;
    }
    level = by_atom[extends->index];
    if (!level || depth == LONGEST_CHAIN) {
      slot->missing = extends;
      slot->parent = NULL;
      return;
    }
  }
}

static struct rival backend_as_rival(const struct backend *backend) {
  return (struct rival){backend->module, backend->def.traits & TN_BACKEND_TRAIT_YIELDS};
}

static tn_status add_backend(struct snapshot *snapshot, const struct backend *backend,
                             struct backend_slot **by_atom) {
  struct backend_slot *slot = by_atom[backend->name->index];
  bool wins = true;
  if (slot) {
    const struct rival rivals[] = {backend_as_rival(slot->backend), backend_as_rival(backend)};
    TN_TRY(settle(snapshot, "backend", backend->name, rivals, &slot->yielders, &wins));
  } else {
    slot = by_atom[backend->name->index] = &snapshot->backends[snapshot->backend_count++];
  }
  slot->backend = wins ? backend : slot->backend;
  return TN_OK;
}

static tn_status add_backends(struct snapshot *snapshot, struct catalog *const *catalogs,
                              size_t count, struct backend_slot **by_atom) {
  size_t total = 0;
  for (size_t i = 0; i < count; i++) {
    total += catalogs[i]->backend_count;
  }
  snapshot->backends = ARENA_NEW(&snapshot->arena, struct backend_slot, total);
  TN_TRY(arena_status(&snapshot->arena));
  for (size_t i = 0; i < count; i++) {
    for (size_t j = 0; j < catalogs[i]->backend_count; j++) {
      TN_TRY(add_backend(snapshot, &catalogs[i]->backends[j], by_atom));
    }
  }
  qsort(snapshot->backends, snapshot->backend_count, sizeof *snapshot->backends, compare_backends);
  for (size_t i = 0; i < snapshot->backend_count; i++) {
    by_atom[snapshot->backends[i].backend->name->index] = &snapshot->backends[i];
  }
  for (size_t i = 0; i < snapshot->backend_count; i++) {
    resolve_chain(&snapshot->backends[i], by_atom);
  }
  return TN_OK;
}

static struct schema **name_slot(const struct snapshot *snapshot, const char *name) {
  for (uint64_t at = hash_mix(0, hash_string(name));; at++) {
    struct schema **slot = &snapshot->by_name[at & snapshot->name_mask];
    if (!*slot || strcmp((*slot)->name->text, name) == 0) {
      return slot;
    }
  }
}

static struct rival schema_as_rival(const struct schema *schema) {
  return (struct rival){schema->module, schema->def.traits & TN_OP_TRAIT_YIELDS};
}

static tn_status add_schemas(struct snapshot *snapshot, const struct catalog *catalog) {
  for (size_t i = 0; i < catalog->schema_count; i++) {
    struct schema *schema = &catalog->schemas[i];
    struct op_slot *slot = &snapshot->ops[schema->name->index];
    bool wins = true;
    if (slot->schema) {
      const struct rival rivals[] = {schema_as_rival(slot->schema), schema_as_rival(schema)};
      TN_TRY(settle(snapshot, "op", schema->name, rivals, &slot->yielders, &wins));
    }
    if (wins) {
      slot->schema = *name_slot(snapshot, schema->name->text) = schema;
    }
  }
  for (size_t i = 0; i < catalog->kernel_count; i++) {
    snapshot->ops[catalog->kernels[i].op->index].kernel_count++;
  }
  return TN_OK;
}

static enum dormancy dormancy_of(const struct kernel *kernel, const struct op_slot *op,
                                 const struct backend_slot *backend) {
  const char *definer = kernel->def.definer;
  if (!op->schema) {
    return LACKS_OP;
  }
  if (has_yielded(op->yielders, kernel->module) ||
      (definer && strcmp(definer, op->schema->module->name) != 0)) {
    return IS_FOR_OTHER_OP;
  }
  // Such a kernel counts on inputs and attributes that the call would have no slot for.
  if (kernel->def.revision > op->schema->def.revision) {
    return IS_AHEAD;
  }
  if (!backend) {
    return LACKS_BACKEND;
  }
  return has_yielded(backend->yielders, kernel->module) ? IS_FOR_OTHER_BACKEND : AWAKE;
}

static void list_kernel(struct op_slot *op, const struct kernel *kernel,
                        const struct backend_slot *backend) {
  struct listed_kernel *listed = &op->kernels[op->kernel_count++];
  *listed = (struct listed_kernel){.kernel = kernel, .dormancy = dormancy_of(kernel, op, backend)};
  if (listed->dormancy == AWAKE || listed->dormancy == LACKS_OP) {
    listed->backend = backend;
  }
  listed->revision =
      op->schema ? served_revision(op->schema, kernel->def.revision, kernel->known_first_revision)
                 : kernel->def.revision;
}

static bool is_portable(const struct op_slot *op) {
  for (size_t i = 0; i < op->kernel_count; i++) {
    const struct backend_slot *slot = op->kernels[i].backend;
    if (!slot || has_trait(slot, TN_BACKEND_TRAIT_OPT_IN)) {
      continue;
    }
    if (!has_trait(slot, TN_BACKEND_TRAIT_ORACLE) || slot->has_device ||
        slot->backend->module->name == op->schema->module->name) {
      return false;
    }
  }
  return true;
}

static void finish_op(struct snapshot *snapshot, struct op_slot *op) {
  qsort(op->kernels, op->kernel_count, sizeof *op->kernels, compare_kernels);
  if (!op->schema) {
    return;
  }
  op->is_portable = is_portable(op);
  if ((op->schema->def.traits & TNI_OP_TRAIT_CONVERTS) &&
      (!snapshot->conversion ||
       strcmp(op->schema->name->text, snapshot->conversion->name->text) < 0)) {
    snapshot->conversion = op->schema;
  }
}

static tn_status add_ops(struct snapshot *snapshot, struct catalog *const *catalogs, size_t count,
                         struct backend_slot *const *by_atom) {
  size_t total = 0;
  for (size_t i = 0; i < count; i++) {
    TN_TRY(add_schemas(snapshot, catalogs[i]));
    total += catalogs[i]->kernel_count;
  }
  struct listed_kernel *next = ARENA_NEW(&snapshot->arena, struct listed_kernel, total);
  TN_TRY(arena_status(&snapshot->arena));
  for (struct op_slot *slot = snapshot->ops; slot < snapshot->ops + snapshot->op_count; slot++) {
    slot->kernels = next;
    next += slot->kernel_count;
    slot->kernel_count = 0;
  }
  for (size_t i = 0; i < count; i++) {
    for (size_t j = 0; j < catalogs[i]->kernel_count; j++) {
      const struct kernel *kernel = &catalogs[i]->kernels[j];
      list_kernel(&snapshot->ops[kernel->op->index], kernel, by_atom[kernel->backend->index]);
    }
  }
  for (struct op_slot *slot = snapshot->ops; slot < snapshot->ops + snapshot->op_count; slot++) {
    finish_op(snapshot, slot);
  }
  return TN_OK;
}

tn_status snapshot_build(tn_runtime *runtime, struct catalog *const *catalogs, size_t count,
                         struct snapshot **out_snapshot) {
  struct arena arena = arena_make(&runtime->platform);
  struct snapshot *snapshot = ARENA_NEW(&arena, struct snapshot, 1);
  if (!snapshot) {
    return out_of_memory();
  }
  snapshot->arena = arena;
  deferred_init(&snapshot->ref, destroy_queued);
  snapshot->version = next_serial(runtime);
  snapshot->op_count = atom_count(runtime);
  snapshot->ops = ARENA_NEW(&snapshot->arena, struct op_slot, snapshot->op_count);
  snapshot->name_mask = SIZE_MAX >> __builtin_clzll(2ULL * snapshot->op_count + 1);
  snapshot->by_name = ARENA_NEW(&snapshot->arena, struct schema *, snapshot->name_mask + 1);
  struct backend_slot **by_atom =
      ARENA_NEW(&snapshot->arena, struct backend_slot *, snapshot->op_count);
  tn_status status = arena_status(&snapshot->arena);
  if (status == TN_OK) {
    status = add_backends(snapshot, catalogs, count, by_atom);
  }
  if (status == TN_OK) {
    status = add_ops(snapshot, catalogs, count, by_atom);
  }
  if (status != TN_OK) {
    snapshot_free(snapshot);
    return status;
  }
  *out_snapshot = snapshot;
  return TN_OK;
}

tn_status snapshot_require_op(const struct snapshot *snapshot, const char *name,
                              struct schema **out_schema) {
  TN_TRY(snapshot_status(snapshot));
  *out_schema = snapshot->by_name ? *name_slot(snapshot, name) : NULL;
  if (*out_schema) {
    return TN_OK;
  }
  struct suggestion suggestion = {.wanted = name};
  for (uint32_t i = 0; i < snapshot->op_count; i++) {
    if (snapshot->ops[i].schema) {
      suggestion_offer(&suggestion, snapshot->ops[i].schema->name->text);
    }
  }
  return fail(TN_NOT_FOUND, "unknown op '%s'%s", name,
              suggestion.best ? suggestion_text(&suggestion) : ": no loaded plugin defines any op");
}

tn_status snapshot_require_backend(const struct snapshot *snapshot, const char *name,
                                   const struct backend_slot **out_slot, uint32_t *out_device) {
  TN_TRY(snapshot_status(snapshot));
  const size_t length = strcspn(name, ":");
  char *end = NULL;
  const long device = name[length] ? strtol(name + length + 1, &end, 10) : 0;
  if (end && (*end || end == name + length + 1 || device < 0 || device >= MOST_DEVICES)) {
    return invalid("'%s' is not a backend's name, or a name and a device's number below %d", name,
                   MOST_DEVICES);
  }
  for (size_t i = 0; i < snapshot->backend_count; i++) {
    const char *known = snapshot->backends[i].backend->name->text;
    if (strncmp(known, name, length) == 0 && known[length] == '\0') {
      *out_slot = &snapshot->backends[i];
      *out_device = (uint32_t)device;
      return TN_OK;
    }
  }
  struct text known;
  text_clear(&known);
  for (size_t i = 0; i < snapshot->backend_count; i++) {
    text_separate(&known, ", ");
    text_add(&known, "%s", snapshot->backends[i].backend->name->text);
  }
  return fail(TN_NOT_FOUND, "unknown backend '%.*s'; the loaded plugins have %s", (int)length, name,
              known.length ? known.data : "none");
}
