// Follows the kernels and ops that an isolated plugin registers in its worker, once it has started.
// They are known by their definitions, which a new worker repeats, and not by their ids.
#include "base/util.h"
#include "isolation/callbacks.h"

enum { MOST_REGISTERED = 4096 };

// A kernel or an op that the plugin has registered since it started. It stays until the proxy goes,
// since calls in flight may use one that has been removed.
struct registered {
  uint64_t hash, id; // the latter is 0 while the worker does not have it
  bool is_listed;    // in the worker's last answer
  struct wire_op op;
  struct wire_kernel kernel;
};

static const tn_registry_table *registry_of(const struct proxy *proxy) {
  const tn_host *host = proxy->module->host;
  return host->get_table(host, TN_REGISTRY_TABLE, 1);
}

// Just one of `op` and `kernel` is set.
static void wire_either(struct wire *wire, struct wire_op *op, struct wire_kernel *kernel) {
  if (op) {
    wire_op(wire, op);
  } else {
    wire_kernel(wire, kernel);
  }
}

static tn_status keep(struct proxy *proxy, const struct wire *written, bool is_op,
                      struct registered **out_entry) {
  struct arena *arena = &proxy->arena;
  if (proxy->registered.count == MOST_REGISTERED) {
    return fail(TN_UNSUPPORTED, "it has registered more than %d things", MOST_REGISTERED);
  }
  arena->failed = false;
  struct registered *entry = *out_entry = ARENA_NEW(arena, struct registered, 1);
  struct wire kept =
      wire_for_reading(arena, arena_copy(arena, written->bytes, written->at, 1), written->at);
  TN_TRY(arena_status(arena));
  wire_either(&kept, is_op ? &entry->op : NULL, &entry->kernel);
  TN_TRY(wire_status(&kept));
  give_functions_to_op(&entry->op);
  give_functions_to_kernel(&entry->kernel, entry->kernel.is_of_first_abi);
  return vector_push(&proxy->runtime->platform, &proxy->registered, entry) ? TN_OK
                                                                           : out_of_memory();
}

static tn_status list(struct proxy *proxy, struct arena *scratch, struct wire_op *op,
                      struct wire_kernel *kernel) {
  struct wire written = wire_for_writing(scratch);
  wire_either(&written, op, kernel);
  TN_TRY(wire_status(&written));
  const uint64_t hash = hash_bytes(op != NULL, written.bytes, written.at);
  struct registered *entry = NULL;
  for (size_t i = 0; !entry && i < proxy->registered.count; i++) {
    entry = proxy->registered.items[i]->hash == hash ? proxy->registered.items[i] : NULL;
  }
  TN_TRY(entry ? TN_OK : keep(proxy, &written, op != NULL, &entry));
  entry->hash = hash;
  entry->is_listed = true;
  if (entry->id != 0) {
    return TN_OK;
  }
  const tn_host *host = proxy->module->host;
  return op ? registry_of(proxy)->register_op(host, &entry->op.def, &entry->id)
            : registry_of(proxy)->register_kernel(host, &entry->kernel.def, &entry->id);
}

static void warn_unless_listed(const struct proxy *proxy, tn_status status) {
  if (status != TN_OK) {
    log_message(proxy->runtime, TN_LOG_WARNING, "what '%s' has registered is left out: %s",
                proxy->name, tn_last_error());
  }
}

static void remove_unlisted(struct proxy *proxy) {
  for (size_t i = 0; i < proxy->registered.count; i++) {
    struct registered *entry = proxy->registered.items[i];
    if (entry->id != 0 && !entry->is_listed &&
        registry_of(proxy)->unregister(proxy->module->host, entry->id) == TN_OK) {
      entry->id = 0;
    }
    entry->is_listed = false;
  }
}

tn_status follow_registrations(struct proxy *proxy, struct exchange *exchange) {
  assert(is_locked(&proxy->setup_lock));
  const uint64_t changes = atomic_load(&exchange->worker->changes);
  struct wire_manifest described = {0};
  (void)exchange_request(exchange);
  TN_TRY(exchange_ask(exchange, ASK_REGISTERED));
  wire_manifest(&exchange->in, &described);
  TN_TRY(wire_status(&exchange->in));
  for (uint32_t i = 0; i < described.op_count; i++) {
    warn_unless_listed(proxy, list(proxy, &exchange->arena, &described.ops[i], NULL));
  }
  for (uint32_t i = 0; i < described.kernel_count; i++) {
    warn_unless_listed(proxy, list(proxy, &exchange->arena, NULL, &described.kernels[i]));
  }
  remove_unlisted(proxy);
  atomic_store(&proxy->followed_changes, changes);
  return TN_OK;
}
