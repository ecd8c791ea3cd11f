// Candidates are judged on a running application's own work.
#include "worker/workers.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

static tn_trial_policy policy;
static tn_list *listed;
static tn_graph *graph;

// The incumbent dawdles, so that a candidate which does not is faster beyond all noise.
static void start(void) {
  start_observed(STRINGS(BUNDLED("reference"), FIXTURE("patch_incumbent")), NULL);
  policy = (tn_trial_policy){
      .size = sizeof policy, .sample_rate = 1, .samples = 8, .case_folder = scratch_folder()};
  graph = new_graph();
  const tn_value_id x = add_input(graph, "x");
  add_output(graph, add_node(graph, "Add", IDS(x, add_node(graph, "Relu", IDS(x)))));
}

static void finish(void) {
  tn_list_release(listed);
  tn_graph_release(graph);
  stop_clean();
  cr_assert_eq(count_children(getpid(), &(pid_t){0}), 0);
}

TestSuite(trials, .init = start, .fini = finish);

static float expected(float x, int64_t index) {
  (void)index;
  return x > 0 ? 2 * x : x;
}

static const tn_trial_info *info_of(uint64_t id) {
  tn_list_release(listed);
  assert_ok(tn_list_trials(runtime, id, &listed));
  return tn_list_at(listed, 0);
}

static uint64_t begin(const char *path) {
  uint64_t id = 0;
  assert_ok(tn_trial_start(runtime, path, &policy, &id));
  return id;
}

static void call_relu(void) {
  assert_floats(call_op("Relu", TENSORS(floats(SHAPE(3), VALUES(2, -1, 3))), NO_ATTRS), 2, 0, 3);
}

static void run_model(void) {
  assert_floats(run_graph(graph, TENSORS(floats(SHAPE(2), VALUES(-1, 3)))), -1, 6);
}

// Does the work once, while the worker is free, and lets it be judged.
static const tn_trial_info *feed(uint64_t id, void (*work)(void)) {
  WAIT_UNTIL(!info_of(id)->is_busy);
  assert_ok(tn_scope_begin(context));
  work();
  assert_ok(tn_scope_end(context));
  WAIT_UNTIL(!info_of(id)->is_busy);
  return info_of(id);
}

static const tn_trial_info *verdict_of(uint64_t id, void (*work)(void)) {
  for (int turn = 0; feed(id, work)->state == TN_TRIAL_WAITING; turn++) {
    cr_assert_lt(turn, 2000, "%s", info_of(id)->reason);
  }
  assert_ok(tn_trial_wait(runtime, id, -1));
  return info_of(id);
}

static const char *in_service(void) {
  return plugin_in(TN_PLUGIN_STATE_LOADED, "patch").version;
}

Test(trials, a_right_one_is_promoted_as_the_very_bytes_that_were_tried) {
  const uint64_t id = begin(copy_file(FIXTURE("patch_right"), "patch.so", -1));
  (void)copy_file(FIXTURE("patch_wrong"), "patch.so", -1);
  const tn_trial_info *info = verdict_of(id, call_relu);
  cr_assert_str_eq(info->verdict, "promoted", "%s", info->reason);
  cr_assert_geq(info->agreed, 8);
  cr_assert_str_eq(in_service(), "right");
  cr_assert_eq(counters().promotions, 1);
  cr_assert_eq(times_logged("patch.so: promoted"), 1);
  assert_ok(tn_plugin_rollback(runtime, "patch"));
  cr_assert_str_eq(in_service(), "incumbent");
}

