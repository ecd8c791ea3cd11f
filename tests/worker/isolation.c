// An isolated plugin works as it would in the application's own process.
#include "worker/moody.h"
#include "worker/workers.h"

#include <math.h>

static void start(void) {
  start_observed(STRINGS(BUNDLED("reference")), NULL);
  assert_ok(tn_plugin_isolate(runtime, FIXTURE("moody")));
}

TestSuite(isolation, .init = start, .fini = stop_clean);

static int64_t fact(int which) {
  int64_t facts[FACT_COUNT];
  assert_ok(tn_tensor_read(call_op("moody.Facts", NULL, 0, NO_ATTRS), facts, sizeof facts));
  return facts[which];
}

static tn_tensor *negate(float value) {
  return call_op("Neg", TENSORS(filled(1, value)), NO_ATTRS);
}

Test(isolation, its_code_runs_in_a_worker_and_is_never_mapped_here) {
  assert_floats(negate(3), -3);
  const tn_plugin_info plugin = plugin_in(TN_PLUGIN_STATE_LOADED, "moody");
  cr_assert(plugin.is_isolated);
  cr_assert_eq(fact(FACT_PROCESS), plugin.worker);
  cr_assert_neq(plugin.worker, getpid());
  cr_assert_eq(plugin_in(TN_PLUGIN_STATE_LOADED, "moody.so").generation, plugin.generation);
  cr_assert_eq(count_lines_with("/proc/self/maps", "moody.so"), 0);
  cr_assert_gt(count_lines_with("/proc/self/maps", "reference.so"), 0);
}

Test(isolation, isolating_or_loading_the_same_file_again_changes_nothing) {
  const int64_t worker = fact(FACT_PROCESS);
  assert_ok(tn_plugin_isolate(runtime, FIXTURE("moody")));
  assert_ok(tn_plugin_load(runtime, FIXTURE("moody")));
  cr_assert_eq(fact(FACT_PROCESS), worker);
}

Test(isolation, its_schemas_check_calls_here_and_its_infer_there) {
  tn_tensor *y = NULL;
  assert_fails(tn_call_by_name(context, "moody.Shares", TENSORS(filled(2, 1)),
                               ATTRS(TN_STRING_ATTR("style", "c")), &y, 1),
               TN_INVALID_ARGUMENT, "is one of a|b");
  assert_fails(tn_call_by_name(context, "moody.Odd", TENSORS(floats(SHAPE(1, 1), VALUES(1))),
                               NO_ATTRS, &y, 1),
               TN_INVALID_ARGUMENT, "moody.Odd(float32[1, 1]): it takes a vector");
}

Test(isolation, a_decomposition_comes_with_its_constants_and_attributes) {
  tn_tensor *x = floats(SHAPE(2), VALUES(0, 1));
  tn_tensor *y = call_op("moody.Shares", TENSORS(x), ATTRS(TN_FLOAT_ATTR("factor", log(3))));
  cr_assert_float_eq(first_float(y), 0.25, 1e-6);
}

Test(isolation, view_dynamic_and_writing_ops_keep_their_meaning) {
  tn_tensor *x = floats(SHAPE(5), VALUES(1, -2, 3, 4, -5));
  assert_floats(call_op("moody.Positives", TENSORS(x), NO_ATTRS), 1, 3, 4);
  cr_assert_eq(
      tn_tensor_describe(call_op("moody.Positives", TENSORS(filled(9, -1)), NO_ATTRS))->count, 0);
  tn_tensor *odd = call_op("moody.Odd", TENSORS(x), NO_ATTRS);
  assert_floats(odd, -2, 4);
  assert_ok(tn_call_by_name(context, "moody.Bump", TENSORS(odd), NO_ATTRS, NULL, 0));
  assert_floats(x, 1, -1, 3, 5, -5);
}

Test(isolation, outputs_that_outgrow_the_channel_arrive_whole) {
  enum { LARGE = 1 << 20 };
  tn_tensor *y = call_op("moody.Positives", TENSORS(filled(LARGE, 2)), NO_ATTRS);
  float *values = NULL;
  assert_ok(tn_tensor_map(y, TN_ACCESS_READ, (void **)&values));
  cr_assert_eq(tn_tensor_describe(y)->count, LARGE);
  cr_assert(values[0] == 2 && values[LARGE - 1] == 2);
}

