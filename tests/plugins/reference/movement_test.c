// The reference's views, and its ops that move, make or find elements.
#include "values.h"

TestSuite(movement, .init = start_reference, .fini = stop);

static uint64_t storage_of(tn_tensor *tensor) {
  tn_tensor_state state = {.size = sizeof state};
  assert_ok(tn_tensor_get_state(tensor, &state));
  return state.storage;
}

Test(movement, views_of_views_share_their_storage) {
  tn_tensor *x = counting(SHAPE(2, 3));
  tn_tensor *y = call_op("Transpose", TENSORS(x), NO_ATTRS);
  y = call_op("Slice", TENSORS(y, I64(-1), I64(0), I64(0), I64(-1)), NO_ATTRS);
  y = call_op("Unsqueeze", TENSORS(y, I64(-1)), NO_ATTRS);
  y = call_op("Expand", TENSORS(y, I64(2)), NO_ATTRS);
  assert_is(y, SHAPE(2, 2, 2), NUMBERS(2, 2, 5, 5, 1, 1, 4, 4));
  cr_assert_eq(storage_of(y), storage_of(x));
  assert_vector(call_op("Reshape", TENSORS(y, I64(-1)), NO_ATTRS), 2, 2, 5, 5, 1, 1, 4, 4);
}

Test(movement, slices_clamp_extreme_bounds_and_steps) {
  tn_tensor *x = counting(SHAPE(3));
  assert_vector(
      call_op("Slice", TENSORS(x, I64(INT64_MAX), I64(INT64_MIN), NULL, I64(-1)), NO_ATTRS), 2, 1,
      0);
  assert_vector(
      call_op("Slice", TENSORS(x, I64(-1), I64(INT64_MIN), NULL, I64(INT64_MIN)), NO_ATTRS), 2);
  assert_is(call_op("Slice", TENSORS(x, I64(1000), I64(1000)), NO_ATTRS), SHAPE(0), NOTHING);
  assert_refused("step for axis 0 is 0", "Slice", TENSORS(x, I64(0), I64(1), NULL, I64(0)),
                 NO_ATTRS);
}

Test(movement, an_uneven_split_shortens_the_last_part) {
  tn_tensor *parts[2] = {NULL};
  assert_ok(tn_call_by_name(context, "Split", TENSORS(counting(SHAPE(3))),
                            ATTRS(TN_INT_ATTR("num_outputs", 2)), parts, 2));
  assert_vector(parts[0], 0, 1);
  assert_vector(parts[1], 2);
  assert_refused("add up to 3", "Split", TENSORS(counting(SHAPE(3)), I64(2)), NO_ATTRS);
}

Test(movement, reshape_reads_zero_and_minus_one) {
  assert_is(call_op("Reshape", TENSORS(counting(SHAPE(2, 1, 1)), I64(0, -1)), NO_ATTRS),
            SHAPE(2, 1), NUMBERS(0, 1));
  assert_is(call_op("Reshape", TENSORS(counting(SHAPE(2, 0)), I64(0, 5)),
                    ATTRS(TN_INT_ATTR("allowzero", 1))),
            SHAPE(0, 5), NOTHING);
  assert_refused("more than one -1", "Reshape", TENSORS(F32(1), I64(-1, -1)), NO_ATTRS);
  assert_refused("cannot reshape 0", "Reshape", TENSORS(counting(SHAPE(0)), I64(0, -1)), NO_ATTRS);
}

Test(movement, sizes_that_overflow_are_refused) {
  tn_tensor *x = F32(1, 2);
  tn_tensor *y = NULL;
  assert_refused("overflows", "Reshape", TENSORS(x, I64(INT64_MAX, INT64_MAX, 2)), NO_ATTRS);
  assert_refused("overflows", "Tile", TENSORS(x, I64(INT64_MAX)), NO_ATTRS);
  assert_refused("overflows", "Pad", TENSORS(x, I64(INT64_MAX, 1)), NO_ATTRS);
  assert_refused("overflows", "Range", TENSORS(I64(INT64_MIN), I64(INT64_MAX), I64(1)), NO_ATTRS);
  cr_assert_neq(
      tn_call_by_name(context, "Expand", TENSORS(x, I64(1LL << 40, 1LL << 40, 2)), NO_ATTRS, &y, 1),
      TN_OK);
}

