// Saves graphs and tensors, and loads them again.
#include "onnx/builder.h"

#include <signal.h>
#include <sys/resource.h>

TestSuite(saving, .init = enter_scratch, .fini = leave_model);

#define IDS(...) ((const tn_value_id[]){__VA_ARGS__}), TN_COUNT(((tn_value_id[]){__VA_ARGS__}))

static tn_value_id input(const char *name, tn_dtype dtype) {
  if (!graph) {
    assert_ok(tn_graph_create(runtime, &graph));
  }
  const tn_graph_port port = {sizeof port, .name = name, .dtype = dtype, .rank = TN_ANY_RANK};
  tn_value_id value = TN_NO_VALUE;
  assert_ok(tn_graph_add_input(graph, &port, &value));
  return value;
}

static tn_value_id constant(tn_tensor *tensor) {
  tn_value_id value = TN_NO_VALUE;
  assert_ok(tn_graph_add_constant(graph, tensor, &value));
  return value;
}

static tn_value_id node(const char *op, const char *name, const tn_value_id *inputs,
                        uint32_t input_count, const tn_attr *attrs, uint32_t attr_count) {
  tn_value_id value = TN_NO_VALUE;
  assert_ok(tn_graph_add_node(graph, op, name, inputs, input_count, attrs, attr_count, &value, 1));
  return value;
}

static void output(const char *name, tn_value_id value) {
  const tn_graph_port port = {sizeof port, .name = name, .rank = TN_ANY_RANK};
  assert_ok(tn_graph_add_output(graph, &port, value));
}

static void assert_same_nodes(const tn_graph *first, const tn_graph *second) {
  tn_list *lists[2] = {0};
  assert_ok(tn_graph_list_nodes(first, &lists[0]));
  assert_ok(tn_graph_list_nodes(second, &lists[1]));
  cr_assert_eq(tn_list_count(lists[1]), tn_list_count(lists[0]));
  for (size_t i = 0; i < tn_list_count(lists[0]); i++) {
    const tn_graph_node *a = tn_list_at(lists[0], i);
    const tn_graph_node *b = tn_list_at(lists[1], i);
    cr_assert_str_eq(b->op, a->op);
    cr_assert_str_eq(b->name, a->name);
    cr_assert_eq(b->output_count, a->output_count);
    if (a->control) {
      assert_same_nodes(a->control->body, b->control->body);
    }
  }
  tn_list_release(lists[0]);
  tn_list_release(lists[1]);
}

// Replaces the graph by what loading its file gives.
static void round_trip(void) {
  tn_graph *saved = graph;
  assert_ok(tn_onnx_save(context, saved, "model.onnx", NULL));
  graph = NULL;
  assert_ok(
      load_model(&(tn_onnx_options){sizeof(tn_onnx_options), .flags = TN_ONNX_ALLOW_MISSING_OPS}));
  assert_same_nodes(saved, graph);
  cr_assert_eq(tn_graph_input_count(graph), tn_graph_input_count(saved));
  tn_graph_release(saved);
}

static tn_tensor *view_of(tn_tensor *tensor, uint32_t rank, const int64_t *shape,
                          const int64_t *strides, int64_t offset) {
  tn_tensor *view = NULL;
  assert_ok(tn_tensor_view(context, tensor, rank, shape, strides, offset, &view));
  return view;
}

static void assert_same_tensor(tn_tensor *got, tn_tensor *wanted) {
  static uint8_t bytes[2][1 << 16];
  const tn_view *view = tn_tensor_describe(wanted);
  const size_t size = (size_t)view->count * TN_DTYPE_SIZE(view->dtype);
  cr_assert_eq(tn_tensor_describe(got)->dtype, view->dtype);
  cr_assert_eq(tn_tensor_describe(got)->rank, view->rank);
  for (uint32_t i = 0; i < view->rank; i++) {
    cr_assert_eq(tn_tensor_describe(got)->shape[i], view->shape[i]);
  }
  cr_assert_leq(size, sizeof bytes[0]);
  assert_ok(tn_tensor_read(got, bytes[0], size));
  assert_ok(tn_tensor_read(wanted, bytes[1], size));
  cr_assert_arr_eq(bytes[0], bytes[1], size);
}