static long shared_kib(void) {
  return strtol(strstr(read_file("/proc/self/status"), "RssShmem:") + strlen("RssShmem:"), NULL,
                10);
}

Test(isolation, one_large_call_does_not_keep_its_shared_memory) {
  (void)call_op("Neg", TENSORS(filled(1 << 22, 1)), NO_ATTRS);
  const long peak = shared_kib();
  for (int i = 0; i < 300; i++) {
    (void)negate(1);
  }
  cr_assert_gt(peak - shared_kib(), 15000); // its input took 16 MiB
}

Test(isolation, strided_inputs_arrive_right_whatever_their_gaps) {
  tn_tensor *x = floats(SHAPE(3), VALUES(1, 2, 3));
  tn_tensor *backwards = NULL;
  tn_tensor *sparse = NULL;
  assert_ok(tn_tensor_view(context, x, SHAPE(3), (int64_t[]){-1}, 2, &backwards));
  assert_ok(tn_tensor_view(context, filled(30000, 10), SHAPE(3), (int64_t[]){9000}, 5, &sparse));
  assert_floats(call_op("Add", TENSORS(backwards, sparse), NO_ATTRS), 13, 12, 11);
  assert_floats(call_op("Add", TENSORS(frozen(backwards), frozen(sparse)), NO_ATTRS), 13, 12, 11);
}

Test(isolation, failures_refusals_and_the_log_come_through_in_the_plugins_words) {
  tn_tensor *y = NULL;
  assert_fails(tn_call_by_name(context, "Neg", TENSORS(filled(1, MOOD_FAIL)), NO_ATTRS, &y, 1),
               TN_INVALID_ARGUMENT, "");
  cr_assert_str_eq(tn_last_error(), "Neg(float32[1]) on 'moody' (moody/Neg): it will not");
  (void)negate(MOOD_LOG);
  cr_assert_eq(times_logged("moody: it is in a mood"), 1);
  tn_tensor *cube = floats(SHAPE(1, 1, 1), VALUES(4));
  assert_floats(call_op("Neg", TENSORS(cube), NO_ATTRS), -4); // by the reference
  assert_ok(tn_context_set_fallback(context, false));
  assert_fails(tn_call_by_name(context, "Neg", TENSORS(cube), NO_ATTRS, &y, 1), TN_UNSUPPORTED,
               "moody/Neg declined (three axes are too many)");
}

Test(isolation, a_tensor_that_it_retains_keeps_its_values) {
  (void)negate(MOOD_RETAIN);
  (void)call_op("Neg", TENSORS(filled(1 << 16, 5)), NO_ATTRS);
  cr_assert_eq(fact(FACT_RETAINED), MOOD_RETAIN);
}

Test(isolation, its_tracker_hook_hears_what_happens_in_the_worker) {
  (void)negate(1);
  const int64_t before = fact(FACT_CREATIONS);
  (void)negate(1);
  cr_assert_gt(fact(FACT_CREATIONS), before);
}

Test(isolation, its_flags_are_checked_here_and_read_there) {
  assert_fails(tn_flag_set(runtime, "moody.level", "10"), TN_INVALID_ARGUMENT, "between 1 and 9");
  assert_ok(tn_flag_set(runtime, "moody.level", "4"));
  cr_assert_eq(fact(FACT_LEVEL), 4);
  assert_fails(tn_flag_set(runtime, "moody.level", "5"), TN_WRONG_STATE, "already in use");
}

Test(isolation, a_backend_that_fails_its_self_test_is_no_default) {
  const char *backend = NULL;
  assert_ok(tn_flag_set(runtime, "moody.level", "9"));
  assert_ok(tn_context_get_backend(context, &backend));
  cr_assert_str_eq(backend, "reference");
  cr_assert_gt(times_logged("it is off colour"), 0);
}

Test(isolation, a_kernel_that_it_registers_as_its_backend_starts_serves) {
  assert_ok(tn_context_set_backend(context, "moody"));
  assert_ok(tn_context_set_fallback(context, false));
  assert_floats(call_op("Abs", TENSORS(filled(1, -2)), NO_ATTRS), 2);
}

