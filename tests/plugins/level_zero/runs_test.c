// What a whole run costs: how often it waits, and which of its launches are replayed.
#include "building.h"

#include <tenon/interop.h>
#include <tenon/plugin.h>
#include <tenon/variables.h>

TestSuite(runs, .init = begin, .fini = end);

static void add_three_outputs(void) {
  const tn_value_id x = input(floats(SHAPE(2), VALUES(1, -4)));
  output(node("Neg", x));
  output(node("Abs", x));
  output(node("Relu", x));
}

Test(runs, outputs_come_to_the_host_with_one_wait) {
  tn_tensor *outputs[3] = {0};
  add_three_outputs();
  assert_ok(tn_graph_run(context, graph, inputs, 1, outputs, 3));
  assert_ok(
      tn_tensors_to_host(context, TENSORS(outputs[0], NULL, outputs[1], outputs[2], outputs[0])));
  assert_floats(outputs[0], -1, 4);
  assert_floats(outputs[1], 1, 4);
  assert_floats(outputs[2], 1, 0);
  cr_assert(COUNTED.waits == 1 && COUNTED.downloads == 3);
}

Test(runs, a_failure_is_reported_for_the_tensors_that_it_spoils) {
  tn_tensor *good = call_op("Neg", TENSORS(floats(SHAPE(1), VALUES(1))), NO_ATTRS);
  tn_tensor *bad = call_op("Gather", TENSORS(good, int64s(3)), NO_ATTRS);
  assert_ok(tn_tensors_to_host(context, TENSORS(good)));
  assert_fails(tn_tensors_to_host(context, TENSORS(good, bad)), TN_INVALID_ARGUMENT, "index");
  assert_floats(good, -1);
}

Test(runs, outputs_in_the_callers_memory_are_filled_with_one_wait) {
  static float values[3][2];
  tn_tensor *outputs[3] = {0};
  add_three_outputs();
  for (int i = 0; i < 3; i++) {
    const tn_memory memory = {
        .size = sizeof memory, .kind = "host", .handle = values[i], .bytes = sizeof values[i]};
    const tn_import source = {.size = sizeof source,
                              .memory = &memory,
                              .dtype = TN_FLOAT32,
                              .rank = 1,
                              .shape = (const int64_t[]){2}};
    assert_ok(tn_tensor_import(context, &source, &outputs[i]));
  }
  assert_ok(tn_graph_run(context, graph, inputs, 1, outputs, 3));
  cr_assert_arr_eq(values, VALUES(-1, 4, 1, 4, 1, 0), sizeof values);
  cr_assert_eq(COUNTED.waits, 1);
}

Test(runs, a_cache_is_written_without_a_wait_and_a_full_one_is_refused_at_once) {
  const tn_value_id cache = input(floats(SHAPE(1, 3, 1), VALUES(0, 0, 0)));
  const tn_value_id length = input(int64s(0));
  const tn_value_id fresh = node("Neg", input(floats(SHAPE(1, 1, 1), VALUES(7))));
  const tn_value_id one = constant(int64s(1));
  const tn_value_id longer = node("Add", length, one);
  output(node("TensorScatter", cache, fresh, node("Sub", longer, one)));
  output(longer);
  tn_variables *variables = NULL;
  tn_tensor *outputs[2] = {0};
  for (uint32_t i = 0; i < 2; i++) {
    assert_ok(tn_graph_tie(graph, i, i));
  }
  assert_ok(tn_variables_create(context, graph, &variables));
  for (uint32_t i = 0; i < 2; i++) {
    assert_ok(tn_variables_set(context, variables, i, inputs[i]));
  }
  for (int step = 0; step < 3; step++) {
    assert_ok(tn_variables_run(context, variables, TENSORS(NULL, NULL, inputs[2]), outputs, 2));
  }
  assert_fails(tn_variables_run(context, variables, TENSORS(NULL, NULL, inputs[2]), outputs, 2),
               TN_INVALID_ARGUMENT, "the cache is full");
  cr_assert(COUNTED.waits == 0 && COUNTED.downloads == 0 && counters().fallbacks == 0);
  assert_ok(tn_variables_get(context, variables, 0, &outputs[0]));
  assert_floats(outputs[0], -7, -7, -7);
  tn_variables_release(variables);
}

// Reshape reads its shape on the host, and only the GPU has a kernel for the op that gives that.
static void assert_shape_may_come_from_the_gpu(tn_value_id x, tn_value_id size) {
  tn_tensor *result = NULL;
  output(node("Reshape", x, node("Twice", size)));
  assert_ok(tn_context_set_fallback(context, 1));
  assert_ok(tn_graph_run(context, graph, inputs, input_count, &result, 1));
  assert_floats(result, 1, 2);
}

static tn_status run_twice(const tn_call *call) {
  tn_tensor *const terms[] = {call->inputs[0]->tensor, call->inputs[0]->tensor};
  tn_tensor *sum = call->outputs[0]->tensor;
  return tn_call_by_name(context, "Add", terms, 2, NO_ATTRS, &sum, 1);
}

static tn_status infer_twice(const tn_call *call) {
  return tn_set_output_like(call, 0, call->inputs[0]);
}

