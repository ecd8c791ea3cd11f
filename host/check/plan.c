// Finds what is under test, and makes a group of cases for each kernel, pattern, folder and file.
#include "plan.h"
#include "cases/spoil.h"
#include "judge/compare.h"
#include <dirent.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
  KERNEL_CASES = 64,
  GRAPH_CASES = 24,
  NODE_CASES = 16,
  DECOMPOSITION_CASES = 32,
  MAX_PLUGINS = 32
};

// What does not fit is dropped. With snprintf itself, GCC would warn of that when it optimises.
__attribute__((format(printf, 3, 4))) static void set_text(char *field, size_t size,
                                                           const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(field, size, format, arguments);
  va_end(arguments);
}

#define SET(field, ...) set_text(field, sizeof(field), __VA_ARGS__)

typedef struct check_planner {
  session *s;
  void (*add)(const group *g, void *data);
  void *data;
  tn_list *backends;
  tn_list *kernels;
  tn_list *ops;
  char plugins[MAX_PLUGINS][NAME_SIZE]; // the names of those that the options give
  uint32_t plugin_count;
} check_planner;

static bool is_under_test(const check_planner *p, const char *plugin) {
  for (uint32_t i = 0; i < p->plugin_count; i++) {
    if (strcmp(p->plugins[i], plugin) == 0) {
      return true;
    }
  }
  return p->plugin_count == 0;
}

static group new_group(const group *base, tn_check_kind kind, const char *prefix,
                       const char *subject, uint32_t count) {
  group g = *base;
  g.summary.kind = kind;
  g.count = count;
  SET(g.subject, "%s", subject);
  SET(g.summary.name, "%.100s/%s%s", base->backend[0] ? base->backend : base->plugin, prefix,
      subject);
  return g;
}

static void set_tolerance(group *g, precision p) {
  if (g->tolerance > 0) {
    SET(g->summary.tolerance, "%g, declared", g->tolerance);
  } else {
    SET(g->summary.tolerance, "%s", precision_name(p));
  }
}

static uint32_t cases_or(const check_planner *p, uint32_t standard) {
  return p->s->options->cases ? p->s->options->cases : standard;
}

static bool has_type(const tn_dtype *types, tn_dtype dtype) {
  while (types && *types && *types != dtype) {
    types++;
  }
  return !types || *types;
}

// The standard types that both the op's first input and the kernel allow.
static void choose_types(const tn_op_def *op, const tn_dtype *of_kernel, group *g) {
#define VALUE(constant, value, name) constant,
  static const tn_dtype standard[] = {TN_DTYPE_LIST(VALUE)};
  uint32_t count = 0;
  g->updates = op->output_count > 0 && op->outputs->updates == TN_UPDATES(0);
  for (uint32_t i = 0; i < COUNT(standard); i++) {
    if (has_type(of_kernel, standard[i]) &&
        has_type(op->input_count > 0 ? op->inputs->types : NULL, standard[i])) {
      g->types[count++] = standard[i];
    }
  }
  if (count == 0) {
    SET(g->obstacle, "it takes none of the op's standard types");
  }
}

static const tn_op_info *find_op(const check_planner *p, const char *name) {
  for (size_t i = 0; i < tn_list_count(p->ops); i++) {
    const tn_op_info *op = tn_list_at(p->ops, i);
    if (strcmp(op->schema->name, name) == 0) {
      return op;
    }
  }
  return NULL;
}

static const tn_backend_info *find_backend(const check_planner *p, const char *name) {
  for (size_t i = 0; i < tn_list_count(p->backends); i++) {
    const tn_backend_info *backend = tn_list_at(p->backends, i);
    if (strcmp(backend->name, name) == 0) {
      return backend;
    }
  }
  return NULL;
}

// Null unless the op is the standard one, and not another plugin's to which that has given way.
static const recipe *recipe_for(const tn_op_info *op) {
  return op && strcmp(op->plugin, "reference") == 0 ? find_op_recipe(op->schema->name) : NULL;
}

