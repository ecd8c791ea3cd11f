// Decomposed LayerNormalization and Gelu become those ops, and lookalikes do not.
#include "onnx/builder.h"

TestSuite(rewrites, .init = enter_scratch, .fini = leave_model);

#define SPREAD "p = Pow d two; v = ReduceMean p axes; e = Add v epsilon; s = Sqrt e; "
#define CENTRE "m = ReduceMean x axes; d = Sub x m; "

static tn_tensor *sample(void) {
  return floats(SHAPE(2, 2), VALUES(-1, 1, 0, 2));
}

static void make_with(const char *nodes, const char *shape) {
  static const char *const numbers[][2] = {{"half", "0.5"},
                                           {"one", "1"},
                                           {"two", "2"},
                                           {"three", "3"},
                                           {"epsilon", "3"},
                                           {"root2", "1.4142135"},
                                           {"by_root2", "0.70710678"},
                                           {"k", "0.7978846"},
                                           {"c", "0.044715"}};
  for (size_t i = 0; i < TN_COUNT(numbers); i++) {
    add_floats(numbers[i][0], "", numbers[i][1]);
  }
  add_floats("scale", "2", "2, 4");
  add_floats("bias", "2", "10, 20");
  add_floats("by_row", "2, 1", "2, 4");
  add_ints("axes", "1", "-1");
  add_ints("rows", "1", "0");
  add_input("x", FLOAT, shape);
  add_nodes(nodes, "");
  make_model(18);
}

static const char *ops_after(const char *nodes) {
  make_with(nodes, "n 2");
  return ops_of_model(TENSORS(sample()));
}

Test(rewrites, layer_normalization_takes_its_scale_bias_and_epsilon) {
  cr_assert_str_eq(ops_after(CENTRE SPREAD "n = Div d s; g = Mul n scale; y = Add bias g"),
                   "LayerNormalization");
  assert_near(run_model(TENSORS(sample())), 9, 22, 9, 22);
}

Test(rewrites, layer_normalization_needs_no_weights) {
  cr_assert_str_eq(ops_after(CENTRE "p = Mul d d; v = ReduceMean p axes; e = Add epsilon v; "
                                    "s = Sqrt e; r = Reciprocal s; y = Mul d r"),
                   "LayerNormalization");
  assert_near(run_model(TENSORS(sample())), -0.5F, 0.5F, -0.5F, 0.5F);
}

Test(rewrites, a_scale_over_other_axes_stays_outside) {
  cr_assert_str_eq(ops_after(CENTRE SPREAD "n = Div d s; y = Mul n by_row"),
                   "LayerNormalization Mul");
  assert_near(run_model(TENSORS(sample())), -1, 1, -2, 2);
}

Test(rewrites, a_scale_or_a_bias_may_widen_the_result) {
  make_with(CENTRE SPREAD "n = Div d s; g = Mul n scale; y = Add g bias", NULL);
  tn_tensor *result = run_model(TENSORS(floats(SHAPE(2, 1), VALUES(3, 4))));
  assert_shape(result, 2, 2);
  assert_near(result, 10, 20, 10, 20);
}

static tn_status clear(const tn_call *call) {
  memset(call->inputs[0]->data, 0, (size_t)call->inputs[0]->count * sizeof(float));
  return TN_OK;
}

Test(rewrites, no_read_moves_across_a_write) {
  const tn_op_def op =
      TN_OP(.name = "Clear", TN_INPUTS(TN_PORT(.name = "x", .flags = TN_PORT_WRITE)));
  const tn_kernel_def kernel = TN_KERNEL(.op = "Clear", .backend = "reference", .run = clear);
  assert_ok(tn_register_op(runtime, &op, NULL, NULL));
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
  make_with(CENTRE "_ = Clear x; " SPREAD "y = Div d s", "n 2");
  assert_near(run_model(TENSORS(sample())), -0.5F, 0.5F, -0.5F, 0.5F);
  make_with("h = Mul x half; r = Div x root2; _ = Clear x; e = Erf r; g = Add e one; y = Mul h g",
            "n 2");
  assert_near(run_model(TENSORS(sample())), -0.158655F, 0.841345F, 0, 1.9545F);
}

