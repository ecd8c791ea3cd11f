// The narrow types, lists of strings, and weights that stay quantised.
#include "host/graph_suite.h"

#include <math.h>

TestSuite(narrow, .init = start, .fini = finish);

static void assert_bytes(tn_tensor *tensor, const char *wanted, size_t count) {
  char got[16];
  cr_assert_eq(tn_view_bytes(tn_tensor_describe(tensor)), count);
  assert_ok(tn_tensor_read(tensor, got, count));
  cr_assert_arr_eq(got, wanted, count);
}

static tn_tensor *unsaturated(tn_tensor *x, tn_dtype dtype) {
  return call_op("Cast", &x, 1,
                 ATTRS(TN_INT_ATTR("to", tn_dtype_to_onnx(dtype)), TN_INT_ATTR("saturate", 0)));
}

Test(narrow, float8_has_the_bits_of_its_standard) {
  tn_tensor *x = floats(SHAPE(6), VALUES(1, -0.0F, 1.0625F, 0x1p-9F, 1e9F, -INFINITY));
  assert_bytes(cast(x, TN_FLOAT8_E4M3FN), "\x38\x80\x38\x01\x7e\xfe", 6);
  assert_bytes(cast(x, TN_FLOAT8_E4M3FNUZ), "\x40\x00\x40\x02\x7f\xff", 6);
  assert_bytes(cast(x, TN_FLOAT8_E5M2), "\x3c\x80\x3c\x18\x7b\xfb", 6);
  assert_bytes(cast(x, TN_FLOAT8_E5M2FNUZ), "\x40\x00\x40\x1c\x7f\xff", 6);
  tn_tensor *large = floats(SHAPE(2), VALUES(1e9F, NAN));
  assert_bytes(unsaturated(large, TN_FLOAT8_E4M3FN), "\x7f\x7f", 2);
  assert_bytes(unsaturated(large, TN_FLOAT8_E5M2), "\x7c\x7f", 2);
  assert_bytes(unsaturated(large, TN_FLOAT8_E5M2FNUZ), "\x80\x80", 2);
  assert_bytes(cast(floats(SHAPE(5), VALUES(1, 1.1F, 0, INFINITY, NAN)), TN_FLOAT8_E8M0FNU),
               "\x7f\x80\x00\xfe\xff", 5);
}

Test(narrow, every_float8_survives_a_round_trip) {
  static const int nans[] = {2, 1, 6, 1, 1};
  for (uint32_t code = TN_CODE_E4M3FN; code <= TN_CODE_E8M0FNU; code++) {
    const tn_dtype dtype = TN_DTYPE(code, 8, 1);
    int found = 0;
    for (int bits = 0; bits < 256; bits++) {
      const float value = tn_float8_to_float(dtype, (uint8_t)bits);
      found += isnan(value) != 0;
      cr_assert(isnan(value) || tn_float8_from_double(dtype, value) == bits, "%s %d",
                tn_dtype_name(dtype), bits);
    }
    cr_assert_eq(found, nans[code - TN_CODE_E4M3FN]);
  }
  cr_assert(tn_float8_largest(TN_FLOAT8_E4M3FN) == 448 &&
            tn_float8_largest(TN_FLOAT8_E4M3FNUZ) == 240);
  cr_assert(tn_float8_largest(TN_FLOAT8_E5M2) == 57344 &&
            tn_float8_largest(TN_FLOAT8_E5M2FNUZ) == 57344);
}

Test(narrow, an_odd_row_of_4_bit_values_ends_in_zeros_and_needs_its_length) {
  tn_tensor *pairs = cast(floats(SHAPE(2, 3), VALUES(1, -2, 3, -8, 7, -1)), TN_INT4X2);
  assert_bytes(pairs, "\xe1\x03\x78\x0f", 4);
  assert_floats(cast(pairs, TN_FLOAT32), 1, -2, 3, 0, -8, 7, -1, 0);
  assert_floats(call_op("Cast", TENSORS(pairs, scalar(3)), ATTRS(TN_INT_ATTR("to", 1))), 1, -2, 3,
                -8, 7, -1);
  assert_fails(tn_call_by_name(context, "Cast", TENSORS(pairs, scalar(2)),
                               ATTRS(TN_INT_ATTR("to", 1)), TENSORS(NULL)),
               TN_INVALID_ARGUMENT, "room for 4 values");
  assert_fails(tn_call_by_name(context, "Add", TENSORS(pairs, pairs), NO_ATTRS, TENSORS(NULL)),
               TN_INVALID_ARGUMENT, "not int4x2");
}

