// Which kernel serves a call, and how the runtime says why.
#include "host/helpers.h"

static void start(void) {
  start_observed(STRINGS(BUNDLED("reference")), NULL);
}

TestSuite(choice, .init = start, .fini = stop_clean);

static float one = 1, two = 2, three = 3;

#define FILL(op_name, backend_name, value, ...)                                                    \
  TN_KERNEL(.op = (op_name), .backend = (backend_name), .run = fill_with_data, .data = &(value),   \
            __VA_ARGS__)

static float neg_of_seven(void) {
  return first_float(call_op("Neg", TENSORS(filled(1, 7)), NO_ATTRS));
}

static tn_status decline(tn_call *call) {
  return tn_decline(call, "groups > 1");
}

static const tn_backend_def acme[] = {TN_BACKEND(.name = "acme", .priority = 5)};

Test(choice, any_order_of_loading_gives_the_same_choice) {
  static const tn_kernel_def own[] = {FILL("Neg", "acme", one, .priority = 0)};
  static const tn_kernel_def alpha[] = {FILL("Neg", "acme", two, .priority = 9)};
  static const tn_kernel_def beta[] = {FILL("Neg", "acme", three, .priority = 9)};
  const tn_manifest plugins[] = {TN_PART(.name = "acme", TN_BACKENDS(acme), TN_KERNELS(own)),
                                 TN_PART(.name = "alpha", TN_KERNELS(alpha)),
                                 TN_PART(.name = "beta", TN_KERNELS(beta))};
  static const int orders[][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
  for (size_t order = 0; order < TN_COUNT(orders); order++) {
    for (size_t i = 0; i < 3; i++) {
      assert_ok(load_manifest(&plugins[orders[order][i]]));
      (void)neg_of_seven();
    }
    cr_assert_eq(neg_of_seven(), 2);
    for (size_t i = 0; i < 3; i++) {
      assert_ok(tn_plugin_unload(runtime, plugins[i].name));
    }
    cr_assert_eq(neg_of_seven(), -7);
  }
}

Test(choice, fallback_is_counted_and_can_be_forbidden) {
  const tn_kernel_def kernels[] = {FILL("Neg", "acme", one, .name = "neg", .prepare = decline),
                                   FILL("Abs", "acme", one, .types = TN_TYPES(TN_FLOAT16))};
  assert_ok(LOAD_INLINE("acme", TN_BACKENDS(acme), TN_KERNELS(kernels)));
  cr_assert(neg_of_seven() == -7 && neg_of_seven() == -7);
  cr_assert_eq(counters().fallbacks, 2);
  assert_ok(tn_context_set_fallback(context, 0));
  tn_tensor *x = filled(1, 7);
  assert_fails(tn_call_by_name(context, "Neg", &x, 1, NO_ATTRS, TENSORS(NULL)), TN_UNSUPPORTED,
               "no kernel for Neg(float32[1]) on 'acme': acme/neg declined (groups > 1), and "
               "fallback is forbidden");
  assert_fails(tn_call_by_name(context, "Abs", &x, 1, NO_ATTRS, TENSORS(NULL)), TN_UNSUPPORTED,
               "acme/Abs does not take the type float32");
  assert_fails(tn_call_by_name(context, "Exp", &x, 1, NO_ATTRS, TENSORS(NULL)), TN_UNSUPPORTED,
               "has no kernel for it, and fallback is forbidden");
  assert_floats(call_op("Identity", &x, 1, NO_ATTRS), 7);
}

Test(choice, the_explanation_gives_each_candidate_and_why_it_lost) {
  const tn_kernel_def kernels[] = {FILL("Neg", "acme", one, .priority = 2, .prepare = decline),
                                   FILL("Neg", "acme", two, .priority = 1)};
  assert_ok(LOAD_INLINE("acme", TN_BACKENDS(acme), TN_KERNELS(kernels)));
  tn_list *list = NULL;
  assert_ok(tn_call_explain(context, "Neg", TENSORS(filled(1, 7)), NO_ATTRS, 1, &list));
  cr_assert_eq(tn_list_count(list), 3);
  const tn_candidate_info *candidates[] = {tn_list_at(list, 0), tn_list_at(list, 1),
                                           tn_list_at(list, 2)};
  cr_assert_str_eq(candidates[0]->reason, "declined (groups > 1)");
  cr_assert_eq(candidates[1]->flags, TN_CANDIDATE_CHOSEN);
  cr_assert(candidates[2]->flags == TN_CANDIDATE_FALLBACK &&
            strcmp(candidates[2]->backend, "reference") == 0);
  tn_list_release(list);
}

static int starts;

static tn_status find_no_device(tn_backend_start_call *start) {
  starts++;
  return tn_fail(start, TN_UNAVAILABLE, "no card is fitted");
}

Test(choice, a_failed_start_is_remembered_passed_over_and_an_error_by_name) {
  static const tn_backend_def backends[] = {
      TN_BACKEND(.name = "card", .priority = 50, .start = find_no_device),
      TN_BACKEND(.name = "tuned", .priority = 60, .extends = "card"),
      TN_BACKEND(.name = "loop", .priority = 70, .extends = "loop")};
  const tn_kernel_def kernels[] = {FILL("Neg", "card", one, .priority = 0)};
  assert_ok(LOAD_INLINE("card", TN_BACKENDS(backends), TN_KERNELS(kernels)));
  cr_assert_eq(neg_of_seven(), -7);
  assert_fails(tn_context_set_backend(context, "card"), TN_UNAVAILABLE,
               "backend 'card' is unavailable: no card is fitted");
  assert_fails(tn_context_set_backend(context, "tuned"), TN_UNAVAILABLE,
               "it extends 'card': no card is fitted");
  assert_fails(tn_context_set_backend(context, "loop"), TN_UNAVAILABLE, "extends it in turn");
  assert_fails(tn_context_set_backend(context, "cart"), TN_NOT_FOUND,
               "loop, tuned, card, reference");
  assert_fails(tn_context_set_backend(context, "reference:1"), TN_UNAVAILABLE, "only device 0");
  cr_assert_eq(starts, 1);
}

Test(choice, a_kernel_lies_dormant_until_its_op_and_its_backend_arrive) {
  const tn_op_def ops[] = {TN_OP(.name = "acme.Late", TN_INPUTS(TN_PORT(.name = "X")),
                                 TN_OUTPUTS(TN_PORT(.name = "Y")))};
  (void)register_fill("acme.Late", "acme", &three);
  tn_list *list = NULL;
  assert_ok(tn_list_kernels(runtime, NULL, &list));
  const tn_kernel_info *last = tn_list_at(list, tn_list_count(list) - 1);
  cr_assert_str_eq(last->dormant, "op 'acme.Late'");
  tn_list_release(list);
  assert_ok(LOAD_INLINE("acme", TN_BACKENDS(acme), TN_OPS(ops)));
  assert_floats(call_op("acme.Late", TENSORS(filled(1, 0)), NO_ATTRS), 3);
}

Test(choice, a_second_definition_is_refused_naming_both_plugins) {
  const tn_op_def ops[] = {TN_OP(.name = "Neg")};
  static const tn_backend_def backends[] = {TN_BACKEND(.name = "reference")};
  assert_fails(LOAD_INLINE("rival", TN_OPS(ops)), TN_CONFLICT,
               "op 'Neg' is defined by both 'reference' and 'rival'");
  assert_fails(LOAD_INLINE("rival", TN_BACKENDS(backends)), TN_CONFLICT,
               "backend 'reference' is defined by both");
  cr_assert_eq(neg_of_seven(), -7);
}

Test(choice, a_call_that_uses_a_newer_revision_passes_an_older_kernel_by) {
  const tn_op_def ops[] = {
      TN_OP(.name = "acme.Op", .revision = 1, TN_INPUTS(TN_PORT(.name = "X")),
            TN_OUTPUTS(TN_PORT(.name = "Y")),
            TN_ATTRS(TN_ATTR(.name = "mode", .type = TN_ATTR_INT, .revision = 1)))};
  const tn_kernel_def kernels[] = {FILL("acme.Op", "acme", one, .priority = 1),
                                   FILL("acme.Op", "acme", two, .revision = 1)};
  assert_ok(LOAD_INLINE("acme", TN_BACKENDS(acme), TN_OPS(ops), TN_KERNELS(kernels)));
  assert_floats(call_op("acme.Op", TENSORS(filled(1, 0)), NO_ATTRS), 1);
  assert_floats(call_op("acme.Op", TENSORS(filled(1, 0)), ATTRS(TN_INT_ATTR("mode", 0))), 1);
  assert_floats(call_op("acme.Op", TENSORS(filled(1, 0)), ATTRS(TN_INT_ATTR("mode", 1))), 2);
}

static void count_release(void *data) {
  *(float *)data = -1;
}

Test(choice, removing_a_registered_function_brings_back_what_it_hid) {
  static float value = 5;
  uint64_t id = 0;
  assert_ok(tn_register_kernel(
      runtime, &(tn_kernel_def)FILL("Neg", "reference", value, .priority = 0), count_release, &id));
  cr_assert_eq(neg_of_seven(), 5);
  assert_fails(tn_call_by_name(context, "Neg", TENSORS(tensor_of(TN_BOOL, SHAPE(1), NULL)),
                               NO_ATTRS, TENSORS(NULL)),
               TN_INVALID_ARGUMENT, "wrong type");
  const uint64_t newer = register_fill("Neg", "reference", &two);
  cr_assert_eq(neg_of_seven(), 2);
  assert_ok(tn_unregister(runtime, newer));
  cr_assert_eq(neg_of_seven(), 5);
  assert_ok(tn_unregister(runtime, id));
  cr_assert_eq(value, -1, "its data was not released");
  cr_assert_eq(neg_of_seven(), -7);
  assert_fails(tn_unregister(runtime, id), TN_NOT_FOUND, "registered nothing");
}

// Each run adds a kernel for Neg, or removes it again.
static tn_status toggle_neg(const tn_call *call) {
  static uint64_t id;
  const tn_registry_table *registry = tn_registry(call->host);
  const uint64_t added = id;
  id = 0;
  return added
             ? registry->unregister(call->host, added)
             : registry->register_kernel(
                   call->host, &(tn_kernel_def)FILL("Neg", "reference", three, .priority = 1), &id);
}

Test(choice, a_running_plugin_adds_and_removes_kernels_which_go_when_it_does) {
  const tn_kernel_def kernels[] = {
      TN_KERNEL(.op = "Abs", .backend = "reference", .run = toggle_neg)};
  assert_ok(LOAD_INLINE("jit", TN_KERNELS(kernels)));
  for (int round = 0; round < 3; round++) {
    (void)call_op("Abs", TENSORS(filled(1, 0)), NO_ATTRS);
    cr_assert_eq(neg_of_seven(), round == 1 ? -7 : 3);
  }
  assert_ok(tn_plugin_unload(runtime, "jit"));
  cr_assert_eq(neg_of_seven(), -7);
  cr_assert_eq(plugin_in(TN_PLUGIN_STATE_RETIRING, "jit").size, 0);
}

static int stops;
static tn_status late_status;

// As a thread would that ends its work while `stop` joins it.
static void register_while_stopping(const tn_plugin_call *call) {
  const tn_registry_table *registry = call->host->get_table(call->host, TN_REGISTRY_TABLE, 1);
  late_status =
      registry->register_kernel(call->host, &(tn_kernel_def)FILL("Neg", "reference", one), NULL);
  stops++;
}

Test(choice, a_plugin_that_registers_while_it_stops_is_refused_and_stops_once) {
  assert_ok(LOAD_INLINE("late", .stop = register_while_stopping));
  assert_ok(tn_plugin_unload(runtime, "late"));
  cr_assert(stops == 1 && late_status == TN_WRONG_STATE);
  cr_assert_eq(neg_of_seven(), -7);
}

static tn_status unload_itself(const tn_call *call) {
  TN_TRY(tn_plugin_unload(runtime, "brief"));
  assert_contains(plugin_in(TN_PLUGIN_STATE_RETIRING, "brief").reason, "calls in flight");
  return fill_with_data(call);
}

Test(choice, a_change_from_inside_a_call_is_retired_after_that_call) {
  const tn_kernel_def kernels[] = {
      TN_KERNEL(.op = "Neg", .backend = "reference", .run = unload_itself, .data = &two)};
  assert_ok(LOAD_INLINE("brief", TN_KERNELS(kernels)));
  cr_assert_eq(neg_of_seven(), 2);
  cr_assert_eq(plugin_in(TN_PLUGIN_STATE_RETIRING, "brief").size, 0);
  cr_assert_eq(neg_of_seven(), -7);
}

Test(choice, a_kernel_for_a_revision_that_has_not_arrived_lies_dormant) {
  assert_ok(tn_register_kernel(
      runtime, &(tn_kernel_def)FILL("Neg", "reference", one, .revision = 1), NULL, NULL));
  cr_assert_eq(neg_of_seven(), -7);
}

Test(choice, a_native_object_after_a_failed_start_is_too_late) {
  static const tn_backend_def backends[] = {TN_BACKEND(.name = "card", .start = find_no_device)};
  assert_ok(LOAD_INLINE("card", TN_BACKENDS(backends)));
  cr_assert_eq(neg_of_seven(), -7);
  assert_fails(tn_backend_set_native(runtime, "card", "engine", &one), TN_WRONG_STATE,
               "before any use");
}
