// Variables, on a small decoder whose cache has a fixed capacity.
#include "host/graph_suite.h"

#include <math.h>

TestSuite(variables, .init = start, .fini = finish);

enum { CAPACITY = 256, WIDTH = 4, CACHE_BYTES = sizeof(float) * CAPACITY * WIDTH, PORTS = 3 };

static tn_value_id add_variable(const char *name, tn_dtype dtype, uint32_t rank,
                                const int64_t *shape) {
  const tn_graph_port port = {
      .size = sizeof port, .name = name, .dtype = dtype, .rank = (int32_t)rank, .shape = shape};
  tn_value_id value = 0;
  assert_ok(tn_graph_add_input(graph, &port, &value));
  return value;
}

// One layer of attention. Inputs: a token, the cache and its length. Outputs: the answer, and those
// two.
static void build_decoder(void) {
  const tn_value_id token = add_variable("token", TN_FLOAT32, SHAPE(1, 1, WIDTH));
  const tn_value_id past = add_variable("cache", TN_FLOAT32, SHAPE(1, CAPACITY, WIDTH));
  const tn_value_id length = add_variable("length", TN_INT64, SHAPE(1));
  const tn_value_id cache = add_node(graph, "TensorScatter", IDS(past, token, length));
  const tn_value_id keys =
      add_node_with(graph, "Transpose", IDS(cache), ATTRS(TN_INTS_ATTR("perm", 0, 2, 1)));
  const tn_value_id scores = add_node(graph, "MatMul", IDS(token, keys));
  const tn_value_id places = add_constant(
      graph, call_op("Range", TENSORS(scalar(0), scalar(CAPACITY), scalar(1)), NO_ATTRS));
  const tn_value_id masked = add_node(graph, "Where",
                                      IDS(add_node(graph, "Less", IDS(length, places)),
                                          add_constant(graph, filled(1, -INFINITY)), scores));
  add_output(graph, add_node(graph, "MatMul", IDS(add_node(graph, "Softmax", IDS(masked)), cache)));
  add_output(graph, cache);
  add_output(graph, add_node(graph, "Add", IDS(length, add_constant(graph, scalar(1)))));
  assert_ok(tn_graph_tie(graph, 1, 1));
  assert_ok(tn_graph_tie(graph, 2, 2));
}

static tn_variables *new_set(void) {
  tn_variables *set = NULL;
  assert_ok(tn_variables_create(context, graph, &set));
  return set;
}

static float feature(int token) {
  return (float)(token % 7) / 4;
}

static tn_status decode(tn_variables *set, int token, float *out_answer) {
  tn_tensor *outputs[PORTS] = {NULL};
  TN_TRY(tn_variables_run(
      context, set,
      TENSORS(floats(SHAPE(1, 1, WIDTH), VALUES(feature(token), 0, 0, 0)), NULL, NULL), outputs,
      PORTS));
  cr_assert(!outputs[1] && !outputs[2]);
  *out_answer = first_float(outputs[0]);
  return TN_OK;
}

// The set has had the tokens from `first` on, and now gets `token`.
static void assert_decodes(tn_variables *set, int first, int token) {
  double sum = 0;
  double weights = 0;
  for (int seen = first; seen <= token; seen++) {
    weights += exp((double)feature(seen) * feature(token));
    sum += exp((double)feature(seen) * feature(token)) * feature(seen);
  }
  float answer = 0;
  assert_ok(decode(set, token, &answer));
  cr_assert_float_eq(answer, sum / weights, 1e-5);
}

static tn_tensor *value_of(tn_variables *set, uint32_t input) {
  tn_tensor *value = NULL;
  assert_ok(tn_variables_get(context, set, input, &value));
  return value;
}

static atomic_int large_events;

static void count_large(const tn_tracker_event *event) {
  const bool makes_a_copy =
      event->kind == TN_TRACKER_EVENT_CREATE || event->kind == TN_TRACKER_EVENT_TRANSFER;
  large_events += makes_a_copy && event->bytes >= CACHE_BYTES;
}

static void watch_for_copies(void) {
  const tn_tracker_hook hook = {.size = sizeof hook, .notify = count_large};
  assert_ok(tn_register_hook(runtime, &hook, NULL, NULL));
}

