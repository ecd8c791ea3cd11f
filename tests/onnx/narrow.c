// 8-bit floats and 4-bit integers, as files store them. tests/models/precision.py compares what
// ops make of them.
#include "onnx/builder.h"
#include "onnx/counted.h"

#include <unistd.h>

TestSuite(narrow, .init = enter_scratch, .fini = leave_model);

static tn_status read_pb(const char *text, tn_tensor **out_tensor) {
  add_text("%s", text);
  save_message("TensorProto", "tensor.pb");
  return tn_onnx_read_tensor(context, "tensor.pb", out_tensor);
}

#define EXTERNAL " data_location: EXTERNAL external_data { key: 'location' value: 'data' }"

Test(narrow, each_row_of_a_4_bit_tensor_starts_a_byte) {
  static const struct {
    const char *text;
    tn_dtype dtype;
    const char *bytes;
  } cases[] = {
      {"data_type: 17 dims: 2 int32_data: [56, 192]", TN_FLOAT8_E4M3FN, "\x38\xc0"},
      {"data_type: 18 raw_data: 'a'", TN_FLOAT8_E4M3FNUZ, "a"},
      {"data_type: 19 dims: 5" EXTERNAL, TN_FLOAT8_E5M2, "\x21\x43\x65\x87\xf9"},
      {"data_type: 20 int32_data: 1", TN_FLOAT8_E5M2FNUZ, "\1"},
      {"data_type: 24 int32_data: 127", TN_FLOAT8_E8M0FNU, "\x7f"},
      {"data_type: 21 raw_data: '\\xf7'", TN_UINT4X2, "\x07"},
      {"data_type: 22 dims: [2, 2] int32_data: [33, 243]", TN_INT4X2, "\x21\xf3"},
      {"data_type: 22 dims: [2, 3] int32_data: [33, 67, 101]", TN_INT4X2, "\x21\x03\x54\x06"},
      {"data_type: 21 dims: [3, 1] raw_data: '\\x21\\x03'", TN_UINT4X2, "\1\2\3"},
      {"data_type: 21 dims: [3, 3]" EXTERNAL, TN_UINT4X2, "\x21\x03\x54\x06\x87\x09"},
      {"data_type: 22 dims: [0, 3]", TN_INT4X2, ""},
  };
  write_file("data", "\x21\x43\x65\x87\xf9", 5);
  for (size_t i = 0; i < TN_COUNT(cases); i++) {
    tn_tensor *tensor = NULL;
    char bytes[8] = "";
    assert_ok(read_pb(cases[i].text, &tensor));
    cr_assert_eq(tn_tensor_describe(tensor)->dtype, cases[i].dtype, "%s", cases[i].text);
    assert_ok(tn_tensor_read(tensor, bytes, strlen(cases[i].bytes)));
    cr_assert_str_eq(bytes, cases[i].bytes, "%s", cases[i].text);
  }
  assert_fails(read_pb("data_type: 22 dims: 5 raw_data: 'ab'", &(tn_tensor *){NULL}),
               TN_INVALID_ARGUMENT, "fewer values than the 5");
}

Test(narrow, numpy_has_no_such_types) {
  assert_fails(tn_onnx_write_npy(tensor_of(TN_INT4X2, SHAPE(1), NULL), "x.npy"), TN_UNSUPPORTED,
               "no type for int4x2: convert it with Cast");
  cr_assert_eq(count_files("."), 0);
}

Test(narrow, an_empty_tensor_whose_sizes_would_overflow_is_not_written) {
  tn_tensor *empty[] = {tensor_of(TN_UINT4X2, SHAPE(0, INT64_C(1) << 62), NULL),
                        tensor_of(TN_INT4X2, SHAPE(0, INT64_MAX, 1), NULL)};
  for (size_t i = 0; i < TN_COUNT(empty); i++) {
    assert_fails(tn_onnx_write_tensor(empty[i], "x", "x.pb"), TN_UNSUPPORTED, "too long for ONNX");
  }
  cr_assert_eq(count_files("."), 0);
  assert_ok(tn_onnx_write_tensor(tensor_of(TN_INT4X2, SHAPE(0, 3), NULL), "x", "x.pb"));
}

Test(narrow, a_4_bit_port_counts_pairs) {
  add_input("x", INT4, "rows 3");
  add_nodes("y = Cast x", A_INT(to, 1));
  make_model(21);
  cr_assert_eq(tn_graph_input(graph, 0)->shape[1], 2);
  assert_floats(run_model(TENSORS(tensor_of(TN_INT4X2, SHAPE(1, 2), "\xf1\x03"))), 1, -1, 3);
}