// A backend in host memory with a kernel for the op, other than `besides`. The reference is first.
static const char *find_peer(const check_planner *p, const char *op, const char *besides) {
  const char *peer = "";
  for (size_t i = 0; i < tn_list_count(p->kernels); i++) {
    const tn_kernel_info *kernel = tn_list_at(p->kernels, i);
    if (strcmp(kernel->op, op) != 0 || kernel->dormant[0] || names(besides, kernel->backend)) {
      continue;
    }
    const tn_backend_info *backend = find_backend(p, kernel->backend);
    if (!backend->has_device && (!peer[0] || backend->traits & TN_BACKEND_TRAIT_ORACLE)) {
      peer = kernel->backend;
    }
  }
  return peer;
}

// An op without a recipe is judged by another of its own implementations.
static void choose_judge(const check_planner *p, const tn_op_info *op, group *g) {
  const bool is_pieces = g->summary.kind == TN_CHECK_DECOMPOSITION;
  const char *obstacle = schema_obstacle(op->schema);
  g->is_from_schema = true;
  g->pieces_may_judge = !is_pieces && op->flags & TN_OP_INFO_DECOMPOSES;
  SET(g->peer, "%s", find_peer(p, op->schema->name, is_pieces ? "" : g->backend));
  if (!obstacle && !g->peer[0] && !g->pieces_may_judge) {
    obstacle = "it has no decomposition, and no other kernel in host memory";
  }
  if (obstacle) {
    SET(g->obstacle, "only cases in %s.cases/ test it: %s", g->plugin, obstacle);
  }
}

// Decides what the cases of a group for one op are, and how many.
static void choose_cases(const check_planner *p, const tn_op_info *op, const tn_dtype *of_kernel,
                         uint32_t ordinary, group *g) {
  const recipe *standard = recipe_for(op);
  const recipe r = standard ? *standard : schema_recipe(op->schema);
  choose_types(op->schema, of_kernel, g);
  if (!standard) {
    choose_judge(p, op, g);
  }
  set_tolerance(g, r.precision);
  g->mix = (case_mix){ordinary, stretch_count(r.ways, g->summary.kind != TN_CHECK_KERNEL),
                      standard ? spoiled_count(r.name, g->types) : 0};
  g->count = g->obstacle[0] ? 1 : cases_or(p, mix_total(g->mix));
}

static void add_kernel(const check_planner *p, const group *base, const tn_kernel_info *kernel,
                       uint32_t namesakes) {
  const char *chosen = p->s->options->backend;
  group g = new_group(base, TN_CHECK_KERNEL, "", kernel->op, 1);
  g.must_be_tested = p->plugin_count > 0 && (!chosen || names(chosen, kernel->backend));
  SET(g.plugin, "%s", kernel->plugin);
  SET(g.kernel, "%s", kernel->name);
  SET(g.summary.outdated, "%s", kernel->outdated);
  g.kernel_flags = kernel->flags;
  if (namesakes > 0) {
    SET(g.summary.name, "%.100s/%.100s.%u", base->backend, kernel->op, namesakes + 1);
  }
  if (kernel->dormant[0]) {
    SET(g.obstacle, "the kernel is dormant: %s", kernel->dormant);
  } else {
    choose_cases(p, find_op(p, kernel->op), kernel->types, KERNEL_CASES, &g);
  }
  p->add(&g, p->data);
}

static void add_kernels(const check_planner *p, const group *base) {
  const char *previous = "";
  uint32_t namesakes = 0;
  for (size_t i = 0; i < tn_list_count(p->kernels); i++) {
    const tn_kernel_info *kernel = tn_list_at(p->kernels, i);
    if (names(base->backend, kernel->backend) && is_under_test(p, kernel->plugin)) {
      namesakes = strcmp(previous, kernel->op) == 0 ? namesakes + 1 : 0;
      previous = kernel->op;
      add_kernel(p, base, kernel, namesakes);
    }
  }
}

static bool writes_an_input(const tn_op_def *op) {
  for (uint32_t i = 0; i < op->input_count; i++) {
    if (TN_ARRAY_AT(tn_port, op->inputs, i)->flags & TN_PORT_WRITE) {
      return true;
    }
  }
  return false;
}

