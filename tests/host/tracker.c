// Scopes, leak reports, figures and hooks.
#include "host/helpers.h"

#include <stdio.h>

static void start(void) {
  start_on_toy(NULL);
}

TestSuite(tracker, .init = start, .fini = stop_clean);

Test(tracker, scopes_nest_and_keep) {
  assert_ok(tn_scope_begin(context));
  tn_tensor *outer = filled(1, 1);
  assert_ok(tn_scope_begin(context));
  tn_tensor *kept = call_op("Add", TENSORS(outer, filled(1, 2)), NO_ATTRS);
  tn_tensor_release(filled(1, 0)); // early, by its only holder
  assert_fails(tn_scope_keep(context, outer), TN_INVALID_ARGUMENT, "innermost scope");
  assert_ok(tn_scope_keep(context, kept));
  assert_ok(tn_scope_end(context));
  cr_assert_eq(counters().tensors, 2);
  assert_floats(kept, 3);
  assert_ok(tn_scope_end(context));
  cr_assert_eq(counters().tensors, 0);
  assert_ok(tn_scope_end(context));
  assert_fails(tn_scope_end(context), TN_WRONG_STATE, "no scope is open");
}

Test(tracker, a_leak_report_names_the_op_the_shape_and_the_backend) {
  tn_tensor *leaked =
      call_op("MatMul", TENSORS(floats(SHAPE(2, 1), NULL), floats(SHAPE(1, 3), NULL)), NO_ATTRS);
  tn_tensor_retain(leaked);
  assert_ok(tn_scope_end(context));
  tn_list *list = NULL;
  assert_ok(tn_list_tensors(runtime, &list));
  cr_assert_eq(tn_list_count(list), 1);
  cr_assert_str_eq(((const tn_tensor_info *)tn_list_at(list, 0))->text,
                   "float32[2, 3] from MatMul on toy");
  tn_list_release(list);
  tn_tensor_release(leaked);
}

Test(tracker, the_peak_is_the_most_that_was_alive_at_once) {
  for (int64_t count = 100; count <= 300; count += 100) {
    assert_ok(tn_scope_begin(context));
    (void)filled(count, 0);
    (void)filled(10, 0);
    assert_ok(tn_scope_end(context));
  }
  const tn_space_info host = space("host");
  cr_assert(host.peak_bytes == 1240 && host.bytes == 0 && host.storages == 0 &&
            host.reserved_bytes >= 1240);
}

static char heard[1024];

static void note(const tn_tracker_event *event) {
  static const char *const kinds[] = {"", "create", "transfer", "write", "drop", "dispose"};
  const size_t length = strlen(heard);
  (void)snprintf(heard + length, sizeof heard - length, "%s %d %s; ", kinds[event->kind],
                 (int)event->bytes, event->space);
}

Test(tracker, a_plugins_hook_hears_each_event_exactly_once) {
  static const tn_tracker_hook hook = {.size = sizeof hook, .flags = TN_HOOK_ALL, .notify = note};
  assert_ok(LOAD_INLINE("listener", .tracker_hook = &hook));
  assert_ok(tn_scope_begin(context));
  tn_tensor *x = filled(1, 1);
  tn_tensor *y = call_op("Add", TENSORS(x, filled(2, 1)), NO_ATTRS);
  assert_floats(y, 2, 2);
  assert_floats(y, 2, 2);
  assert_ok(tn_tensor_write(x, VALUES(5), 4));
  assert_ok(tn_context_set_backend(context, "reference"));
  for (int round = 0; round < 2; round++) {
    assert_ok(tn_call_by_name(context, "Neg", &x, 1, NO_ATTRS, &x, 1));
    cr_assert_not_null(strstr(heard, "write 4 host; dispose 4 host; "));
  }
  *strstr(heard, "write 4 host; create") = '\0';
  cr_assert_str_eq(heard, "create 4 host; create 8 host; transfer 4 toy:0; transfer 8 toy:0; "
                          "create 8 toy:0; transfer 8 host; drop 4 toy:0; ");
  heard[0] = '\0';
  assert_ok(tn_scope_end(context));
  cr_assert_str_eq(heard,
                   "drop 8 toy:0; dispose 8 host; drop 8 toy:0; dispose 8 host; dispose 4 host; ");
}