static void check_tensor(tn_tensor *tensor) {
  tn_tensor *again = NULL;
  assert_ok(tn_onnx_write_tensor(tensor, "x", "x.pb"));
  assert_ok(tn_onnx_read_tensor(context, "x.pb", &again));
  assert_same_tensor(again, tensor);
}

Test(saving, a_tensor_of_any_type_and_layout_reads_as_it_was) {
#define ITEM(constant, value, name) constant,
  static const tn_dtype dtypes[] = {TN_DTYPE_LIST(ITEM) TN_NARROW_DTYPE_LIST(ITEM)};
  static uint8_t data[3 * 2000 * 8];
  for (size_t i = 0; i < TN_COUNT(dtypes); i++) {
    for (size_t j = 0; j < sizeof data; j++) {
      data[j] = (uint8_t)(j * 7 % (dtypes[i] == TN_BOOL ? 2 : 251));
    }
    tn_tensor *dense = tensor_of(dtypes[i], SHAPE(3, 2000), data);
    check_tensor(dense);
    check_tensor(view_of(dense, SHAPE(2000, 3), (int64_t[]){1, -2000}, 4000));
  }
  check_tensor(tensor_of(TN_INT4X2, 0, NULL, (uint8_t[]){7}));
  check_tensor(floats(SHAPE(2, 0), NULL));
  check_tensor(view_of(floats(SHAPE(2), VALUES(1, 2)), SHAPE(3, 2), (int64_t[]){0, 1}, 0));
}

Test(saving, names_of_nodes_may_be_empty_repeated_or_not_utf8) {
  tn_value_id value = input("\xff", TN_FLOAT32);
  for (const char *const *name = STRINGS("", "a", "a", "a_0", "\xc3", "é", ""); *name; name++) {
    value = node("Neg", *name, IDS(value), NO_ATTRS);
  }
  output("", value);
  round_trip();
  assert_floats(run_model(TENSORS(floats(SHAPE(1), VALUES(3)))), -3);
}

Test(saving, nothing_is_rewritten_on_the_way_back) {
  const tn_value_id x = input("x", TN_FLOAT32);
  const tn_value_id one = node("Constant", "", NULL, 0, ATTRS(TN_FLOAT_ATTR("value_float", 1)));
  const tn_value_id copy =
      node("Identity", "", IDS(constant(floats(0, NULL, VALUES(2)))), NO_ATTRS);
  const tn_value_id root = constant(floats(0, NULL, VALUES(1.41421356F)));
  const tn_value_id erf =
      node("Erf", "", IDS(node("Div", "", (tn_value_id[]){x, root}, 2, NO_ATTRS)), NO_ATTRS);
  const tn_value_id sum = node("Add", "", IDS(erf, constant(floats(0, NULL, VALUES(1)))), NO_ATTRS);
  const tn_value_id product = node("Mul", "", IDS(x, sum), NO_ATTRS);
  const tn_value_id half = constant(floats(0, NULL, VALUES(0.5F)));
  const tn_value_id gelu = node("Mul", "", IDS(product, half), NO_ATTRS);
  tn_value_id dropped[2];
  assert_ok(tn_graph_add_node(graph, "Dropout", "", IDS(gelu), NO_ATTRS, dropped, 2));
  output("y", node("Sum", "", IDS(dropped[0], one, copy), NO_ATTRS));
  round_trip();
  assert_near(run_model(TENSORS(floats(SHAPE(1), VALUES(1)))), 3.841345F);
}

