// Sizes, counts, flags and other numbers that are out of range, for every function that takes one.
#include "host/helpers.h"
#include "support/spoil.h"

enum { UNKNOWN_FLAG = 1 << 30 };

// A struct's `size`: right, forgotten, or garbage.
#define SIZE(type) EITHER(EITHER((uint32_t)sizeof(type), 0), UINT32_MAX)

static tn_tensor *x;
static tn_tensor *made;
static const int64_t two[] = {2};

static void start(void) {
  start_on_toy(NULL);
  x = floats(SHAPE(2), VALUES(1, 2));
}

TestSuite(ranges, .init = start, .fini = stop_clean);

Test(ranges, of_a_runtime_and_a_context) {
  tn_runtime *second = NULL;
  SPOIL_EACH(tn_runtime_create(
      &(tn_runtime_options){
          .size = SIZE(tn_runtime_options),
          .flags = EITHER(TN_RUNTIME_NO_DISCOVERY, UNKNOWN_FLAG),
          .platform = &(tn_platform){.size = SIZE(tn_platform), .flags = EITHER(0, UNKNOWN_FLAG)}},
      &second));
  tn_runtime_release(second);
  SPOIL_EACH(tn_runtime_get_counters(runtime, &(tn_counters){.size = SIZE(tn_counters)}));
  SPOIL_EACH(tn_context_set_threads(context, EITHER(1, UINT32_MAX)));
  SPOIL_EACH(
      tn_flag_set(runtime, "cpu.threads", EITHER(EITHER("1", "-1"), "99999999999999999999")));
  assert_invalid(
      tn_context_bind_stream(context, "toy", &(tn_native){.size = 0, .kind = "toy_queue"}));
  assert_invalid(tn_context_set_backend(context, "toy:-1"));
  assert_invalid(tn_context_set_backend(context, "toy:99999999999999999999"));
  assert_fails(tn_context_set_backend(context, "reference:1"), TN_UNAVAILABLE, "only device 0");
  const void *table = NULL;
  assert_fails(tn_backend_get_table(runtime, "toy", TOY_TABLE, UINT32_MAX, &table), TN_NOT_FOUND,
               "version");
  assert_fails(tn_unregister(runtime, 0), TN_NOT_FOUND, "that id");
  assert_fails(tn_unregister(runtime, UINT64_MAX), TN_NOT_FOUND, "that id");
  assert_fails(tn_plugin_load_descriptor(runtime, INT32_MAX, "closed.so"), TN_INVALID_ARGUMENT,
               "not open");
}

Test(ranges, of_a_tensor) {
  float values[2];
  void *data = NULL;
  tn_export *exported = NULL;
  SPOIL_EACH(tn_tensor_create(context, EITHER(TN_FLOAT32, 0), EITHER(1, UINT32_MAX),
                              (int64_t[]){EITHER(EITHER(2, -1), INT64_MAX)}, NULL, &made));
  SPOIL_EACH(tn_tensor_view(context, x, EITHER(1, UINT32_MAX), (int64_t[]){EITHER(2, 3)},
                            (int64_t[]){EITHER(EITHER(1, INT64_MIN), INT64_MAX)},
                            EITHER(EITHER(0, INT64_MIN), INT64_MAX), &made));
  SPOIL_EACH(tn_tensor_read(x, values, EITHER(EITHER(sizeof values, 4), SIZE_MAX)));
  SPOIL_EACH(tn_tensor_write(x, values, EITHER(EITHER(sizeof values, 4), SIZE_MAX)));
  SPOIL_EACH(tn_tensor_map(x, EITHER(EITHER(TN_ACCESS_READ, 0), UNKNOWN_FLAG), &data));
  SPOIL_EACH(tn_tensor_get_state(x, &(tn_tensor_state){.size = SIZE(tn_tensor_state)}));
  SPOIL_EACH(tn_tensor_export(context, x, NULL, EITHER(EITHER(TN_ACCESS_READ, 0), UNKNOWN_FLAG),
                              &exported));
  assert_invalid(tn_export_release(
      exported, &(tn_native){.size = sizeof(tn_native), .kind = "fd", .handle = (void *)-1}));
  assert_ok(tn_export_release(exported, NULL));
}

Test(ranges, of_an_import) {
  static float values[8];
  SPOIL_EACH(tn_tensor_import(
      context,
      &(tn_import){.size = SIZE(tn_import),
                   .flags = EITHER(0, UNKNOWN_FLAG),
                   .memory = &(tn_memory){.size = SIZE(tn_memory),
                                          .kind = "host",
                                          .handle = values,
                                          .bytes = EITHER(sizeof values, UINT64_MAX),
                                          .offset = EITHER(0, UINT64_MAX - 3),
                                          .row_pitch = EITHER(16, UINT64_MAX - 3)},
                   .dtype = EITHER(TN_FLOAT32, 0),
                   .rank = EITHER(2, UINT32_MAX),
                   .shape = (int64_t[]){2, 2},
                   .physical_shape = (int64_t[]){EITHER(2, INT64_MAX), EITHER(3, -1)},
                   .row_rank = EITHER(1, 3)},
      &made));
  assert_invalid(tn_tensor_mark_written(
      made, &(tn_native){.size = sizeof(tn_native), .flags = UNKNOWN_FLAG, .kind = "fd"}));
}

