// Lists what the registry has.
#include "base/list.h"
#include "registry/choice.h"
#include "tensor/foreign.h"

#include <stdlib.h>
#include <tenon/query.h>

// Runs `fill` as a reader.
static tn_status list_registry(tn_runtime *runtime, const char *name, tn_list **out_list,
                               tn_status (*fill)(tn_runtime *, tn_list *, const char *)) {
  tn_list *list = NULL;
  TN_TRY(list_create(&runtime->platform, &list));
  struct reader reader;
  reader_begin(runtime, &reader);
  const tn_status status = fill(runtime, list, name);
  reader_end(runtime, &reader);
  return list_finish(list, status, out_list);
}

// The instance of device 0, or that of a parent which failed, if there is one.
static const struct instance *find_instance(const struct backend_slot *slot) {
  const struct instance *parent = slot->parent ? find_instance(slot->parent) : NULL;
  if (slot->parent && (!parent || parent->status != TN_OK)) {
    return parent;
  }
  return instance_find(slot->backend, parent, 0);
}

static void list_backend(tn_list *list, const struct backend_slot *slot) {
  const tn_backend_def *def = &slot->backend->def;
  const struct instance *instance = slot->missing ? NULL : find_instance(slot);
  struct instance *ignored = NULL;
  // Starting again starts nothing here: it only words the failure that is on record.
  const bool failed = (slot->missing || instance) && backend_start(slot, 0, &ignored) != TN_OK;
  const uint32_t sound_state = instance ? TN_BACKEND_STATE_STARTED : TN_BACKEND_STATE_IDLE;
  tn_backend_info info = {.size = sizeof info,
                          .state = failed ? TN_BACKEND_STATE_FAILED : sound_state,
                          .name = list_string(list, def->name),
                          .doc = list_string(list, def->doc),
                          .plugin = list_string(list, slot->backend->module->name),
                          .extends = list_string(list, def->extends),
                          .description =
                              list_string(list, instance && !failed ? instance->description : NULL),
                          .reason = list_string(list, failed ? tn_last_error() : NULL),
                          .priority = def->priority,
                          .has_device = slot->has_device,
                          .has_claim_hook = def->claim != NULL,
                          .tolerance = def->tolerance,
                          .traits = def->traits};
  list_add(list, &info);
}

static tn_status fill_backends(tn_runtime *runtime, tn_list *list, const char *name) {
  (void)name;
  const struct snapshot *snapshot = snapshot_current(runtime);
  TN_TRY(snapshot_status(snapshot));
  for (size_t i = 0; i < snapshot->backend_count; i++) {
    list_backend(list, &snapshot->backends[i]);
  }
  return TN_OK;
}

tn_status tn_list_backends(tn_runtime *runtime, tn_list **out_list) {
  REQUIRE(runtime && out_list);
  return list_registry(runtime, NULL, out_list, fill_backends);
}

static const char *name_of(const struct op_slot *op) {
  return op->schema ? op->schema->name->text : op->kernels[0].kernel->def.op;
}

static int by_name(const void *a, const void *b) {
  return strcmp(name_of(*(const struct op_slot *const *)a),
                name_of(*(const struct op_slot *const *)b));
}

// The ops that have a schema or a kernel, by name, ended by null.
static tn_status sort_ops(const struct snapshot *snapshot, tn_list *list,
                          const struct op_slot ***out_ops) {
  const struct op_slot **ops =
      ARENA_NEW(&list->arena, const struct op_slot *, snapshot->op_count + 1);
  if (!ops) {
    return out_of_memory();
  }
  size_t count = 0;
  for (uint32_t i = 0; i < snapshot->op_count; i++) {
    if (snapshot->ops[i].schema || snapshot->ops[i].kernel_count != 0) {
      ops[count++] = &snapshot->ops[i];
    }
  }
  qsort(ops, count, sizeof *ops, by_name);
  *out_ops = ops;
  return TN_OK;
}

static void list_op(tn_list *list, const struct schema *schema) {
  list_add(list, &(tn_op_info){.size = sizeof(tn_op_info),
                               .flags = schema->def.decompose ? TN_OP_INFO_DECOMPOSES : 0,
                               .schema = schema_copy(&list->arena, &schema->def),
                               .plugin = list_string(list, schema->module->name),
                               .generation = schema->module->load_number});
}

static tn_status fill_ops(tn_runtime *runtime, tn_list *list, const char *name) {
  const struct snapshot *snapshot = snapshot_current(runtime);
  TN_TRY(snapshot_status(snapshot));
  if (name) {
    struct schema *schema = NULL;
    TN_TRY(snapshot_require_op(snapshot, name, &schema));
    list_op(list, schema);
    return TN_OK;
  }
  const struct op_slot **ops = NULL;
  TN_TRY(sort_ops(snapshot, list, &ops));
  for (; *ops; ops++) {
    if ((*ops)->schema) {
      list_op(list, (*ops)->schema);
    }
  }
  return TN_OK;
}

tn_status tn_list_ops(tn_runtime *runtime, const char *name, tn_list **out_list) {
  REQUIRE(runtime && out_list);
  return list_registry(runtime, name, out_list, fill_ops);
}