Test(saving, every_attribute_of_any_op_keeps_its_exact_value) {
  const tn_view pairs = {sizeof pairs, .dtype = TN_UINT4X2, .rank = 1, .shape = (int64_t[]){2},
                         .data = (uint8_t[]){0x21, 0x43}};
  const tn_attr attrs[] = {
      TN_INT_ATTR("__i", INT64_MIN),
      TN_FLOAT_ATTR("f", 0.1),
      TN_STRING_ATTR("s", "\xff"),
      {sizeof(tn_attr), TN_ATTR_INTS, "none", .count = 0},
      {sizeof(tn_attr), TN_ATTR_FLOATS, "fs", .floats = (double[]){1e300, 2}, .count = 2},
      {sizeof(tn_attr), TN_ATTR_STRINGS, "ss", .s = "a\0\0b", .count = 3},
      {sizeof(tn_attr), TN_ATTR_TENSOR, "t", .tensor = &pairs}};
  tn_value_id value = input("x", 0);
  value = node("acme.ml.Fold", "", IDS(TN_NO_VALUE, value), attrs, TN_COUNT(attrs));
  for (const char *const *op = STRINGS("Median", "If", "ai.onnx.Abs", "ai.tenon.Abs", "GatherND");
       *op; op++) {
    value = node(*op, "", IDS(value, value), NO_ATTRS);
  }
  output("y", value);
  round_trip();
  tn_list *nodes = NULL;
  assert_ok(tn_graph_list_nodes(graph, &nodes));
  const tn_graph_node *fold = tn_list_at(nodes, 0);
  const tn_attr *got = fold->attrs;
  cr_assert(fold->input_count == 2 && fold->inputs[0] == TN_NO_VALUE);
  cr_assert_eq(fold->attr_count, TN_COUNT(attrs));
  for (size_t i = 0; i < TN_COUNT(attrs); i++) {
    cr_assert_str_eq(got[i].name, attrs[i].name);
    cr_assert(got[i].type == attrs[i].type && got[i].count == attrs[i].count);
    cr_assert(got[i].i == attrs[i].i && got[i].f == attrs[i].f);
  }
  cr_assert_str_eq(got[2].s, "\xff");
  cr_assert(got[4].floats[0] == 1e300 && got[4].floats[1] == 2);
  cr_assert_arr_eq(got[5].s, "a\0\0b", 5);
  cr_assert(got[6].tensor->dtype == TN_UINT4X2 && got[6].tensor->count == 2);
  cr_assert_arr_eq(got[6].tensor->data, pairs.data, 2);
  tn_list_release(nodes);
}

Test(saving, an_integer_where_onnx_wants_a_float_is_written_as_one) {
  output("y",
         node("LeakyRelu", "", (tn_value_id[]){input("x", 0)}, 1, ATTRS(TN_INT_ATTR("alpha", 2))));
  round_trip();
  tn_list *nodes = NULL;
  assert_ok(tn_graph_list_nodes(graph, &nodes));
  const tn_attr *alpha = ((const tn_graph_node *)tn_list_at(nodes, 0))->attrs;
  cr_assert(alpha->type == TN_ATTR_FLOAT && alpha->f == 2);
  tn_list_release(nodes);
}

static tn_status increment(const tn_call *call) {
  ++*(float *)call->inputs[0]->data;
  return TN_OK;
}

Test(saving, a_written_input_comes_out_as_it_is_after_the_write) {
  const tn_port port = {.size = sizeof port, .name = "X", .flags = TN_PORT_WRITE};
  const tn_op_def op = TN_OP(.name = "test.Increment", .inputs = &port, .input_count = 1);
  const tn_kernel_def kernel = TN_KERNEL(.op = op.name, .backend = "reference", .run = increment);
  assert_ok(tn_register_op(runtime, &op, NULL, NULL));
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
  const tn_value_id x = input("x", TN_FLOAT32);
  output("before", node("Neg", "", IDS(x), NO_ATTRS));
  assert_ok(tn_graph_add_node(graph, op.name, "", IDS(x), NO_ATTRS, NULL, 0));
  output("x", x);
  output("after", x);
  round_trip();
  tn_tensor *outputs[3] = {0};
  assert_ok(tn_graph_run(context, graph, TENSORS(floats(SHAPE(1), VALUES(1))), outputs, 3));
  assert_floats(outputs[0], -1);
  assert_floats(outputs[1], 2);
  assert_floats(outputs[2], 2);
  cr_assert_str_eq(tn_graph_output(graph, 1)->name, "x");
}

