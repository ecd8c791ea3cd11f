// Gives a worker the other plugins that its own may need: those that define ops, the oracle, and
// those of the backends that it builds on. It gets no others, since their libraries may be the very
// reason for isolating it.
#include "isolation/supervisor.h"
#include "registry/snapshot.h"

struct wanted {
  const struct proxy *proxy;
  VECTOR(const struct module *) modules;
  bool has_failed;
};

// One that is isolated itself comes only if the plugin cannot do without it.
static void want(struct wanted *wanted, const struct module *module, bool is_needed) {
  module = module_of(module->host);
  if (!module->image || module->name == wanted->proxy->name ||
      (module->image->is_isolated && !is_needed)) {
    return;
  }
  for (size_t i = 0; i < wanted->modules.count; i++) {
    if (wanted->modules.items[i] == module) {
      return;
    }
  }
  wanted->has_failed |= !vector_push(&wanted->proxy->runtime->platform, &wanted->modules, module);
}

static void want_chain(struct wanted *wanted, const struct backend_slot *slot) {
  for (; slot; slot = slot->parent) {
    want(wanted, slot->backend->module, true);
  }
}

// By name, since the snapshot may have an earlier build of the plugin.
static bool is_extended(const struct proxy *proxy, const struct backend_slot *slot) {
  for (uint32_t i = 0; i < proxy->manifest.backend_count; i++) {
    if (strcmp(or_empty(proxy->backends[i].extends), slot->backend->name->text) == 0) {
      return true;
    }
  }
  return false;
}

static void find_wanted(struct wanted *wanted, const struct snapshot *snapshot) {
  for (const struct op_slot *op = snapshot->ops; op < snapshot->ops + snapshot->op_count; op++) {
    if (!op->schema) {
      continue;
    }
    want(wanted, op->schema->module, false);
    for (size_t i = 0; i < op->kernel_count; i++) {
      if (op->kernels[i].backend && op->kernels[i].kernel->module->name == wanted->proxy->name) {
        want(wanted, op->schema->module, true);
        want_chain(wanted, op->kernels[i].backend);
      }
    }
  }
  for (size_t i = 0; i < snapshot->backend_count; i++) {
    const struct backend_slot *slot = &snapshot->backends[i];
    if (is_extended(wanted->proxy, slot) || has_trait(slot, TN_BACKEND_TRAIT_ORACLE)) {
      want_chain(wanted, slot);
    }
  }
}

// Only a lost worker, or no memory, is a failure. What needs a plugin that the worker has refused
// fails by itself.
static tn_status tolerate(const struct proxy *proxy, tn_status status, const char *plugin) {
  if (status == TN_OK || is_passing(status)) {
    return status;
  }
  log_message(proxy->runtime, TN_LOG_INFO, "the worker of '%s' does without '%s': %s", proxy->name,
              plugin, tn_last_error());
  return TN_OK;
}

static bool is_same(const struct companion *companion, const struct module *module) {
  return companion->load_number == module->load_number;
}

static tn_status unload_unwanted(struct proxy *proxy, struct exchange *exchange,
                                 const struct wanted *wanted) {
  struct equipment *equipment = &proxy->equipment;
  for (size_t i = equipment->companions.count; i-- > 0;) {
    struct companion *companion = &equipment->companions.items[i];
    bool is_wanted = false;
    for (size_t k = 0; k < wanted->modules.count; k++) {
      is_wanted |= wanted->modules.items[k]->name == companion->name;
    }
    if (!is_wanted) {
      wire_string(exchange_request(exchange), &companion->name);
      TN_TRY(tolerate(proxy, exchange_ask(exchange, ASK_UNLOAD), companion->name));
      *companion = equipment->companions.items[--equipment->companions.count];
    }
  }
  return TN_OK;
}

static tn_status load_companion(struct proxy *proxy, struct exchange *exchange,
                                const struct module *module) {
  struct equipment *equipment = &proxy->equipment;
  size_t place = 0;
  while (place < equipment->companions.count &&
         equipment->companions.items[place].name != module->name) {
    place++;
  }
  if (place < equipment->companions.count && is_same(&equipment->companions.items[place], module)) {
    return TN_OK;
  }
  if (!vector_room(&proxy->runtime->platform, &equipment->companions)) {
    return out_of_memory();
  }
  const struct wire_load load = {.path = module->image->full_path, .name = module->name};
  TN_TRY(tolerate(proxy, exchange_load(exchange, module->image->descriptor, load), module->name));
  equipment->companions.items[place] = (struct companion){module->name, module->load_number};
  equipment->companions.count += place == equipment->companions.count;
  return TN_OK;
}

static tn_status follow_registry(struct proxy *proxy, struct exchange *exchange) {
  const struct snapshot *snapshot = snapshot_current(proxy->runtime);
  TN_TRY(snapshot_status(snapshot));
  if (snapshot->version == proxy->equipment.snapshot_version) {
    return TN_OK;
  }
  struct wanted wanted = {.proxy = proxy};
  find_wanted(&wanted, snapshot);
  tn_status status =
      wanted.has_failed ? out_of_memory() : unload_unwanted(proxy, exchange, &wanted);
  for (size_t i = 0; status == TN_OK && i < wanted.modules.count; i++) {
    status = load_companion(proxy, exchange, wanted.modules.items[i]);
  }
  DELETE(proxy->runtime, wanted.modules.items);
  proxy->equipment.snapshot_version = status == TN_OK ? snapshot->version : 0;
  return status;
}

// They may register kernels as they start.
static tn_status restart_backends(struct proxy *proxy, struct exchange *exchange) {
  for (uint32_t i = 0; i < proxy->manifest.backend_count; i++) {
    const struct proxy_backend *backend = &proxy->backends[i];
    if (atomic_load(&backend->is_started)) {
      wire_string(exchange_request(exchange), &backend->name);
      TN_TRY(prefix_failure(exchange_ask(exchange, ASK_START), "restarting '%s'", backend->name));
    }
  }
  proxy->equipment.has_backends = true;
  return TN_OK;
}

static tn_status equip(struct proxy *proxy, struct exchange *exchange) {
  const uint64_t flag_changes = flags_changes(proxy->runtime);
  if (flag_changes != proxy->equipment.flag_changes) {
    TN_TRY(exchange_settings(exchange));
    proxy->equipment.flag_changes = flag_changes;
  }
  TN_TRY(follow_registry(proxy, exchange));
  return proxy->equipment.has_backends ? TN_OK : restart_backends(proxy, exchange);
}

tn_status proxy_equip(struct proxy *proxy, struct exchange *exchange) {
  assert(reclaim_inside_call(proxy->runtime));
  lock(&proxy->setup_lock);
  // The equipment may be another worker's by now. The next request then finds this one gone.
  const tn_status status =
      atomic_load(&exchange->worker->has_ended) ? TN_OK : equip(proxy, exchange);
  unlock(&proxy->setup_lock);
  return status;
}