static void add_op(const check_planner *p, const group *base, tn_check_kind kind,
                   const char *prefix, const tn_op_info *op) {
  group g = new_group(base, kind, prefix, op->schema->name, 0);
  choose_cases(p, op, NULL, kind == TN_CHECK_NODE ? NODE_CASES : DECOMPOSITION_CASES, &g);
  if (!g.obstacle[0] && !writes_an_input(op->schema)) {
    p->add(&g, p->data);
  }
}

static void add_graphs(const check_planner *p, const group *base) {
  for (const recipe *r = graph_recipes; r->name; r++) {
    group g = new_group(base, TN_CHECK_GRAPH, "graph/", r->name, cases_or(p, GRAPH_CASES));
    g.mix.ordinary = GRAPH_CASES;
    set_tolerance(&g, r->precision);
    p->add(&g, p->data);
  }
  for (size_t i = 0; i < tn_list_count(p->ops); i++) {
    add_op(p, base, TN_CHECK_NODE, "node/", tn_list_at(p->ops, i));
  }
}

// Another backend runs a decomposition only where it would by itself. The oracle's never would.
static void add_decompositions(const check_planner *p, group base, const tn_backend_info *backend) {
  base.as_pieces = backend->traits & TN_BACKEND_TRAIT_ORACLE;
  for (size_t i = 0; i < tn_list_count(p->ops); i++) {
    const tn_op_info *op = tn_list_at(p->ops, i);
    if (op->flags & TN_OP_INFO_DECOMPOSES &&
        (is_under_test(p, backend->plugin) || is_under_test(p, op->plugin))) {
      add_op(p, &base, TN_CHECK_DECOMPOSITION, "pieces/", op);
    }
  }
}

static bool add_case(const check_planner *p, const group *base, const char *folder,
                     const char *name) {
  char model[2 * PATH_MAX];
  SET(model, "%s/model.onnx", folder);
  if (access(model, F_OK) != 0) {
    return false;
  }
  group g = new_group(base, TN_CHECK_FOLDER, base->as_pieces ? "pieces/" : "", name, 1);
  SET(g.path, "%s", folder);
  set_tolerance(&g, ONNX_SUITE);
  p->add(&g, p->data);
  return true;
}

// The folder is one case, or holds one in each of its folders.
static tn_status add_folder(const check_planner *p, const group *base, const char *folder) {
  char path[PATH_MAX];
  struct dirent **entries = NULL;
  const int count = realpath(folder, path) ? scandir(folder, &entries, NULL, alphasort) : -1;
  if (count < 0) {
    return tn_set_error(TN_NOT_FOUND, "cannot read the cases in %s: %s", folder, strerror(errno));
  }
  bool found = add_case(p, base, folder, strrchr(path, '/') + 1);
  for (int i = 0; i < count; i++) {
    SET(path, "%s/%s", folder, entries[i]->d_name);
    found |= entries[i]->d_name[0] != '.' && add_case(p, base, path, entries[i]->d_name);
    free(entries[i]);
  }
  free(entries);
  return found ? TN_OK : tn_set_error(TN_NOT_FOUND, "no folder in %s has a model.onnx", folder);
}

static bool has_kernel_from(const check_planner *p, const char *backend, const char *plugin) {
  for (size_t i = 0; i < tn_list_count(p->kernels); i++) {
    const tn_kernel_info *kernel = tn_list_at(p->kernels, i);
    if (strcmp(kernel->backend, backend) == 0 && strcmp(kernel->plugin, plugin) == 0) {
      return true;
    }
  }
  return false;
}

static bool has_decomposition_from(const check_planner *p, const char *plugin) {
  for (size_t i = 0; i < tn_list_count(p->ops); i++) {
    const tn_op_info *op = tn_list_at(p->ops, i);
    if (op->flags & TN_OP_INFO_DECOMPOSES && !recipe_for(op) && strcmp(op->plugin, plugin) == 0) {
      return true;
    }
  }
  return false;
}

static bool has_code_on(const check_planner *p, uint32_t plugin, const tn_backend_info *backend) {
  return strcmp(backend->plugin, p->plugins[plugin]) == 0 ||
         has_kernel_from(p, backend->name, p->plugins[plugin]);
}

