// The tracker charges each leak to the plugin and the op that hold it.
#include "host/helpers.h"

#include <stdio.h>

static tn_graph *graph;

// A model with thousands of constants, among which a leak must not be lost.
static void start(void) {
  start_observed(STRINGS(BUNDLED("reference"), FIXTURE("leaky")), NULL);
  graph = new_graph();
  for (int i = 0; i < 3000; i++) {
    (void)add_constant(graph, filled(4, 1));
  }
}

TestSuite(leaks, .init = start);

static void call_and_release(const char *op) {
  assert_ok(tn_scope_begin(context));
  (void)call_op(op, TENSORS(filled(250, 1)), NO_ATTRS);
  assert_ok(tn_scope_end(context));
}

// The rows that have grown in three warm calls, apart from Tenon's own working memory.
static const char *growth_of(const char *op) {
  static char text[4096];
  tn_list *mark = NULL;
  tn_list *grown = NULL;
  call_and_release(op);
  assert_ok(tn_list_holdings(runtime, NULL, &mark));
  for (int i = 0; i < 3; i++) {
    call_and_release(op);
  }
  assert_ok(tn_list_holdings(runtime, mark, &grown));
  cr_assert_lt(tn_list_count(mark), 30);
  size_t used = 0;
  text[0] = '\0';
  for (size_t i = 0; i < tn_list_count(grown); i++) {
    const tn_holding_info *row = tn_list_at(grown, i);
    if (row->kind != TN_HOLDING_INTERNAL) {
      used += (size_t)snprintf(text + used, sizeof text - used, "%s;", row->text);
    }
  }
  tn_list_release(mark);
  tn_list_release(grown);
  return text;
}

static void assert_each_is_blamed(void) {
  static const char *const cases[][2] = {
      {"leaky.Input", "leaky, leaky.Input: 3 tensors retained in run, 3000 bytes;"},
      {"leaky.Temporary", "leaky, leaky.Temporary: 3 tensors retained in run, 3000 bytes;"},
      {"leaky.Own", "leaky, leaky.Own: 3 tensors made in run, 3000 bytes;"},
      {"leaky.Result", "leaky, leaky.Result: 3 results of calls in run, 3000 bytes;"},
      {"leaky.Allocate", "leaky, leaky.Allocate: 6 allocations in run, 31457280 bytes;"},
      {"leaky.Thread", "leaky: 3 tensors retained, 3000 bytes;"},
      {"leaky.Report", "leaky, leaky.Report: 3 buffers of its driver, 2331 bytes;"},
      {"leaky.Tidy", ""}};
  for (size_t i = 0; i < TN_COUNT(cases); i++) {
    const char *found = growth_of(cases[i][0]);
    cr_assert_str_eq(found, cases[i][1], "%s: %s", cases[i][0], found);
  }
}

Test(leaks, each_is_charged_to_its_plugin_and_op) {
  assert_each_is_blamed();
}

// A trace sends calls down the general path.
Test(leaks, so_they_are_on_the_general_path) {
  assert_ok(tn_trace_start(runtime));
  assert_each_is_blamed();
}

Test(leaks, a_leak_is_still_listed_once_its_plugin_has_gone) {
  call_and_release("leaky.Allocate");
  assert_ok(tn_plugin_unload(runtime, "leaky"));
  cr_assert_eq(held_by("leaky", "allocations").bytes, 10 << 20);
}

Test(leaks, a_plugins_own_tensor_is_not_listed_as_the_applications) {
  tn_list *list = NULL;
  size_t found = 0;
  call_and_release("leaky.Own");
  assert_ok(tn_list_tensors(runtime, &list));
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_tensor_info *info = tn_list_at(list, i);
    if (strcmp(info->plugin, "leaky") == 0) {
      cr_assert_str_eq(
          info->text,
          "float32[250] from the plugin leaky on the host, held by leaky for leaky.Own");
      found++;
    }
  }
  cr_assert_eq(found, 1);
}

Test(leaks, the_applications_tensors_and_a_graphs_constants_are_told_apart) {
  assert_ok(tn_scope_end(context));
  tn_tensor *kept = filled(100, 1);
  cr_assert(kept && held_by("(application)", "tensors").bytes == 400);
  cr_assert_eq(held_by("(tenon)", "constants").bytes, 3000L * 16);
}

Test(leaks, only_a_whole_answer_serves_as_a_mark) {
  tn_list *plugins = NULL;
  assert_ok(tn_list_plugins(runtime, &plugins));
  assert_fails(tn_list_holdings(runtime, plugins, &(tn_list *){NULL}), TN_INVALID_ARGUMENT,
               "`since`");
}
