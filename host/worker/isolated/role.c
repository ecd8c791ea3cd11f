// The worker of an isolated plugin: a runtime of its own, with that plugin and those it builds on.
#include "isolated/desk.h"
#include "wire/build.h"
#include "wire/internals.h"

#include <stdio.h>
#include <stdlib.h>

// The first request to load sets these, and no other is in hand then.
static tn_runtime *runtime;
static char *plugin;

static _Thread_local struct channel_header *own_header;

static void note_step(tn_observation *step) {
  if (own_header) {
    note_activity(own_header, step->op);
  }
}

static tn_status serve_load(struct served *served) {
  struct wire_load load = {0};
  wire_load(&served->in, &load);
  TN_TRY(wire_status(&served->in));
  if (load.flags & LOAD_SUBJECT) {
    const tn_observer observer = {
        .size = sizeof observer, .kinds = TN_OBSERVE_STEP | TN_OBSERVE_PREPARE, .begin = note_step};
    plugin = strdup(load.name);
    TN_TRY(plugin ? tn_runtime_create(served->options, &runtime) : out_of_memory());
    TN_TRY(tn_register_observer(runtime, &observer, NULL, NULL));
  }
  const char *preamble = arena_format(&served->arena, "%s: ", load.path);
  return without_preamble(tni_plugin_install(runtime, served->descriptor, load.path, false),
                          preamble);
}

static tn_status describe_backend(const char *name, struct wire *out) {
  tn_list *backends = NULL;
  TN_TRY(tn_list_backends(runtime, &backends));
  for (size_t i = 0; i < tn_list_count(backends); i++) {
    const tn_backend_info *backend = tn_list_at(backends, i);
    if (strcmp(backend->name, name) == 0) {
      wire_string(out, &backend->description);
    }
  }
  tn_list_release(backends);
  return TN_OK;
}

static tn_status serve_named(struct served *served) {
  const char *name = NULL;
  wire_string(&served->in, &name);
  if (served->kind == ASK_UNLOAD) {
    return tn_plugin_unload(runtime, name);
  }
  if (served->kind == ASK_SELF_TEST) {
    return without_preamble(tni_backend_self_test(runtime, name), ": ");
  }
  TN_TRY(without_preamble(tn_backend_start(runtime, name), ": "));
  return describe_backend(name, &served->out);
}

static tn_status serve_restore_state(struct served *served) {
  struct wire_state state = {0};
  wire_state(&served->in, &state);
  TN_TRY(wire_status(&served->in));
  return without_preamble(tni_plugin_restore_state(runtime, plugin, &state), ": ");
}

static tn_status serve_keep_constant(struct desk *desk) {
  struct served *served = desk->served;
  uint64_t id = 0;
  struct wire_tensor run = {0};
  WIRE(&served->in, id);
  wire_tensor(&served->in, &run);
  TN_TRY(wire_status(&served->in));
  tn_tensor *tensor = NULL;
  TN_TRY(copy_tensor(desk->context, &run, served->channel.data + run.where, &tensor));
  struct kept *constant = kept_new(id, 1);
  if (!constant) {
    return out_of_memory();
  }
  tn_tensor_retain(constant->tensors[0] = tensor);
  return kept_add(constant);
}

static int32_t is_cancelled(void *header) {
  return (int32_t)((const struct channel_header *)header)->is_cancelled;
}

static tn_status open_desk(struct served *served) {
  struct desk *desk = calloc(1, sizeof *desk);
  const tn_status status = desk ? tn_context_create(runtime, &desk->context) : out_of_memory();
  if (status != TN_OK) {
    free(desk);
    return status;
  }
  desk->served = served;
  desk->plugin = plugin;
  served->state = desk;
  own_header = served->channel.header;
  return tn_context_set_interrupt(desk->context, is_cancelled, own_header);
}

static tn_status at_desk(struct served *served, tn_status (*work)(struct desk *desk)) {
  TN_TRY(served->state ? TN_OK : open_desk(served));
  struct desk *desk = served->state;
  TN_TRY(tn_scope_begin(desk->context));
  const tn_status status = work(desk);
  (void)tn_scope_end(desk->context);
  desk_recall_channel(desk);
  return status;
}

static tn_status dispatch(struct served *served) {
  switch (served->kind) {
  case ASK_RUN:
    return at_desk(served, serve_run);
  case ASK_KEEP_CONSTANT:
    return at_desk(served, serve_keep_constant);
  case ASK_INFER:
    return at_desk(served, serve_infer);
  case ASK_DECOMPOSE:
    return at_desk(served, serve_decompose);
  case ASK_ADVICE:
    return at_desk(served, serve_advice);
  case ASK_PREPARE_KERNEL:
    return at_desk(served, serve_prepare_kernel);
  case ASK_PREPARE_REGION:
    return at_desk(served, serve_prepare_region);
  case ASK_LOAD:
    return serve_load(served);
  case ASK_MANIFEST:
  case ASK_REGISTERED:
    return tni_plugin_describe(runtime, plugin, served->kind == ASK_REGISTERED, &served->out);
  case ASK_SAVE_STATE:
    return without_preamble(tni_plugin_save_state(runtime, plugin, &served->out), ": ");
  case ASK_RESTORE_STATE:
    return serve_restore_state(served);
  case ASK_STOP:
    kept_forget_all();
    return tn_plugin_unload(runtime, plugin);
  default:
    return serve_named(served);
  }
}

static tn_status serve(struct served *served) {
  const tn_status status = dispatch(served);
  served->channel.header->changes = runtime ? tni_runtime_changes(runtime) : 0;
  if (served->kind == ASK_STOP) {
    (void)fflush(NULL); // the process is killed next
  }
  return status;
}

const struct role isolated_role = {serve, kept_forget};
