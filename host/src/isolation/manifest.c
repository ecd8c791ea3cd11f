// Makes a proxy of what a worker says that its plugin defines.
#include "base/atom.h"
#include "base/flags.h"
#include "device/instance.h"
#include "isolation/callbacks.h"

#include <stdio.h>
#include <unistd.h>

void give_functions_to_op(struct wire_op *op) {
  op->def.infer = proxy_infer;
  op->def.decompose = op->decomposes ? proxy_decompose : NULL;
}

// Its size tells which ops its author could know.
void give_functions_to_kernel(struct wire_kernel *kernel, bool is_of_first_abi) {
  tn_kernel_def *def = &kernel->def;
  def->size = is_of_first_abi ? offsetof(tn_kernel_def, traits) : sizeof *def;
  def->prepare = proxy_prepare_kernel;
  def->run = proxy_run;
  def->destroy = proxy_destroy;
  def->data = def;
}

static tn_status ask_backend(struct proxy *proxy, struct exchange *exchange,
                             const struct proxy_backend *backend, enum request_kind kind) {
  TN_TRY(proxy_equip(proxy, exchange));
  wire_string(exchange_request(exchange), &backend->name);
  return exchange_ask(exchange, kind);
}

static tn_status ask_to_start(struct proxy *proxy, struct exchange *exchange, void *data) {
  struct proxy_backend *backend = data;
  const char *description = NULL;
  TN_TRY(ask_backend(proxy, exchange, backend, ASK_START));
  wire_string(&exchange->in, &description);
  (void)snprintf(backend->description, sizeof backend->description, "%.200s%sin a worker",
                 description, *description ? ", " : "");
  atomic_store(&backend->is_started, true);
  return TN_OK;
}

static tn_status ask_to_test(struct proxy *proxy, struct exchange *exchange, void *backend) {
  return ask_backend(proxy, exchange, backend, ASK_SELF_TEST);
}

// These two are never tried again, so a worker that happens to be killed must not decide them.
static tn_status ask_twice(struct proxy *proxy, proxy_work *work, void *data) {
  const tn_status status = proxy_ask(proxy, NULL, work, data);
  return status == TN_WORKER_LOST ? proxy_ask(proxy, NULL, work, data) : status;
}

static tn_status start_backend(tn_backend_start_call *start) {
  struct proxy *proxy = start->plugin_state;
  const struct instance *instance = start->frame;
  if (instance->root->backend->def.device) {
    return fail(TN_UNSUPPORTED,
                "it extends '%s', which has device memory of its own, and so cannot be isolated",
                instance->root->backend->name->text);
  }
  if (start->native_count != 0 && !instance->parent) {
    return fail(TN_UNSUPPORTED, "it is isolated, and a native '%s' cannot reach its worker",
                start->natives[0]->kind);
  }
  struct proxy_backend *backend = proxy->backends;
  while (strcmp(backend->name, instance->backend->name->text) != 0) {
    backend++;
  }
  TN_TRY(ask_twice(proxy, ask_to_start, backend));
  for (uint32_t i = 0; i < proxy->manifest.flag_count; i++) { // it may have read any of them
    (void)flag_consume(proxy->runtime, proxy->manifest.flag_defs[i].name,
                       &(tn_attr){.size = sizeof(tn_attr)});
  }
  start->backend_state = backend;
  start->description = backend->description;
  return TN_OK;
}

static tn_status test_backend(const tn_backend_call *call) {
  return ask_twice(call->plugin_state, ask_to_test, call->backend_state);
}

struct saving {
  void **data;
  uint64_t *size;
};

static tn_status ask_to_save(struct proxy *proxy, struct exchange *exchange, void *data) {
  const struct saving *saving = data;
  const tn_host *host = proxy->module->host;
  struct wire_state state = {0};
  (void)exchange_request(exchange);
  TN_TRY(exchange_ask(exchange, ASK_SAVE_STATE));
  wire_state(&exchange->in, &state);
  TN_TRY(wire_status(&exchange->in));
  *saving->data = host->allocate(host, state.size);
  if (!*saving->data) {
    return out_of_memory();
  }
  memcpy(*saving->data, state.bytes, state.size);
  *saving->size = state.size;
  return TN_OK;
}

static tn_status save_state(const tn_plugin_call *call, void **out_data, uint64_t *out_size) {
  return proxy_ask(call->plugin_state, NULL, ask_to_save, &(struct saving){out_data, out_size});
}

static tn_status ask_to_restore(struct proxy *proxy, struct exchange *exchange, void *state) {
  (void)proxy;
  wire_state(exchange_request(exchange), state);
  return exchange_ask(exchange, ASK_RESTORE_STATE);
}

static tn_status restore_state(const tn_plugin_call *call, const void *data, uint64_t size) {
  return proxy_ask(call->plugin_state, NULL, ask_to_restore, &(struct wire_state){data, size});
}

