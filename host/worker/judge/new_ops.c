// Judges the ops that only the candidate can run. The application cannot call those yet, and there
// is no incumbent to compare with. So the kit tries them: against their decomposition or another
// kernel, and on the cases that the plugin ships.
#include "judge/bench.h"

#include <judge/tested.h>
#include <plan/plan.h>

enum { CASE_GRACE_MS = 20000 };

struct examination {
  struct bench *bench;
  struct wire_finding *finding;
  tn_list *old_ops, *old_kernels;
  group *groups;
  size_t group_count, group_room;
};

static bool has_incumbent(const struct examination *e, const char *op) {
  bool is_defined = false;
  for (size_t i = 0; i < tn_list_count(e->old_ops); i++) {
    const tn_op_info *info = tn_list_at(e->old_ops, i);
    if (strcmp(info->schema->name, op) == 0) {
      is_defined = true;
      if ((info->flags & TN_OP_INFO_DECOMPOSES) || (info->schema->flags & TN_OP_VIEW)) {
        return true;
      }
    }
  }
  for (size_t i = 0; is_defined && i < tn_list_count(e->old_kernels); i++) {
    const tn_kernel_info *kernel = tn_list_at(e->old_kernels, i);
    if (strcmp(kernel->op, op) == 0 && !kernel->dormant[0]) {
      return true;
    }
  }
  return false;
}

// How many of the candidate's definitions are for new ops, and how many for anything else.
struct census {
  size_t new_count, other_count;
};

static tn_status take_census(const struct examination *e, struct census *census) {
  tn_runtime *runtime = runtime_at(e->bench, CANDIDATE);
  const char *plugin = e->bench->candidate->load.name;
  tn_list *ops = NULL;
  tn_list *kernels = NULL;
  tn_list *backends = NULL;
  tn_status status = tn_list_ops(runtime, NULL, &ops);
  status = status == TN_OK ? tn_list_kernels(runtime, NULL, &kernels) : status;
  status = status == TN_OK ? tn_list_backends(runtime, &backends) : status;
  for (size_t i = 0; i < tn_list_count(ops); i++) {
    const tn_op_info *op = tn_list_at(ops, i);
    if (strcmp(op->plugin, plugin) == 0) {
      ++*(has_incumbent(e, op->schema->name) ? &census->other_count : &census->new_count);
    }
  }
  for (size_t i = 0; i < tn_list_count(kernels); i++) {
    const tn_kernel_info *kernel = tn_list_at(kernels, i);
    if (strcmp(kernel->plugin, plugin) == 0) {
      const bool is_new = !kernel->dormant[0] && !has_incumbent(e, kernel->op);
      ++*(is_new ? &census->new_count : &census->other_count);
    }
  }
  for (size_t i = 0; i < tn_list_count(backends); i++) {
    const tn_backend_info *backend = tn_list_at(backends, i);
    census->other_count += strcmp(backend->plugin, plugin) == 0;
  }
  tn_list_release(ops);
  tn_list_release(kernels);
  tn_list_release(backends);
  return status;
}

static void keep_group(const group *g, void *data) {
  struct examination *e = data;
  const tn_check_kind kind = g->summary.kind;
  const bool is_of_an_op = kind == TN_CHECK_KERNEL || kind == TN_CHECK_DECOMPOSITION;
  if (kind != TN_CHECK_FOLDER && (!is_of_an_op || has_incumbent(e, g->subject))) {
    return;
  }
  group *groups = arena_grow(&e->bench->served->arena, e->groups, sizeof *groups, e->group_count,
                             e->group_count + 1, &e->group_room);
  if (groups) {
    e->groups = groups;
    groups[e->group_count++] = *g;
  }
}

static bool passes(struct examination *e, session *s, const group *g, uint32_t index) {
  struct arena *arena = &e->bench->served->arena;
  const char *repeat = arena_format(arena, "the case that 'tenon check --case %s' repeats",
                                    name_of_case(g, index).chars);
  begin_stage(e->bench, repeat, CASE_GRACE_MS);
  try_case(s, g, index);
  if (s->verdict->outcome == TN_CHECK_PASSED && !s->verdict->is_moot) {
    tested_note(e->groups, e->group_count, g, s->verdict);
  }
  if (s->verdict->outcome != TN_CHECK_FAILED) {
    return true;
  }
  e->finding->found = FOUND_DISAGREEMENT;
  e->finding->reason = arena_format(arena, "it fails %s: %s", repeat, s->verdict->message.chars);
  e->finding->folder = g->summary.kind == TN_CHECK_FOLDER ? g->path : "";
  return false;
}

static tn_status examine(struct examination *e, session *s) {
  for (const struct plugin_file *file = e->bench->files; file; file = file->next) {
    const tn_status status = load_side(file, s->runtime, CANDIDATE);
    TN_TRY(file == e->bench->candidate ? status : TN_OK);
  }
  TN_TRY(plan_groups(s, keep_group, e));
  TN_TRY(arena_status(&e->bench->served->arena));
  for (const group *g = e->groups; g < e->groups + e->group_count; g++) {
    for (uint32_t index = 0; index < g->count; index++) {
      if (!passes(e, s, g, index)) {
        return TN_OK;
      }
    }
  }
  check_message untested = {{0}};
  return tested_find_missing(e->groups, e->group_count, &untested)
             ? fail(TN_UNSUPPORTED, "%.*s. Give it a decomposition, or ship cases in %s.cases/",
                    (int)(strstr(untested.chars, ". Ship") - untested.chars), untested.chars,
                    e->bench->candidate->load.name)
             : TN_OK;
}

// The kit watches a runtime's memory, so it needs one of its own.
static void run_kit(struct examination *e) {
  static session s = {.memory.lock = PTHREAD_MUTEX_INITIALIZER};
  static verdict in_progress;
  const tn_check_options kit = {.plugins = (const char *[]){e->bench->candidate->load.path, NULL},
                                .seed = 1};
  tn_runtime_options options = *e->bench->served->options;
  tn_platform platform = memory_platform(&s.memory);
  platform.get_env = options.platform->get_env;
  platform.log = options.platform->log;
  options.platform = &platform;
  s.options = &kit;
  s.verdict = &in_progress;
  begin_stage(e->bench, "the start of its backends", CASE_GRACE_MS);
  if (tn_runtime_create(&options, &s.runtime) != TN_OK || examine(e, &s) != TN_OK) {
    e->finding->found = FOUND_NO_WAY;
    e->finding->reason = arena_string(&e->bench->served->arena, tn_last_error());
  }
  session_close(&s);
  s.options = NULL;
}

tn_status judge_new_ops(struct bench *bench, struct wire_finding *finding) {
  struct examination e = {.bench = bench, .finding = finding};
  struct census census = {0};
  tn_status status = tn_list_ops(runtime_at(bench, INCUMBENT), NULL, &e.old_ops);
  if (status == TN_OK) {
    status = tn_list_kernels(runtime_at(bench, INCUMBENT), NULL, &e.old_kernels);
  }
  status = status == TN_OK ? take_census(&e, &census) : status;
  *finding =
      (struct wire_finding){.found = census.new_count ? FOUND_AGREEMENT : FOUND_NO_DIFFERENCE,
                            .is_reached = census.new_count && !census.other_count};
  if (status == TN_OK && census.new_count != 0) {
    run_kit(&e);
  }
  tn_list_release(e.old_ops);
  tn_list_release(e.old_kernels);
  return status;
}
