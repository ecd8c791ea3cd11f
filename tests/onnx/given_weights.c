// Weights that the caller hands over through find_weight.
#include "onnx/builder.h"

TestSuite(given_weights, .init = enter_scratch, .fini = leave_model);

typedef struct shelf {
  tn_tensor *w;
  int asked_for_w;
  int asked_for_others;
} shelf;

static tn_tensor *find_w(void *data, const char *name) {
  shelf *from = data;
  const bool is_w = strcmp(name, "w") == 0;
  from->asked_for_w += is_w;
  from->asked_for_others += !is_w;
  return is_w ? from->w : NULL;
}

static tn_status load_from(shelf *from) {
  const tn_onnx_options options = {.size = sizeof options, .data = from, .find_weight = find_w};
  return load_model(&options);
}

// Its file does not exist.
static void add_absent_w(int type, const char *shape) {
  add_text("initializer { name: 'w' data_type: %d dims: [%s] data_location: EXTERNAL", type, shape);
  add_text("external_data { key: 'location' value: 'absent' } }");
}

static void *memory_of(tn_tensor *tensor) {
  void *data = NULL;
  assert_ok(tn_tensor_map(tensor, TN_ACCESS_READ, &data));
  return data;
}

Test(given_weights, are_neither_read_nor_copied) {
  add_absent_w(FLOAT, "2");
  end_graph("w");
  save_model(17);
  shelf from = {floats(SHAPE(2), VALUES(1, 2)), 0, 0};
  assert_ok(load_from(&from));
  cr_assert_eq(memory_of(tn_graph_constant(graph, tn_graph_output_value(graph, 0))),
               memory_of(from.w));
  assert_floats(run_model(NULL, 0), 1, 2);
}

Test(given_weights, are_asked_for_once_and_only_if_they_are_needed_initialisers) {
  add_input("c", BOOL, "");
  add_absent_w(FLOAT, "2");
  add_floats("stored", "1", "10");
  add_floats("unread", "1", "0");
  add_nodes("k = Constant", ATTRIBUTE(value, "t { name: 'w' data_type: 1 float_data: 100 }"));
  begin_node("z = If c", "");
  begin_body("then_branch", "");
  end_body("w");
  begin_body("else_branch", "");
  end_body("w");
  end_node();
  add_nodes("y = Sum z w stored k", "");
  save_model(17);
  shelf from = {floats(SHAPE(2), VALUES(1, 2)), 0, 0};
  assert_ok(load_from(&from));
  cr_assert_eq(from.asked_for_w, 1);
  cr_assert_eq(from.asked_for_others, 1);
  assert_floats(run_model(TENSORS(tensor_of(TN_BOOL, 0, NULL, NULL))), 112, 114);
}

Test(given_weights, must_have_the_stated_type_and_shape) {
  add_absent_w(INT4, "1, 3");
  add_nodes("y = Cast w", A_INT(to, 1));
  save_model(21);
  assert_fails(load_from(&(shelf){.w = tensor_of(TN_INT4X2, SHAPE(1, 3), NULL)}),
               TN_INVALID_ARGUMENT,
               "'w': find_weight gave int4x2[1, 3], but the model states int4x2[1, 2]");
  assert_fails(load_from(&(shelf){.w = floats(SHAPE(1, 2), NULL)}), TN_INVALID_ARGUMENT,
               "gave float32[1, 2]");
  assert_fails(load_from(&(shelf){0}), TN_NOT_FOUND, "absent");
  assert_ok(load_from(&(shelf){.w = tensor_of(TN_INT4X2, SHAPE(1, 2), "\x21\x03")}));
  assert_floats(run_model(NULL, 0), 1, 2, 3);
}

Test(given_weights, may_be_strided) {
  add_input("x", FLOAT, "1 2 2");
  add_absent_w(INT64, "2");
  add_nodes("y = ReduceSum x w", "");
  save_model(17);
  tn_tensor *all = tensor_of(TN_INT64, SHAPE(3), (int64_t[]){1, 1, 2});
  tn_tensor *first = tensor_of(TN_INT64, SHAPE(1), (int64_t[]){0});
  tn_tensor *last = tensor_of(TN_INT64, SHAPE(1), (int64_t[]){3});
  tn_tensor *step = tensor_of(TN_INT64, SHAPE(1), (int64_t[]){2});
  assert_ok(
      load_from(&(shelf){.w = call_op("Slice", TENSORS(all, first, last, first, step), NO_ATTRS)}));
  assert_floats(run_model(TENSORS(floats(SHAPE(1, 2, 2), VALUES(1, 2, 3, 4)))), 10);
}
