// Calls: schema checks, the three ways to call, outputs, strides, and what a kernel may ask for.
#include "host/helpers.h"

static void start(void) {
  start_observed(STRINGS(BUNDLED("reference")), NULL);
}

TestSuite(calls, .init = start, .fini = stop_clean);

static tn_status try_call(const char *op, tn_tensor *const *inputs, uint32_t count,
                          const tn_attr *attrs, uint32_t attr_count) {
  tn_tensor *output = NULL;
  const tn_status status =
      tn_call_by_name(context, op, inputs, count, attrs, attr_count, &output, 1);
  cr_assert_eq(output != NULL, status == TN_OK);
  return status;
}

static tn_prepared *prepare(const char *name, tn_tensor *const *inputs, uint32_t count) {
  const tn_op *op = NULL;
  tn_prepared *prepared = NULL;
  assert_ok(tn_op_find(runtime, name, &op));
  assert_ok(tn_prepared_create(context, op, inputs, count, NO_ATTRS, 1, &prepared));
  return prepared;
}

Test(calls, name_handle_and_prepared_agree_cold_and_warm) {
  tn_tensor *inputs[] = {floats(SHAPE(2), VALUES(1, 2)), floats(SHAPE(2), VALUES(10, 20))};
  const tn_op *add = NULL;
  assert_ok(tn_op_find(runtime, "Add", &add));
  tn_prepared *prepared = prepare("Add", inputs, 2);
  for (int round = 0; round < 3; round++) {
    tn_tensor *outputs[2] = {NULL, NULL};
    assert_floats(call_op("Add", inputs, 2, NO_ATTRS), 11, 22);
    assert_ok(tn_call_by_handle(context, add, inputs, 2, NO_ATTRS, &outputs[0], 1));
    assert_ok(tn_prepared_run(context, prepared, inputs, &outputs[1]));
    assert_floats(outputs[0], 11, 22);
    assert_floats(outputs[1], 11, 22);
  }
  cr_assert_eq(counters().prepares, 2);
  tn_prepared_release(prepared);
}

Test(calls, the_schema_refuses_what_does_not_fit_it) {
  tn_tensor *x = filled(2, 1);
  tn_tensor *whole = tensor_of(TN_INT32, SHAPE(2), NULL);
  assert_fails(try_call("Matmul", TENSORS(x, x), NO_ATTRS), TN_NOT_FOUND,
               "unknown op 'Matmul'; did you mean 'MatMul'?");
  assert_fails(try_call("Add", TENSORS(x), NO_ATTRS), TN_INVALID_ARGUMENT, "input 'B' is missing");
  assert_fails(try_call("Add", TENSORS(x, NULL), NO_ATTRS), TN_INVALID_ARGUMENT,
               "input 'B' is missing");
  assert_fails(try_call("Relu", TENSORS(x, x), NO_ATTRS), TN_INVALID_ARGUMENT, "at most 1 input,");
  assert_fails(try_call("Add", TENSORS(x, whole), NO_ATTRS), TN_INVALID_ARGUMENT,
               "same type, not float32 and int32");
  assert_fails(try_call("Sqrt", TENSORS(whole), NO_ATTRS), TN_INVALID_ARGUMENT,
               "has the wrong type");
  assert_fails(try_call("Add", TENSORS(x, filled(3, 1)), NO_ATTRS), TN_INVALID_ARGUMENT,
               "Add(float32[2], float32[3])");
  assert_fails(try_call("Softmax", TENSORS(x), ATTRS(TN_INT_ATTR("axes", 0))), TN_INVALID_ARGUMENT,
               "did you mean 'axis'?");
  assert_fails(try_call("Softmax", TENSORS(x), ATTRS(TN_FLOAT_ATTR("axis", 0))),
               TN_INVALID_ARGUMENT, "is an integer, not a number");
  assert_fails(
      try_call("Softmax", TENSORS(x), ATTRS(TN_INT_ATTR("axis", 0), TN_INT_ATTR("axis", 0))),
      TN_INVALID_ARGUMENT, "twice");
  assert_fails(try_call("Gelu", TENSORS(x), ATTRS(TN_STRING_ATTR("approximate", "tan"))),
               TN_INVALID_ARGUMENT, "is one of");
  assert_fails(try_call("Cast", TENSORS(x), NO_ATTRS), TN_INVALID_ARGUMENT, "'to' is required");
}