Test(narrow, a_float_is_rounded_into_4_bits_and_wraps) {
  tn_tensor *x = floats(SHAPE(8), VALUES(1.5F, 2.5F, 2.7F, -2.7F, -0.4F, -9, 8, 15));
  assert_floats(cast(cast(x, TN_INT4X2), TN_FLOAT32), 2, 2, 3, -3, 0, 7, -8, -1);
  assert_floats(cast(cast(x, TN_UINT4X2), TN_FLOAT32), 2, 2, 3, 13, 0, 7, 8, 15);
}

Test(narrow, blocks_of_4_bit_values_are_quantised_and_restored_on_the_core_ops_too) {
  tn_tensor *x = floats(SHAPE(1, 5), VALUES(1, 99, -4, 8, 30));
  tn_tensor *scales = floats(SHAPE(1, 3), VALUES(1, 2, 10));
  tn_tensor *zeros = cast(floats(SHAPE(1, 3), VALUES(0, 8, 1)), TN_UINT4X2);
  tn_tensor *pairs =
      call_op("QuantizeLinear", TENSORS(x, scales, zeros), ATTRS(TN_INT_ATTR("block_size", 2)));
  assert_bytes(pairs, "\xf1\xc6\x04", 3);
  for (const char *const *backend = STRINGS("reference", "core"); *backend; backend++) {
    assert_ok(tn_context_set_backend(context, *backend));
    assert_floats(call_op("DequantizeLinear", TENSORS(pairs, scales, zeros, scalar(5)),
                          ATTRS(TN_INT_ATTR("block_size", 2))),
                  1, 15, -4, 8, 30);
  }
  cr_assert_eq(counters().fallbacks, 0);
}

Test(narrow, quantised_weights_stay_quantised) {
  enum { SIDE = 256 };
  static int8_t bytes[SIDE * SIDE] = {6};
  const tn_value_id packed = add_constant(graph, tensor_of(TN_INT8, SHAPE(SIDE, SIDE), bytes));
  const tn_value_id weights =
      add_node(graph, "DequantizeLinear", IDS(packed, add_constant(graph, filled(1, 0.5F))));
  add_output(graph, add_node(graph, "MatMul", IDS(add_input(graph, "x"), weights)));
  for (const char *const *backend = STRINGS("reference", "core"); *backend; backend++) {
    assert_ok(tn_context_set_backend(context, *backend));
    cr_assert_eq(first_float(run_graph(graph, TENSORS(filled(SIDE, 1)))), 3);
    cr_assert_lt(space("host").bytes, 2 * sizeof bytes);
  }
}

enum { WORDS = 300, FEATURES = 21 };

// Small whole numbers, which every quantised type has.
static tn_tensor *pattern(tn_dtype dtype, uint32_t rank, const int64_t *shape) {
  static float values[WORDS * FEATURES];
  for (int i = 0; i < WORDS * FEATURES; i++) {
    values[i] = (float)(1 + i * 5 % 11 % 7);
  }
  return cast(floats(rank, shape, values), dtype);
}

static uint64_t largest_made;

static void note_largest(const tn_tracker_event *event) {
  if (event->kind == TN_TRACKER_EVENT_CREATE && event->bytes > largest_made) {
    largest_made = event->bytes;
  }
}

typedef struct granularity {
  int64_t axis, block;
  uint32_t rank;
  int64_t shape[2];
} granularity;

