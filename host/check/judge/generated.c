// Judges a generated case: against the oracle, between guards, twice, in two threads, and for
// leaks.
#include "judge/case_run.h"
#include "judge/direct.h"
#include <stdlib.h>
#include <string.h>

// No value looks unwritten under both.
static const uint8_t poisons[] = {0xff, 0x5a};

static bool is_intact(const case_run *t, const runner *r, const guarded_tensor *p, bool output,
                      uint32_t i) {
  if (!p->base) {
    return true;
  }
  check_message damage = {{0}};
  const bool writable = output || t->c->values[i].written;
  uint8_t *now = worker_alloc(p->bytes);
  bool is_read = succeeds(t->s, tn_tensor_read(p->base, now, p->bytes));
  if (is_read && guarded_is_intact(p, now, writable, &damage) && t->g->on_device && !writable) {
    is_read = succeeds(t->s, device_read(t->s, r->context, r->backend, p->base, now));
    guarded_is_intact(p, now, false, &damage);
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

// `earlier` is the first run's result, or null in the first run.
static bool run_is_right(case_run *t, runner *r, const results *earlier) {
  session *s = t->s;
  const uint8_t poison = poisons[earlier != NULL];
  set_stage(s, earlier ? "running a second time" : "running");
  if (!succeeds(s, runner_poison_outputs(r, &t->wanted, poison)) ||
      !succeeds(s, runner_run(r, &t->got)) || !memory_is_intact(t, r)) {
    return false;
  }
  check_message why = {{0}};
  if (results_agree(&t->got, &t->wanted, t->allowed, poison, &why)) {
    return true;
  }
  name_the_oracle(t);
  verdict_fail(s, "%s%s", earlier ? "on a second run, with other values: " : "", why.chars);
  if (earlier && results_agree(&t->got, earlier, t->allowed, -1, NULL)) {
    verdict_fail(s, ". That is the first run's result, so it keeps an input that is not constant");
  } else {
    name_the_mistake(t);
  }
  return false;
}

static bool is_right_in_place(case_run *t, runner *r) {
  const int first = t->c->nodes[0].input_count > 0 ? t->c->nodes[0].inputs[0] : ABSENT;
  const bool may_share = t->g->kernel_flags & TN_KERNEL_IN_PLACE || t->g->updates;
  if (!may_share || first == ABSENT || t->c->dynamic || t->c->output_count == 0) {
    return true;
  }
  const case_value *x = &t->c->values[first];
  const case_array *y = &t->wanted.arrays[0];
  if (x->constant || x->written || x->layout != DENSE || x->array.dtype != y->dtype ||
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

static bool opens(const case_run *t, runner *r) {
  set_stage(t->s, "preparing");
  const tn_status status = runner_open(r);
  if (status == TN_UNSUPPORTED && r->as_pieces && t->request.schema) {
    return verdict_skip(t->s, "%s", tn_last_error()); // a decomposition may leave calls out
  }
  return succeeds(t->s, status) && subject_serves(t, r);
}

static bool first_run_is_right(case_run *t, runner *r) {
  set_stage(t->s, "computing the reference's result");
  return (t->request.schema || succeeds(t->s, ask_oracle(t, t->c, &t->wanted))) &&
         run_is_right(t, r, NULL);
}

// The same values in another order need not be valid for an op without a recipe.
static bool second_run_is_right(case_run *t, runner *r, bool *out_is_valid) {
  results earlier = t->wanted;
  t->wanted.count = 0;
  case_vary(t->c);
  set_stage(t->s, "computing the reference's result");
  const tn_status status = ask_oracle(t, t->c, &t->wanted);
  *out_is_valid = status == TN_OK || !t->request.schema;
  const bool passed =
      !*out_is_valid || (succeeds(t->s, status) && succeeds(t->s, runner_refill(r)) &&
                         run_is_right(t, r, &earlier) && is_right_in_place(t, r));
  results_free(&earlier);
  return passed;
}

static bool run_afresh(session *s, const void *setup) {
  results got = {0};
  const tn_status status = runner_run_once(*(const runner *)setup, &got);
  results_free(&got);
  return succeeds(s, status);
}

// A cache whose key leaves out some of a constant would answer for the case as it was.
static bool heeds_each_constant(case_run *t) {
  for (uint32_t i = 0; i < t->c->value_count; i++) {
    check_message why = {{0}};
    if (!case_nudge_constant(t->c, i)) {
      continue;
    }
    set_stage(t->s, "running with other constants");
    if (ask_oracle(t, t->c, &t->wanted) != TN_OK) {
      return true;
    }
    if (!succeeds(t->s, runner_run_once(t->setup, &t->got))) {
      return false;
    }
    if (!results_agree(&t->got, &t->wanted, t->allowed, -1, &why)) {
      return verdict_fail(t->s,
                          "is wrong when it is prepared again with another last element in a "
                          "constant, as if a cache's key left that out: %s",
                          why.chars);
    }
  }
  return true;
}

// Failing each allocation takes many runs, so one case of a group does it.
static bool manages_its_memory(case_run *t) {
  set_stage(t->s, "looking for leaks");
  if (!does_not_leak(t->s, run_afresh, &t->setup, "that it is prepared, run and destroyed")) {
    return false;
  }
  const bool is_done =
      t->s->exhausted_group == t->g || t->g->summary.kind == TN_CHECK_DECOMPOSITION;
  t->s->exhausted_group = t->g;
  return is_done || survives_exhaustion(t);
}

// A long case is there for its values, and runs once.
static bool keeps_the_contract(case_run *t) {
  runner r = t->setup;
  bool goes_on = false;
  const bool passed =
      opens(t, &r) && first_run_is_right(t, &r) &&
      (is_long(t->c) ? is_right_in_place(t, &r) : second_run_is_right(t, &r, &goes_on));
  set_stage(t->s, "destroying its state");
  runner_close(&r);
  if (!passed || !goes_on || t->c->style == STYLE_MIXED) {
    return passed;
  }
  if (t->c->style == STYLE_LARGE) {
    return agrees_across_threads(t->s, &t->setup, t->c, t->allowed);
  }
  const bool may_cache = t->c->style == STYLE_ODD || t->g->summary.kind == TN_CHECK_GRAPH;
  return manages_its_memory(t) && (!may_cache || heeds_each_constant(t));
}

// Judges the case that the request gives. False if that is no valid call.
static bool judge_draw(session *s, const group *g, const case_request *request) {
  case_run t = {.s = s, .g = g, .request = *request, .c = draw_case(request)};
  t.allowed = (tolerance){request->recipe->precision, g->tolerance};
  t.setup =
      (runner){.c = t.c,
               .runtime = s->runtime,
               .backend = g->backend,
               .as_graph = g->summary.kind == TN_CHECK_NODE || g->summary.kind == TN_CHECK_GRAPH,
               .as_pieces = g->as_pieces};
  t.setup.threads = s->options->threads || is_large(t.c) || is_long(t.c) ? s->options->threads : 1;
  *s->verdict = (verdict){.outcome = TN_CHECK_PASSED, .dtype = t.c->dtype};
  case_describe(t.c, &s->verdict->description);

  uint32_t turn = 0;
  const bool is_valid = choose_oracle(&t);
  if (is_valid && sort_of(request->mix, request->index, &turn) == SPOILED) {
    refuses_bad_value(&t, turn);
  } else if (is_valid) {
    keeps_the_contract(&t);
  }
  results_free(&t.got);
  results_free(&t.wanted);
  case_free(t.c);
  return is_valid;
}

// A long or spoiled case is one of few, so it must not be lost to an attribute that the subject
// happens to decline. Less is spent on an op that the subject has left alone so far.
static uint32_t draws_allowed(const session *s, const group *g, uint32_t index) {
  uint32_t turn = 0;
  if (sort_of(g->mix, index, &turn) == ORDINARY) {
    return 1;
  }
  const bool is_idle = s->idle_group == g && s->idle_cases >= g->mix.ordinary;
  return is_idle && g->summary.kind != TN_CHECK_KERNEL ? 2 : STRETCH_ATTEMPTS;
}

static void judge_draws(session *s, const group *g, case_request request) {
  enum { MOST_INVALID_DRAWS = 100, DRAWS_OF_EQUAL_SHAPES = 3 };
  const uint32_t allowed = draws_allowed(s, g, request.index);
  bool is_unserved = true;
  for (uint32_t valid = 0, invalid = 0;
       is_unserved && valid < allowed && invalid < MOST_INVALID_DRAWS; request.attempt++) {
    // An op that does not check its inputs' shapes expects them to be equal.
    request.guesses_shapes = invalid >= DRAWS_OF_EQUAL_SHAPES;
    ++*(judge_draw(s, g, &request) ? &valid : &invalid);
    is_unserved = s->verdict->outcome == TN_CHECK_SKIPPED ||
                  (s->verdict->is_moot && s->verdict->outcome != TN_CHECK_FAILED);
  }
  s->idle_cases = is_unserved ? 1 + (s->idle_group == g ? s->idle_cases : 0) : 0;
  s->idle_group = g;
}

static void judge_from_schema(session *s, const group *g, case_request request) {
  tn_list *ops = NULL;
  if (!succeeds(s, tn_list_ops(s->runtime, g->subject, &ops))) {
    return;
  }
  request.schema = ((const tn_op_info *)tn_list_at(ops, 0))->schema;
  const recipe own = schema_recipe(request.schema);
  request.recipe = &own;
  check_message problem = {{0}};
  if (schema_hints_are_readable(request.schema, &problem)) {
    judge_draws(s, g, request);
  } else {
    verdict_fail(s, "%s", problem.chars);
  }
  tn_list_release(ops);
}

static const recipe *find_graph_recipe(const char *name) {
  const recipe *r = graph_recipes;
  while (strcmp(r->name, name) != 0) {
    r++;
  }
  return r;
}

bool judge_generated(session *s, const group *g, uint32_t index) {
  const bool is_pattern = g->summary.kind == TN_CHECK_GRAPH;
  case_request request = {.types = is_pattern ? NULL : g->types,
                          .strides = g->summary.kind != TN_CHECK_KERNEL ||
                                     g->kernel_flags & TN_KERNEL_STRIDED,
                          .seed = s->options->seed,
                          .mix = g->mix,
                          .index = index};
  if (g->is_from_schema) {
    judge_from_schema(s, g, request);
  } else if (succeeds(s, session_open_oracle(s))) {
    request.recipe = is_pattern ? find_graph_recipe(g->subject) : find_op_recipe(g->subject);
    judge_draws(s, g, request);
  }
  return s->verdict->outcome == TN_CHECK_PASSED;
}
