// Judges a generated case: against the reference, between guards, twice, in two threads, and
// for leaks. After a wrong result it tries variations of the case, to name the mistake.
#include "judge/direct.h"
#include "judge/runner.h"
#include <stdlib.h>
#include <string.h>

// No value looks unwritten under both.
static const uint8_t poisons[] = {0xff, 0x5a};

typedef struct case_run {
  session *s;
  const group *g;
  test_case *c;
  runner setup; // not opened: a pattern for the subject's runners
  tolerance allowed;
  results wanted;
  results got;
} case_run;

static tn_status run_once(runner r, results *out) {
  tn_status status = runner_open(&r);
  status = status == TN_OK ? runner_run(&r, out) : status;
  runner_close(&r);
  return status;
}

static tn_status ask_oracle(const case_run *t, const test_case *c, results *out) {
  return run_once((runner){.c = c,
                           .runtime = t->s->oracle,
                           .backend = "reference",
                           .threads = 1,
                           .as_graph = t->setup.as_graph},
                  out);
}

static bool kernel_is_chosen(const case_run *t, const tn_list *candidates) {
  for (size_t i = 0; i < tn_list_count(candidates); i++) {
    const tn_candidate_info *k = tn_list_at(candidates, i);
    if (k->flags & TN_CANDIDATE_CHOSEN && names(t->g->backend, k->backend) &&
        strcmp(k->plugin, t->g->plugin) == 0 && strcmp(k->kernel, t->g->kernel) == 0) {
      return true;
    }
  }
  for (size_t i = 0; i < tn_list_count(candidates); i++) {
    const tn_candidate_info *k = tn_list_at(candidates, i);
    if (names(t->g->backend, k->backend) && strcmp(k->plugin, t->g->plugin) == 0 &&
        strcmp(k->kernel, t->g->kernel) == 0) {
      const bool is_outdated = t->g->summary.outdated[0] && strstr(k->reason, "revision");
      return verdict_skip(t->s, "%s", is_outdated ? t->g->summary.outdated : k->reason);
    }
  }
  return verdict_skip(t->s, "the kernel is not asked");
}

// Some decompositions come to views and constants alone.
static bool pieces_reach_backend(const case_run *t) {
  runner r = t->setup;
  tn_list *pieces = NULL;
  bool reaches = false;
  r.as_graph = true;
  if (runner_open(&r) == TN_OK &&
      tn_graph_explain_pieces(r.context, r.graph, r.inputs, r.input_count, &pieces) == TN_OK) {
    for (size_t i = 0; i < tn_list_count(pieces); i++) {
      const tn_node_info *piece = tn_list_at(pieces, i);
      reaches =
          reaches || (piece->placement <= TN_PLACED_REGION && names(t->g->backend, piece->backend));
    }
  }
  tn_list_release(pieces);
  runner_close(&r);
  return reaches;
}

static bool pieces_are_chosen(const case_run *t, const tn_list *candidates) {
  const uint32_t wanted = TN_CANDIDATE_CHOSEN | TN_CANDIDATE_DECOMPOSED;
  bool is_chosen = false;
  for (size_t i = 0; i < tn_list_count(candidates); i++) {
    is_chosen = is_chosen ||
                (((const tn_candidate_info *)tn_list_at(candidates, i))->flags & wanted) == wanted;
  }
  t->s->verdict->is_moot = !is_chosen || !pieces_reach_backend(t);
  return !t->s->verdict->is_moot;
}

static bool is_served(const case_run *t, const tn_list *explanation) {
  if (t->g->summary.kind == TN_CHECK_DECOMPOSITION) {
    return pieces_are_chosen(t, explanation);
  }
  return t->setup.as_graph ? plan_uses_subject(t->s, t->g, explanation, NULL)
                           : kernel_is_chosen(t, explanation);
}

static bool subject_serves(const case_run *t, runner *r) {
  if (r->as_pieces) {
    return true;
  }
  tn_list *list = NULL;
  if (!succeeds(t->s, runner_explain(r, &list))) {
    return false;
  }
  const bool serves = is_served(t, list);
  tn_list_release(list);
  return serves;
}

static bool oracle_gives_the_same(const case_run *t, const test_case *variant) {
  results other = {0};
  const bool same = ask_oracle(t, variant, &other) == TN_OK &&
                    results_agree(&t->got, &other, t->allowed, -1, NULL);
  results_free(&other);
  return same;
}

