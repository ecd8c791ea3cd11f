// Several backends in one runtime, on the toy device.
#include "host/helpers.h"

#include <math.h>

TestSuite(devices, .fini = stop_clean);

static tn_tensor *on(const char *backend, const char *op, tn_tensor *const *inputs,
                     uint32_t count) {
  assert_ok(tn_context_set_backend(context, backend));
  return call_op(op, inputs, count, NO_ATTRS);
}

Test(devices, weights_cross_once_in_a_thousand_frames_and_nothing_grows) {
  start_on_toy(NULL);
  tn_tensor *weights = floats(SHAPE(2, 2), VALUES(1, 2, 3, 4));
  tn_space_info host = {0};
  long allocated = 0;
  for (int frame = 0; frame < 1000; frame++) {
    assert_ok(tn_scope_begin(context));
    tn_tensor *scores =
        on("toy", "MatMul", TENSORS(floats(SHAPE(1, 2), VALUES((float)frame, 1)), weights));
    assert_ok(tn_context_set_backend(context, "reference"));
    cr_assert(state_of(scores).references == 1 && state_of(weights).references == 1);
    assert_floats(call_op("ReduceMax", TENSORS(scores), NO_ATTRS), 2.0F * (float)frame + 4);
    assert_ok(tn_scope_end(context));
    host = frame == 0 ? space("host") : host;
    allocated = frame == 100 ? live_allocations : allocated;
  }
  cr_assert_leq(live_allocations, allocated + 4); // events that are done, but not yet seen to be
  const tn_space_info toy = space("toy:0");
  cr_assert(toy.transfers_in == 1001 && toy.transfers_out == 1000 &&
            counters().backend_starts == 2);
  cr_assert(toy.storages == 1 && toy.bytes == 16 && toy.peak_bytes == 32);
  cr_assert(space("host").storages == host.storages && space("host").bytes == host.bytes);
}

static void mix_three_vendors(const char *first, const char *second) {
  start_observed(STRINGS(BUNDLED("reference"), TOY, FIXTURE("rival")), NULL);
  assert_ok(tn_backend_start(runtime, first));
  assert_ok(tn_backend_start(runtime, second));
  tn_tensor *a = on("toy", "Relu", TENSORS(filled(2, 1)));
  tn_tensor *b = on("rival", "Relu", TENSORS(filled(2, 2)));
  tn_tensor *c = on("toy:1", "Add", TENSORS(a, b));
  cr_assert_str_eq(state_of(c).space, "toy:1");
  assert_floats(on("reference", "Sum", TENSORS(a, b, on("rival", "Mul", TENSORS(c, b)))), 9, 9);
  cr_assert_eq(state_of(a).copies, 3);
}

Test(devices, an_op_takes_inputs_from_two_vendors_whichever_started_first) {
  mix_three_vendors("toy", "rival");
  stop_clean();
  mix_three_vendors("rival", "toy");
}

Test(devices, a_write_in_place_invalidates_the_other_copies) {
  start_on_toy(NULL);
  tn_tensor *x = filled(2, 1);
  assert_floats(on("toy:1", "Relu", &x, 1), 1, 1);
  assert_ok(tn_context_set_backend(context, "toy"));
  assert_ok(tn_call_by_name(context, "Add", TENSORS(x, x), NO_ATTRS, &x, 1));
  cr_assert(state_of(x).copies == 1 && strcmp(state_of(x).space, "toy:0") == 0);
  assert_floats(on("toy:1", "Relu", &x, 1), 2, 2);
  tn_tensor *half = NULL;
  assert_ok(tn_tensor_view(context, x, SHAPE(1), NULL, 1, &half));
  assert_ok(tn_tensor_write(half, VALUES(7), 4));
  assert_floats(on("toy", "Relu", &x, 1), 2, 7);
}

Test(devices, an_op_updates_two_inputs_in_a_graph_that_spans_devices) {
  start_observed(STRINGS(BUNDLED("reference"), TOY, FIXTURE("rival")), NULL);
  assert_ok(tn_context_set_backend(context, "toy"));
  tn_graph *graph = new_graph();
  const tn_value_id a = add_input(graph, "a");
  const tn_value_id b = add_node(graph, "Add", IDS(a, a));
  const tn_value_id before = add_node(graph, "Sub", IDS(add_constant(graph, filled(1, 0)), b));
  assert_ok(tn_graph_add_node(graph, "rival.Swap", NULL, IDS(a, b), NO_ATTRS, NULL, 0));
  add_output(graph, add_node(graph, "Sum", IDS(before, add_node(graph, "Mul", IDS(a, b)), b)));
  tn_tensor *x = filled(2, 3);
  cr_assert_str_eq(placements(graph, &x, 1),
                   "kernel@toy kernel@reference kernel@rival kernel@toy pieces");
  assert_floats(run_graph(graph, &x, 1), 15, 15);
  assert_floats(x, 6, 6);
  assert_floats(run_graph(graph, &x, 1), 66, 66);
  tn_graph_release(graph);
}