// Its decompositions are tested on the chosen backend, or else on the oracle's.
static bool decomposes_on(const check_planner *p, uint32_t plugin, const tn_backend_info *backend) {
  return (p->s->options->backend || backend->traits & TN_BACKEND_TRAIT_ORACLE) &&
         has_decomposition_from(p, p->plugins[plugin]);
}

static bool contributes(const check_planner *p, uint32_t plugin, const tn_backend_info *backend) {
  return has_code_on(p, plugin, backend) || decomposes_on(p, plugin, backend);
}

static tn_status add_folders(const check_planner *p, group base, const tn_backend_info *backend) {
  const char *given = p->s->options->onnx_folder;
  if (p->plugin_count == 0) {
    return given ? add_folder(p, &base, given) : TN_OK;
  }
  base.shipped = !given;
  for (uint32_t i = 0; i < p->plugin_count; i++) {
    const char *file = p->s->options->plugins[i];
    const char *slash = strrchr(file, '/');
    char beside[PATH_MAX];
    SET(beside, "%.*s%s.cases", slash ? (int)(slash - file + 1) : 0, file, p->plugins[i]);
    SET(base.plugin, "%s", p->plugins[i]);
    if (!given && access(beside, F_OK) != 0) {
      continue;
    }
    const char *folder = given ? given : beside;
    base.as_pieces = false;
    if (has_code_on(p, i, backend)) {
      TN_TRY(add_folder(p, &base, folder));
    }
    base.as_pieces = true;
    if (decomposes_on(p, i, backend)) {
      TN_TRY(add_folder(p, &base, folder));
    }
  }
  return TN_OK;
}

static tn_status add_backend(const check_planner *p, const tn_backend_info *backend,
                             const char *name) {
  group base = {.on_device = backend->has_device, .tolerance = backend->tolerance};
  SET(base.backend, "%s", name);
  SET(base.plugin, "%s", backend->plugin);
  TN_TRY(tn_backend_start(p->s->runtime, name));
  TN_TRY(add_folders(p, base, backend));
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
  add_kernels(p, &base);
  if (own && backend->has_claim_hook) {
    add_graphs(p, &base);
  }
  add_decompositions(p, base, backend);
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

// A kernel whose backend is absent, or misspelt, would otherwise go unmentioned.
static void add_orphans(const check_planner *p) {
  if (p->plugin_count > 0) {
    for (size_t i = 0; i < tn_list_count(p->kernels); i++) {
      const tn_kernel_info *kernel = tn_list_at(p->kernels, i);
      if (is_under_test(p, kernel->plugin) && !find_backend(p, kernel->backend)) {
        group base = {0};
        SET(base.backend, "%s", kernel->backend);
        add_kernel(p, &base, kernel, 0);
      }
    }
  }
}

static bool has_kernel_elsewhere(const check_planner *p, const char *op, const char *backend) {
  for (size_t i = 0; i < tn_list_count(p->kernels); i++) {
    const tn_kernel_info *kernel = tn_list_at(p->kernels, i);
    if (strcmp(kernel->op, op) == 0 && !names(backend, kernel->backend)) {
      return true;
    }
  }
  return false;
}

// Each op that a plugin defines gets a group without cases, for which some other must answer.
static void add_definitions(const check_planner *p) {
  const char *chosen = p->s->options->backend;
  if (p->plugin_count == 0) {
    return;
  }
  for (size_t i = 0; i < tn_list_count(p->ops); i++) {
    const tn_op_info *op = tn_list_at(p->ops, i);
    const char *name = op->schema->name;
    if (is_under_test(p, op->plugin) && !(chosen && has_kernel_elsewhere(p, name, chosen))) {
      group base = {.must_be_tested = true};
      SET(base.plugin, "%s", op->plugin);
      const group g = new_group(&base, TN_CHECK_KERNEL, "", name, 0);
      p->add(&g, p->data);
    }
  }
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
  add_orphans(&p);
  add_definitions(&p);
  return TN_OK;
}