static tn_graph *around(const char *middle) {
  tn_graph *graph = new_graph();
  const tn_value_id x = add_input(graph, "x");
  const tn_value_id sum = add_node(graph, "Add", IDS(x, add_node(graph, "Neg", IDS(x))));
  const tn_value_id other = add_node(graph, middle, IDS(sum));
  add_output(graph, add_node(graph, "Neg", IDS(add_node(graph, "Add", IDS(other, sum)))));
  return graph;
}

static void assert_regions(tn_graph *graph, tn_tensor *x, const int32_t *regions) {
  tn_list *nodes = NULL;
  assert_ok(tn_graph_explain(context, graph, &x, 1, &nodes));
  for (size_t i = 0; i < tn_list_count(nodes); i++) {
    cr_assert_eq(((const tn_node_info *)tn_list_at(nodes, i))->region, regions[i], "node %zu", i);
  }
  tn_list_release(nodes);
}

Test(isolation, a_graph_crosses_as_the_fewest_regions_that_make_no_cycle) {
  tn_tensor *x = floats(SHAPE(2), VALUES(1, 2));
  tn_graph *whole = around("Identity");
  tn_graph *split = around("Exp");
  assert_regions(whole, x, (int32_t[]){0, 0, 0, 0, 0});
  assert_regions(split, x, (int32_t[]){0, 0, -1, 1, 1});
  assert_floats(run_graph(split, &x, 1), -1, -1);
  tn_graph_release(whole);
  tn_graph_release(split);
}

Test(isolation, the_worker_frees_what_the_application_does) {
  tn_graph *graph = around("Exp");
  (void)run_graph(graph, TENSORS(filled(2, 1)));
  cr_assert_eq(fact(FACT_LIVE_STATES), 2);
  tn_graph_release(graph);
  WAIT_UNTIL(fact(FACT_LIVE_STATES) == 0);
}

Test(isolation, a_deadline_reaches_a_kernel_in_the_worker) {
  tn_cancellation *deadline = NULL;
  tn_tensor *y = NULL;
  const int64_t worker = fact(FACT_PROCESS);
  assert_ok(tn_cancellation_create(runtime, NULL, 100000000, &deadline));
  assert_ok(tn_context_set_cancellation(context, deadline));
  assert_fails(tn_call_by_name(context, "Neg", TENSORS(filled(1, MOOD_WAIT)), NO_ATTRS, &y, 1),
               TN_TIMED_OUT, "");
  assert_ok(tn_context_set_cancellation(context, NULL));
  tn_cancellation_release(deadline);
  cr_assert_eq(fact(FACT_PROCESS), worker);
}

Test(isolation, unloading_runs_its_stop_and_ends_its_worker) {
  assert_ok(tn_plugin_unload(runtime, "moody"));
  (void)setenv("MOODY_FAREWELL", scratch_path("farewell"), 1);
  const size_t descriptors = count_descriptors(getpid());
  assert_ok(tn_plugin_isolate(runtime, FIXTURE("moody")));
  (void)negate(1);
  assert_ok(tn_plugin_unload(runtime, "moody"));
  cr_assert_str_eq(read_file(scratch_path("farewell")), "stopped");
  cr_assert_eq(count_children(getpid(), &(pid_t){0}), 0);
  cr_assert_eq(count_descriptors(getpid()), descriptors);
  cr_assert_eq(count_lines_with("/proc/self/maps", "tenon-worker"), 0);
}

static bool is_isolated(const char *plugin) {
  return plugin_in(TN_PLUGIN_STATE_LOADED, plugin).is_isolated;
}

Test(isolation, what_replaces_it_is_isolated_and_a_rollback_goes_back_to_how_it_was) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("hot_1")));
  assert_ok(tn_plugin_isolate(runtime, FIXTURE("hot_2")));
  cr_assert(is_isolated("hot") && version_of("hot.AddVersion") == 2);
  assert_ok(tn_plugin_rollback(runtime, "hot"));
  cr_assert(!is_isolated("hot") && version_of("hot.AddVersion") == 1);
  assert_ok(tn_plugin_isolate(runtime, FIXTURE("hot_1")));
  assert_ok(tn_plugin_replace(runtime, FIXTURE("hot_2")));
  cr_assert(is_isolated("hot") && version_of("hot.AddVersion") == 2);
  assert_ok(tn_plugin_rollback(runtime, "hot"));
  cr_assert(is_isolated("hot") && version_of("hot.AddVersion") == 1);
}