Test(devices, a_full_device_drops_spare_copies_and_then_fails_cleanly) {
  start_on_toy(STRINGS("toy.memory=4096"));
  tn_tensor *kept[4];
  tn_tensor *inputs[4];
  for (int i = 0; i < 3; i++) {
    inputs[i] = filled(256, (float)i);
    kept[i] = call_op("Relu", &inputs[i], 1, NO_ATTRS);
  }
  cr_assert(state_of(inputs[0]).copies == 1 && space("toy:0").transfers_out == 0);
  inputs[3] = filled(256, 3);
  kept[3] = filled(256, -1);
  assert_fails(tn_call_by_name(context, "Relu", &inputs[3], 1, NO_ATTRS, &kept[3], 1),
               TN_OUT_OF_MEMORY, "on toy:0: the device is full");
  for (int i = 0; i < 4; i++) {
    cr_assert(first_float(inputs[i]) == (float)i &&
              first_float(kept[i]) == (i < 3 ? (float)i : -1));
  }
  // They have been read, so their copies on the device are spare now.
  assert_ok(tn_call_by_name(context, "Relu", &inputs[3], 1, NO_ATTRS, &kept[3], 1));
  cr_assert_eq(first_float(kept[3]), 3);
}

Test(devices, views_are_made_dense_without_leaving_the_device) {
  start_on_toy(NULL);
  tn_tensor *x = call_op("Relu", TENSORS(floats(SHAPE(2, 2), VALUES(1, 2, 3, 4))), NO_ATTRS);
  tn_tensor *flat = call_op("Flatten", TENSORS(call_op("Transpose", &x, 1, NO_ATTRS)),
                            ATTRS(TN_INT_ATTR("axis", 0)));
  tn_tensor *result = call_op("Relu", &flat, 1, NO_ATTRS);
  cr_assert(space("toy:0").transfers_out == 0 && counters().fallbacks == 0);
  assert_floats(result, 1, 3, 2, 4);
}

Test(devices, fallback_across_spaces_is_warned_of_once_for_each_op) {
  start_on_toy(NULL);
  for (int64_t size = 1; size <= 3; size++) {
    (void)call_op("Exp", TENSORS(filled(size, 1)), NO_ATTRS);
  }
  cr_assert(times_logged("Exp falls back from 'toy' to 'reference'") == 1 &&
            counters().fallbacks == 3);
}

// The backends whose kernels for Relu would be asked, in their order.
static const char *order_of_choice(const char *backend) {
  static char order[64];
  tn_list *list = NULL;
  assert_ok(tn_context_set_backend(context, backend));
  assert_ok(tn_call_explain(context, "Relu", TENSORS(filled(1, 1)), NO_ATTRS, 1, &list));
  for (size_t i = 0, used = 0; i < tn_list_count(list); i++) {
    const tn_candidate_info *candidate = tn_list_at(list, i);
    used += (size_t)snprintf(order + used, sizeof order - used, "%s ", candidate->backend);
  }
  tn_list_release(list);
  return order;
}

Test(devices, fallback_leaves_host_memory_only_as_a_last_resort) {
  static const tn_backend_def backends[] = {TN_BACKEND(.name = "cpu")};
  start_observed(STRINGS(BUNDLED("reference"), TOY, FIXTURE("rival")), NULL);
  assert_ok(LOAD_INLINE("cpu", TN_BACKENDS(backends)));
  cr_assert_str_eq(state_of(on("cpu", "Relu", TENSORS(filled(1, 1)))).space, "host");
  assert_floats(on("cpu", "toy.RequireFinite", TENSORS(filled(1, 3))), 3);
  cr_assert_str_eq(order_of_choice("cpu"), "reference rival toy ");
  cr_assert_str_eq(order_of_choice("toy"), "toy rival reference ");
}