Test(rewrites, a_step_that_others_read_is_kept) {
  cr_assert_str_eq(ops_after(CENTRE SPREAD "n = Div d s; y = Add n m"),
                   "ReduceMean LayerNormalization Add");
  assert_near(run_model(TENSORS(sample())), -0.5F, 0.5F, 0.5F, 1.5F);
}

Test(rewrites, the_middle_axis_after_a_gemm_of_a_stack_is_not_taken_for_the_last) {
  add_floats("identity", "2, 2", "1, 0, 0, 1");
  add_floats("two", "", "2");
  add_floats("epsilon", "", "3");
  add_ints("axes", "1", "1");
  add_input("stack", FLOAT, "1 2 2");
  add_nodes("x = Gemm stack identity; " CENTRE SPREAD "y = Div d s", "");
  make_model(29);
  assert_near(run_model(TENSORS(floats(SHAPE(1, 2, 2), VALUES(-1, 0, 1, 2)))), -0.5F, -0.5F, 0.5F,
              0.5F);
}

Test(rewrites, lookalikes_of_layer_normalization_are_left_alone) {
  static const char *const lookalikes[] = {
      "m = ReduceMean x rows; d = Sub x m; " SPREAD "y = Div d s",
      "m = ReduceMean x axes; d = Sub m x; " SPREAD "y = Div d s", CENTRE SPREAD "y = Div x s",
      CENTRE "p = Pow d three; v = ReduceMean p axes; e = Add v epsilon; s = Sqrt e; y = Div d s"};
  for (size_t i = 0; i < TN_COUNT(lookalikes); i++) {
    cr_assert_null(strstr(ops_after(lookalikes[i]), "LayerNormalization"), "%s", lookalikes[i]);
  }
}

Test(rewrites, gelu_is_found_however_its_product_is_grouped) {
  static const char *const forms[] = {
      "t = Div x root2; e = Erf t; g = Add e one; p = Mul x g; y = Mul p half",
      "t = Mul by_root2 x; e = Erf t; g = Add one e; p = Mul half x; y = Mul p g",
      "t = Div x root2; e = Erf t; g = Add e one; p = Mul g half; y = Mul x p",
      "t = Div x root2; e = Erf t; g = Add e one; p = Mul x g; y = Div p two"};
  for (size_t i = 0; i < TN_COUNT(forms); i++) {
    cr_assert_str_eq(ops_after(forms[i]), "Gelu", "%s", forms[i]);
    assert_near(run_model(TENSORS(sample())), -0.158655F, 0.841345F, 0, 1.954500F);
  }
}

#define TANH_REST "a = Add x u; t = Mul a k; h = Tanh t; g = Add h one; p = Mul x half; y = Mul p g"

Test(rewrites, the_tanh_form_of_gelu_stays_approximate) {
  static const char *const forms[] = {"q = Pow x three; u = Mul q c; " TANH_REST,
                                      "q = Mul x x; r = Mul x q; u = Mul c r; " TANH_REST};
  for (size_t i = 0; i < TN_COUNT(forms); i++) {
    cr_assert_str_eq(ops_after(forms[i]), "Gelu", "%s", forms[i]);
    assert_near(run_model(TENSORS(sample())), -0.158808F, 0.841192F, 0, 1.954598F);
  }
}

Test(rewrites, lookalikes_of_gelu_are_left_alone) {
  static const char *const lookalikes[] = {
      "t = Div x two; e = Erf t; g = Add e one; p = Mul x g; y = Mul p half",
      "t = Div root2 x; e = Erf t; g = Add e one; p = Mul x g; y = Mul p half",
      "t = Div x root2; e = Erf t; g = Add e two; p = Mul x g; y = Mul p half",
      "t = Div x root2; e = Erf t; g = Add e one; p = Mul t g; y = Mul p half",
      "t = Div x root2; e = Erf t; g = Add e one; y = Mul x g",
      ("q = Pow x two; u = Mul q c; " TANH_REST)};
  for (size_t i = 0; i < TN_COUNT(lookalikes); i++) {
    cr_assert_null(strstr(ops_after(lookalikes[i]), "Gelu"), "%s", lookalikes[i]);
  }
}