#define COUNT_OF_ONE EITHER(EITHER(1, 0), UINT32_MAX)
#define AXIS_ATTR                                                                                  \
  (&(tn_attr){.size = SIZE(tn_attr),                                                               \
              .type = EITHER(TN_ATTR_INT, 99),                                                     \
              .name = "axis",                                                                      \
              .i = EITHER(0, INT64_MIN)})

Test(ranges, of_a_call_cold_and_warm) {
  const tn_op *op = NULL;
  assert_ok(tn_op_find(runtime, "Softmax", &op));
  assert_ok(tn_context_set_backend(context, "reference"));
  made = filled(2, 0);
  for (int round = 0; round < 2; round++) {
    tn_prepared *prepared = NULL;
    tn_list *list = NULL;
    SPOIL_EACH(tn_call_by_name(context, "Softmax", &x, COUNT_OF_ONE, AXIS_ATTR,
                               EITHER(1, UINT32_MAX), &made, COUNT_OF_ONE));
    SPOIL_EACH(tn_call_by_handle(context, op, &x, COUNT_OF_ONE, AXIS_ATTR, EITHER(1, UINT32_MAX),
                                 &made, COUNT_OF_ONE));
    SPOIL_EACH(tn_prepared_create(context, op, &x, COUNT_OF_ONE, AXIS_ATTR, EITHER(1, UINT32_MAX),
                                  COUNT_OF_ONE, &prepared));
    SPOIL_EACH(tn_call_explain(context, "Softmax", &x, COUNT_OF_ONE, AXIS_ATTR,
                               EITHER(1, UINT32_MAX), COUNT_OF_ONE, &list));
    SPOIL_EACH(tn_call_by_name(context, "Transpose", &x, 1,
                               &(tn_attr){.size = sizeof(tn_attr),
                                          .type = TN_ATTR_INTS,
                                          .name = "perm",
                                          .ints = NEEDED((int64_t[]){0}),
                                          .count = EITHER(EITHER(1, -1), INT64_MAX)},
                               1, &made, 1));
    tn_prepared_release(prepared);
    tn_list_release(list);
  }
}

Test(ranges, of_a_graph) {
  tn_graph *graph = new_graph();
  tn_list *list = NULL;
  tn_value_id in = 0;
  tn_value_id out = 0;
  SPOIL_EACH(tn_graph_add_input(graph,
                                &(tn_graph_port){.size = SIZE(tn_graph_port),
                                                 .flags = EITHER(0, UNKNOWN_FLAG),
                                                 .rank = EITHER(EITHER(1, -2), INT32_MAX),
                                                 .shape = (int64_t[]){EITHER(-1, -2)}},
                                &in));
  SPOIL_EACH(tn_graph_add_node(
      graph, "Neg", NULL, (tn_value_id[]){EITHER(EITHER(in, -2), INT32_MAX)}, EITHER(1, UINT32_MAX),
      NULL, EITHER(0, UINT32_MAX), &out, EITHER(1, UINT32_MAX)));
  SPOIL_EACH(tn_graph_add_output(
      graph, &(tn_graph_port){.size = SIZE(tn_graph_port), .rank = 1, .shape = two},
      EITHER(EITHER(out, TN_NO_VALUE), out + 1)));
  SPOIL_EACH(tn_graph_run(context, graph, &x, COUNT_OF_ONE, &made, COUNT_OF_ONE));
  SPOIL_EACH(tn_graph_explain(context, graph, &x, COUNT_OF_ONE, &list));
  SPOIL_EACH(tn_graph_draw(context, graph, &x, COUNT_OF_ONE, scratch_path("plan.dot")));
  assert_floats(made, -1, -2);
  tn_list_release(list);
  tn_graph_release(graph);
}

static void ignore(const tn_tracker_event *event) {
  (void)event;
}

Test(ranges, of_a_registration) {
  SPOIL_EACH(tn_register_kernel(runtime,
                                &(tn_kernel_def){.size = SIZE(tn_kernel_def),
                                                 .flags = EITHER(0, UNKNOWN_FLAG),
                                                 .op = "Neg",
                                                 .backend = "toy",
                                                 .run = fill_with_data},
                                NULL, NULL));
  SPOIL_EACH(tn_register_op(
      runtime,
      &(tn_op_def){
          .size = SIZE(tn_op_def),
          .flags = EITHER(0, UNKNOWN_FLAG),
          .name = "test.Op",
          .inputs =
              &(tn_port){.size = SIZE(tn_port), .flags = EITHER(0, UNKNOWN_FLAG), .name = "X"},
          .input_count = EITHER(1, UINT32_MAX),
          .attrs = &(tn_attr_def){.size = SIZE(tn_attr_def),
                                  .type = EITHER(TN_ATTR_INTS, 99),
                                  .name = "list",
                                  .ints = two,
                                  .count = EITHER(EITHER(1, -1), INT64_MAX)},
          .attr_count = EITHER(1, UINT32_MAX)},
      NULL, NULL));
  SPOIL_EACH(tn_register_hook(runtime,
                              &(tn_tracker_hook){.size = SIZE(tn_tracker_hook),
                                                 .flags = EITHER(0, UNKNOWN_FLAG),
                                                 .notify = ignore},
                              NULL, NULL));
}