Test(devices, a_scope_that_ends_under_queued_work_makes_the_free_wait) {
  start_on_toy(STRINGS("toy.delay_us=20000"));
  assert_ok(tn_scope_begin(context));
  tn_tensor *result =
      call_op("Relu", TENSORS(call_op("Relu", TENSORS(filled(4, 2)), NO_ATTRS)), NO_ATTRS);
  assert_ok(tn_scope_keep(context, result));
  assert_ok(tn_scope_end(context));
  assert_floats(result, 2, 2, 2, 2);
  assert_ok(tn_context_wait(context));
  cr_assert(space("toy:0").bytes == 16 && space("toy:0").reserved_bytes == 0);
}

Test(devices, many_frees_behind_queued_work_all_come_about) {
  start_on_toy(STRINGS("toy.delay_us=100"));
  tn_tensor *x = filled(4, 2);
  for (int i = 0; i < 500; i++) {
    assert_ok(tn_scope_begin(context));
    (void)call_op("Relu", &x, 1, NO_ATTRS);
    assert_ok(tn_scope_end(context));
  }
  assert_ok(tn_context_wait(context));
  cr_assert(space("toy:0").bytes == 16 && space("toy:0").reserved_bytes == 0);
}

Test(devices, another_stream_waits_for_writes_and_for_reads) {
  start_on_toy(STRINGS("toy.delay_us=5000"));
  tn_context *other = NULL;
  assert_ok(tn_context_create(runtime, &other));
  assert_ok(tn_context_set_backend(other, "toy"));
  tn_tensor *x = filled(1, 1);
  tn_tensor *copy = filled(1, 0);
  tn_tensor *nine = filled(1, 9);
  assert_ok(tn_tensor_prefetch(other, nine, "toy"));
  for (int i = 0; i < 4; i++) {
    assert_ok(tn_call_by_name(context, "Add", TENSORS(x, x), NO_ATTRS, &x, 1));
  }
  assert_ok(tn_call_by_name(other, "Relu", &x, 1, NO_ATTRS, &copy, 1));
  assert_ok(tn_call_by_name(context, "Relu", &nine, 1, NO_ATTRS, &x, 1));
  assert_floats(copy, 16);
  assert_floats(x, 9);
  tn_context_release(other);
}

Test(devices, a_late_failure_marks_what_depends_on_it_and_the_device_goes_on) {
  start_on_toy(STRINGS("toy.delay_us=20000"));
  tn_tensor *weight = filled(1, 2);
  tn_tensor *bad = call_op("toy.RequireFinite", TENSORS(filled(1, INFINITY)), NO_ATTRS);
  tn_tensor *derived = call_op("Mul", TENSORS(bad, weight), NO_ATTRS);
  assert_fails(tn_context_wait(context), TN_FAILED,
               "work queued on toy:0 failed: a value is not finite");
  assert_ok(tn_context_wait(context));
  assert_fails(tn_tensor_read(derived, &(float){0}, 4), TN_FAILED, "a value is not finite");
  assert_fails(tn_call_by_name(context, "Relu", &bad, 1, NO_ATTRS, TENSORS(NULL)), TN_FAILED,
               "a value is not finite");
  assert_ok(tn_call_by_name(context, "Mul", TENSORS(weight, weight), NO_ATTRS, &derived, 1));
  assert_floats(derived, 4);
}

static tn_status relu_by_adding(const tn_call *call) {
  tn_tensor *x = call->inputs[0]->tensor;
  tn_tensor *y = call->outputs[0]->tensor;
  cr_assert(call->inputs[0]->handle && !call->inputs[0]->data &&
            call->backend_state == call->device_state);
  return tn_tensors(call->host)->call(call, "toy", "Add", TENSORS(x, x), NO_ATTRS, &y, 1);
}

Test(devices, an_extender_overrides_one_kernel_and_inherits_the_rest_without_a_copy) {
  static const tn_backend_def backends[] = {TN_BACKEND(.name = "tuned", .extends = "toy")};
  static const tn_kernel_def kernels[] = {
      TN_KERNEL(.op = "Relu", .backend = "tuned", .run = relu_by_adding)};
  start_on_toy(NULL);
  assert_ok(LOAD_INLINE("tuned", TN_BACKENDS(backends), TN_KERNELS(kernels)));
  tn_tensor *x = on("toy", "Relu", TENSORS(filled(1, 3)));
  tn_tensor *doubled = on("tuned", "Relu", &x, 1);
  tn_tensor *result = on("toy", "Relu", TENSORS(on("tuned", "Mul", TENSORS(doubled, x))));
  cr_assert(space("toy:0").transfers_in == 1 && space("toy:0").transfers_out == 0 &&
            counters().fallbacks == 0);
  assert_floats(result, 18);
}