Test(variables, after_the_first_token_one_more_makes_no_plan_and_no_copy_of_the_cache) {
  build_decoder();
  watch_for_copies();
  for (const char *const *backend = STRINGS("reference", "core"); *backend; backend++) {
    assert_ok(tn_context_set_backend(context, *backend));
    assert_ok(tn_context_set_fallback(context, 0));
    tn_variables *set = new_set();
    assert_decodes(set, 0, 0);
    const tn_counters before = counters();
    large_events = 0;
    for (int token = 1; token < 20; token++) {
      assert_decodes(set, 0, token);
    }
    cr_assert(counters().plans == before.plans && counters().prepares == before.prepares);
    cr_assert_eq(large_events, 0, "on %s", *backend);
    (void)value_of(set, 1);
    cr_assert_eq(large_events, 1); // so the hook would have seen one
    tn_variables_release(set);
  }
}

Test(variables, one_graph_serves_many_sets) {
  build_decoder();
  tn_variables *sets[] = {new_set(), new_set()};
  for (int token = 0; token < 5; token++) {
    assert_decodes(sets[0], 0, token);
    assert_decodes(sets[1], 3, token + 3);
  }
  cr_assert_eq(counters().plans, 1);
  tn_variables_release(sets[0]);
  tn_variables_release(sets[1]);
}

Test(variables, a_full_cache_is_a_clear_error_and_loses_nothing) {

  build_decoder();
  for (const char *const *backend = STRINGS("reference", "core", "toy"); *backend; backend++) {
    assert_ok(tn_context_set_backend(context, *backend));
    tn_variables *set = new_set();
    for (int token = 0; token < CAPACITY; token++) {
      assert_ok(decode(set, token, &(float){0}));
    }
    assert_fails(decode(set, 5, &(float){0}), TN_INVALID_ARGUMENT, "the cache is full");
    assert_floats(cast(value_of(set, 2), TN_FLOAT32), CAPACITY);
    assert_ok(tn_variables_set(context, set, 2,
                               tensor_of(TN_INT64, SHAPE(1), (int64_t[]){CAPACITY - 1})));
    assert_decodes(set, 0, CAPACITY - 1);
    tn_variables_release(set);
  }
}

Test(variables, what_is_set_or_got_is_a_copy_and_a_plain_run_writes_no_input) {
  build_decoder();
  tn_variables *set = new_set();
  tn_tensor *empty = floats(SHAPE(1, CAPACITY, WIDTH), NULL);
  assert_ok(tn_variables_set(context, set, 1, empty));
  tn_tensor *got = value_of(set, 1);
  assert_decodes(set, 1, 1);
  tn_tensor *token = floats(SHAPE(1, 1, WIDTH), VALUES(3, 3, 3, 3));
  tn_tensor *outputs[PORTS] = {NULL};
  assert_ok(tn_graph_run(context, graph, TENSORS(token, empty, tensor_of(TN_INT64, SHAPE(1), NULL)),
                         outputs, PORTS));
  cr_assert(first_float(outputs[1]) == 3 && first_float(empty) == 0 && first_float(got) == 0);
  tn_variables_release(set);
}

Test(variables, a_cache_that_a_later_node_reads_as_it_was_is_not_updated_in_place) {
  const tn_value_id past = add_variable("cache", TN_FLOAT32, SHAPE(1, 1, 1));
  const tn_value_id present = add_node(graph, "TensorScatter", IDS(past, add_input(graph, "x")));
  add_output(graph, present);
  add_output(graph, add_node(graph, "Sub", IDS(present, past)));
  assert_ok(tn_graph_tie(graph, 0, 0));
  tn_variables *set = new_set();
  for (int i = 1; i < 4; i++) {
    tn_tensor *outputs[2] = {NULL};
    assert_ok(tn_variables_run(
        context, set, TENSORS(NULL, floats(SHAPE(1, 1, 1), VALUES((float)(i * i)))), outputs, 2));
    assert_floats(outputs[1], (float)(2 * i - 1));
  }
  tn_variables_release(set);
}

Test(variables, they_stay_on_the_device) {
  const tn_value_id total = add_variable("total", TN_FLOAT32, SHAPE(CAPACITY, WIDTH));
  add_output(graph, add_node(graph, "Add", IDS(total, total)));
  assert_ok(tn_graph_tie(graph, 0, 0));
  assert_ok(tn_context_set_backend(context, "toy"));
  tn_variables *set = new_set();
  assert_ok(tn_variables_set(context, set, 0,
                             floats(SHAPE(CAPACITY, WIDTH), (float[CAPACITY * WIDTH]){1})));
  for (int i = 0; i < 5; i++) {
    assert_ok(tn_variables_run(context, set, TENSORS(NULL), TENSORS(NULL)));
  }
  cr_assert(space("toy:0").transfers_in == 1 && space("host").transfers_in == 0);
  cr_assert_eq(first_float(value_of(set, 0)), 32);
  tn_variables_release(set);
}

