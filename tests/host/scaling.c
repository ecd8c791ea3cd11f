// Large numbers of kernels, plugins, contexts, outputs and attachments. How their time grows is for
// the benchmark to say; here the work is counted where it can be, and the results are checked.
#include "host/helpers.h"

#include <stdio.h>
#include <stdlib.h>

static size_t bytes_allocated;

static void *allocate(void *data, size_t bytes, size_t alignment) {
  bytes_allocated += bytes;
  return observed_platform.allocate(data, bytes, alignment);
}

static void start(void) {
  tn_platform platform = observed_platform;
  platform.allocate = allocate;
  const tn_runtime_options options = {.size = sizeof options,
                                      .flags = TN_RUNTIME_NO_DISCOVERY,
                                      .platform = &platform,
                                      .plugins = STRINGS(BUNDLED("reference"))};
  assert_ok(tn_runtime_create(&options, &runtime));
  assert_ok(tn_context_create(runtime, &context));
  assert_ok(tn_scope_begin(context));
}

TestSuite(scaling, .init = start, .fini = stop_clean);

static float values[8000];
static uint64_t ids[TN_COUNT(values)];

static size_t register_between(size_t first, size_t end) {
  const size_t before = bytes_allocated;
  for (size_t i = first; i < end; i++) {
    values[i] = (float)i;
    ids[i] = register_fill("Abs", "reference", &values[i]);
  }
  return bytes_allocated - before;
}

Test(scaling, registering_a_kernel_costs_the_same_however_many_there_are) {
  (void)register_between(0, 2000);
  const size_t early = register_between(2000, 3000);
  (void)register_between(3000, 7000);
  cr_assert_leq(register_between(7000, 8000), early + early / 10);
  cr_assert_eq(version_of("Abs"), 7999);
  for (size_t i = 7999; i > 4000; i--) {
    assert_ok(tn_unregister(runtime, ids[i]));
  }
  cr_assert_eq(version_of("Abs"), 4000);
}

Test(scaling, a_conflict_is_found_in_a_registry_that_has_not_been_built) {
  (void)register_between(0, 2000);
  const tn_op_def op =
      TN_OP(.name = "Abs", TN_INPUTS(TN_PORT(.name = "X")), TN_OUTPUTS(TN_PORT(.name = "Y")));
  assert_fails(tn_register_op(runtime, &op, NULL, NULL), TN_CONFLICT, "defined by both");
  static const tn_backend_def backends[] = {TN_BACKEND(.name = "reference")};
  assert_fails(LOAD_INLINE("twin", TN_BACKENDS(backends)), TN_CONFLICT, "defined by both");
  assert_ok(tn_plugin_load(runtime, FIXTURE("hot_1")));
  assert_ok(tn_plugin_replace(runtime, FIXTURE("hot_2")));
  cr_assert_eq(version_of("hot.AddVersion"), 2);
}

Test(scaling, a_registry_that_cannot_be_built_fails_one_call_and_serves_the_next) {
  tn_tensor *x = filled(1, 0);
  (void)register_between(0, 2000);
  failing_allocation = allocations + 1;
  assert_fails(tn_call_by_name(context, "Abs", &x, 1, NO_ATTRS, TENSORS(NULL)), TN_OUT_OF_MEMORY,
               "out of memory");
  cr_assert_eq(version_of("Abs"), 1999);
}

Test(scaling, loading_a_plugin_costs_the_same_however_many_there_are) {
  static tn_kernel_def kernels[100];
  size_t costs[120];
  for (size_t i = 0; i < TN_COUNT(kernels); i++) {
    kernels[i] = (tn_kernel_def)TN_KERNEL(.op = "Abs", .backend = "absent", .run = fill_with_data);
  }
  for (size_t i = 0; i < TN_COUNT(costs); i++) {
    char name[16];
    (void)snprintf(name, sizeof name, "p%zu", i);
    costs[i] = bytes_allocated;
    assert_ok(LOAD_INLINE(name, TN_KERNELS(kernels)));
    costs[i] = bytes_allocated - costs[i];
  }
  cr_assert_leq(costs[119], costs[30] + costs[30] / 10);
}