// `variant` is a copy of the case, and is left as one.
static bool blame_attribute(const case_run *t, test_case *variant) {
  for (case_node *node = variant->nodes; node < variant->nodes + variant->node_count; node++) {
    const case_node whole = *node;
    for (uint32_t i = 0; i < whole.attr_count; i++) {
      node->attrs[i] = whole.attrs[--node->attr_count];
      const bool explains = oracle_gives_the_same(t, variant);
      *node = whole;
      if (explains) {
        return !verdict_fail(t->s, ". That is the result if %s ignores its attribute '%s'",
                             node->op, whole.attrs[i].name);
      }
    }
  }
  return false;
}

static bool blame_node(const case_run *t, test_case *variant) {
  for (case_node *node = variant->nodes; node < variant->nodes + variant->node_count; node++) {
    const case_node whole = *node;
    if (variant->node_count > 1) {
      for (uint32_t i = 0; i < 2 && i < whole.input_count; i++) {
        *node = (case_node){"Identity", {whole.inputs[i]}, whole.first_output, 1, 1, 0, {{0}}};
        const bool explains = oracle_gives_the_same(t, variant);
        *node = whole;
        if (explains) {
          return !verdict_fail(t->s,
                               ". That is the result if the fused region leaves out %%%d, the %s",
                               node->first_output, node->op);
        }
      }
    }
  }
  return false;
}

static bool blame_strides(const case_run *t, test_case *variant) {
  if (!variant->strided) {
    return false;
  }
  for (uint32_t i = 0; i < variant->value_count; i++) {
    variant->values[i].layout = DENSE;
  }
  runner dense = t->setup;
  dense.c = variant;
  results got = {0};
  results wanted = {0};
  const bool right = run_once(dense, &got) == TN_OK && ask_oracle(t, variant, &wanted) == TN_OK &&
                     results_agree(&got, &wanted, t->allowed, -1, NULL);
  results_free(&got);
  results_free(&wanted);
  return right &&
         !verdict_fail(t->s, ". It is right when the inputs are dense, so it misreads their "
                             "strides: honour them, or drop TN_KERNEL_STRIDED");
}

static void name_the_mistake(const case_run *t) {
  set_stage(t->s, "running a variation of a wrong case");
  test_case *variant = worker_alloc(sizeof *variant);
  *variant = *t->c;
  if (!blame_node(t, variant) && !blame_attribute(t, variant)) {
    blame_strides(t, variant);
  }
  free(variant);
}

static bool is_intact(const case_run *t, const runner *r, const guarded_tensor *p, bool output,
                      uint32_t i) {
  if (!p->base) {
    return true;
  }
  check_message damage = {{0}};
  uint8_t *now = worker_alloc(p->bytes);
  bool is_read = succeeds(t->s, tn_tensor_read(p->base, now, p->bytes));
  if (is_read && guarded_is_intact(p, now, output, &damage) && t->g->on_device && !output) {
    is_read = succeeds(t->s, device_read(t->s, r->context, r->backend, p->base, now));
    guarded_is_intact(p, now, output, &damage);
  }
  free(now);
  if (!output && !r->as_graph) {
    for (uint32_t port = 0; port < r->input_count; port++) {
      i = r->inputs[port] == p->view ? port : i;
    }
  }
  return is_read && (!damage.chars[0] ||
                     verdict_fail(t->s, "%s %s %u", damage.chars, output ? "output" : "input", i));
}

static bool memory_is_intact(const case_run *t, const runner *r) {
  for (uint32_t i = 0; i < t->c->output_count; i++) {
    if (!is_intact(t, r, &r->outputs[i], true, i)) {
      return false;
    }
  }
  for (uint32_t i = 0; i < t->c->value_count; i++) {
    if (!is_intact(t, r, &r->values[i], false, i)) {
      return false;
    }
  }
  return true;
}

