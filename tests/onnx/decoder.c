// A decoder, as an exporter spells it out: its rewrites, and its cache as variables.
#include "onnx/builder.h"

#include <tenon/variables.h>

TestSuite(decoder, .init = enter_scratch, .fini = leave_model);

Test(decoder, rms_normalization_is_recognised) {
  add_input("x", FLOAT, "n 2");
  add_floats("two", "", "2");
  add_floats("epsilon", "", "3.5");
  add_floats("scale", "2", "4, 8");
  add_ints("axes", "1", "-1");
  add_nodes("p = Pow x two; v = ReduceMean p axes; e = Add v epsilon; s = Sqrt e; r = Reciprocal "
            "s; n = Mul x r; y = Mul scale n",
            "");
  make_model(18);
  tn_tensor *x = floats(SHAPE(1, 2), VALUES(3, 4));
  cr_assert_str_eq(ops_of_model(TENSORS(x)), "RMSNormalization");
  assert_near(run_model(TENSORS(x)), 3, 8);
}

static void make_rotation(const char *halves) {
  add_input("x", FLOAT, "1 1 1 2");
  add_input("a", FLOAT, "n 1 1");
  add_input("b", FLOAT, "1 1 1");
  const char *const lists[][2] = {{"zero", "0"}, {"one", "1"}, {"two", "2"}, {"last", "-1"}};
  for (size_t i = 0; i < TN_COUNT(lists); i++) {
    add_ints(lists[i][0], "1", lists[i][1]);
  }
  add_nodes(halves, A_INT(axis, -1));
  add_nodes(
      "c = Cos angles; s = Sin angles; cos = Unsqueeze c one; sin = Unsqueeze s one; low = Slice x "
      "zero one last; high = Slice x one two last; minus = Neg high; turned = Concat minus low",
      A_INT(axis, -1));
  add_nodes("along = Mul x cos; across = Mul turned sin; y = Add along across", "");
  make_model(18);
}

Test(decoder, a_rotation_is_recognised_only_if_both_halves_turn_alike) {
  tn_tensor *inputs[] = {floats(SHAPE(1, 1, 1, 2), VALUES(3, 4)),
                         floats(SHAPE(1, 1, 1), VALUES(1.5707964F)), floats(SHAPE(1, 1, 1), NULL)};
  make_rotation("angles = Concat a a");
  assert_contains(ops_of_model(inputs, 3), "RotaryEmbedding");
  assert_near(run_model(inputs, 3), -4, 3);
  assert_near(run_model(TENSORS(inputs[0], floats(SHAPE(2, 1, 1), NULL), inputs[2])), 3, 4, 3, 4);
  make_rotation("angles = Concat a b");
  assert_near(run_model(inputs, 3), -4, 4);
}

// All scores are 0, so it gives the mean of the tokens so far.
static void save_decoder(void) {
  add_input("inputs_embeds", FLOAT, "batch steps 1");
  add_ints("one", "1", "1");
  add_nodes("v = Unsqueeze inputs_embeds one; k = Sub v v", "");
  save_cached_attention();
}

static tn_status hear(tn_variables *variables, float token, tn_tensor **out_mean) {
  tn_tensor *inputs[4] = {floats(SHAPE(1, 1, 1), &token)};
  tn_tensor *outputs[4] = {NULL};
  const tn_status status = tn_variables_run(context, variables, inputs, 4, outputs, 4);
  *out_mean = outputs[0];
  return status;
}

Test(decoder, its_cache_has_the_capacity_and_one_plan_for_all_later_tokens) {
  tn_variables *variables = NULL;
  tn_tensor *mean = NULL;
  save_decoder();
  assert_ok(load_model(&(tn_onnx_options){.size = sizeof(tn_onnx_options), .cache_capacity = 5}));
  assert_ok(tn_variables_create(context, graph, &variables));
  const uint64_t plans = counters().plans;
  for (int token = 0; token < 5; token++) {
    assert_ok(hear(variables, (float)token * 2, &mean));
    assert_near(mean, (float)token);
  }
  cr_assert_eq(counters().plans, plans + 2);
  assert_fails(hear(variables, 1, &mean), TN_INVALID_ARGUMENT, "the cache is full");
  tn_variables_release(variables);
}

Test(decoder, another_model_has_no_cache_to_open) {
  add_input("x", FLOAT, "1");
  add_nodes("y = Neg x", "");
  save_model(18);
  assert_fails(load_model(&(tn_onnx_options){.size = sizeof(tn_onnx_options), .cache_capacity = 5}),
               TN_INVALID_ARGUMENT, "it has no cache");
}