Test(variables, one_of_open_shape_must_be_set_and_may_grow) {
  const tn_value_id all = add_input(graph, "all");
  add_output(graph, add_node_with(graph, "Concat", IDS(all, add_input(graph, "x")),
                                  ATTRS(TN_INT_ATTR("axis", 0))));
  assert_ok(tn_graph_tie(graph, 0, 0));
  assert_fails(tn_graph_tie(graph, 1, 0), TN_INVALID_ARGUMENT, "tied already");
  tn_variables *set = new_set();
  assert_fails(tn_variables_run(context, set, TENSORS(NULL, filled(1, 1)), TENSORS(NULL)),
               TN_WRONG_STATE, "'all' has no value yet");
  assert_ok(tn_variables_set(context, set, 0, filled(0, 0)));
  assert_ok(tn_variables_run(context, set, TENSORS(NULL, filled(1, 1)), TENSORS(NULL)));
  assert_ok(tn_variables_run(context, set, TENSORS(NULL, filled(2, 2)), TENSORS(NULL)));
  assert_fails(tn_variables_run(context, set, TENSORS(filled(1, 1), filled(1, 1)), TENSORS(NULL)),
               TN_INVALID_ARGUMENT, "must be null");
  assert_floats(value_of(set, 0), 1, 2, 2);
  tn_variables_release(set);
}

// A window of two tokens in each of two heads, a cache of three, and then a lookup of the token.
static void build_two_caches(void) {
  const tn_value_id token = add_variable("token", TN_FLOAT32, SHAPE(1, 2, 1, 1));
  const tn_value_id window = add_variable("window", TN_FLOAT32, SHAPE(1, 2, 2, 1));
  const tn_value_id cache = add_variable("cache", TN_FLOAT32, SHAPE(1, 2, 3, 1));
  const tn_value_id length = add_variable("length", TN_INT64, SHAPE(1));
  const tn_value_id next_window = add_node_with(graph, "TensorScatter", IDS(window, token, length),
                                                ATTRS(TN_STRING_ATTR("mode", "circular")));
  const tn_value_id next_cache = add_node(graph, "TensorScatter", IDS(cache, token, length));
  add_output(graph,
             add_node(graph, "Gather",
                      IDS(add_constant(graph, filled(9, 0)), add_cast(graph, token, TN_INT64))));
  add_output(graph, next_window);
  add_output(graph, next_cache);
  add_output(graph, add_node(graph, "Add", IDS(length, add_constant(graph, scalar(1)))));
  for (uint32_t i = 1; i < 4; i++) {
    assert_ok(tn_graph_tie(graph, i, i));
  }
}

static tn_status feed(tn_variables *set, float token) {
  return tn_variables_run(
      context, set, TENSORS(floats(SHAPE(1, 2, 1, 1), VALUES(token, -token)), NULL, NULL, NULL),
      TENSORS(NULL, NULL, NULL, NULL));
}

Test(variables, a_later_failure_undoes_the_updates_before_it) {
  build_two_caches();
  for (const char *const *backend = STRINGS("reference", "core", "toy"); *backend; backend++) {
    assert_ok(tn_context_set_backend(context, *backend));
    tn_variables *set = new_set();
    assert_ok(feed(set, 1));
    assert_ok(feed(set, 2));
    assert_fails(feed(set, 99), TN_INVALID_ARGUMENT, "index 99");
    assert_floats(value_of(set, 1), 1, 2, -1, -2);
    assert_floats(value_of(set, 2), 1, 2, 0, -1, -2, 0);
    assert_ok(feed(set, 3));
    assert_fails(feed(set, 4), TN_INVALID_ARGUMENT, "the cache is full");
    assert_floats(value_of(set, 1), 3, 2, -3, -2);
    assert_floats(value_of(set, 2), 1, 2, 3, -1, -2, -3);
    tn_variables_release(set);
  }
}

static tn_cancellation *cancellation;

static tn_status cancel_the_run(const tn_call *call) {
  tn_cancellation_cancel(cancellation);
  return fill_with_data(call);
}