Test(calls, a_warm_call_tells_attributes_and_values_apart) {
  tn_tensor *x = floats(SHAPE(2), VALUES(-1, 1));
  tn_tensor *shape = tensor_of(TN_INT64, SHAPE(2), (int64_t[]){1, 2});
  for (int round = 0; round < 2; round++) {
    assert_floats(call_op("LeakyRelu", TENSORS(x), ATTRS(TN_FLOAT_ATTR("alpha", 0.5))), -0.5F, 1);
    assert_floats(call_op("LeakyRelu", TENSORS(x), ATTRS(TN_INT_ATTR("alpha", 2))), -2, 1);
    for (int64_t rows = 1; rows <= 2; rows++) {
      assert_ok(tn_tensor_write(shape, (int64_t[]){rows, 2 / rows}, 16));
      cr_assert_eq(tn_tensor_describe(call_op("Reshape", TENSORS(x, shape), NO_ATTRS))->shape[0],
                   rows);
    }
  }
}

Test(calls, a_supplied_output_may_be_strided_or_overlap_an_input) {
  for (int round = 0; round < 2; round++) {
    tn_tensor *x = floats(SHAPE(2, 2), VALUES(1, 2, 3, 4));
    assert_ok(tn_call_by_name(context, "MatMul", TENSORS(x, x), NO_ATTRS, &x, 1));
    assert_floats(x, 7, 10, 15, 22);
    tn_tensor *transposed = call_op("Transpose", TENSORS(x), NO_ATTRS);
    assert_ok(tn_call_by_name(context, "Neg", TENSORS(x), NO_ATTRS, &transposed, 1));
    assert_floats(x, -7, -15, -10, -22);
    assert_ok(tn_call_by_name(context, "Transpose", TENSORS(x), NO_ATTRS, &x, 1));
    assert_floats(x, -7, -10, -15, -22);
  }
}

Test(calls, a_supplied_output_must_fit_and_be_writable) {
  tn_tensor *x = filled(2, 1);
  assert_ok(tn_call_by_name(context, "Neg", TENSORS(x), NO_ATTRS, TENSORS(filled(2, 0))));
  assert_fails(tn_call_by_name(context, "Neg", TENSORS(x), NO_ATTRS, TENSORS(filled(3, 0))),
               TN_INVALID_ARGUMENT, "output 0 is float32[2], but the tensor for it is float32[3]");
  assert_fails(tn_call_by_name(context, "Neg", TENSORS(x), NO_ATTRS, TENSORS(frozen(filled(2, 0)))),
               TN_INVALID_ARGUMENT, "frozen");
}

Test(calls, a_prepared_call_refuses_other_shapes_but_follows_strides_and_constants) {
  tn_tensor *x = floats(SHAPE(2, 2), VALUES(1, 2, 3, 4));
  tn_prepared *prepared = prepare("Neg", TENSORS(frozen(floats(SHAPE(2, 2), NULL))));
  tn_tensor *outputs[3] = {NULL};
  assert_ok(tn_prepared_run(context, prepared, &x, &outputs[0]));
  assert_floats(outputs[0], -1, -2, -3, -4);
  tn_tensor *transposed = call_op("Transpose", TENSORS(x), NO_ATTRS);
  assert_ok(tn_prepared_run(context, prepared, &transposed, &outputs[1]));
  assert_floats(outputs[1], -1, -3, -2, -4);
  tn_tensor *other = filled(4, 1);
  assert_fails(tn_prepared_run(context, prepared, &other, &outputs[2]), TN_INVALID_ARGUMENT,
               "cannot run as Neg(float32[4])");
  tn_prepared_release(prepared);
}

Test(calls, a_tensor_of_another_runtime_is_refused_even_when_warm) {
  tn_runtime *other = NULL;
  tn_context *other_context = NULL;
  tn_tensor *foreign = NULL;
  assert_ok(tn_runtime_create(
      &(tn_runtime_options){.size = sizeof(tn_runtime_options), .flags = TN_RUNTIME_NO_DISCOVERY},
      &other));
  assert_ok(tn_context_create(other, &other_context));
  assert_ok(tn_tensor_create(other_context, TN_FLOAT32, SHAPE(2), NULL, &foreign));
  assert_ok(try_call("Neg", TENSORS(filled(2, 1)), NO_ATTRS));
  assert_fails(try_call("Neg", TENSORS(foreign), NO_ATTRS), TN_INVALID_ARGUMENT, "another runtime");
  tn_tensor_release(foreign);
  tn_context_release(other_context);
  tn_runtime_release(other);
}

