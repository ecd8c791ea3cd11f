// Memory that several tensors, or several parties, see: no write is lost, and no value goes stale.
#include "host/helpers.h"

#include <stdlib.h>

static void start(void) {
  start_on_toy(NULL);
}

TestSuite(sharing, .init = start, .fini = stop_clean);

static tn_tensor *view_of(tn_tensor *tensor, int64_t offset, uint32_t rank, const int64_t *shape,
                          const int64_t *strides) {
  tn_tensor *view = NULL;
  assert_ok(tn_tensor_view(context, tensor, rank, shape, strides, offset, &view));
  return view;
}

#define STRIDES(...) ((const int64_t[]){__VA_ARGS__})

static tn_status add_into(const tn_call *call) {
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    ((float *)call->inputs[0]->data)[i * call->inputs[0]->strides[0]] +=
        tn_in(call, 1, float)[i * call->inputs[1]->strides[0]];
  }
  return TN_OK;
}

static void load_add_into(void) {
  const tn_op_def ops[] = {
      TN_OP(.name = "acme.AddInto",
            TN_INPUTS(TN_PORT(.name = "X", .flags = TN_PORT_WRITE), TN_PORT(.name = "Y")))};
  const tn_kernel_def kernels[] = {TN_KERNEL(.op = "acme.AddInto", .backend = "reference",
                                             .flags = TN_KERNEL_STRIDED, .run = add_into)};
  assert_ok(LOAD_INLINE("acme", TN_OPS(ops), TN_KERNELS(kernels)));
}

Test(sharing, a_view_that_overlaps_itself_is_never_written) {
  load_add_into();
  tn_tensor *whole = filled(8, 0);
  tn_tensor *const overlapping[] = {view_of(whole, 0, SHAPE(3, 2), STRIDES(0, 1)),
                                    view_of(whole, 0, SHAPE(3, 2), STRIDES(1, 1)),
                                    view_of(whole, 4, SHAPE(3, 2), STRIDES(-1, 2))};
  tn_tensor *x = floats(SHAPE(3, 2), VALUES(1, 2, 3, 4, 5, 6));
  for (uint32_t i = 0; i < TN_COUNT(overlapping); i++) {
    for (const char *const *op = STRINGS("Relu", "Neg", "Identity"); *op; op++) {
      assert_fails(tn_call_by_name(context, *op, &x, 1, NO_ATTRS, TENSORS(overlapping[i])),
                   TN_INVALID_ARGUMENT, "overlaps itself");
    }
    assert_fails(
        tn_call_by_name(context, "acme.AddInto", TENSORS(overlapping[i], x), NO_ATTRS, NULL, 0),
        TN_INVALID_ARGUMENT, "overlaps itself");
    assert_fails(tn_tensor_write(overlapping[i], VALUES(1, 2, 3, 4, 5, 6), 24), TN_INVALID_ARGUMENT,
                 "overlaps itself");
  }
  assert_floats(whole, 0, 0, 0, 0, 0, 0, 0, 0);
  tn_tensor *interleaved = view_of(whole, 0, SHAPE(3, 2), STRIDES(2, 3));
  assert_ok(tn_call_by_name(context, "Relu", &x, 1, NO_ATTRS, &interleaved, 1));
  assert_floats(whole, 1, 0, 3, 2, 5, 4, 0, 6);
}

Test(sharing, an_op_that_writes_one_input_reads_the_others_as_they_were) {
  load_add_into();
  tn_tensor *x = floats(SHAPE(4), VALUES(1, 2, 3, 4));
  assert_ok(tn_call_by_name(context, "acme.AddInto",
                            TENSORS(view_of(x, 1, SHAPE(3), NULL), view_of(x, 0, SHAPE(3), NULL)),
                            NO_ATTRS, NULL, 0));
  assert_floats(x, 1, 3, 5, 7);
  assert_ok(tn_call_by_name(context, "acme.AddInto",
                            TENSORS(x, view_of(x, 3, SHAPE(4), STRIDES(-1))), NO_ATTRS, NULL, 0));
  assert_floats(x, 8, 8, 8, 8);
}