Test(trials, each_fault_gets_its_verdict_and_a_private_case) {
  static const struct {
    const char *file, *verdict, *reason;
  } faults[] = {{FIXTURE("patch_wrong"), "wrong", "output 0: element [1] is 6.003"},
                {FIXTURE("patch_once"), "wrong", "output 0: element [0]"},
                {FIXTURE("patch_spoiling"), "wrong", "element [0] is 99"},
                {FIXTURE("patch_failing"), "wrong", "it fails where the incumbent does not"},
                {FIXTURE("patch_slower"), "slower", "and 0.95 is required"},
                {FIXTURE("patch_crashing"), "crashed",
                 "it crashed with SIGSEGV (Segmentation fault) in Relu"},
                {FIXTURE("patch_hanging"), "hung", "and was ended by SIGKILL in Relu"}};
  for (size_t i = 0; i < TN_COUNT(faults); i++) {
    policy.timeout_ms = strcmp(faults[i].verdict, "hung") == 0 ? 1000 : 0;
    const tn_trial_info *info = verdict_of(begin(faults[i].file), run_model);
    cr_assert_str_eq(info->verdict, faults[i].verdict, "%s: %s", faults[i].file, info->reason);
    assert_contains(info->reason, faults[i].reason);
    char model[4200];
    struct stat about;
    (void)snprintf(model, sizeof model, "%s/model.onnx", info->case_folder);
    cr_assert(stat(info->case_folder, &about) == 0 && (about.st_mode & 077) == 0);
    cr_assert_eq(access(model, R_OK), 0);
    cr_assert_eq(counters().rejections, i + 1);
    cr_assert_eq(times_logged(info->case_folder), 1);
    cr_assert_str_eq(in_service(), "incumbent");
  }
}

Test(trials, one_that_is_wrong_only_in_place_or_under_threads_is_found_out) {
  assert_contains(verdict_of(begin(FIXTURE("patch_in_place")), call_relu)->reason,
                  "in place, it differs from the incumbent in output 0: element [0] is 0");
  assert_contains(verdict_of(begin(FIXTURE("patch_sharing")), call_relu)->reason,
                  "while another thread runs it too");
}

Test(trials, an_isolated_one_is_tried_with_its_own_libraries_and_its_crash_is_named) {
  assert_ok(tn_plugin_isolate(runtime, FIXTURE("first/patch_first")));
  cr_assert_str_eq(verdict_of(begin(FIXTURE("second/patch_second")), call_relu)->verdict, "wrong");
  cr_assert_str_eq(verdict_of(begin(FIXTURE("patch_crashing")), call_relu)->verdict, "crashed");
}

static void call_relu_on_many(void) {
  (void)call_op("Relu", TENSORS(filled(1000, 1)), NO_ATTRS);
}

// The second comes while the worker has the first.
static void call_both(void) {
  call_relu();
  call_relu_on_many();
}

Test(trials, a_verdict_waits_for_a_kind_of_call_that_no_sample_has_had) {
  const uint64_t id = begin(FIXTURE("patch_large"));
  assert_contains(verdict_of(id, call_both)->reason, "element [0] is 2, but should be 1");
  cr_assert_geq(info_of(id)->agreed, 8);
}

Test(trials, but_not_for_ever) {
  const uint64_t id = begin(FIXTURE("patch_right"));
  (void)feed(id, call_both);
  WAIT_UNTIL(feed(id, call_relu)->state == TN_TRIAL_PROMOTED);
}

static void run_on_a_tipping_point(void) {
  assert_floats(run_graph(graph, TENSORS(floats(SHAPE(2), VALUES(0.5F, 100)))), 0, 100);
}

Test(trials, a_last_bit_that_tips_a_rounding_is_no_fault_but_more_is) {
  tn_graph_release(graph);
  graph = new_graph();
  const tn_value_id one = add_constant(graph, floats(0, NULL, VALUES(1)));
  const tn_value_id x = add_node(graph, "LeakyRelu", IDS(add_input(graph, "x")));
  const tn_value_id codes = add_node(graph, "QuantizeLinear", IDS(x, one));
  add_output(graph, add_node(graph, "DequantizeLinear", IDS(codes, one)));
  policy.speedup = 0.01;
  const tn_trial_info *info = verdict_of(begin(FIXTURE("patch_coarse")), run_on_a_tipping_point);
  cr_assert_str_eq(info->verdict, "wrong", "%s", info->reason);
  info = verdict_of(begin(FIXTURE("patch_rounding")), run_on_a_tipping_point);
  cr_assert_str_eq(info->verdict, "promoted", "%s", info->reason);
}

Test(trials, a_pass_does_not_hold_against_a_later_build) {
  policy.flags = TN_TRIAL_MANUAL;
  const uint64_t id = begin(FIXTURE("patch_right"));
  cr_assert_eq(verdict_of(id, call_relu)->state, TN_TRIAL_PASSED);
  assert_ok(tn_plugin_replace(runtime, FIXTURE("patch_slower")));
  assert_fails(tn_trial_promote(runtime, id), TN_WRONG_STATE, "has changed since the trial");
  cr_assert_str_eq(in_service(), "slower");
}