static bool run_is_right(case_run *t, runner *r, uint32_t turn) {
  session *s = t->s;
  results earlier = t->wanted;
  t->wanted.count = 0;
  set_stage(s, "computing the reference's result");
  bool passed = succeeds(s, ask_oracle(t, t->c, &t->wanted));
  set_stage(s, turn == 0 ? "running" : "running a second time");
  passed = passed && succeeds(s, runner_poison_outputs(r, &t->wanted, poisons[turn])) &&
           succeeds(s, runner_run(r, &t->got)) && memory_is_intact(t, r);
  check_message why = {{0}};
  if (passed && !results_agree(&t->got, &t->wanted, t->allowed, poisons[turn], &why)) {
    passed =
        verdict_fail(s, "%s%s", turn == 0 ? "" : "on a second run, with other values: ", why.chars);
    if (turn > 0 && results_agree(&t->got, &earlier, t->allowed, -1, NULL)) {
      verdict_fail(s,
                   ". That is the first run's result, so it keeps an input that is not constant");
    } else {
      name_the_mistake(t);
    }
  }
  results_free(&earlier);
  return passed;
}

static bool is_right_in_place(case_run *t, runner *r) {
  const int first = t->c->nodes[0].input_count > 0 ? t->c->nodes[0].inputs[0] : ABSENT;
  const bool may_share = t->g->kernel_flags & TN_KERNEL_IN_PLACE || t->g->updates;
  if (!may_share || first == ABSENT || t->c->dynamic) {
    return true;
  }
  const case_value *x = &t->c->values[first];
  const case_array *y = &t->wanted.arrays[0];
  if (x->constant || x->layout != DENSE || x->array.dtype != y->dtype ||
      !shape_equal(&x->array.shape, &y->shape)) {
    return true;
  }
  set_stage(t->s, "running in place");
  check_message why = {{0}};
  return succeeds(t->s, runner_run_in_place(r, &t->got)) &&
         (results_agree(&t->got, &t->wanted, t->allowed, -1, &why) ||
          verdict_fail(t->s, "is wrong when the output is the input's memory, which %s allows: %s",
                       t->g->updates ? "TN_KERNEL_TRAIT_UPDATES" : "TN_KERNEL_IN_PLACE",
                       why.chars));
}

static bool computes_rightly(case_run *t) {
  runner r = t->setup;
  set_stage(t->s, "preparing");
  bool passed = succeeds(t->s, runner_open(&r)) && subject_serves(t, &r) && run_is_right(t, &r, 0);
  if (passed) {
    case_vary(t->c);
    passed =
        succeeds(t->s, runner_refill(&r)) && run_is_right(t, &r, 1) && is_right_in_place(t, &r);
  }
  set_stage(t->s, "destroying its state");
  runner_close(&r);
  return passed;
}

static bool run_afresh(session *s, const void *setup) {
  results got = {0};
  const tn_status status = run_once(*(const runner *)setup, &got);
  results_free(&got);
  return succeeds(s, status);
}

static const recipe *recipe_of(const group *g) {
  if (g->summary.kind != TN_CHECK_GRAPH) {
    return find_op_recipe(g->subject);
  }
  const recipe *r = graph_recipes;
  while (strcmp(r->name, g->subject) != 0) {
    r++;
  }
  return r;
}

bool judge_generated(session *s, const group *g, uint32_t index) {
  const bool as_graph = g->summary.kind == TN_CHECK_NODE || g->summary.kind == TN_CHECK_GRAPH;
  const bool takes_strides =
      g->summary.kind != TN_CHECK_KERNEL || g->kernel_flags & TN_KERNEL_STRIDED;
  const case_request request = {recipe_of(g), g->summary.kind == TN_CHECK_GRAPH ? NULL : g->types,
                                takes_strides, s->options->seed, index};
  case_run t = {.s = s, .g = g, .c = draw_case(&request)};
  t.allowed = (tolerance){request.recipe->precision, g->tolerance};
  const bool large = is_large(t.c);
  t.setup = (runner){.c = t.c,
                     .runtime = s->runtime,
                     .backend = g->backend,
                     .as_graph = as_graph,
                     .as_pieces = g->as_pieces};
  t.setup.threads = s->options->threads || large ? s->options->threads : 1;
  s->verdict->dtype = t.c->dtype;
  case_describe(t.c, &s->verdict->description);

  bool passed = succeeds(s, session_open_oracle(s)) && computes_rightly(&t);
  if (passed && t.c->style == STYLE_LARGE) {
    passed = agrees_across_threads(s, &t.setup, t.c, t.allowed);
  } else if (passed && !large) {
    set_stage(s, "looking for leaks");
    passed = does_not_leak(s, run_afresh, &t.setup, "that it is prepared, run and destroyed");
  }
  results_free(&t.got);
  results_free(&t.wanted);
  case_free(t.c);
  return passed;
}