Test(tracker, a_hook_for_its_own_backend_keeps_true_account_and_hears_of_nothing_else) {
  const toy_table *toy = toy_driver();
  assert_ok(tn_scope_begin(context));
  (void)filled(100, 0);
  cr_assert_eq(toy->stats(toy->plugin).events[TN_TRACKER_EVENT_CREATE], 0);
  (void)call_op("Relu", TENSORS(filled(3, 1)), NO_ATTRS);
  cr_assert(toy->stats(toy->plugin).resident_bytes == 24 && space("toy:0").bytes == 24);
  assert_ok(tn_scope_end(context));
  cr_assert_eq(toy->stats(toy->plugin).resident_bytes, 0);
}

Test(tracker, an_applications_hook_hears_warm_calls_until_it_is_removed) {
  assert_ok(tn_context_set_backend(context, "reference"));
  tn_tensor *x = filled(1, 1);
  tn_tensor *y = call_op("Neg", &x, 1, NO_ATTRS);
  uint64_t id = 0;
  assert_ok(tn_register_hook(
      runtime, &(tn_tracker_hook){.size = sizeof(tn_tracker_hook), .notify = note}, NULL, &id));
  assert_ok(tn_call_by_name(context, "Neg", &x, 1, NO_ATTRS, &y, 1));
  assert_ok(tn_unregister(runtime, id));
  assert_ok(tn_call_by_name(context, "Neg", &x, 1, NO_ATTRS, &y, 1));
  cr_assert_str_eq(heard, "write 4 host; ");
}

static tn_status make_a_tensor(const tn_call *call) {
  tn_tensor *own = NULL;
  return tn_tensors(call->host)->create(call->host, call, TN_INT8, SHAPE(5), NULL, &own);
}

static tn_status make_a_table(tn_plugin_call *call) {
  tn_tensor *table = NULL;
  TN_TRY(tn_tensors(call->host)->create(call->host, NULL, TN_INT8, SHAPE(7), NULL, &table));
  call->plugin_state = table;
  return TN_OK;
}

static void release_the_table(const tn_plugin_call *call) {
  tn_tensors(call->host)->release(call->plugin_state);
}

Test(tracker, a_plugins_own_tensors_are_tracked_and_obey_scopes) {
  static const tn_kernel_def kernels[] = {
      TN_KERNEL(.op = "Exp", .backend = "reference", .run = make_a_tensor)};
  assert_ok(
      LOAD_INLINE("maker", TN_KERNELS(kernels), .start = make_a_table, .stop = release_the_table));
  assert_ok(tn_scope_begin(context));
  (void)call_op("Exp", TENSORS(filled(1, 0)), NO_ATTRS);
  cr_assert_eq(space("host").bytes, 7 + 4 + 4 + 5);
  assert_ok(tn_scope_end(context));
  cr_assert_eq(space("host").bytes, 7);
  assert_ok(tn_plugin_unload(runtime, "maker"));
  cr_assert_eq(counters().tensors, 0);
}

static tn_tensor *remembered;

static tn_status remember_a_tensor(const tn_call *call) {
  const tn_tensor_table *tensors = tn_tensors(call->host);
  tensors->release(remembered);
  TN_TRY(tensors->create(call->host, call, TN_FLOAT32, SHAPE(1), VALUES(42), &remembered));
  tensors->retain(remembered);
  return TN_OK;
}

Test(tracker, a_kernel_keeps_a_tensor_the_same_way_with_a_scope_and_without) {
  assert_ok(tn_register_kernel(
      runtime,
      &(tn_kernel_def)TN_KERNEL(.op = "Exp", .backend = "reference", .run = remember_a_tensor),
      NULL, NULL));
  tn_tensor *x = filled(1, 0);
  assert_ok(tn_scope_keep(context, x));
  for (int round = 0; round < 3; round++) {
    assert_ok(tn_call_by_name(context, "Exp", &x, 1, NO_ATTRS, &x, 1));
    assert_ok(round == 0 ? tn_scope_end(context) : TN_OK);
    cr_assert(state_of(remembered).references == 1 && counters().tensors == 2);
    assert_floats(remembered, 42);
  }
  tn_tensor_release(remembered);
  tn_tensor_release(x);
}