// Idle contexts leave the list that changes walk, and must come back to it.
Test(scaling, a_context_that_has_been_idle_among_thousands_sees_a_replacement) {
  static tn_context *contexts[3000];
  tn_tensor *x = filled(1, 0);
  tn_tensor *y = filled(1, 0);
  for (int version = 1; version <= 2; version++) {
    assert_ok(tn_plugin_replace(runtime, version == 1 ? FIXTURE("hot_1") : FIXTURE("hot_2")));
    for (size_t i = 0; i < TN_COUNT(contexts); i++) {
      assert_ok(contexts[i] ? TN_OK : tn_context_create(runtime, &contexts[i]));
      assert_ok(tn_call_by_name(contexts[i], "hot.AddVersion", &x, 1, NO_ATTRS, &y, 1));
      cr_assert_eq(first_float(y), version);
    }
  }
  for (size_t i = 0; i < TN_COUNT(contexts); i++) {
    tn_context_release(contexts[i]);
  }
}

enum { OUTPUTS = 3000 };

// Output i is the input plus i. Each lies in one array, where the input is the middle element, and
// the last output is the first again.
Test(scaling, thousands_of_supplied_outputs_may_overlap_the_input_and_each_other) {
  static tn_tensor *outputs[OUTPUTS];
  static float results[OUTPUTS];
  tn_graph *graph = new_graph();
  const tn_value_id x = add_input(graph, "x");
  tn_tensor *array = filled(OUTPUTS, 5);
  for (int i = 0; i < OUTPUTS; i++) {
    add_output(graph, add_node(graph, "Add", IDS(x, add_constant(graph, filled(1, (float)i)))));
    assert_ok(tn_tensor_view(context, array, SHAPE(1), NULL, i % (OUTPUTS - 1), &outputs[i]));
  }
  assert_ok(tn_graph_run(context, graph, &outputs[OUTPUTS / 2], 1, outputs, OUTPUTS));
  assert_ok(tn_tensor_read(array, results, sizeof results));
  cr_assert_eq(results[0], 5 + OUTPUTS - 1);
  for (int i = 1; i < OUTPUTS - 1; i++) {
    cr_assert_eq(results[i], 5 + i);
  }
  tn_graph_release(graph);
}

static tn_status attach_by_address(tn_call *call) {
  const tn_view *view = call->inputs[0];
  const tn_tensor_table *tensors = tn_tensors(call->host);
  call->state = tensors->find_attachment(call, view->tensor, &view->data, sizeof view->data);
  if (call->state) {
    return TN_OK;
  }
  call->state = memcpy(tn_calloc(call->host, 1, sizeof(float)), view->data, sizeof(float));
  return tensors->attach(call, view->tensor, &view->data, sizeof view->data, tn_free, &call->state);
}

static tn_status give_attachment(const tn_call *call) {
  *tn_out(call, 0, float) = *(const float *)call->state;
  return TN_OK;
}

Test(scaling, each_of_thousands_of_slices_of_one_constant_finds_its_own_attachment) {
  const tn_kernel_def kernel = TN_KERNEL(.op = "Abs", .backend = "reference",
                                         .prepare = attach_by_address, .run = give_attachment);
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
  for (size_t i = 0; i < OUTPUTS; i++) {
    values[i] = (float)i;
  }
  tn_tensor *all = frozen(floats(SHAPE(OUTPUTS), values));
  for (int i = 0; i < 2 * OUTPUTS; i++) {
    tn_tensor *slice = NULL;
    assert_ok(tn_tensor_view(context, all, SHAPE(1), NULL, i % OUTPUTS, &slice));
    cr_assert_eq(first_float(call_op("Abs", &slice, 1, NO_ATTRS)), i % OUTPUTS);
  }
  cr_assert_eq(counters().attachments, OUTPUTS);
}