Test(calls, sizes_that_overflow_and_views_that_leave_their_storage_are_refused) {
  tn_tensor *tensor = NULL;
  assert_fails(tn_tensor_create(context, TN_FLOAT32, SHAPE(INT64_MAX / 2, 4), NULL, &tensor),
               TN_INVALID_ARGUMENT, "overflows");
  assert_fails(tn_tensor_create(context, TN_FLOAT32, SHAPE(-2), NULL, &tensor), TN_INVALID_ARGUMENT,
               "negative");
  tn_tensor *x = floats(SHAPE(4), VALUES(1, 2, 3, 4));
  assert_fails(tn_tensor_view(context, x, SHAPE(3), (int64_t[]){2}, 0, &tensor),
               TN_INVALID_ARGUMENT, "of a storage of 16");
  assert_fails(tn_tensor_view(context, x, SHAPE(2), (int64_t[]){-1}, 0, &tensor),
               TN_INVALID_ARGUMENT, "from byte -4");
  assert_fails(tn_tensor_view(context, x, SHAPE(2), (int64_t[]){INT64_MAX}, 0, &tensor),
               TN_INVALID_ARGUMENT, "too far");
  assert_ok(tn_tensor_view(context, x, SHAPE(2), (int64_t[]){-2}, 3, &tensor));
  assert_floats(call_op("Neg", TENSORS(tensor), NO_ATTRS), -4, -2);
}

static tn_status subtract_by_adding(const tn_call *call) {
  const tn_tensor_table *tensors = tn_tensors(call->host);
  tn_tensor *negated = NULL;
  tn_tensor *result = call->outputs[0]->tensor;
  TN_TRY(tensors->call(call, NULL, "Neg", &call->inputs[1]->tensor, 1, NO_ATTRS, &negated, 1));
  const tn_status status = tensors->call(
      call, NULL, "Add", TENSORS(call->inputs[0]->tensor, negated), NO_ATTRS, &result, 1);
  tensors->release(negated);
  return status;
}

static tn_status call_itself(const tn_call *call) {
  tn_tensor *result = call->outputs[0]->tensor;
  return tn_tensors(call->host)
      ->call(call, NULL, call->op, &call->inputs[0]->tensor, 1, NO_ATTRS, &result, 1);
}

Test(calls, a_kernel_may_call_other_ops_but_not_without_end) {
  assert_ok(tn_register_kernel(
      runtime,
      &(tn_kernel_def)TN_KERNEL(.op = "Div", .backend = "reference", .run = subtract_by_adding),
      NULL, NULL));
  assert_ok(tn_register_kernel(
      runtime, &(tn_kernel_def)TN_KERNEL(.op = "Abs", .backend = "reference", .run = call_itself),
      NULL, NULL));
  for (int round = 0; round < 2; round++) {
    assert_floats(call_op("Div", TENSORS(filled(2, 5), filled(2, 3)), NO_ATTRS), 2, 2);
    assert_fails(try_call("Abs", TENSORS(filled(1, 1)), NO_ATTRS), TN_WRONG_STATE,
                 "calls nest at most 16 deep");
  }
}

static tn_status fail_when_negative(const tn_call *call) {
  return tn_in(call, 0, float)[0] < 0 ? tn_fail(call, TN_FAILED, "it is negative") : TN_OK;
}

Test(calls, a_failure_names_the_op_the_shapes_the_backend_and_the_plugin) {
  static const tn_kernel_def kernels[] = {
      TN_KERNEL(.op = "Sqrt", .backend = "reference", .name = "picky", .run = fail_when_negative)};
  assert_ok(LOAD_INLINE("acme", TN_KERNELS(kernels)));
  tn_tensor *negative = filled(1, -1);
  const uint64_t alive = counters().tensors;
  for (int round = 0; round < 2; round++) {
    assert_fails(try_call("Sqrt", TENSORS(negative), NO_ATTRS), TN_FAILED,
                 "Sqrt(float32[1]) on 'reference' (acme/picky): it is negative");
  }
  cr_assert_eq(counters().tensors, alive);
}