Test(trials, setting_a_flag_to_its_value_keeps_the_evidence) {
  assert_ok(tn_flag_set(runtime, "loader.probe", "false"));
  const uint64_t id = begin(FIXTURE("patch_right"));
  (void)feed(id, call_relu);
  assert_ok(tn_flag_set(runtime, "loader.probe", "false"));
  cr_assert_eq(feed(id, call_relu)->agreed, 2);
}

Test(trials, the_policy_sets_the_tolerance_and_the_speed) {
  policy.tolerance = 1e-2;
  policy.flags = TN_TRIAL_MANUAL;
  cr_assert_str_eq(verdict_of(begin(FIXTURE("patch_wrong")), call_relu)->verdict, "passed");
  policy.speedup = 1e5;
  cr_assert_str_eq(verdict_of(begin(FIXTURE("patch_right")), call_relu)->verdict, "slower");
}

static uint32_t reported[4];
static atomic_int reports;

static void note_report(const tn_trial_info *info, void *data) {
  cr_assert_eq(data, &policy);
  reported[reports++] = info->state;
}

Test(trials, one_that_passes_by_hand_waits_to_be_promoted_and_may_be_isolated) {
  policy.flags = TN_TRIAL_MANUAL | TN_TRIAL_ISOLATE;
  policy.report = note_report;
  policy.data = &policy;
  const uint64_t id = begin(FIXTURE("patch_right"));
  assert_fails(tn_trial_promote(runtime, id), TN_WRONG_STATE, "is waiting");
  cr_assert_eq(verdict_of(id, call_relu)->state, TN_TRIAL_PASSED);
  cr_assert_str_eq(in_service(), "incumbent");
  assert_ok(tn_trial_promote(runtime, id));
  cr_assert_str_eq(in_service(), "right");
  cr_assert(plugin_in(TN_PLUGIN_STATE_LOADED, "patch").is_isolated);
  cr_assert(reports == 2 && reported[0] == TN_TRIAL_PASSED && reported[1] == TN_TRIAL_PROMOTED);
  assert_fails(tn_trial_promote(runtime, id), TN_WRONG_STATE, "is promoted");
}

static void end_own_trial(const tn_trial_info *info, void *data) {
  (void)data;
  assert_ok(tn_trial_end(runtime, info->id));
  reports++;
}

Test(trials, a_report_may_end_its_own_trial) {
  const size_t threads = count_threads();
  policy.report = end_own_trial;
  (void)begin(FIXTURE("crashes"));
  WAIT_UNTIL(reports == 1 && count_threads() <= threads);
  cr_assert_null(info_of(0));
}

static void call_abs(void) {
  (void)call_op("Abs", TENSORS(filled(3, -1)), NO_ATTRS);
}

Test(trials, one_that_no_sample_reaches_goes_on_waiting) {
  policy.samples = 1;
  const uint64_t id = begin(FIXTURE("patch_right"));
  for (int i = 0; i < 100; i++) {
    (void)feed(id, call_abs);
  }
  const tn_trial_info *info = info_of(id);
  cr_assert(info->state == TN_TRIAL_WAITING && info->agreed == 0 && info->unreached > 0);
  cr_assert_lt(info->unreached, 30); // such calls are soon passed over
  cr_assert_str_eq(info->reason, "no sample has reached it");
  assert_fails(tn_trial_wait(runtime, id, 1), TN_TIMED_OUT, "no sample has reached it");
}

static void call_random(void) {
  (void)call_op("RandomUniformLike", TENSORS(filled(3, 1)), NO_ATTRS);
}

Test(trials, what_cannot_be_judged_is_left_out_by_name) {
  static const float one = 1;
  policy.sample_bytes = 1000;
  const uint64_t id = begin(FIXTURE("patch_right"));
  assert_contains(feed(id, call_random)->reason, "RandomUniformLike is impure");
  assert_contains(feed(id, call_relu_on_many)->reason, "take 4000 bytes, and the limit is 1000");
  (void)register_fill("Abs", "reference", &one);
  assert_contains(feed(id, call_abs)->reason, "Abs needs code of '(application)'");
  cr_assert_eq(info_of(id)->left_out, 3);
}