// Empty unless the kernel lies dormant.
static const char *what_it_lacks(tn_list *list, const struct listed_kernel *listed) {
  const tn_kernel_def *def = &listed->kernel->def;
  const char *plugin = listed->kernel->module->name;
  switch (listed->dormancy) {
  case LACKS_OP:
    return arena_format(&list->arena, "op '%s'", def->op);
  case LACKS_BACKEND:
    return arena_format(&list->arena, "backend '%s'", def->backend);
  case IS_AHEAD:
    return arena_format(&list->arena, "revision %u of its op", def->revision);
  case IS_FOR_OTHER_OP:
    return arena_format(&list->arena, "op '%s' as '%s' defines it", def->op,
                        def->definer ? def->definer : plugin);
  case IS_FOR_OTHER_BACKEND:
    return arena_format(&list->arena, "backend '%s' as '%s' defines it", def->backend, plugin);
  default:
    return "";
  }
}

// Empty unless some calls pass the kernel by for its revision.
static const char *how_outdated(tn_list *list, const struct op_slot *op,
                                const struct listed_kernel *listed) {
  if (listed->dormancy != AWAKE || listed->revision >= op->schema->def.revision) {
    return "";
  }
  const tn_op_def *def = &op->schema->def;
  if (listed->revision < def->first_revision) {
    return arena_format(
        &list->arena,
        "every call passes it by, since it is older than %s as '%s' defines it; if it "
        "means that op, rebuild it, or set .revision = %u",
        def->name, op->schema->module->name, def->first_revision);
  }
  return arena_format(
      &list->arena,
      "calls that need a revision of %s after %u pass it by; once it serves them, set "
      ".revision = %u",
      def->name, listed->revision, def->revision);
}

static void list_kernel(tn_list *list, const struct op_slot *op,
                        const struct listed_kernel *listed) {
  const struct kernel *kernel = listed->kernel;
  const tn_kernel_def *def = &kernel->def;
  list_add(list, &(tn_kernel_info){.size = sizeof(tn_kernel_info),
                                   .flags = def->flags,
                                   .op = list_string(list, def->op),
                                   .backend = list_string(list, def->backend),
                                   .name = list_string(list, def->name),
                                   .plugin = list_string(list, kernel->module->name),
                                   .types = arena_types(&list->arena, def->types),
                                   .generation = kernel->module->load_number,
                                   .priority = def->priority,
                                   .revision = def->revision,
                                   .dormant = what_it_lacks(list, listed),
                                   .outdated = how_outdated(list, op, listed)});
}

static void list_in_order_of_choice(tn_list *list, const struct op_slot *op,
                                    const struct backend_slot *backend) {
  struct choice choice = choice_begin(op, backend);
  struct candidate candidate;
  while (choice_next(&choice, &candidate) && !candidate.is_foreign) {
    list_kernel(list, op, &op->kernels[choice.next - 1]);
  }
}

static tn_status fill_kernels(tn_runtime *runtime, tn_list *list, const char *backend) {
  const struct snapshot *snapshot = snapshot_current(runtime);
  TN_TRY(snapshot_status(snapshot));
  const struct backend_slot *slot = NULL;
  const struct op_slot **ops = NULL;
  uint32_t device = 0;
  if (backend) {
    TN_TRY(snapshot_require_backend(snapshot, backend, &slot, &device));
  }
  TN_TRY(sort_ops(snapshot, list, &ops));
  for (; *ops; ops++) {
    if (slot) {
      list_in_order_of_choice(list, *ops, slot);
      continue;
    }
    for (size_t i = 0; i < (*ops)->kernel_count; i++) {
      list_kernel(list, *ops, &(*ops)->kernels[i]);
    }
  }
  return TN_OK;
}

tn_status tn_list_kernels(tn_runtime *runtime, const char *backend, tn_list **out_list) {
  REQUIRE(runtime && out_list);
  return list_registry(runtime, backend, out_list, fill_kernels);
}

static tn_status fill_formats(tn_runtime *runtime, tn_list *list, const char *backend) {
  struct target target = {0};
  if (backend) {
    TN_TRY(target_resolve(snapshot_current(runtime), backend, &target));
  }
  list_add(list, &(tn_format){.size = sizeof(tn_format), .kind = HOST_MEMORY_KIND});
  const tn_device_def *device = backend ? target.instance->root->backend->def.device : NULL;
  if (!device) {
    return TN_OK;
  }
  for (uint64_t i = 0; i < device->format_count; i++) {
    tn_format format = device->formats[i];
    format.kind = list_string(list, format.kind);
    format.format = format.format ? list_string(list, format.format) : NULL;
    list_add(list, &format);
  }
  return TN_OK;
}

tn_status tn_list_formats(tn_runtime *runtime, const char *backend, tn_list **out_list) {
  REQUIRE(runtime && out_list);
  return list_registry(runtime, backend, out_list, fill_formats);
}

tn_status tn_op_find(tn_runtime *runtime, const char *name, const tn_op **out_op) {
  REQUIRE(runtime && name && out_op);
  struct schema *schema = NULL;
  struct reader reader;
  reader_begin(runtime, &reader);
  const tn_status status = snapshot_require_op(snapshot_current(runtime), name, &schema);
  if (status == TN_OK) {
    *out_op = (const tn_op *)schema->name;
  }
  reader_end(runtime, &reader);
  return status;
}
