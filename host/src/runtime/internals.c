// What a worker needs of its own runtime, beyond the API.
#include "call/cache.h"
#include "runtime/install.h"

#include <wire/internals.h>

tn_status tni_plugin_install(tn_runtime *runtime, int descriptor, const char *path,
                             bool is_isolated) {
  return install(runtime, &(struct install){.mode = INSTALL_REPLACE,
                                            .path = path,
                                            .from_descriptor = true,
                                            .descriptor = descriptor,
                                            .isolates = is_isolated});
}

uint64_t tni_runtime_changes(tn_runtime *runtime) {
  return atomic_load(&runtime->plugins->changes);
}

// With null lists, it only counts.
static void add_catalog(struct wire_manifest *manifest, const struct catalog *catalog) {
  for (size_t i = 0; manifest->ops && i < catalog->schema_count; i++) {
    const tn_op_def *def = &catalog->schemas[i].def;
    manifest->ops[manifest->op_count + i] = (struct wire_op){*def, def->decompose != NULL};
  }
  for (size_t i = 0; manifest->kernels && i < catalog->kernel_count; i++) {
    const struct kernel *kernel = &catalog->kernels[i];
    manifest->kernels[manifest->kernel_count + i] =
        (struct wire_kernel){kernel->def, kernel->known_first_revision == 0};
  }
  manifest->op_count += (uint32_t)catalog->schema_count;
  manifest->kernel_count += (uint32_t)catalog->kernel_count;
}

static void add_catalogs(struct wire_manifest *manifest, const struct generation *plugin,
                         bool is_registered) {
  manifest->op_count = manifest->kernel_count = 0;
  RING_EACH(struct generation, generation, &plugin->module.runtime->plugins->active) {
    if ((is_registered ? generation->parent : generation) == plugin) {
      add_catalog(manifest, &generation->catalog);
    }
  }
}

static tn_status describe(const struct generation *plugin, bool is_registered,
                          struct wire *message) {
  struct arena *arena = message->arena;
  const struct catalog *catalog = &plugin->catalog;
  struct wire_manifest manifest = {.name = plugin->module.name,
                                   .version = plugin->manifest.version,
                                   .backend_count = is_registered ? 0 : catalog->backend_count,
                                   .flag_count = is_registered ? 0 : catalog->flag_count,
                                   .saves_state = plugin->manifest.save_state != NULL,
                                   .restores_state = plugin->manifest.restore_state != NULL};
  add_catalogs(&manifest, plugin, is_registered);
  manifest.ops = ARENA_NEW(arena, struct wire_op, manifest.op_count);
  manifest.kernels = ARENA_NEW(arena, struct wire_kernel, manifest.kernel_count);
  manifest.backends = ARENA_NEW(arena, struct wire_backend, manifest.backend_count);
  manifest.flags = ARENA_NEW(arena, tn_flag_def, manifest.flag_count);
  TN_TRY(arena_status(arena));
  add_catalogs(&manifest, plugin, is_registered);
  for (uint32_t i = 0; i < manifest.backend_count; i++) {
    const tn_backend_def *def = &catalog->backends[i].def;
    manifest.backends[i] = (struct wire_backend){*def, def->device != NULL, def->self_test != NULL};
  }
  for (uint32_t i = 0; i < manifest.flag_count; i++) {
    manifest.flags[i] = catalog->flags[i].def;
  }
  wire_manifest(message, &manifest);
  return TN_OK;
}

// A worker never unloads its own plugin while it is asked about it.
static tn_status require_plugin(tn_runtime *runtime, const char *name,
                                const struct generation **out_plugin) {
  lock(&runtime->plugins->lock);
  *out_plugin = find_plugin(runtime, name);
  unlock(&runtime->plugins->lock);
  return *out_plugin ? TN_OK : fail(TN_NOT_FOUND, "no plugin named '%s' is loaded", name);
}

tn_status tni_plugin_describe(tn_runtime *runtime, const char *name, bool is_registered,
                              struct wire *message) {
  const struct generation *plugin = NULL;
  TN_TRY(require_plugin(runtime, name, &plugin));
  lock(&runtime->plugins->lock);
  const tn_status status = describe(plugin, is_registered, message);
  unlock(&runtime->plugins->lock);
  return status;
}

tn_status tni_plugin_save_state(tn_runtime *runtime, const char *name, struct wire *message) {
  const struct generation *plugin = NULL;
  struct handover handover = {0};
  TN_TRY(require_plugin(runtime, name, &plugin));
  const tn_status status = generation_save(plugin, &handover);
  wire_state(message, &(struct wire_state){handover.data, handover.size});
  handover_free(runtime, &handover);
  return status;
}

tn_status tni_plugin_restore_state(tn_runtime *runtime, const char *name,
                                   const struct wire_state *state) {
  const struct generation *plugin = NULL;
  TN_TRY(require_plugin(runtime, name, &plugin));
  return generation_restore(plugin, &(struct handover){true, (void *)state->bytes, state->size});
}

tn_status tni_backend_self_test(tn_runtime *runtime, const char *backend) {
  struct reader reader;
  struct target target;
  reader_begin(runtime, &reader);
  tn_status status = target_resolve(snapshot_current(runtime), backend, &target);
  if (status == TN_OK) {
    status = instance_self_test(target.instance);
  }
  reader_end(runtime, &reader);
  return status;
}

static tn_status write_outputs(tn_context *context, const struct request *request,
                               struct wire *message) {
  struct signature signature;
  struct wire_tensors outputs = {
      ARENA_NEW(message->arena, struct wire_tensor, request->output_count), request->output_count};
  TN_TRY(arena_status(message->arena));
  TN_TRY(signature_build(&signature, message->arena, context,
                         snapshot_op(context->snapshot, request->op)->schema, request));
  for (uint32_t i = 0; i < outputs.count; i++) {
    const tn_view *view = signature.output_views[i];
    struct wire_tensor *output = &outputs.items[i];
    *output = wire_tensor_dense(view, PLACE_UNKNOWN);
    output->first = (uint64_t)signature.outputs[i].offset;
    memcpy(output->strides, view->strides, view->rank * sizeof *view->strides);
  }
  WIRE(message, signature.revision);
  wire_tensors(message, &outputs);
  return TN_OK;
}

tn_status tni_infer(tn_context *context, const struct wire_call *call, tn_tensor *const *inputs,
                    struct wire *message) {
  const struct invocation invocation = {.name = call->op,
                                        .setting = context->setting,
                                        .inputs = inputs,
                                        .input_count = call->inputs.count,
                                        .attrs = {call->attrs, call->attr_count}};
  TN_TRY(context_begin(context));
  struct request request;
  struct storage *memory = NULL;
  tn_status status = request_from(context, &invocation, &request, &memory);
  request.output_count = call->output_count;
  if (status == TN_OK) {
    status = write_outputs(context, &request, message);
  }
  storage_release(memory);
  return context_end(context, status);
}
