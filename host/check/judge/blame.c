// Names the mistake behind a wrong result, by trying variations of the case.
#include "judge/case_run.h"
#include <stdlib.h>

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

typedef enum finding { RIGHT, WRONG, NOT_RUN } finding;

static finding try_variant(const case_run *t, const test_case *variant) {
  runner r = t->setup;
  r.c = variant;
  results got = {0};
  results wanted = {0};
  finding found = NOT_RUN;
  if (ask_oracle(t, variant, &wanted) == TN_OK && runner_run_once(r, &got) == TN_OK) {
    found = results_agree(&got, &wanted, t->allowed, -1, NULL) ? RIGHT : WRONG;
  }
  results_free(&got);
  results_free(&wanted);
  return found;
}

static bool blame_strides(const case_run *t, test_case *variant) {
  if (!variant->strided) {
    return false;
  }
  for (uint32_t i = 0; i < variant->value_count; i++) {
    variant->values[i].layout = DENSE;
  }
  return try_variant(t, variant) == RIGHT &&
         !verdict_fail(t->s, ". It is right when the inputs are dense, so it misreads their "
                             "strides: honour them, or drop TN_KERNEL_STRIDED");
}

static finding try_length(const case_run *t, int64_t length) {
  case_request request = t->request;
  request.length = length;
  test_case *variant = draw_case(&request);
  const finding found = try_variant(t, variant);
  case_free(variant);
  return found;
}

// Bisects for the size at which it goes wrong.
static void blame_length(const case_run *t) {
  enum { SHORT = 16 };
  const stretch *s = &t->c->stretch;
  int64_t right = SHORT;
  int64_t wrong = s->size;
  if (!s->name[0] || try_length(t, right) != RIGHT) {
    if (s->is_broad) {
      verdict_fail(t->s, ". This case is large in several dimensions at once");
    }
    return;
  }
  while (wrong - right > 1) {
    const int64_t middle = (right + wrong) / 2;
    const finding found = try_length(t, middle);
    if (found == NOT_RUN) {
      break;
    }
    *(found == RIGHT ? &right : &wrong) = middle;
  }
  verdict_fail(t->s, ". It is right where %s is %lld, and wrong where it is %lld", s->name,
               (long long)right, (long long)wrong);
}

void name_the_mistake(const case_run *t) {
  set_stage(t->s, "running a variation of a wrong case");
  test_case *variant = worker_alloc(sizeof *variant);
  *variant = *t->c;
  const bool is_named =
      blame_node(t, variant) || blame_attribute(t, variant) || blame_strides(t, variant);
  if (!is_named && is_long(t->c)) {
    blame_length(t);
  }
  free(variant);
}