Test(isolation, state_is_handed_into_a_worker_from_one_to_the_next_and_out_again) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("counter")));
  cr_assert_eq(version_of("counter.Next"), 0);
  assert_ok(tn_plugin_isolate(runtime, FIXTURE("counter")));
  cr_assert_eq(version_of("counter.Next"), 1);
  assert_fails(tn_plugin_replace(runtime, FIXTURE("counter_later")), TN_INVALID_ARGUMENT,
               "the state is of another version");
  assert_ok(tn_plugin_rollback(runtime, "counter"));
  cr_assert_eq(version_of("counter.Next"), 2);
}

Test(isolation, the_flag_isolates_by_name_and_a_watch_all_that_it_finds) {
  assert_ok(tn_flag_set(runtime, "loader.isolate", "ho, hot"));
  assert_ok(tn_plugin_load(runtime, FIXTURE("hot_1")));
  assert_ok(tn_plugin_load(runtime, FIXTURE("counter")));
  cr_assert(is_isolated("hot") && !is_isolated("counter"));
  tn_watch *watch = NULL;
  (void)copy_file(FIXTURE("other"), "other.so", -1);
  assert_ok(tn_watch_create(runtime, scratch_folder(), TN_WATCH_ISOLATE, NULL, NULL, &watch));
  tn_watch_release(watch);
  cr_assert(is_isolated("other") && version_of("other.AddVersion") == 7);
}

Test(isolation, plugins_whose_private_libraries_clash_serve_together) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("first/private")));
  assert_fails(tn_plugin_load(runtime, FIXTURE("second/private")), TN_CONFLICT, "libhelper.so");
  assert_ok(tn_plugin_isolate(runtime, FIXTURE("second/private")));
  cr_assert_eq(version_of("first.AddVersion"), 11);
  cr_assert_eq(version_of("second.AddVersion"), 12);
}

Test(isolation, a_plugin_of_the_first_abi_serves_from_a_worker) {
  assert_ok(tn_plugin_isolate(runtime, FIXTURE("elder_backend")));
  tn_list *kernels = NULL;
  size_t outdated = 0;
  assert_ok(tn_list_kernels(runtime, "elder", &kernels));
  for (size_t i = 0; i < tn_list_count(kernels); i++) {
    outdated += *((const tn_kernel_info *)tn_list_at(kernels, i))->outdated != '\0';
  }
  tn_list_release(kernels);
  cr_assert_gt(outdated, 0);
}

Test(isolation, device_memory_is_refused_by_name) {
  assert_fails(tn_plugin_isolate(runtime, TOY), TN_UNSUPPORTED,
               "its backend 'toy' has device memory of its own");
}

Test(isolation, one_that_crashes_or_hangs_as_it_loads_is_refused) {
  assert_fails(tn_plugin_isolate(runtime, FIXTURE("crashes")), TN_BAD_PLUGIN, "SIGSEGV");
  assert_fails(tn_plugin_isolate(runtime, FIXTURE("malformed")), TN_BAD_PLUGIN, "no run function");
  assert_ok(tn_flag_set(runtime, "loader.probe_timeout_ms", "300"));
  assert_fails(tn_plugin_isolate(runtime, FIXTURE("hangs")), TN_BAD_PLUGIN, "hung for 300 ms");
  cr_assert_eq(count_children(getpid(), &(pid_t){0}), 1);
}

Test(isolation, an_op_that_the_application_defines_is_left_out_by_name) {
  const tn_op_def own =
      TN_OP(.name = "own.Op", TN_INPUTS(TN_PORT(.name = "X")), TN_OUTPUTS(TN_PORT(.name = "Y")));
  tn_tensor *y = NULL;
  assert_ok(tn_register_op(runtime, &own, NULL, NULL));
  assert_ok(tn_plugin_isolate(runtime, FIXTURE("patch_own_op")));
  assert_fails(tn_call_by_name(context, "own.Op", TENSORS(filled(1, 1)), NO_ATTRS, &y, 1),
               TN_UNSUPPORTED, "own.Op is defined by '(application)', whose code cannot reach");
}
