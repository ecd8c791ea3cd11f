// Replacing, rolling back and unloading plugins, from one thread.
#include "host/helpers.h"

#include <stdio.h>
#include <unistd.h>

static tn_graph *graph;
static tn_prepared *prepared;

// The graph adds the version to a constant, which is folded, and to its input.
static void start(void) {
  start_observed(STRINGS(BUNDLED("reference"), copy_file(FIXTURE("hot_1"), "hot.so", -1)),
                 STRINGS("loader.probe=true"));
  const tn_op *op = NULL;
  assert_ok(tn_op_find(runtime, "hot.AddVersion", &op));
  assert_ok(tn_prepared_create(context, op, TENSORS(filled(1, 0)), NO_ATTRS, 1, &prepared));
  graph = new_graph();
  const tn_value_id folded =
      add_node(graph, "hot.AddVersion", IDS(add_constant(graph, filled(1, 0))));
  add_output(graph,
             add_node(graph, "Mul",
                      IDS(folded, add_node(graph, "hot.AddVersion", IDS(add_input(graph, "x"))))));
}

static void finish(void) {
  tn_prepared_release(prepared);
  tn_graph_release(graph);
  stop_clean();
}

TestSuite(replacing, .init = start, .fini = finish);

static void assert_serving(float version) {
  tn_tensor *zero = filled(1, 0);
  tn_tensor *result = NULL;
  assert_floats(call_op("hot.AddVersion", &zero, 1, NO_ATTRS), version);
  assert_ok(tn_prepared_run(context, prepared, &zero, &result));
  assert_floats(result, version);
  assert_floats(run_graph(graph, &zero, 1), version * version);
}

Test(replacing, old_code_runs_on_under_a_new_build_until_the_switch) {
  assert_serving(1);
  const char *path = copy_file(FIXTURE("hot_2"), "hot.so", -1);
  assert_serving(1);
  const uint64_t generation = plugin_in(TN_PLUGIN_STATE_LOADED, "hot").generation;
  const uint64_t prepares = counters().prepares;
  assert_fails(tn_plugin_load(runtime, path), TN_CONFLICT, "already loaded");
  assert_ok(tn_plugin_replace(runtime, path));
  assert_serving(2);
  cr_assert_gt(plugin_in(TN_PLUGIN_STATE_LOADED, "hot").generation, generation);
  cr_assert_eq(plugin_in(TN_PLUGIN_STATE_RETIRING, "hot").size, 0);
  cr_assert_eq(counters().prepares, prepares + 5); // four of its op, and a Mul with a new constant
}

Test(replacing, a_broken_replacement_leaves_the_old_version_serving_and_says_why) {
  assert_serving(1);
  assert_fails(tn_plugin_replace(runtime, copy_file(FIXTURE("hot_2"), "hot.so", 9000)),
               TN_BAD_PLUGIN, "cut short");
  assert_fails(tn_plugin_replace(runtime, FIXTURE("crashes")), TN_BAD_PLUGIN, "crashed");
  assert_fails(tn_plugin_replace(runtime, FIXTURE("crashes_at_start")), TN_BAD_PLUGIN, "crashed");
  assert_fails(tn_plugin_replace(runtime, FIXTURE("malformed")), TN_BAD_PLUGIN, "no run function");
  assert_fails(tn_plugin_replace(runtime, FIXTURE("incompatible")), TN_CONFLICT,
               "its new attribute 'scale' must be optional");
  assert_fails(tn_plugin_replace(runtime, FIXTURE("does_not_start")), TN_UNAVAILABLE,
               "the firmware is too old");
  assert_fails(tn_plugin_replace(runtime, FIXTURE("exclusive")), TN_WRONG_STATE,
               "cannot run twice at once");
  assert_contains(plugin_in(TN_PLUGIN_STATE_REFUSED, "incompatible.so").reason,
                  "op 'hot.AddVersion' is in use");
  const uint64_t prepares = counters().prepares;
  assert_serving(1);
  cr_assert_eq(counters().prepares, prepares);
  assert_ok(tn_flag_set(runtime, "hot.mood", "steady"));
}

Test(replacing, a_wrong_version_is_rolled_back_with_what_it_folded_after_the_file_is_gone) {
  assert_serving(1);
  assert_fails(tn_plugin_rollback(runtime, "hot"), TN_WRONG_STATE, "it replaced nothing");
  assert_ok(tn_plugin_replace(runtime, copy_file(FIXTURE("hot_2"), "hot.so", -1)));
  assert_serving(2);
  cr_assert_eq(unlink(scratch_path("hot.so")), 0);
  assert_ok(tn_plugin_rollback(runtime, "hot"));
  assert_serving(1);
  cr_assert_str_eq(plugin_in(TN_PLUGIN_STATE_LOADED, "hot").version, "1");
  assert_fails(tn_plugin_rollback(runtime, "hot"), TN_WRONG_STATE, "it replaced nothing");
}

Test(replacing, handles_and_plans_survive_an_unload_and_a_later_load) {
  assert_serving(1);
  assert_ok(tn_plugin_unload(runtime, "hot"));
  cr_assert_null(strstr(read_file("/proc/self/maps"), "memfd:hot.so"));
  tn_tensor *zero = filled(1, 0);
  assert_fails(tn_prepared_run(context, prepared, &zero, &(tn_tensor *){NULL}), TN_NOT_FOUND,
               "unknown op 'hot.AddVersion'");
  assert_fails(tn_graph_run(context, graph, &zero, 1, TENSORS(NULL)), TN_NOT_FOUND,
               "unknown op 'hot.AddVersion'");
  assert_ok(tn_plugin_load(runtime, FIXTURE("hot_2")));
  assert_serving(2);
}

