// Makes a group of generated cases for each kernel, decomposition and pattern.
#include "cases/spoil.h"
#include "plan/planner.h"

// How many ordinary cases a group has.
enum {
  KERNEL_CASES = 64,
  CONVERSION_CASES = 256,
  GRAPH_CASES = 24,
  NODE_CASES = 16,
  DECOMPOSITION_CASES = 32
};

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
    const tn_op_info *op = find_op(p, kernel->op);
    const bool converts = op->schema->traits & TNI_OP_TRAIT_CONVERTS; // so it has pairs of types
    choose_cases(p, op, kernel->types, converts ? CONVERSION_CASES : KERNEL_CASES, &g);
  }
  p->add(&g, p->data);
}

void plan_kernels(const check_planner *p, const group *base) {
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

void plan_graphs(const check_planner *p, const group *base) {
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

// Another backend runs a decomposition only where it would by itself. The oracle's never would,
// except for a formula, which it would only compare with itself.
void plan_decompositions(const check_planner *p, group base, const tn_backend_info *backend) {
  base.as_pieces = backend->traits & TN_BACKEND_TRAIT_ORACLE;
  for (size_t i = 0; i < tn_list_count(p->ops); i++) {
    const tn_op_info *op = tn_list_at(p->ops, i);
    const bool is_own_judge = base.as_pieces && recipe_for(op) &&
                              !names(base.backend, find_peer(p, op->schema->name, ""));
    if (op->flags & TN_OP_INFO_DECOMPOSES && !is_own_judge &&
        (is_under_test(p, backend->plugin) || is_under_test(p, op->plugin))) {
      add_op(p, &base, TN_CHECK_DECOMPOSITION, "pieces/", op);
    }
  }
}

// A kernel whose backend is absent, or misspelt, would otherwise go unmentioned.
void plan_orphans(const check_planner *p) {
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
void plan_definitions(const check_planner *p) {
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