static atomic_int packed, unpacked;

static void unpack(const tn_host *host, void *data) {
  unpacked++;
  tn_free(host, data);
}

static tn_status pack_weight(tn_call *call) {
  const tn_view *weight = call->inputs[1];
  const tn_tensor_table *tensors = tn_tensors(call->host);
  if (!(weight->flags & TN_VIEW_CONSTANT)) {
    return tn_decline(call, "the weight varies");
  }
  call->state = tensors->find_attachment(call, weight->tensor, "w", 1);
  if (!call->state) {
    packed++;
    call->state = memcpy(tn_calloc(call->host, 1, sizeof(float)), weight->data, sizeof(float));
    TN_TRY(tensors->attach(call, weight->tensor, "w", 1, unpack, &call->state));
  }
  call->host->skip_input(call, 1);
  return TN_OK;
}

static tn_status use_packed(const tn_call *call) {
  tn_out(call, 0, float)[0] = *(float *)call->state;
  return TN_OK;
}

Test(calls, weights_of_one_shape_are_packed_once_each_and_dropped_with_their_tensor) {
  assert_ok(tn_register_kernel(runtime,
                               &(tn_kernel_def)TN_KERNEL(.op = "Mul", .backend = "reference",
                                                         .prepare = pack_weight, .run = use_packed),
                               NULL, NULL));
  assert_ok(tn_scope_begin(context));
  tn_tensor *first = frozen(filled(1, 2));
  tn_tensor *second = frozen(filled(1, 3));
  for (int64_t size = 1; size <= 4; size++) {
    cr_assert_eq(first_float(call_op("Mul", TENSORS(filled(size / 2 + 1, 0), first), NO_ATTRS)), 2);
    cr_assert_eq(first_float(call_op("Mul", TENSORS(filled(size / 2 + 1, 0), second), NO_ATTRS)),
                 3);
  }
  cr_assert(packed == 2 && unpacked == 0 && counters().attachments == 2);
  assert_ok(tn_scope_end(context));
  cr_assert(unpacked == 2 && counters().attachments == 0);
}

Test(calls, a_new_shape_on_every_request_levels_off) {
  stop();
  start_observed(STRINGS(BUNDLED("reference")),
                 STRINGS("call.cache_size=16", "graph.cache_size=4"));
  tn_graph *graph = new_graph();
  add_output(graph,
             add_node(graph, "Neg", IDS(add_node(graph, "Relu", IDS(add_input(graph, "x"))))));
  long halfway = 0;
  for (int64_t size = 2100; size < 2500; size++) {
    assert_ok(tn_scope_begin(context));
    tn_tensor *x = filled(size, 1);
    cr_assert_eq(first_float(run_graph(graph, TENSORS(call_op("Abs", TENSORS(x), NO_ATTRS)))), -1);
    assert_ok(tn_scope_end(context));
    halfway = size == 2300 ? live_allocations : halfway;
  }
  cr_assert_leq(live_allocations, halfway);
  tn_graph_release(graph);
}

static int leaves;

static void count_leave(const tn_backend_call *call) {
  (void)call;
  leaves++;
}

static tn_status read_while_preparing(tn_call *call) {
  const int before = leaves;
  TN_TRY(tn_tensors(call->host)->read(call, call->inputs[0]->tensor, &(float){0}, sizeof(float)));
  return leaves == before + 1 ? TN_OK : tn_fail(call, TN_FAILED, "the backend was not left");
}

// Otherwise it would hold its own lock while it waits for the tensor's.
Test(calls, a_serial_backend_is_left_while_its_prepare_reads_a_tensor) {
  static float four = 4;
  static const tn_backend_def backends[] = {
      TN_BACKEND(.name = "shy", .flags = TN_BACKEND_SERIAL, .leave = count_leave)};
  static const tn_kernel_def kernels[] = {TN_KERNEL(.op = "Neg", .backend = "shy",
                                                    .prepare = read_while_preparing,
                                                    .run = fill_with_data, .data = &four)};
  assert_ok(LOAD_INLINE("shy", TN_BACKENDS(backends), TN_KERNELS(kernels)));
  assert_floats(call_op("Neg", TENSORS(frozen(filled(1, 1))), NO_ATTRS), 4);
}