Test(variables, a_cancelled_run_undoes_its_updates) {
  static float zero;
  const tn_kernel_def kernel =
      TN_KERNEL(.op = "Gather", .backend = "reference", .run = cancel_the_run, .data = &zero);
  build_two_caches();
  tn_variables *set = new_set();
  assert_ok(feed(set, 1));
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
  assert_ok(tn_cancellation_create(runtime, NULL, UINT64_MAX, &cancellation));
  assert_ok(tn_context_set_cancellation(context, cancellation));
  assert_fails(feed(set, 2), TN_CANCELLED, "cancelled");
  assert_ok(tn_context_set_cancellation(context, NULL));
  assert_floats(value_of(set, 1), 1, 0, -1, 0);
  assert_floats(value_of(set, 2), 1, 0, 0, -1, 0, 0);
  tn_cancellation_release(cancellation);
  tn_variables_release(set);
}

static int device_scatters;

static tn_status count_scatter(const tn_call *call) {
  (void)call;
  device_scatters++;
  return TN_OK;
}

Test(variables, a_full_cache_is_found_before_a_device_gets_the_work) {
  build_decoder();
  assert_ok(tn_context_set_backend(context, "toy"));
  for (uint32_t traits = 0; traits <= TN_KERNEL_TRAIT_UPDATES; traits++) {
    const tn_kernel_def kernel =
        TN_KERNEL(.op = "TensorScatter", .backend = "toy", .traits = traits,
                  .priority = (int32_t)traits, .run = count_scatter);
    assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
    tn_variables *set = new_set();
    device_scatters = 0;
    assert_ok(tn_variables_set(context, set, 2,
                               tensor_of(TN_INT64, SHAPE(1), (int64_t[]){CAPACITY - 1})));
    assert_ok(decode(set, 0, &(float){0}));
    assert_fails(decode(set, 0, &(float){0}), TN_INVALID_ARGUMENT, "the cache is full");
    cr_assert_eq(device_scatters, 1);
    tn_variables_release(set);
  }
}

Test(variables, scattered_updates_are_undone_however_many_they_are) {
  enum { SIZE = 1000 };
  const tn_value_id all = add_variable("all", TN_FLOAT32, SHAPE(SIZE));
  const tn_value_id indices = add_input(graph, "indices");
  const tn_value_id next =
      add_node_with(graph, "ScatterND", IDS(all, indices, add_input(graph, "values")),
                    ATTRS(TN_STRING_ATTR("reduction", "add")));
  add_output(graph, next);
  add_output(graph, add_node(graph, "Gather", IDS(next, add_input(graph, "pick"))));
  assert_ok(tn_graph_tie(graph, 0, 0));
  int64_t places[SIZE];
  for (int64_t i = 0; i < SIZE; i++) {
    places[i] = i * i % 97 - 40;
  }
  for (int64_t count = 10; count <= SIZE; count *= 10) {
    tn_variables *set = new_set();
    tn_tensor *inputs[] = {NULL, tensor_of(TN_INT64, SHAPE(count, 1), places), filled(count, 1),
                           scalar(0)};
    assert_ok(tn_variables_run(context, set, inputs, 4, TENSORS(NULL, NULL)));
    inputs[3] = scalar(SIZE);
    assert_fails(tn_variables_run(context, set, inputs, 4, TENSORS(NULL, NULL)),
                 TN_INVALID_ARGUMENT, "out of range");
    assert_floats(call_op("ReduceSum", TENSORS(value_of(set, 0)), NO_ATTRS), (float)count);
    tn_variables_release(set);
  }
}

// The answer is the sum of a float16 cache, which gets a third of each token.
static void build_half_decoder(void) {
  const tn_value_id token = add_variable("token", TN_FLOAT32, SHAPE(1, 1, WIDTH));
  const tn_value_id past =
      add_variable("cache", TN_FLOAT16, SHAPE(1, (int64_t)2 * CAPACITY, WIDTH));
  const tn_value_id length = add_variable("length", TN_INT64, SHAPE(1));
  const tn_value_id third = add_node(
      graph, "Div",
      IDS(add_cast(graph, token, TN_FLOAT16), add_constant(graph, cast(filled(1, 3), TN_FLOAT16))));
  const tn_value_id cache = add_node(graph, "TensorScatter", IDS(past, third, length));
  add_output(graph, add_cast(graph, add_node(graph, "ReduceSum", IDS(cache)), TN_FLOAT32));
  add_output(graph, cache);
  add_output(graph, add_node(graph, "Add", IDS(length, add_constant(graph, scalar(1)))));
  assert_ok(tn_graph_tie(graph, 1, 1));
  assert_ok(tn_graph_tie(graph, 2, 2));
}

