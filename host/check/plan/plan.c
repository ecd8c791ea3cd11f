// Finds the plugins and backends under test, and puts their groups of cases in order.
#include "plan/plan.h"

#include "plan/planner.h"

static tn_status add_backend(const check_planner *p, const tn_backend_info *backend,
                             const char *name) {
  group base = {.on_device = backend->has_device, .tolerance = backend->tolerance};
  SET(base.backend, "%s", name);
  SET(base.plugin, "%s", backend->plugin);
  TN_TRY(tn_backend_start(p->s->runtime, name));
  TN_TRY(plan_folders(p, base, backend));
  if (p->s->options->onnx_folder) {
    return TN_OK;
  }
  const bool own = is_under_test(p, backend->plugin);
  if (own && backend->has_device) {
    for (const device_part *part = device_parts; part->name; part++) {
      const group g = new_group(&base, TN_CHECK_DEVICE, "device/", part->name, part->cases);
      p->add(&g, p->data);
    }
  }
  plan_kernels(p, &base);
  if (own && backend->has_claim_hook) {
    plan_graphs(p, &base);
  }
  plan_decompositions(p, base, backend);
  const group g = new_group(&base, TN_CHECK_LIFECYCLE, "", "start_and_stop", 1);
  p->add(&g, p->data);
  return TN_OK;
}

static tn_status add_backends(const check_planner *p) {
  const char *chosen = p->s->options->backend;
  tn_context *context = NULL;
  TN_TRY(tn_context_create(p->s->runtime, &context));
  if (chosen) {
    TN_TRY(tn_context_set_backend(context, chosen));
  } else if (p->plugin_count == 0) {
    TN_TRY(tn_context_get_backend(context, &chosen));
  }
  for (size_t i = 0; i < tn_list_count(p->backends); i++) {
    const tn_backend_info *backend = tn_list_at(p->backends, i);
    bool wanted = p->plugin_count == 0;
    for (uint32_t plugin = 0; plugin < p->plugin_count; plugin++) {
      wanted |= contributes(p, plugin, backend);
    }
    if (wanted && (!chosen || names(chosen, backend->name))) {
      const char *name = chosen ? chosen : backend->name;
      TN_TRY(add_backend(p, backend, name));
    }
  }
  return TN_OK;
}

static tn_status add_files(check_planner *p) {
  uint32_t parts = 0;
  while (file_parts[parts]) {
    parts++;
  }
  if (p->s->options->plugins) {
    for (const char *const *file = p->s->options->plugins; *file; file++) {
      if (p->plugin_count == MAX_PLUGINS) {
        return tn_set_error(TN_INVALID_ARGUMENT, "at most %d plugins can be checked at once",
                            MAX_PLUGINS);
      }
      tn_list *list = NULL;
      TN_TRY(tn_plugin_inspect(*file, &list));
      group base = {0};
      SET(base.plugin, "%s", ((const tn_file_info *)tn_list_at(list, 0))->name);
      SET(base.path, "%s", *file);
      SET(p->plugins[p->plugin_count], "%s", base.plugin);
      p->plugin_count++;
      tn_list_release(list);
      const group g = new_group(&base, TN_CHECK_FILE, "", "file", parts);
      if (!p->s->options->onnx_folder) {
        p->add(&g, p->data);
      }
    }
  }
  return TN_OK;
}

// The process ends with this, so what it makes is left for the system to free.
tn_status plan_groups(session *s, void (*add)(const group *g, void *data), void *data) {
  check_planner p = {.s = s, .add = add, .data = data};
  set_stage(s, "loading the plugins");
  s->warns = true; // a plugin that is refused may leave another of its name to be tested
  TN_TRY(session_open(s));
  TN_TRY(add_files(&p));
  TN_TRY(tn_list_backends(s->runtime, &p.backends));
  TN_TRY(tn_list_kernels(s->runtime, NULL, &p.kernels));
  TN_TRY(tn_list_ops(s->runtime, NULL, &p.ops));
  set_stage(s, "starting the backend");
  TN_TRY(add_backends(&p));
  plan_orphans(&p);
  plan_definitions(&p);
  return TN_OK;
}