static void begin_with_twice(void) {
  const tn_op_def op = TN_OP(.name = "Twice", .infer = infer_twice, TN_INPUTS(TN_PORT(.name = "x")),
                             TN_OUTPUTS(TN_PORT(.name = "y")));
  const tn_kernel_def kernel = TN_KERNEL(.op = "Twice", .backend = "level_zero", .run = run_twice);
  begin();
  assert_ok(tn_register_op(runtime, &op, NULL, NULL));
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
}

TestSuite(sizes, .init = begin_with_twice, .fini = end);

Test(sizes, an_op_that_only_the_gpu_has_may_compute_one) {
  const tn_value_id x = input(floats(SHAPE(1, 2), VALUES(1, 2)));
  assert_shape_may_come_from_the_gpu(x, input(int64s(1)));
}

Test(sizes, also_where_only_the_run_tells_its_own_shape) {
  const tn_value_id x = input(floats(SHAPE(1, 2), VALUES(1, 2)));
  assert_shape_may_come_from_the_gpu(x, node("Reshape", input(int64s(1)), input(int64s(1))));
}

Test(runs, a_constant_index_that_is_out_of_range_is_still_reported) {
  tn_tensor *result = NULL;
  output(node("Gather", input(floats(SHAPE(2), VALUES(1, 2))), constant(int64s(-2, 2))));
  assert_ok(tn_graph_run(context, graph, inputs, 1, &result, 1));
  assert_fails(tn_tensor_wait(result), TN_INVALID_ARGUMENT, "index");
}

// One recording of the longest kind, and one shorter.
enum { LAYERS = 90 };

// Each launch swaps the two values.
static void add_layers(void) {
  tn_value_id x = input(floats(SHAPE(1, 2), VALUES(0, 0)));
  const tn_value_id swap = constant(floats(SHAPE(2, 2), VALUES(0, 1, 1, 0)));
  for (int i = 0; i < LAYERS; i++) {
    x = node("MatMul", x, swap);
  }
  output(x);
}

// Returns how many launches had to be appended to a list.
static uint64_t run_layers(float value, tn_tensor *result) {
  const driver_counters before = COUNTED;
  assert_ok(tn_tensor_write(inputs[0], VALUES(value, 1), 2 * sizeof(float)));
  assert_ok(tn_graph_run(context, graph, inputs, 1, &result, 1));
  assert_floats(result, value, 1);
  cr_assert_eq(COUNTED.launches - before.launches, LAYERS);
  return COUNTED.appended_launches - before.appended_launches;
}

static tn_tensor *warm_up(void) {
  tn_tensor *result = floats(SHAPE(1, 2), VALUES(0, 0));
  add_layers();
  for (int run = 0; run < 4; run++) {
    (void)run_layers((float)run, result);
  }
  return result;
}

Test(runs, a_warm_run_is_replayed_on_new_values) {
  tn_tensor *result = warm_up();
  cr_assert_eq(run_layers(8, result), 0);
  cr_assert_eq(run_layers(9, result), 0);
}

Test(runs, launches_that_leave_a_recording_midway_are_all_queued) {
  tn_tensor *result = warm_up();
  tn_tensor *other = noise(TN_FLOAT32, 500, 2);
  tn_tensor *corner = NULL;
  assert_ok(tn_tensor_view(context, other, SHAPE(1, 2), NULL, 0, &corner));
  cr_assert_eq(run_layers(8, corner), LAYERS - 64);
  cr_assert_eq(run_layers(9, result), 0);
}

Test(runs, a_recording_that_is_in_flight_is_not_submitted_again) {
  tn_tensor *result = warm_up();
  const uint64_t waits = COUNTED.waits;
  for (int run = 0; run < 3; run++) {
    assert_ok(tn_graph_run(context, graph, inputs, 1, &result, 1));
  }
  cr_assert_eq(COUNTED.waits, waits);
  assert_floats(result, 3, 1);
}

static void begin_unpooled(void) {
  start_gpu_with("level_zero", STRINGS("level_zero.pool_bytes=0"));
  assert_ok(tn_graph_create(runtime, &graph));
}

// The driver faults on a list that names freed memory, even if its address is in use again.
Test(unpooled, a_recording_goes_with_its_memory, .init = begin_unpooled, .fini = end) {
  add_layers();
  assert_ok(tn_tensor_freeze(inputs[0]));
  const uint64_t appended = COUNTED.appended_launches;
  uint64_t objects = 0;
  for (int round = 0; round < 3; round++) {
    assert_ok(tn_scope_begin(context));
    tn_tensor *result = floats(SHAPE(1, 2), VALUES(5, 5));
    for (int run = 0; run < 3; run++) {
      assert_ok(tn_graph_run(context, graph, inputs, 1, &result, 1));
      assert_floats(result, 0, 0);
    }
    assert_ok(tn_scope_end(context));
    assert_ok(tn_context_wait(context));
    cr_assert(round == 0 || COUNTED.live_objects == objects);
    objects = COUNTED.live_objects;
  }
  cr_assert_lt(COUNTED.appended_launches - appended, 6L * LAYERS);
}