static uint64_t copied_bytes(tn_tensor *const *inputs, uint32_t count) {
  tn_list *list = NULL;
  uint64_t bytes = 0;
  assert_ok(tn_graph_explain(context, graph, inputs, count, &list));
  for (size_t i = 0; i < tn_list_count(list); i++) {
    bytes += ((const tn_node_info *)tn_list_at(list, i))->copied_bytes;
  }
  tn_list_release(list);
  return bytes;
}

Test(variables, a_float16_cache_is_not_converted_for_each_token_and_its_updates_are_rounded) {
  const float third = first_float(cast(cast(filled(1, 1.0F / 3), TN_FLOAT16), TN_FLOAT32));
  build_half_decoder();
  watch_for_copies();
  for (const char *const *backend = STRINGS("reference", "core"); *backend; backend++) {
    assert_ok(tn_context_set_backend(context, *backend));
    tn_variables *set = new_set();
    float sum = 0;
    assert_ok(decode(set, 4, &sum));
    const uint64_t plans = counters().plans;
    large_events = 0;
    for (int token = 1; token < 8; token++) {
      assert_ok(decode(set, 4, &sum));
    }
    cr_assert(large_events == 0 && counters().plans == plans, "on %s", *backend);
    cr_assert_eq(sum, 8 * third);
    cr_assert_eq(tn_tensor_describe(value_of(set, 1))->dtype, TN_FLOAT16);
    cr_assert_eq(
        copied_bytes(TENSORS(floats(SHAPE(1, 1, WIDTH), NULL), value_of(set, 1), value_of(set, 2))),
        0);
    tn_variables_release(set);
  }
}

Test(variables, a_float16_cache_survives_changes_of_backend_and_a_plain_run_gives_float16) {
  build_half_decoder();
  tn_variables *set = new_set();
  float tokens = 0;
  for (const char *const *backend = STRINGS("core", "toy", "reference"); *backend; backend++) {
    float sum = 0;
    assert_ok(tn_context_set_backend(context, *backend));
    assert_ok(decode(set, 3, &sum));
    tokens++;
    cr_assert_eq(sum, 0.25F * tokens);
  }
  tn_tensor *outputs[PORTS] = {NULL};
  assert_ok(tn_graph_run(
      context, graph,
      TENSORS(floats(SHAPE(1, 1, WIDTH), VALUES(3, 0, 0, 0)), value_of(set, 1), value_of(set, 2)),
      outputs, PORTS));
  cr_assert(first_float(outputs[0]) == 1.75F &&
            tn_tensor_describe(outputs[1])->dtype == TN_FLOAT16);
  tn_variables_release(set);
}

Test(variables,
     a_float16_variable_that_is_added_to_stays_float16_and_explain_shows_its_conversion) {
  const tn_value_id total = add_variable("total", TN_FLOAT16, SHAPE(2));
  const tn_value_id before = add_node(graph, "ReduceSum", IDS(total));
  add_output(graph,
             add_node_with(graph, "ScatterND",
                           IDS(total, add_constant(graph, tensor_of(TN_INT64, SHAPE(1, 1), NULL)),
                               add_input(graph, "x")),
                           ATTRS(TN_STRING_ATTR("reduction", "add"))));
  add_output(graph, add_cast(graph, before, TN_FLOAT32));
  assert_ok(tn_graph_tie(graph, 0, 0));
  tn_variables *set = new_set();
  tn_tensor *one = cast(filled(1, 1), TN_FLOAT16);
  assert_ok(tn_variables_set(context, set, 0, cast(floats(SHAPE(2), VALUES(2047, 0)), TN_FLOAT16)));
  for (int i = 0; i < 4; i++) {
    tn_tensor *outputs[2] = {NULL};
    assert_ok(tn_variables_run(context, set, TENSORS(NULL, one), outputs, 2));
    assert_floats(outputs[1], i == 0 ? 2047 : 2048); // float16 has no 2049
  }
  cr_assert_eq(copied_bytes(TENSORS(value_of(set, 0), one)), 8);
  tn_variables_release(set);
}