// Each load's descriptor is closed in turn, so its number comes round while its code is still
// there.
Test(replacing, new_code_runs_with_its_own_statics_while_the_old_stays_mapped) {
  assert_ok(tn_flag_set(runtime, "loader.keep_previous", "false"));
  for (int round = 0; round < 6; round++) {
    assert_ok(tn_plugin_replace(runtime, round % 2 ? FIXTURE("sticky_2") : FIXTURE("sticky_1")));
    assert_floats(call_op("hot.AddVersion", TENSORS(filled(1, 0)), NO_ATTRS), round % 2 ? 2 : 1);
  }
  assert_contains(read_file("/proc/self/maps"), "memfd:sticky_1.so");
}

Test(replacing, a_plugin_that_used_openmp_can_be_unloaded) {
  for (int round = 0; round < 20; round++) {
    assert_ok(tn_plugin_replace(runtime, FIXTURE("openmp")));
    assert_floats(call_op("hot.AddVersion", TENSORS(filled(2, 0)), NO_ATTRS), 3, 3);
    assert_ok(tn_plugin_unload(runtime, "hot"));
  }
}

Test(replacing, without_the_private_copy_the_same_file_is_refused_and_a_renamed_one_runs) {
  assert_ok(tn_plugin_unload(runtime, "hot"));
  assert_ok(tn_flag_set(runtime, "loader.private_copy", "false"));
  assert_ok(tn_plugin_load(runtime, scratch_path("hot.so")));
  assert_fails(tn_plugin_replace(runtime, scratch_path("hot.so")), TN_WRONG_STATE,
               "must be another file");
  assert_serving(1);
  cr_assert_eq(rename(copy_file(FIXTURE("hot_2"), "new", -1), scratch_path("hot.so")), 0);
  assert_ok(tn_plugin_replace(runtime, scratch_path("hot.so")));
  assert_serving(2);
}

static int extender_starts, extender_stops;

static tn_status start_extender(tn_backend_start_call *start) {
  (void)start;
  extender_starts++;
  return TN_OK;
}

static void stop_extender(const tn_backend_call *call) {
  (void)call;
  extender_stops++;
}

Test(replacing, a_backends_extenders_restart_with_it) {
  static const tn_backend_def backends[] = {TN_BACKEND(.name = "tuned", .extends = "hot",
                                                       .start = start_extender,
                                                       .stop = stop_extender)};
  assert_ok(LOAD_INLINE("tuned", TN_BACKENDS(backends)));
  assert_ok(tn_context_set_backend(context, "tuned"));
  assert_serving(1);
  assert_ok(tn_plugin_replace(runtime, FIXTURE("hot_2")));
  cr_assert(extender_starts == 2 && extender_stops == 1);
  assert_serving(2);
}

Test(replacing, a_view_op_follows_its_replacement_and_its_rollback) {
  tn_graph *picking = new_graph();
  tn_tensor *x = floats(SHAPE(3), VALUES(0, 10, 20));
  add_output(picking, add_node(picking, "hot.PickVersion", IDS(add_input(picking, "x"))));
  for (int round = 0; round < 3; round++) {
    assert_floats(call_op("hot.PickVersion", &x, 1, NO_ATTRS), round == 1 ? 20 : 10);
    assert_floats(run_graph(picking, &x, 1), round == 1 ? 20 : 10);
    assert_ok(round == 1 ? tn_plugin_rollback(runtime, "hot")
                         : tn_plugin_replace(runtime, FIXTURE("hot_2")));
  }
  tn_graph_release(picking);
}

static const tn_backend_def alone[] = {TN_BACKEND(.name = "alone", .flags = TN_BACKEND_EXCLUSIVE)};

// While it runs, its own generation is held.
static tn_status reload_and_start(const tn_call *call) {
  (void)call;
  TN_TRY(tn_plugin_unload(runtime, "alone"));
  TN_TRY(LOAD_INLINE("alone", TN_BACKENDS(alone)));
  return tn_backend_start(runtime, "alone");
}

Test(replacing, an_exclusive_backend_starts_again_only_once_its_old_generation_has_stopped) {
  static const tn_kernel_def kernels[] = {
      TN_KERNEL(.op = "Neg", .backend = "alone", .run = reload_and_start)};
  assert_ok(LOAD_INLINE("alone", TN_BACKENDS(alone), TN_KERNELS(kernels)));
  assert_fails(tn_call_by_name(context, "Neg", TENSORS(filled(1, 0)), NO_ATTRS, TENSORS(NULL)),
               TN_WRONG_STATE, "an earlier generation is still held");
  assert_ok(tn_backend_start(runtime, "alone"));
}

Test(replacing, an_op_in_use_may_gain_a_choice_but_not_lose_one) {
  assert_ok(tn_plugin_unload(runtime, "hot"));
  assert_ok(tn_plugin_load(runtime, FIXTURE("one_choice")));
  assert_floats(call_op("hot.AddVersion", TENSORS(filled(1, 0)), NO_ATTRS), 1);
  assert_ok(tn_plugin_replace(runtime, FIXTURE("two_choices")));
  assert_fails(tn_plugin_replace(runtime, FIXTURE("one_choice")), TN_CONFLICT, "fewer choices");
}
