// Each opset's spelling of an op keeps its meaning.
#include "onnx/builder.h"

#include <float.h>
#include <math.h>

TestSuite(opsets, .init = enter_scratch, .fini = leave_model);

static tn_tensor *six(void) {
  return floats(SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6));
}

static tn_tensor *apply(int opset, const char *nodes, const char *attrs, tn_tensor *x) {
  add_input("x", FLOAT, NULL);
  add_nodes(nodes, attrs);
  make_model(opset);
  return run_model(TENSORS(x));
}

Test(opsets, attributes_that_became_inputs_still_apply) {
  assert_floats(apply(9, "y = Clip x", A_FLOAT(min, 2) A_FLOAT(max, 5), six()), 2, 2, 3, 4, 5, 5);
  assert_floats(apply(10, "y = Pad x", A_INTS(pads, 0, 1, 0, 0) A_FLOAT(value, 9), six()), 9, 1, 2,
                3, 9, 4, 5, 6);
  assert_floats(apply(12, "y = ReduceSum x", A_INTS(axes, 1), six()), 6, 15);
  assert_floats(apply(17, "y = ReduceMax x", A_INTS(axes, 0), six()), 4, 5, 6);
  assert_floats(apply(9, "y = Slice x", A_INTS(starts, 1) A_INTS(ends, 3) A_INTS(axes, 1), six()),
                2, 3, 5, 6);
  assert_floats(apply(11, "a y = Split x", A_INT(axis, 1) A_INTS(split, 2, 1), six()), 3, 6);
  assert_floats(apply(9, "y i = TopK x", A_INT(k, 1), six()), 3, 6);
  assert_shape(apply(11, "y = Unsqueeze x", A_INTS(axes, 0, 3), six()), 1, 2, 3, 1);
  assert_shape(apply(11, "y = Squeeze x", A_INTS(axes, 2), floats(SHAPE(1, 2, 1), NULL)), 1, 2);
}

Test(opsets, an_old_attribute_in_a_new_opset_is_an_error) {
  add_input("x", FLOAT, NULL);
  add_nodes("y = ReduceSum x", A_INTS(axes, 1));
  save_model(13);
  assert_fails(load_model(NULL), TN_INVALID_ARGUMENT, "unknown attribute 'axes'");
}

Test(opsets, the_old_clip_bounds_infinities) {
  assert_floats(apply(7, "y = Clip x", A_FLOAT(min, 0), floats(SHAPE(2), VALUES(-1, INFINITY))), 0,
                FLT_MAX);
}

Test(opsets, the_old_clip_takes_the_type_of_its_input) {
  add_input("x", FLOAT, NULL);
  add_nodes("wide = Cast x", A_INT(to, 11));
  add_nodes("positive = Relu wide; clipped = Clip positive", A_FLOAT(max, 2));
  add_nodes("y = Cast clipped", A_INT(to, 1));
  make_model(10);
  assert_floats(run_model(TENSORS(six())), 1, 2, 2, 2, 2, 2);
}

Test(opsets, split_without_sizes_follows_its_outputs) {
  assert_floats(apply(13, "a y b = Split x", A_INT(axis, 1), six()), 2, 5);
}

Test(opsets, the_old_softmax_spans_all_later_axes) {
  tn_tensor *x = floats(SHAPE(1, 2, 2), NULL);
  tn_tensor *y = apply(12, "y = Softmax x", "", x);
  assert_shape(y, 1, 2, 2);
  assert_floats(y, 0.25F, 0.25F, 0.25F, 0.25F);
  assert_floats(apply(13, "y = Softmax x", A_INT(axis, 1), x), 0.5F, 0.5F, 0.5F, 0.5F);
}

Test(opsets, the_old_softmax_on_the_last_axis_stays_one_node) {
  add_input("x", FLOAT, "rows 3");
  add_ints("first", "1", "0");
  add_ints("rest", "2", "1, 3");
  add_nodes("shape = Shape x; rows = Gather shape first; to = Concat rows rest", A_INT(axis, 0));
  add_nodes("deep = Reshape x to; y = Softmax deep", A_INT(axis, 2));
  make_model(11);
  cr_assert_str_eq(ops_of_model(TENSORS(six())), "Reshape Softmax");
}

Test(opsets, upsample_and_the_first_resize_repeat_pixels) {
  tn_tensor *x = floats(SHAPE(1, 2), VALUES(1, 2));
  assert_floats(apply(7, "y = Upsample x", A_FLOATS(scales, 1, 2.5), x), 1, 1, 1, 2, 2);
  add_floats("s", "2", "1, 2");
  assert_floats(apply(9, "y = Upsample x s", A_TEXT(mode, "linear"), x), 1, 1.5F, 2, 2);
  add_floats("s", "2", "2, 0.6");
  assert_floats(apply(10, "y = Resize x s", "", floats(SHAPE(1, 4), VALUES(1, 2, 3, 4))), 1, 3, 1,
                3);
}

Test(opsets, an_empty_tensor_leaves_a_resize_input_out) {
  add_floats("none", "0", "");
  add_ints("sizes", "1", "4");
  assert_floats(apply(11, "y = Resize x none none sizes", "", floats(SHAPE(2), VALUES(1, 2))), 1, 1,
                2, 2);
}

Test(opsets, the_old_dropout_has_a_mask_of_its_own_type) {
  assert_floats(apply(7, "y mask = Dropout x", A_FLOAT(ratio, 0.3), six()), 1, 2, 3, 4, 5, 6);
  assert_floats(apply(7, "kept y = Dropout x", "", six()), 1, 1, 1, 1, 1, 1);
}

Test(opsets, batch_normalization_that_is_not_spatial_has_statistics_per_element) {
  add_floats("one", "1, 2", "1, 1");
  add_floats("mean", "1, 2", "10, 20");
  tn_tensor *y = apply(7, "y = BatchNormalization x one one mean one",
                       A_INT(spatial, 0) A_FLOAT(epsilon, 0), floats(SHAPE(1, 1, 2), NULL));
  assert_shape(y, 1, 1, 2);
  assert_floats(y, -9, -19);
}

Test(opsets, an_opset_before_7_works_where_the_definition_is_the_same) {
  assert_floats(apply(6, "y = Neg x", "", floats(SHAPE(1), VALUES(1))), -1);
  add_input("x", FLOAT, NULL);
  add_nodes("y = Add x x", "");
  save_model(6);
  assert_fails(load_model(NULL), TN_UNSUPPORTED, "Add as opset 6 defines it");
}

Test(opsets, gather_nd_is_written_with_standard_ops) {
  add_ints("at", "2, 2", "1, -1, 0, 1");
  assert_floats(apply(20, "y = GatherND x at", "", six()), 6, 2);
  add_ints("at", "1, 1", "1");
  assert_floats(apply(20, "y = GatherND x at", "", six()), 4, 5, 6);

  add_input("x", FLOAT, NULL);
  add_ints("at", "1, 2", "0, 3");
  add_nodes("y = GatherND x at", "");
  make_model(20);
  assert_fails(tn_graph_run(context, graph, TENSORS(six()), &(tn_tensor *){NULL}, 1),
               TN_INVALID_ARGUMENT, "Gather");
}

Test(opsets, cast_like_becomes_cast) {
  add_ints("two", "", "2");
  assert_floats(apply(20, "y = CastLike two x", "", six()), 2);
}