Test(saving, presets_stay_inputs_and_constants_do_not_become_any) {
  const tn_value_id x = input("x", TN_FLOAT32);
  const tn_graph_port port = {sizeof port,
                              .name = "bias",
                              .dtype = TN_FLOAT32,
                              .rank = 1,
                              .shape = (int64_t[]){-1},
                              .size_names = STRINGS("n"),
                              .preset = floats(SHAPE(1), VALUES(10))};
  tn_value_id bias = TN_NO_VALUE;
  assert_ok(tn_graph_add_input(graph, &port, &bias));
  tn_tensor *reversed = view_of(floats(SHAPE(2), VALUES(1, 2)), SHAPE(2, 2), (int64_t[]){0, -1}, 1);
  const tn_value_id weight = constant(reversed);
  output("y", node("Sum", "", IDS(x, bias, weight), NO_ATTRS));
  round_trip();
  tn_tensor *hundred = floats(SHAPE(1), VALUES(100));
  assert_floats(run_model(TENSORS(hundred, NULL)), 112, 111, 112, 111);
  assert_floats(run_model(TENSORS(hundred, hundred)), 202, 201, 202, 201);
  cr_assert_str_eq(tn_graph_input(graph, 1)->size_names[0], "n");
}

Test(saving, pairs_of_4_bit_values_keep_their_meaning) {
  const tn_value_id x = input("x", TN_UINT4X2);
  const tn_value_id length = input("length", TN_INT64);
  tn_tensor *pairs = tensor_of(TN_UINT4X2, SHAPE(2, 2), (uint8_t[]){0x21, 0x03, 0x54, 0x06});
  tn_tensor *three = tensor_of(TN_INT64, 0, NULL, &(int64_t){3});
  const tn_attr to_float = TN_INT_ATTR("to", FLOAT);
  const tn_value_id weight = constant(pairs);
  const tn_value_id fixed = constant(three);
  const tn_value_id moved = node("Transpose", "", IDS(weight), NO_ATTRS);
  output("odd", node("Cast", "", IDS(weight, fixed), &to_float, 1));
  output("given", node("Cast", "", IDS(x, length), &to_float, 1));
  output("moved", node("Cast", "", IDS(moved), &to_float, 1));
  round_trip();
  tn_tensor *outputs[3] = {0};
  assert_ok(tn_graph_run(context, graph, TENSORS(pairs, three), outputs, 3));
  assert_floats(outputs[0], 1, 2, 3, 4, 5, 6);
  assert_floats(outputs[1], 1, 2, 3, 4, 5, 6);
  assert_floats(outputs[2], 1, 2, 4, 5, 3, 0, 6, 0);
}

Test(saving, a_weight_that_bodies_share_is_written_once) {
  add_input("x", FLOAT, "1");
  add_input("n", INT64, "");
  add_floats("w", "2", "1234.5, 2");
  begin_node("z = Loop n _ x", "");
  begin_body("body", "i go a");
  add_nodes("b = Add a w; c = Mul b x", "");
  end_body("go c");
  end_node();
  add_nodes("y = Sub z w", "");
  make_model(17);
  round_trip();
  tn_tensor *turns = tensor_of(TN_INT64, 0, NULL, &(int64_t){2});
  assert_floats(run_model(TENSORS(floats(SHAPE(1), VALUES(2)), turns)), 6180.5F, 18);
  size_t size = 0;
  const char *file = read_file("model.onnx", &size);
  const char *found = memmem(file, size, VALUES(1234.5F), sizeof(float));
  cr_assert_not_null(found);
  cr_assert_null(memmem(found + 1, size - (found + 1 - file), VALUES(1234.5F), sizeof(float)));
}

Test(saving, a_trained_model_gives_the_same_bits) {
  tn_tensor *image = NULL;
  assert_ok(tn_onnx_load(runtime, SOURCE_DIR "/examples/model/shapes.onnx", NULL, &graph));
  assert_ok(tn_onnx_read_tensor(context, SOURCE_DIR "/examples/model/sample.npy", &image));
  tn_tensor *wanted = run_model(&image, 1);
  round_trip();
  assert_same_tensor(run_model(&image, 1), wanted);
}