static tn_graph *summing;
static tn_variables *sum;

static void add_to_sum(void) {
  tn_tensor *outputs[1] = {NULL};
  assert_ok(tn_variables_run(context, sum, TENSORS(filled(2, 1), NULL), outputs, 1));
}

Test(trials, variables_are_judged_from_their_sampled_values_and_left_alone) {
  summing = new_graph();
  const tn_value_id x = add_input(summing, "x");
  const tn_value_id total = add_node(summing, "Add", IDS(x, add_input(summing, "sum")));
  add_output(summing, add_node(summing, "Relu", IDS(total)));
  assert_ok(tn_graph_tie(summing, 1, 0));
  assert_ok(tn_variables_create(context, summing, &sum));
  assert_ok(tn_variables_set(context, sum, 1, filled(2, 999)));
  assert_contains(verdict_of(begin(FIXTURE("patch_wrong")), add_to_sum)->reason,
                  "but should be 1000 within");
  tn_tensor *value = NULL;
  assert_ok(tn_variables_get(context, sum, 1, &value));
  assert_floats(value, 1000, 1000);
  cr_assert_str_eq(verdict_of(begin(FIXTURE("patch_right")), add_to_sum)->verdict, "promoted");
  tn_variables_release(sum);
  tn_graph_release(summing);
}

Test(trials, a_model_with_a_loop_and_weights_reaches_the_worker_whole) {
  tn_graph *body = new_graph();
  (void)add_input(body, "turn");
  add_output(body, add_input(body, "goes on"));
  const tn_value_id step = add_constant(body, floats(SHAPE(2), VALUES(-1, 1)));
  add_output(body,
             add_node(body, "Relu", IDS(add_node(body, "Add", IDS(add_input(body, "x"), step)))));
  tn_graph_release(graph);
  graph = new_graph();
  const tn_value_id x = add_input(graph, "x");
  const tn_control loop = {.size = sizeof loop, .kind = TN_CONTROL_LOOP, .body = body};
  tn_value_id last = TN_NO_VALUE;
  assert_ok(tn_graph_add_control(graph, &loop, NULL,
                                 IDS(add_constant(graph, scalar(3)), TN_NO_VALUE, x), &last, 1));
  add_output(graph, add_node(graph, "Sub",
                             IDS(last, add_constant(graph, floats(SHAPE(2), VALUES(1, 0))))));
  tn_graph_release(body);
  const tn_trial_info *info = verdict_of(begin(FIXTURE("patch_wrong")), run_model);
  assert_contains(info->reason, "but should be 6 within");
  cr_assert_str_neq(info->case_folder, "", "%s", info->reason);
}

static void do_nothing(void) {}

Test(trials, an_op_with_no_incumbent_is_judged_by_its_decomposition) {
  const tn_trial_info *info = verdict_of(begin(FIXTURE("check_wrong_pieces")), do_nothing);
  cr_assert_str_eq(info->verdict, "wrong");
  assert_contains(info->reason, "decomposition");
  info = verdict_of(begin(FIXTURE("right_pieces")), do_nothing);
  cr_assert_str_eq(info->verdict, "promoted", "%s", info->reason);
}

Test(trials, a_new_op_that_nothing_can_judge_is_never_promoted) {
  const tn_trial_info *info = feed(begin(FIXTURE("hot_1")), do_nothing);
  cr_assert_eq(info->state, TN_TRIAL_WAITING);
  assert_contains(info->reason, "it cannot be promoted: nothing tested hot.AddVersion");
}

Test(trials, a_file_that_cannot_load_is_told_from_one_that_crashes) {
  uint64_t id = 0;
  assert_fails(tn_trial_start(runtime, FIXTURE("foreign"), NULL, &id), TN_BAD_PLUGIN, "");
  assert_fails(tn_trial_start(runtime, "/absent.so", NULL, &id), TN_NOT_FOUND, "absent.so");
  policy.sample_rate = 2;
  assert_fails(tn_trial_start(runtime, FIXTURE("hot_1"), &policy, &id), TN_INVALID_ARGUMENT,
               "rate");
  policy.sample_rate = 1;
  cr_assert_str_eq(verdict_of(begin(FIXTURE("malformed")), do_nothing)->verdict, "refused");
  assert_contains(verdict_of(begin(FIXTURE("crashes")), do_nothing)->reason, "in its loading");
}