static void assert_gathers_first(tn_dtype dtype, const granularity *of, int64_t axis) {
  tn_tensor *parts[] = {pattern(dtype, SHAPE(WORDS, FEATURES)),
                        pattern(TN_FLOAT32, of->rank, of->shape),
                        pattern(dtype, of->rank, of->shape), scalar(FEATURES)};
  const uint32_t count = tn_is_4_bit(dtype) ? 4 : 3;
  const tn_attr attrs[] = {TN_INT_ATTR("axis", of->axis), TN_INT_ATTR("block_size", of->block)};
  tn_tensor *picks = tensor_of(TN_INT64, SHAPE(2, 2), (int64_t[]){17, -1, 0, -9});
  tn_tensor *wanted =
      call_op("Gather", TENSORS(call_op("DequantizeLinear", parts, count, attrs, 2), picks),
              ATTRS(TN_INT_ATTR("axis", axis)));
  tn_graph *lookup = new_graph();
  tn_value_id ids[4];
  for (uint32_t i = 0; i < count; i++) {
    ids[i] = add_constant(lookup, parts[i]);
  }
  const tn_value_id table = add_node_with(lookup, "DequantizeLinear", ids, count, attrs, 2);
  add_output(lookup, add_node_with(lookup, "Gather", IDS(table, add_input(lookup, "picks")),
                                   ATTRS(TN_INT_ATTR("axis", axis))));
  (void)run_graph(lookup, &picks, 1);
  largest_made = 0;
  tn_tensor *got = run_graph(lookup, &picks, 1);
  const bool splits_pairs = tn_is_4_bit(dtype) && axis == 1;
  cr_assert(splits_pairs || largest_made < sizeof(float) * WORDS * FEATURES / 2);
  cr_assert(tn_same_shape(tn_tensor_describe(got), tn_tensor_describe(wanted)));
  assert_floats(
      call_op("ReduceMax",
              TENSORS(call_op("Abs", TENSORS(call_op("Sub", TENSORS(got, wanted), NO_ATTRS)),
                              NO_ATTRS)),
              NO_ATTRS),
      0);
  tn_graph_release(lookup);
}

Test(narrow, a_gather_from_a_quantised_table_dequantises_only_what_it_picks) {
  static const granularity all[] = {{1, 0, 0, {0}},
                                    {0, 0, 1, {WORDS}},
                                    {-1, 0, 1, {FEATURES}},
                                    {1, 8, 2, {WORDS, 3}},
                                    {0, 16, 2, {19, FEATURES}}};
  static const tn_dtype types[] = {TN_INT8, TN_UINT4X2, TN_FLOAT8_E4M3FN};
  const tn_tracker_hook hook = {.size = sizeof hook, .notify = note_largest};
  assert_ok(tn_register_hook(runtime, &hook, NULL, NULL));
  for (const char *const *backend = STRINGS("reference", "core"); *backend; backend++) {
    assert_ok(tn_context_set_backend(context, *backend));
    for (uint32_t i = 0; i < TN_COUNT(all) * TN_COUNT(types); i++) {
      assert_gathers_first(types[i % TN_COUNT(types)], &all[i / TN_COUNT(types)], 0);
      assert_gathers_first(types[i % TN_COUNT(types)], &all[i / TN_COUNT(types)], 1);
    }
  }
}

static tn_status measure_words(const tn_call *call) {
  const tn_attr *words = tn_attr_of(call, "words");
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    tn_out(call, 0, float)[i] =
        tn_attr_string_at(words, i) ? (float)strlen(tn_attr_string_at(words, i)) : -1;
  }
  return TN_OK;
}

Test(narrow, a_list_of_strings_reaches_a_kernel_and_tells_calls_apart) {
  const tn_op_def ops[] = {TN_OP(.name = "acme.Words", TN_INPUTS(TN_PORT(.name = "X")),
                                 TN_OUTPUTS(TN_PORT(.name = "Y")),
                                 TN_ATTRS(TN_ATTR(.name = "words", .type = TN_ATTR_STRINGS)))};
  const tn_kernel_def kernels[] = {
      TN_KERNEL(.op = "acme.Words", .backend = "reference", .run = measure_words)};
  assert_ok(LOAD_INLINE("acme", TN_OPS(ops), TN_KERNELS(kernels)));
  tn_tensor *x = filled(3, 0);
  assert_floats(call_op("acme.Words", &x, 1, NO_ATTRS), -1, -1, -1);
  assert_floats(call_op("acme.Words", &x, 1, ATTRS(TN_STRINGS_ATTR("words", 2, "Relu\0Tanh"))), 4,
                4, -1);
  assert_floats(call_op("acme.Words", &x, 1, ATTRS(TN_STRINGS_ATTR("words", 2, "Relu\0Sigmoid"))),
                4, 7, -1);
  char words[] = "a\0\0bc";
  add_output(graph, add_node_with(graph, "acme.Words", IDS(add_input(graph, "x")),
                                  ATTRS(TN_STRINGS_ATTR("words", 3, words))));
  memset(words, 'x', sizeof words);
  assert_floats(run_graph(graph, &x, 1), 1, 0, 2);
}