Test(saving, the_graph_can_still_change_afterwards) {
  const tn_value_id x = input("x", TN_FLOAT32);
  output("y", node("Abs", "", IDS(x), NO_ATTRS));
  assert_ok(tn_onnx_save(context, graph, "model.onnx", NULL));
  output("z", x);
}

static tn_status save_meanwhile(const tn_call *call) {
  tn_context *idle = NULL;
  assert_ok(tn_context_create(runtime, &idle));
  assert_ok(tn_onnx_save(idle, graph, "model.onnx", NULL));
  assert_ok(tn_onnx_write_tensor(call->inputs[0]->tensor, NULL, "x.pb"));
  tn_context_release(idle);
  return TN_OK;
}

Test(saving, works_within_a_run_of_the_same_graph) {
  const tn_kernel_def kernel =
      TN_KERNEL(.op = "Abs", .backend = "reference", .priority = 1, .run = save_meanwhile);
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
  add_input("x", FLOAT, "2");
  add_nodes("n = Neg x; y = Abs n", "");
  make_model(17);
  cr_assert_eq(remove("model.onnx"), 0);
  run_model(TENSORS(floats(SHAPE(2), VALUES(1, 2))));
  assert_ok(load_model(NULL));
  tn_tensor *seen = NULL;
  assert_ok(tn_onnx_read_tensor(context, "x.pb", &seen));
  assert_floats(seen, -1, -2);
}

Test(saving, what_cannot_be_written_is_refused_with_its_cause) {
  const tn_value_id x = input("x", TN_FLOAT32);
  assert_fails(tn_onnx_save(context, graph, "m", NULL), TN_UNSUPPORTED, "has no outputs");
  output("y", x);
  assert_fails(tn_onnx_save(NULL, graph, "m", NULL), TN_INVALID_ARGUMENT, "needs a context");
  const tn_onnx_save_options newer = {.size = sizeof newer, .flags = 1};
  assert_fails(tn_onnx_save(context, graph, "m", &newer), TN_INVALID_ARGUMENT, "unknown flag");
  assert_fails(tn_onnx_save(context, graph, ".", NULL), TN_IO_ERROR, "not a regular file");
  assert_fails(tn_onnx_save(context, graph, "absent/m", NULL), TN_NOT_FOUND, "absent/m");
  node("Abs", "odd", IDS(x), ATTRS(TN_INT_ATTR("__tenon_helper", 1)));
  assert_fails(tn_onnx_save(context, graph, "m", NULL), TN_UNSUPPORTED, "Abs node 'odd'");
  assert_fails(tn_onnx_write_tensor(NULL, "", "m"), TN_INVALID_ARGUMENT, "needs a tensor");
  tn_tensor *lanes = tensor_of(TN_DTYPE(TN_CODE_FLOAT, 32, 2), SHAPE(1), NULL);
  assert_fails(tn_onnx_write_tensor(lanes, "", "m"), TN_UNSUPPORTED, "ONNX has no type");
  cr_assert_eq(count_files("."), 0);
}

Test(saving, a_failed_write_leaves_the_old_file_and_no_other) {
  tn_tensor *huge = view_of(floats(SHAPE(1024), NULL), SHAPE(1 << 20, 1024), (int64_t[]){0, 1}, 0);
  tn_tensor *large = floats(SHAPE(1 << 20), NULL);
  input("x", 0);
  output("y", constant(large));
  write_file("old", "old", 3);
  signal(SIGXFSZ, SIG_IGN);
  cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, RLIM_INFINITY}), 0);
  assert_fails(tn_onnx_write_tensor(large, "", "old"), TN_IO_ERROR, "old: File too large");
  assert_fails(tn_onnx_save(context, graph, "old", NULL), TN_IO_ERROR, "old: File too large");
  output("z", constant(huge));
  assert_fails(tn_onnx_save(context, graph, "old", NULL), TN_IO_ERROR,
               "external data: File too large");
  cr_assert_str_eq(read_file("old", NULL), "old");
  cr_assert_eq(count_files("."), 1);
}