static tn_status load_with_x(const char *shape, const char *nodes, const char *fields) {
  add_input("x", UINT4, shape);
  add_nodes(nodes, fields);
  save_model(21);
  return load_model(NULL);
}

Test(narrow, what_could_take_a_pair_for_a_value_is_refused) {
  assert_fails(load_with_x("2 columns", "y = Cast x", A_INT(to, 1)), TN_UNSUPPORTED,
               "a 4-bit input whose last size is not fixed (at 'x')");
  assert_fails(load_with_x("2", "y = Add x x", ""), TN_UNSUPPORTED, "4-bit values in Add");
  assert_fails(load_with_x("2", "y = Scan x",
                           A_INT(num_scan_inputs, 1)
                               ATTRIBUTE(body, "g { input { name: 'a' } output { name: 'a' } }")),
               TN_UNSUPPORTED, "4-bit values in Scan");
  add_text("sparse_initializer { dims: 2 indices { data_type: 7 dims: 0 }");
  add_text("values { name: 'y' data_type: 22 dims: 0 } }");
  save_model(21);
  assert_fails(load_model(NULL), TN_UNSUPPORTED, "a sparse tensor of 4-bit values");
}

Test(narrow, a_plugins_op_gets_pairs_only_if_it_names_their_type) {
  const tn_op_def ops[] = {
      TN_OP(.name = "acme.Any", TN_INPUTS(TN_PORT(.name = "X")), TN_OUTPUTS(TN_PORT(.name = "Y"))),
      TN_OP(.name = "acme.Pairs", TN_INPUTS(TN_PORT(.name = "X", .types = TN_TYPES(TN_UINT4X2))),
            TN_OUTPUTS(TN_PORT(.name = "Y")))};
  assert_ok(tn_register_op(runtime, &ops[0], NULL, NULL));
  assert_ok(tn_register_op(runtime, &ops[1], NULL, NULL));
  assert_fails(load_with_x("2", "y = Any x", "domain: 'acme'"), TN_UNSUPPORTED,
               "4-bit values in acme.Any");
  assert_ok(load_with_x("2", "y = Pairs x", "domain: 'acme'"));
}

enum { SIDE = 1024 };

// The bytes that the graph of x * dequantised weights keeps, once it is planned.
static size_t bytes_kept(int type, int columns, size_t weight_bytes) {
  add_input("x", FLOAT, NULL);
  add_floats("scale", "", "0.5");
  add_text("initializer { name: 'w' data_type: %d dims: [%d, %d]" EXTERNAL "}", type, SIDE,
           columns);
  add_nodes("real = DequantizeLinear w scale; y = MatMul x real", "");
  save_model(21);
  write_file("data", "", 0);
  cr_assert_eq(truncate("data", (off_t)weight_bytes), 0);

  tn_runtime *counted = counted_runtime();
  tn_context *own = NULL;
  tn_graph *loaded = NULL;
  tn_tensor *x = NULL;
  tn_list *nodes = NULL;
  assert_ok(tn_context_create(counted, &own));
  assert_ok(tn_tensor_create(own, TN_FLOAT32, SHAPE(1, SIDE), NULL, &x));
  const size_t before = counts.live_bytes;
  assert_ok(tn_onnx_load(counted, "model.onnx", NULL, &loaded));
  assert_ok(tn_graph_explain(own, loaded, &x, 1, &nodes));
  const size_t kept = counts.live_bytes - before;
  cr_assert_neq(((const tn_node_info *)tn_list_at(nodes, 0))->placement, TN_PLACED_FOLDED);
  tn_list_release(nodes);
  tn_tensor_release(x);
  tn_graph_release(loaded);
  tn_context_release(own);
  tn_runtime_release(counted);
  return kept;
}

Test(narrow, quantised_weights_stay_quantised) {
  const size_t count = (size_t)SIDE * SIDE;
  const size_t slack = count / 4;
  cr_assert_lt(bytes_kept(INT8, SIDE, count), count + slack);
  cr_assert_lt(bytes_kept(FLOAT8_E4M3FN, SIDE, count), count + slack);
  cr_assert_lt(bytes_kept(INT4, SIDE, count / 2), count / 2 + slack);
  cr_assert_lt(bytes_kept(INT4, SIDE - 1, count / 2), count / 2 + slack);
}
