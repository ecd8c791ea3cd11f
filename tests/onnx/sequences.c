// Sequences and optionals whose length is known while loading leave no op behind.
#include "onnx/builder.h"

TestSuite(sequences, .init = enter_scratch, .fini = leave_model);

static tn_tensor *result_of(const char *shape, const char *nodes) {
  add_input("x", FLOAT, shape);
  add_ints("first", "", "0");
  add_ints("last", "", "-1");
  add_ints("two", "", "2");
  add_nodes(nodes, strstr(nodes, "ConcatFrom") ? A_INT(axis, 0) : "");
  make_model(18);
  return run_model(TENSORS(floats(SHAPE(3), VALUES(1, 2, 3))));
}

Test(sequences, items_are_inserted_erased_and_joined) {
  assert_near(result_of("3", "n = Neg x; a = SequenceConstruct x x; b = SequenceInsert a n first; "
                             "c = SequenceErase b; y = ConcatFromSequence c"),
              -1, -2, -3, 1, 2, 3);
}

Test(sequences, a_tensor_is_split_whether_or_not_its_size_is_known) {
  for (int i = 0; i < 2; i++) {
    assert_near(result_of(i ? "3" : "n", "s = SplitToSequence x two; y = SequenceAt s last"), 3);
    assert_near(
        result_of(i ? "3" : "n",
                  "s = SplitToSequence x; n = SequenceLength s; k = Sub n two; y = SequenceAt s k"),
        2);
  }
}

Test(sequences, a_run_may_pick_a_part) {
  add_input("x", FLOAT, "3");
  add_input("at", INT64, "");
  add_ints("one", "", "1");
  add_nodes("s = SplitToSequence x one", A_INT(keepdims, 0));
  add_nodes("y = SequenceAt s at", "");
  make_model(18);
  tn_tensor *y = run_model(
      TENSORS(floats(SHAPE(3), VALUES(1, 2, 3)), tensor_of(TN_INT64, 0, NULL, &(int64_t){1})));
  assert_near(y, 2);
  cr_assert_eq(tn_tensor_describe(y)->rank, 0);
}

Test(sequences, an_optional_gives_its_element) {
  assert_near(result_of("3", "o = Optional x; has = OptionalHasElement o; e = OptionalGetElement "
                             "o; n = Neg e; y = Where has n x"),
              -1, -2, -3);
}

Test(sequences, a_position_out_of_range_is_refused) {
  add_input("x", FLOAT, "3");
  add_ints("two", "", "2");
  add_nodes("s = SequenceConstruct x x; y = SequenceAt s two", "");
  save_model(18);
  assert_fails(load_model(NULL), TN_INVALID_ARGUMENT, "position");
}