Test(sharing, a_graph_never_parts_an_input_that_it_writes_from_another_of_the_same_memory) {
  load_add_into();
  tn_graph *graph = new_graph();
  const tn_value_id x = add_input(graph, "x");
  const tn_value_id y = add_input(graph, "y");
  assert_ok(tn_graph_add_node(graph, "acme.AddInto", NULL, IDS(x, y), NO_ATTRS, NULL, 0));
  add_output(graph, add_node(graph, "Relu", IDS(y)));
  tn_tensor *whole = floats(SHAPE(4), VALUES(1, 2, 3, 4));
  tn_tensor *even = view_of(whole, 0, SHAPE(2), STRIDES(2));
  tn_tensor *result = NULL;
  assert_fails(tn_graph_run(context, graph, TENSORS(even, even), &result, 1), TN_INVALID_ARGUMENT,
               "shares memory with input 'y'");
  assert_fails(
      tn_graph_run(context, graph, TENSORS(view_of(whole, 1, SHAPE(2), NULL), even), &result, 1),
      TN_INVALID_ARGUMENT, "shares memory with input 'y'");
  assert_floats(run_graph(graph, TENSORS(even, view_of(whole, 1, SHAPE(2), STRIDES(2)))), 2, 4);
  assert_floats(run_graph(graph, TENSORS(whole, whole)), 6, 4, 14, 8);
  tn_graph_release(graph);
}

static tn_tensor *kept[16];
static uint32_t kept_count;

static void keep_sums(const tn_tracker_event *event) {
  if (event->tensor && event->op && strcmp(event->op, "Add") == 0) {
    tn_tensor_retain(event->tensor);
    kept[kept_count++] = event->tensor;
  }
}

Test(sharing, an_intermediate_value_that_is_retained_keeps_its_values) {
  const tn_tracker_hook hook = {.size = sizeof hook, .notify = keep_sums};
  assert_ok(tn_register_hook(runtime, &hook, NULL, NULL));
  tn_graph *graph = new_graph();
  const tn_value_id x = add_input(graph, "x");
  tn_value_id sum = x;
  for (int i = 0; i < 4; i++) {
    sum = add_node(graph, "Relu", IDS(add_node(graph, "Add", IDS(sum, x))));
  }
  add_output(graph, sum);
  for (const char *const *backend = STRINGS("reference", "toy"); *backend; backend++) {
    assert_ok(tn_context_set_backend(context, *backend));
    assert_floats(run_graph(graph, TENSORS(filled(1, 1))), 5);
    assert_floats(run_graph(graph, TENSORS(filled(1, 10))), 50);
  }
  cr_assert_eq(kept_count, 16);
  for (uint32_t i = 0; i < kept_count; i++) {
    cr_assert_eq(first_float(kept[i]), (i % 4 + 2) * (i / 4 % 2 ? 10 : 1), "value %u", i);
    tn_tensor_release(kept[i]);
  }
  tn_graph_release(graph);
}

Test(sharing, memory_that_was_made_read_only_is_not_written_but_may_be_refilled) {
  float values[] = {1};
  const tn_memory memory = {.size = sizeof memory, .kind = "host", .handle = values, .bytes = 4};
  tn_tensor *x = NULL;
  assert_ok(tn_tensor_import(
      context, &(tn_import){.size = sizeof(tn_import), .memory = &memory, .dtype = TN_FLOAT32},
      &x));
  assert_ok(tn_tensor_make_read_only(x));
  assert_fails(tn_tensor_write(x, VALUES(2), 4), TN_INVALID_ARGUMENT, "read-only");
  assert_floats(call_op("Relu", &x, 1, NO_ATTRS), 1);
  values[0] = 3;
  assert_floats(call_op("Relu", &x, 1, NO_ATTRS), 3);
}

static tn_status keep_a_variable(const tn_call *call) {
  static char variable[] = "TENON_TEST_VARIABLE=1";
  putenv(variable);
  const char *value = call->host->get_env(call->host, "TENON_TEST_VARIABLE");
  variable[sizeof variable - 2] = '2';
  *tn_out(call, 0, float) = strtof(value, NULL);
  return TN_OK;
}

Test(sharing, a_plugin_may_keep_what_it_reads_of_the_environment) {
  const tn_kernel_def kernels[] = {
      TN_KERNEL(.op = "Sin", .backend = "reference", .priority = 1, .run = keep_a_variable)};
  assert_ok(LOAD_INLINE("acme", TN_KERNELS(kernels)));
  assert_floats(call_op("Sin", TENSORS(filled(1, 0)), NO_ATTRS), 1);
}