Test(movement, an_index_out_of_range_is_an_error) {
  tn_tensor *x = F32(1, 2, 3);
  assert_vector(call_op("Gather", TENSORS(x, I64(-3, 2)), NO_ATTRS), 1, 3);
  assert_refused("index 3 is out of range", "Gather", TENSORS(x, I64(3)), NO_ATTRS);
  assert_refused("index -4 is out of range", "GatherElements", TENSORS(x, I64(-4)), NO_ATTRS);
  assert_refused("out of range", "ScatterND",
                 TENSORS(x, I64(INT64_MIN), typed(TN_FLOAT32, SCALAR, NUMBERS(1))), NO_ATTRS);
}

Test(movement, a_scattered_mean_counts_the_data_once_and_rounds_down) {
  tn_tensor *indices = typed(TN_INT32, SHAPE(2, 1), NUMBERS(0, 0));
  assert_vector(call_op("ScatterND", TENSORS(I64(-1, 5), indices, I64(-2, -4)),
                        ATTRS(TN_STRING_ATTR("reduction", "mean"))),
                -3, 5);
}

Test(movement, padding_may_be_longer_than_the_axis_or_negative) {
  tn_tensor *x = F32(1, 2, 3);
  assert_vector(call_op("Pad", TENSORS(x, I64(5, 0)), ATTRS(TN_STRING_ATTR("mode", "reflect"))), 2,
                1, 2, 3, 2, 1, 2, 3);
  assert_vector(call_op("Pad", TENSORS(x, I64(4, 1)), ATTRS(TN_STRING_ATTR("mode", "wrap"))), 3, 1,
                2, 3, 1, 2, 3, 1);
  assert_vector(call_op("Pad", TENSORS(x, I64(-1, 2)), ATTRS(TN_STRING_ATTR("mode", "edge"))), 2, 3,
                3, 3);
  assert_vector(call_op("Pad", TENSORS(counting(SHAPE(0)), I64(1, 1), F32(9)), NO_ATTRS), 9, 9);
  assert_refused("no elements to pad with", "Pad", TENSORS(counting(SHAPE(0)), I64(1, 1)),
                 ATTRS(TN_STRING_ATTR("mode", "edge")));
}

Test(movement, trilu_takes_any_diagonal) {
  tn_tensor *x = floats(SHAPE(2, 2), VALUES(1, 2, 3, 4));
  assert_floats(call_op("Trilu", TENSORS(x, I64(INT64_MAX)), NO_ATTRS), 0, 0, 0, 0);
  assert_floats(call_op("Trilu", TENSORS(x, I64(INT64_MIN)), NO_ATTRS), 1, 2, 3, 4);
  assert_floats(call_op("Trilu", TENSORS(x, I64(-1)), ATTRS(TN_INT_ATTR("upper", 0))), 0, 0, 3, 0);
}

Test(movement, range_spans_all_of_int64_and_refuses_what_never_ends) {
  tn_tensor *y =
      call_op("Range", TENSORS(I64(INT64_MIN), I64(INT64_MAX), I64(INT64_MAX)), NO_ATTRS);
  cr_assert_eq(tn_tensor_describe(y)->count, 3);
  cr_assert_eq(int64_at(y, 2), INT64_MAX - 1);
  assert_refused("'delta' is 0", "Range", TENSORS(F32(0), F32(1), F32(0)), NO_ATTRS);
  assert_refused("not a number", "Range", TENSORS(F32(0), F32(NAN), F32(1)), NO_ATTRS);
}

Test(movement, concat_passes_over_empty_parts) {
  assert_vector(call_op("Concat", TENSORS(F32(1), counting(SHAPE(0)), F32(2)),
                        ATTRS(TN_INT_ATTR("axis", -1))),
                1, 2);
}

Test(movement, non_zero_counts_nan_but_not_negative_zero) {
  assert_is(call_op("NonZero", TENSORS(floats(SHAPE(2, 2), VALUES(-0.0F, NAN, 1, 0))), NO_ATTRS),
            SHAPE(2, 2), NUMBERS(0, 1, 1, 0));
  assert_is(call_op("NonZero", TENSORS(F32(0)), NO_ATTRS), SHAPE(1, 0), NOTHING);
}

Test(movement, suppression_selects_nothing_without_a_limit) {
  tn_tensor *boxes = floats(SHAPE(1, 2, 4), VALUES(0, 0, 1, 1, 1, 1, 0, 0));
  tn_tensor *scores = counting(SHAPE(1, 1, 2));
  assert_is(call_op("NonMaxSuppression", TENSORS(boxes, scores), NO_ATTRS), SHAPE(0, 3), NOTHING);
  assert_is(
      call_op("NonMaxSuppression", TENSORS(boxes, scores, I64(INT64_MAX), F32(0.5)), NO_ATTRS),
      SHAPE(1, 3), NUMBERS(0, 0, 1));
}