Test(trials, a_worker_that_is_behind_costs_samples_and_holds_no_call_up) {
  policy.timeout_ms = 600000;
  const uint64_t id = begin(FIXTURE("patch_hanging"));
  WAIT_UNTIL(!info_of(id)->is_busy);
  for (int i = 0; i < 20; i++) {
    call_relu();
  }
  cr_assert_eq(info_of(id)->dropped, 19);
  assert_ok(tn_trial_end(runtime, id));
  assert_fails(tn_trial_end(runtime, id), TN_NOT_FOUND, "no trial");
  cr_assert_eq(counters().rejections, 0);
}

Test(trials, the_evidence_starts_again_when_the_plugins_change_but_not_when_a_worker_is_killed) {
  pid_t worker = 0;
  const uint64_t id = begin(FIXTURE("patch_right"));
  cr_assert_eq(feed(id, call_relu)->agreed, 1);
  cr_assert(count_children(getpid(), &worker) == 1 && kill(worker, SIGKILL) == 0);
  WAIT_UNTIL(is_gone(worker));
  (void)feed(id, call_relu);
  cr_assert_eq(feed(id, call_relu)->agreed, 2);
  assert_ok(tn_plugin_load(runtime, FIXTURE("hot_1")));
  cr_assert_eq(feed(id, call_relu)->agreed, 1);
}

Test(trials, a_trial_keeps_no_graph_alive) {
  const uint64_t id = begin(FIXTURE("patch_right"));
  (void)feed(id, run_model);
  tn_graph_release(graph);
  graph = NULL;
  cr_assert_eq(held_by("(tenon)", "graphs").count, 0);
}

static char verdicts[256];
static atomic_int outcomes;

static void note_outcome(const tn_watch_event *event) {
  if (event->outcome != TN_WATCH_EVENT_ON_TRIAL) {
    const size_t length = strlen(verdicts);
    (void)snprintf(verdicts + length, sizeof verdicts - length, "%s/%u ",
                   event->trial ? event->trial->verdict : event->reason, event->outcome);
    outcomes++;
  }
}

static void deliver(const char *fixture) {
  const int before = outcomes;
  cr_assert_eq(rename(copy_file(fixture, ".arriving", -1), scratch_path("patch.so")), 0);
  for (int waited = 0; outcomes == before; waited++) {
    cr_assert_lt(waited, 120000, "%s: %s", fixture, info_of(0)->reason);
    (void)usleep(1000);
  }
}

Test(trials, of_all_that_reach_a_busy_server_only_the_right_one_is_promoted) {
  struct load load = {.graph = graph, .backend = "reference", .expected = expected};
  tn_watch *watch = NULL;
  policy.sample_rate = 0.1;
  policy.timeout_ms = 3000;
  assert_ok(tn_watch_create_with_trials(runtime, scratch_folder(), TN_WATCH_THREAD, &policy,
                                        note_outcome, NULL, &watch));
  load_start(&load);
  const uint64_t beside = begin(FIXTURE("patch_hanging"));
  deliver(FIXTURE("patch_wrong"));
  deliver(FIXTURE("patch_slower"));
  deliver(FIXTURE("patch_crashing"));
  deliver(FIXTURE("patch_hanging"));
  assert_ok(tn_trial_wait(runtime, beside, -1));
  cr_assert_str_eq(in_service(), "incumbent");
  deliver(FIXTURE("patch_right"));
  deliver(FIXTURE("patch_wrong"));
  cr_assert_eq(unlink(scratch_path("patch.so")), 0);
  assert_ok(tn_trial_end(runtime, beside));
  WAIT_UNTIL(!info_of(0));
  const long answers = load.right;
  WAIT_UNTIL(load.right > answers + 100 || load.failed != 0);
  load_stop(&load);
  tn_watch_release(watch);
  cr_assert_str_eq(verdicts, "wrong/4 slower/4 crashed/4 hung/4 promoted/2 wrong/4 ");
  cr_assert_str_eq(in_service(), "right");
  cr_assert(counters().promotions == 1 && counters().rejections == 6);
}