Test(devices, a_tensor_outlives_its_plugin_and_the_runtime) {
  start_on_toy(STRINGS("toy.delay_us=2000"));
  tn_tensor *first = call_op("Relu", TENSORS(filled(1, 3)), NO_ATTRS);
  assert_ok(tn_plugin_unload(runtime, "toy"));
  cr_assert_eq(plugin_in(TN_PLUGIN_STATE_RETIRING, "toy").size, 0);
  assert_floats(first, 3);
  assert_fails(tn_call_by_name(context, "Relu", &first, 1, NO_ATTRS, TENSORS(NULL)), TN_NOT_FOUND,
               "unknown backend 'toy'");
  assert_ok(tn_plugin_load(runtime, TOY));
  tn_tensor *second = call_op("Add", TENSORS(first, first), NO_ATTRS);
  assert_ok(tn_scope_keep(context, second));
  tn_runtime_release(runtime);
  runtime = NULL;
  assert_fails(tn_call_by_name(context, "Add", TENSORS(first, first), NO_ATTRS, TENSORS(NULL)),
               TN_WRONG_STATE, "released");
  stop();
  assert_floats(second, 6);
  tn_tensor_release(second);
}

Test(devices, a_trace_and_a_picture_show_kernels_transfers_and_fallbacks) {
  start_on_toy(NULL);
  tn_graph *graph = new_graph();
  add_output(graph, add_node(graph, "Exp",
                             IDS(add_node(graph, "Relu", IDS(add_input(graph, "a \"b\"\n\xff"))))));
  tn_tensor *x = filled(1, 1);
  (void)run_graph(graph, &x, 1);
  assert_ok(tn_trace_start(runtime));
  (void)run_graph(graph, TENSORS(filled(1, 1)));
  assert_fails(tn_trace_stop(runtime, scratch_path("missing/trace.json")), TN_IO_ERROR,
               "cannot write");
  assert_ok(tn_trace_stop(runtime, scratch_path("trace.json")));
  const char *trace = read_file(scratch_path("trace.json"));
  assert_contains(trace, "\"cat\":\"transfer\",\"name\":\"upload\",\"args\":{\"on\":\"toy:0\","
                         "\"detail\":\"4 bytes\"}");
  assert_contains(trace, "\"cat\":\"kernel\",\"name\":\"Relu\"");
  assert_contains(trace, "\"cat\":\"transfer\",\"name\":\"download\"");
  assert_contains(trace, "\"cat\":\"fallback\",\"name\":\"Exp\"");
  assert_ok(tn_graph_draw(context, graph, &x, 1, scratch_path("plan.dot")));
  const char *picture = read_file(scratch_path("plan.dot"));
  assert_contains(picture, "n0 [fillcolor=\"#a6cee3\", label=\"Relu\\ntoy\\nfloat32[1]\"");
  assert_contains(picture, "n1 [fillcolor=\"#fdbf6f\", label=\"Exp\\nreference");
  assert_contains(picture, "label=\"a \\\"b\\\"\\\\x0a\\\\xff\"");
  assert_contains(picture, "n0 -> n1");
  tn_graph_release(graph);
}

Test(devices, a_full_device_gives_up_an_arena_that_no_run_is_using) {
  start_on_toy(STRINGS("toy.memory=4096"));
  tn_graph *graph = new_graph();
  add_output(graph,
             add_node(graph, "Relu", IDS(add_node(graph, "Relu", IDS(add_input(graph, "x"))))));
  assert_ok(tn_scope_begin(context));
  cr_assert_eq(first_float(run_graph(graph, TENSORS(filled(256, 1)))), 1);
  assert_ok(tn_scope_end(context));
  cr_assert_eq(first_float(call_op("Relu", TENSORS(filled(512, 2)), NO_ATTRS)), 2);
  cr_assert_eq(first_float(run_graph(graph, TENSORS(filled(256, 3)))), 3);
  tn_graph_release(graph);
}

static tn_status refuse(const tn_call *call) {
  return tn_fail(call, TN_FAILED, "not today");
}

Test(devices, a_kernel_that_fails_at_once_leaves_the_supplied_output_as_it_was) {
  start_on_toy(NULL);
  assert_ok(tn_register_kernel(
      runtime, &(tn_kernel_def)TN_KERNEL(.op = "Neg", .backend = "toy", .run = refuse), NULL,
      NULL));
  tn_tensor *y = filled(1, 42);
  assert_fails(tn_call_by_name(context, "Neg", TENSORS(filled(1, 1)), NO_ATTRS, &y, 1), TN_FAILED,
               "not today");
  assert_floats(y, 42);
}
