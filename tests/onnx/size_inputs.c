// The inputs that TN_ONNX_FIND_SIZES flags.
#include "onnx/builder.h"

TestSuite(size_inputs, .init = enter_scratch, .fini = leave_model);

Test(size_inputs, are_the_short_ones_that_shapes_follow_from) {
  add_input("x", FLOAT, "6");
  add_input("rows", INT64, "1");
  add_input("index", INT64, "1");
  add_ints("rest", "1", "-1");
  add_nodes("shape = Concat rows rest", A_INT(axis, 0));
  add_nodes("matrix = Reshape x shape", "");
  add_nodes("y = Gather matrix index", "");
  save_model(17);
  assert_ok(load_model(&(tn_onnx_options){sizeof(tn_onnx_options), .flags = TN_ONNX_FIND_SIZES}));
  cr_assert_eq(tn_graph_input(graph, 0)->flags, 0);
  cr_assert_eq(tn_graph_input(graph, 1)->flags, TN_GRAPH_PORT_SIZES);
  cr_assert_eq(tn_graph_input(graph, 2)->flags, 0);
}