static tn_status take_backends(struct proxy *proxy, const struct wire_manifest *described,
                               tn_manifest *manifest) {
  tn_backend_def *defs = ARENA_NEW(&proxy->arena, tn_backend_def, described->backend_count);
  proxy->backends = ARENA_NEW(&proxy->arena, struct proxy_backend, described->backend_count);
  TN_TRY(arena_status(&proxy->arena));
  for (uint32_t i = 0; i < described->backend_count; i++) {
    const struct wire_backend *backend = &described->backends[i];
    if (backend->has_device) {
      return fail(TN_UNSUPPORTED,
                  "its backend '%s' has device memory of its own, and so cannot be isolated",
                  backend->def.name);
    }
    defs[i] = backend->def;
    defs[i].flags &= ~(uint32_t)TN_BACKEND_SERIAL; // the worker sees to that
    defs[i].start = start_backend;
    defs[i].self_test = backend->has_self_test ? test_backend : NULL;
    defs[i].claim = &proxy_claim_hook;
    proxy->backends[i].name = backend->def.name;
    proxy->backends[i].extends = backend->def.extends;
  }
  manifest->backends = defs;
  manifest->backend_count = described->backend_count;
  return TN_OK;
}

static tn_status take_ops_and_kernels(struct arena *arena, const struct wire_manifest *described,
                                      tn_manifest *manifest) {
  tn_op_def *ops = ARENA_NEW(arena, tn_op_def, described->op_count);
  char *kernels = arena_new(arena, described->kernel_count, sizeof(tn_kernel_def));
  TN_TRY(arena_status(arena));
  for (uint32_t i = 0; i < described->op_count; i++) {
    give_functions_to_op(&described->ops[i]);
    ops[i] = described->ops[i].def;
  }
  for (uint32_t i = 0; i < described->kernel_count; i++) {
    struct wire_kernel *kernel = &described->kernels[i];
    give_functions_to_kernel(kernel, described->kernels[0].is_of_first_abi);
    memcpy(kernels + (size_t)i * kernel->def.size, &kernel->def, kernel->def.size);
  }
  manifest->ops = ops;
  manifest->op_count = described->op_count;
  manifest->kernels = (const tn_kernel_def *)kernels;
  manifest->kernel_count = described->kernel_count;
  return TN_OK;
}

static tn_status ask_for_manifest(struct proxy *proxy, struct exchange *exchange, void *unused) {
  (void)unused;
  (void)exchange_request(exchange);
  TN_TRY(exchange_ask(exchange, ASK_MANIFEST));
  const size_t size = exchange->in.size;
  struct wire kept =
      wire_for_reading(&proxy->arena, arena_copy(&proxy->arena, exchange->in.bytes, size, 1), size);
  struct wire_manifest described = {0};
  TN_TRY(arena_status(&proxy->arena));
  wire_manifest(&kept, &described);
  TN_TRY(wire_status(&kept));
  tn_manifest manifest = {.size = sizeof manifest,
                          .name = described.name,
                          .version = described.version,
                          .flag_defs = described.flags,
                          .flag_count = described.flag_count,
                          .save_state = described.saves_state ? save_state : NULL,
                          .restore_state = described.restores_state ? restore_state : NULL};
  TN_TRY(take_backends(proxy, &described, &manifest));
  TN_TRY(take_ops_and_kernels(&proxy->arena, &described, &manifest));
  proxy->manifest = manifest;
  return TN_OK;
}

tn_status proxy_open(struct module *module, const struct image *image, struct proxy **out_proxy) {
  tn_runtime *runtime = module->runtime;
  struct proxy *proxy = *out_proxy = NEW(runtime, struct proxy);
  if (!proxy) {
    return out_of_memory();
  }
  proxy->runtime = runtime;
  proxy->module = module;
  proxy->image = image;
  proxy->arena = arena_make(&runtime->platform);
  atomic_init(&proxy->owner, getpid());
  lock_init(&proxy->lock);
  lock_init(&proxy->setup_lock);
  TN_TRY(atom_intern_text(runtime, note_value(&image->file, "name"), &proxy->name));
  const tn_status status = proxy_ask(proxy, NULL, ask_for_manifest, NULL);
  return status == TN_WORKER_LOST ? TN_BAD_PLUGIN : status;
}

const tn_manifest *proxy_manifest(const struct proxy *proxy) {
  return &proxy->manifest;
}

void proxy_close(struct proxy *proxy) {
  if (!proxy) {
    return;
  }
  proxy_stop_worker(proxy);
  DELETE(proxy->runtime, proxy->equipment.companions.items);
  DELETE(proxy->runtime, proxy->registered.items);
  arena_free(&proxy->arena);
  DELETE(proxy->runtime, proxy);
}
