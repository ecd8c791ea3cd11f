// Every kernel agrees with the reference, at sizes that end inside a tile or a work-group. The
// cases are small, since they also run on a simulator.
#include "gpu.h"

#include <math.h>

#ifdef WITH_SUB_GROUPS
#include <tenon/opencl.h>

// The test driver has none, so this build runs on an OpenCL device that has.
static void start_unpooled(void) {
  const tn_opencl_stats_table *table = NULL;
  tn_opencl_stats stats = {.size = sizeof stats};
  start_with(STRINGS(BUNDLED("reference"), BUNDLED("opencl")), STRINGS("opencl.pool_bytes=0"));
  use_gpu("opencl");
  assert_ok(
      tn_backend_get_table(runtime, "opencl", TN_OPENCL_STATS_TABLE, 1, (const void **)&table));
  table->get_stats(table, &stats);
  cr_assert_eq(stats.flags, TN_OPENCL_USES_SUB_GROUPS | TN_OPENCL_REPLAYS);
}
#else
// Without a pool, each tensor ends at a guard page.
static void start_unpooled(void) {
  start_gpu_with("level_zero", STRINGS("level_zero.pool_bytes=0"));
}
#endif

TestSuite(kernels, .init = start_unpooled, .fini = stop_gpu);

static const tn_dtype reals[] = {TN_FLOAT32, TN_FLOAT16, TN_FLOAT64};
static const tn_dtype integers[] = {TN_INT8,  TN_INT16,  TN_INT32, TN_INT64,
                                    TN_UINT8, TN_UINT16, TN_UINT32};
static const tn_dtype of_each_size[] = {TN_UINT8, TN_FLOAT16, TN_FLOAT32, TN_INT64};

#define EACH(type, list, count)                                                                    \
  for (const tn_dtype *(type) = (list); (type) < (list) + (count); (type)++)
#define EACH_REAL(type) EACH(type, reals, 3)
#define EACH_FLOAT(type) EACH(type, reals, 2)
#define EACH_OP(...) for (const char *const *op = STRINGS(__VA_ARGS__); *op; op++)

static tn_tensor *transposed(tn_tensor *x) {
  return call_op("Transpose", TENSORS(x), NO_ATTRS);
}

static tn_tensor *reversed(tn_tensor *x, int64_t axis) {
  return call_op("Slice", TENSORS(x, int64s(-1), int64s(INT64_MIN), int64s(axis), int64s(-1)),
                 NO_ATTRS);
}

Test(kernels, unary_ops) {
  EACH_REAL(type) {
    tn_tensor *x = transposed(noise(*type, 7, 43));
    EACH_OP("Relu", "Abs", "Neg", "Sign", "Elu", "Sigmoid", "Tanh", "Gelu", "HardSwish", "Softplus",
            "Floor", "Ceil", "Round", "Reciprocal", "Sqrt", "Exp", "Log", "Erf", "Sin", "Cos",
            "Dropout", "IsNaN") {
      assert_agrees(*op, TENSORS(x), NO_ATTRS);
    }
    assert_agrees("Gelu", TENSORS(x), ATTRS(TN_STRING_ATTR("approximate", "tanh")));
    assert_agrees("LeakyRelu", TENSORS(x), ATTRS(TN_FLOAT_ATTR("alpha", 0.25)));
    assert_agrees("HardSigmoid", TENSORS(x), ATTRS(TN_FLOAT_ATTR("alpha", 0.5)));
    assert_agrees("Clip", TENSORS(x, ranged(*type, -1, 0, 0, NULL)), NO_ATTRS);
    assert_agrees("Clip", TENSORS(x, NULL, ranged(*type, 0, 1, 0, NULL)), NO_ATTRS);
  }
}

Test(kernels, infinities_and_nans) {
  tn_tensor *x = floats(SHAPE(2, 4), VALUES(NAN, -100, 1, 0, INFINITY, -INFINITY, 20, -1));
  EACH_OP("Relu", "Sign", "Sigmoid", "Tanh", "Softplus", "IsNaN", "Softmax", "ArgMax", "ArgMin",
          "ReduceMax", "ReduceMin") {
    assert_agrees(*op, TENSORS(x), NO_ATTRS);
  }
  EACH_OP("Min", "Max", "Equal", "Less") {
    assert_agrees(*op, TENSORS(x, reversed(x, 1)), NO_ATTRS);
  }
}

Test(kernels, broadcasting_ops) {
  EACH_REAL(type) {
    tn_tensor *a = reversed(noise(*type, 3, 5, 21), 2);
    tn_tensor *b = noise(*type, 5, 1);
    EACH_OP("Add", "Sub", "Mul", "Div", "PRelu", "Min", "Max", "Sum", "Mean", "Equal", "Less",
            "LessOrEqual", "Greater", "GreaterOrEqual") {
      assert_agrees(*op, TENSORS(a, b), NO_ATTRS);
    }
    assert_agrees("Pow", TENSORS(ranged(*type, 0.5, 2, SHAPE(21)), b), NO_ATTRS);
    assert_agrees("Mod", TENSORS(a, b), ATTRS(TN_INT_ATTR("fmod", 1)));
    assert_agrees("Max", TENSORS(b, b, a), NO_ATTRS);
    assert_agrees("Mean", TENSORS(a), NO_ATTRS);
  }
  assert_agrees("Mean",
                TENSORS(noise(TN_FLOAT32, 3), noise(TN_FLOAT32, 2, 1), noise(TN_FLOAT32, 1)),
                NO_ATTRS);
}

Test(kernels, integer_and_boolean_ops) {
  EACH(type, integers, TN_COUNT(integers)) {
    tn_tensor *a = ranged(*type, -100, 100, SHAPE(4, 9));
    tn_tensor *b = ranged(*type, -9, -0.5, SHAPE(9));
    EACH_OP("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Equal", "Less", "GreaterOrEqual") {
      assert_agrees(*op, TENSORS(a, b), NO_ATTRS);
    }
    assert_agrees("Mod", TENSORS(a, b), ATTRS(TN_INT_ATTR("fmod", 1)));
    assert_agrees("Abs", TENSORS(a), NO_ATTRS);
    assert_agrees("Sign", TENSORS(a), NO_ATTRS);
  }
  assert_agrees("Div", TENSORS(int64s(INT64_MIN, INT64_MAX), int64s(-1, 3)), NO_ATTRS);
  EACH_OP("And", "Or", "Xor", "Equal") {
    assert_agrees(*op, TENSORS(noise(TN_BOOL, 9, 1), noise(TN_BOOL, 9)), NO_ATTRS);
  }
  assert_agrees("Not", TENSORS(noise(TN_BOOL, 9)), NO_ATTRS);
}

Test(kernels, casts) {
  static const tn_dtype sources[] = {TN_FLOAT32, TN_FLOAT16, TN_FLOAT64,
                                     TN_INT64,   TN_UINT8,   TN_BOOL};
  static const int64_t onnx_types[] = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12};
  EACH(type, sources, TN_COUNT(sources)) {
    tn_tensor *x = transposed(ranged(*type, 0, 100, SHAPE(3, 7)));
    for (uint32_t i = 0; i < TN_COUNT(onnx_types); i++) {
      assert_agrees("Cast", TENSORS(x), ATTRS(TN_INT_ATTR("to", onnx_types[i])));
    }
  }
}

Test(kernels, casts_from_4_bits) {
  for (int is_signed = 0; is_signed < 2; is_signed++) {
    tn_tensor *x = tensor_of(is_signed ? TN_INT4X2 : TN_UINT4X2, SHAPE(2, 2),
                             (uint8_t[]){0x8f, 0x07, 0x19, 0x0a});
    EACH_REAL(type) {
      assert_agrees("Cast", TENSORS(x, int64s(3)),
                    ATTRS(TN_INT_ATTR("to", tn_dtype_to_onnx(*type))));
    }
    assert_agrees("Cast", TENSORS(reversed(x, 0)),
                  ATTRS(TN_INT_ATTR("to", tn_dtype_to_onnx(TN_INT32))));
  }
}

Test(kernels, data_movement) {
  EACH(type, of_each_size, TN_COUNT(of_each_size)) {
    tn_tensor *x = ranged(*type, 0, 100, SHAPE(3, 5, 19));
    assert_agrees("Concat", TENSORS(x, noise(*type, 3, 0, 19), reversed(noise(*type, 3, 1, 19), 0)),
                  ATTRS(TN_INT_ATTR("axis", 1)));
    assert_agrees("Where", TENSORS(noise(TN_BOOL, 5, 1), x, noise(*type, 19)), NO_ATTRS);
    assert_agrees("Gather", TENSORS(x, ranged(TN_INT32, -5, 5, SHAPE(2, 3))),
                  ATTRS(TN_INT_ATTR("axis", 1)));
    assert_agrees("Gather", TENSORS(reversed(transposed(x), 1), int64s(18, 0)), NO_ATTRS);
    assert_agrees("Tile", TENSORS(x, int64s(2, 1, 2)), NO_ATTRS);
    assert_agrees("Pad", TENSORS(x, int64s(1, -1, 0, 0, 2, -3), noise(*type, 1)), NO_ATTRS);
    for (const char *const *mode = STRINGS("constant", "edge", "reflect", "wrap"); *mode; mode++) {
      assert_agrees("Pad", TENSORS(x, int64s(7, 1, 0, 2), NULL, int64s(0, -1)),
                    ATTRS(TN_STRING_ATTR("mode", *mode)));
    }
  }
}

Test(kernels, the_last_update_of_a_slice_counts) {
  EACH(type, of_each_size, TN_COUNT(of_each_size)) {
    tn_tensor *x = ranged(*type, 0, 100, SHAPE(3, 5, 19));
    assert_agrees(
        "ScatterND",
        TENSORS(x, ranged(TN_INT64, -3, 3, SHAPE(40, 2)), ranged(*type, 0, 100, SHAPE(40, 19))),
        NO_ATTRS);
    assert_agrees("ScatterND",
                  TENSORS(x, ranged(TN_INT32, 0, 3, SHAPE(2, 2, 3)), noise(*type, 2, 2)), NO_ATTRS);
    assert_agrees("ScatterND", TENSORS(x, noise(TN_INT64, 0, 1), noise(*type, 0, 5, 19)), NO_ATTRS);
  }
}

Test(kernels, matrix_products) {
  EACH_FLOAT(type) {
    assert_agrees("MatMul", TENSORS(noise(*type, 67, 19), noise(*type, 19, 37)), NO_ATTRS);
    assert_agrees("MatMul", TENSORS(noise(*type, 2, 1, 5, 33), noise(*type, 3, 33, 2)), NO_ATTRS);
    assert_agrees("MatMul", TENSORS(noise(*type, 3, 5, 7), transposed(noise(*type, 9, 7))),
                  NO_ATTRS);
    assert_agrees("MatMul",
                  TENSORS(reversed(noise(*type, 3, 1, 7), 0), reversed(noise(*type, 7), 0)),
                  NO_ATTRS);
    assert_agrees("MatMul", TENSORS(noise(*type, 7), noise(*type, 2, 7, 3)), NO_ATTRS);
    assert_agrees("MatMul", TENSORS(noise(*type, 2, 0), noise(*type, 0, 3)), NO_ATTRS);
    assert_agrees("Gemm", TENSORS(noise(*type, 9, 5), noise(*type, 6, 9), noise(*type, 5, 1)),
                  ATTRS(TN_INT_ATTR("transA", 1), TN_INT_ATTR("transB", 1),
                        TN_FLOAT_ATTR("alpha", 0.5), TN_FLOAT_ATTR("beta", -2)));
  }
  // Enough tiles for the largest work-group.
  assert_agrees("MatMul", TENSORS(noise(TN_FLOAT32, 2, 65, 17), noise(TN_FLOAT32, 2, 17, 66)),
                NO_ATTRS);
}

Test(kernels, products_of_one_row) {
  EACH_FLOAT(type) {
    tn_tensor *row = noise(*type, 1, 301);
    assert_agrees("MatMul", TENSORS(row, noise(*type, 301, 37)), NO_ATTRS);
    assert_agrees("Gemm", TENSORS(row, noise(*type, 11, 301), noise(*type, 11)),
                  ATTRS(TN_INT_ATTR("transB", 1)));
    assert_agrees("MatMul", TENSORS(noise(*type, 3, 1, 20), noise(*type, 3, 20, 5)), NO_ATTRS);
  }
}

static tn_tensor *bytes_of(tn_dtype dtype, uint32_t rank, const int64_t *shape) {
  return ranged(dtype, 0, 256, rank, shape);
}

// Five blocks of 16, of which the last is not full.
Test(kernels, products_with_4_bit_weights) {
  const tn_attr attrs[] = {TN_INT_ATTR("K", 75), TN_INT_ATTR("N", 9),
                           TN_INT_ATTR("block_size", 16)};
  tn_tensor *codes = bytes_of(TN_UINT8, SHAPE(9, 5, 8));
  EACH_FLOAT(type) {
    for (int64_t rows = 1; rows <= 6; rows += 5) {
      tn_tensor *a = noise(*type, rows, 75);
      tn_tensor *scales = noise(*type, 45);
      assert_agrees("com.microsoft.MatMulNBits", TENSORS(a, codes, scales), attrs, 3);
      assert_agrees(
          "com.microsoft.MatMulNBits",
          TENSORS(a, codes, scales, bytes_of(TN_UINT8, SHAPE(9, 3)), NULL, noise(*type, 9)), attrs,
          3);
    }
  }
}

Test(kernels, products_of_bytes_are_exact) {
  assert_agrees("MatMulInteger",
                TENSORS(bytes_of(TN_UINT8, SHAPE(2, 5, 33)), bytes_of(TN_INT8, SHAPE(33, 7)),
                        bytes_of(TN_UINT8, 0, NULL), bytes_of(TN_INT8, SHAPE(7))),
                NO_ATTRS);
  assert_agrees(
      "MatMulInteger",
      TENSORS(bytes_of(TN_INT8, SHAPE(3, 9)), transposed(bytes_of(TN_UINT8, SHAPE(2, 9)))),
      NO_ATTRS);
  // An odd sum beyond 2^24, which float32 cannot hold.
  tn_tensor *largest = ranged(TN_UINT8, 255, 255, SHAPE(1, 601));
  assert_agrees("MatMulInteger", TENSORS(largest, transposed(largest)), NO_ATTRS);
}

Test(kernels, convolutions) {
  EACH_FLOAT(type) {
    tn_tensor *x = noise(*type, 2, 4, 9, 8);
    assert_agrees("Conv", TENSORS(x, noise(*type, 5, 4, 3, 3), noise(*type, 5)),
                  ATTRS(TN_INTS_ATTR("pads", 1, 0, 2, 1)));
    assert_agrees("Conv", TENSORS(x, noise(*type, 6, 2, 2, 3), noise(*type, 6)),
                  ATTRS(TN_INT_ATTR("group", 2), TN_INTS_ATTR("strides", 2, 1),
                        TN_INTS_ATTR("dilations", 1, 2)));
    assert_agrees("Conv", TENSORS(reversed(transposed(x), 1), transposed(noise(*type, 2, 2, 9, 3))),
                  ATTRS(TN_STRING_ATTR("auto_pad", "SAME_LOWER")));
    assert_agrees("Conv", TENSORS(reversed(noise(*type, 1, 3, 20), 2), noise(*type, 3, 1, 5)),
                  ATTRS(TN_INT_ATTR("group", 3)));
  }
}

Test(kernels, pools) {
  EACH_FLOAT(type) {
    EACH_OP("MaxPool", "AveragePool") {
      assert_agrees(*op, TENSORS(noise(*type, 2, 3, 9, 8)),
                    ATTRS(TN_INTS_ATTR("kernel_shape", 3, 2), TN_INTS_ATTR("pads", 1, 1, 1, 0),
                          TN_INTS_ATTR("strides", 2, 3), TN_INTS_ATTR("dilations", 1, 2)));
      assert_agrees(*op, TENSORS(noise(*type, 1, 2, 4, 5, 6)),
                    ATTRS(TN_INTS_ATTR("kernel_shape", 2, 3, 2)));
    }
    assert_agrees("AveragePool", TENSORS(noise(*type, 1, 2, 8)),
                  ATTRS(TN_INTS_ATTR("kernel_shape", 4), TN_INTS_ATTR("pads", 1, 1),
                        TN_INTS_ATTR("strides", 4), TN_INT_ATTR("ceil_mode", 1),
                        TN_INT_ATTR("count_include_pad", 1)));
    EACH_OP("GlobalMaxPool", "GlobalAveragePool") {
      assert_agrees(*op, TENSORS(noise(*type, 2, 5, 7, 7)), NO_ATTRS);
    }
  }
}

Test(kernels, reductions) {
  EACH_FLOAT(type) {
    tn_tensor *x = ranged(*type, 0.8, 1.2, SHAPE(3, 37, 5));
    EACH_OP("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceL2") {
      assert_agrees(*op, TENSORS(x, int64s(1)), NO_ATTRS);
      assert_agrees(*op, TENSORS(reversed(x, 0), int64s(0, 2)), ATTRS(TN_INT_ATTR("keepdims", 0)));
      assert_agrees(*op, TENSORS(noise(*type, 2, 0), int64s(1)), NO_ATTRS);
    }
    assert_agrees("ReduceL2", TENSORS(ranged(*type, 0, 1, SHAPE(2, 16500)), int64s(1)), NO_ATTRS);
    assert_agrees("ReduceMean", TENSORS(ranged(*type, 0, 1, SHAPE(16500))), NO_ATTRS);
    tn_tensor *ties = call_op("Round", TENSORS(noise(*type, 5, 70)), NO_ATTRS);
    assert_agrees("ArgMax", TENSORS(ties), ATTRS(TN_INT_ATTR("axis", 1)));
    assert_agrees("ArgMin", TENSORS(ties), ATTRS(TN_INT_ATTR("select_last_index", 1)));
  }
}

Test(kernels, reductions_of_integers) {
  static const tn_dtype types[] = {TN_INT32, TN_INT64, TN_UINT32};
  EACH(type, types, TN_COUNT(types)) {
    tn_tensor *x = ranged(*type, -1e9, 1e9, SHAPE(3, 37, 5));
    EACH_OP("ReduceSum", "ReduceMax", "ReduceMin") {
      assert_agrees(*op, TENSORS(x, int64s(1)), NO_ATTRS);
      assert_agrees(*op, TENSORS(reversed(x, 0)), NO_ATTRS);
    }
    assert_agrees("ReduceSum", TENSORS(noise(*type, 2, 0), int64s(1)), NO_ATTRS);
  }
}

Test(kernels, softmax_and_normalizations) {
  EACH_FLOAT(type) {
    tn_tensor *x = noise(*type, 3, 5, 41);
    EACH_OP("Softmax", "LogSoftmax") {
      assert_agrees(*op, TENSORS(ranged(*type, 900, 910, SHAPE(2, 1100))), NO_ATTRS);
      assert_agrees(*op, TENSORS(transposed(x)), ATTRS(TN_INT_ATTR("axis", 1)));
    }
    assert_agrees_on(3, "LayerNormalization", TENSORS(x, noise(*type, 41), noise(*type, 5, 1)),
                     ATTRS(TN_INT_ATTR("axis", 1)));
    assert_agrees("LayerNormalization",
                  TENSORS(ranged(*type, 1000, 1002, SHAPE(3, 41)), noise(*type, 41)), NO_ATTRS);
    assert_agrees("RMSNormalization", TENSORS(x, noise(*type, 41)), ATTRS(TN_INT_ATTR("axis", 1)));
    assert_agrees("InstanceNormalization", TENSORS(x, noise(*type, 5), noise(*type, 5)), NO_ATTRS);
  }
  EACH_REAL(type) {
    assert_agrees("BatchNormalization",
                  TENSORS(noise(*type, 3, 5, 41), noise(*type, 5), noise(*type, 5), noise(*type, 5),
                          ranged(*type, 0.5, 2, SHAPE(5))),
                  ATTRS(TN_FLOAT_ATTR("epsilon", 0.125)));
  }
}

// The op has pieces too, which must not be what agrees.
#define assert_one_kernel_agrees(kernel, ...)                                                      \
  do {                                                                                             \
    assert_implemented_by(kernel, __VA_ARGS__);                                                    \
    assert_agrees(__VA_ARGS__);                                                                    \
  } while (0)

static tn_tensor *coins(uint32_t rank, const int64_t *shape) {
  return call_op("Less",
                 TENSORS(ranged(TN_FLOAT32, -2, 1, rank, shape), floats(0, NULL, VALUES(0))),
                 NO_ATTRS);
}

// 70 keys are several tiles, and end inside one.
Test(kernels, attention) {
  EACH_FLOAT(type) {
    for (int64_t queries = 1; queries <= 19; queries += 18) {
      const char *kernel = queries == 1 ? "attend_row" : "attend";
      tn_tensor *q = noise(*type, 2, 2, queries, 18);
      tn_tensor *k = reversed(noise(*type, 2, 1, 70, 18), 2);
      tn_tensor *v = noise(*type, 2, 1, 70, 21);
      assert_one_kernel_agrees(kernel, "Attention", TENSORS(q, k, v, noise(*type, queries, 61)),
                               ATTRS(TN_FLOAT_ATTR("softcap", 3)));
      assert_one_kernel_agrees(
          kernel, "Attention",
          TENSORS(q, k, v, coins(SHAPE(2, 1, 1, 70)), NULL, NULL, int64s(50, queries / 2)),
          ATTRS(TN_INT_ATTR("is_causal", 1), TN_INT_ATTR("left_window_size", 35)));
    }
  }
}

Test(kernels, attention_with_joined_heads_that_are_wider_than_a_tile) {
  assert_one_kernel_agrees("attend", "Attention",
                           TENSORS(noise(TN_FLOAT32, 1, 5, 6), noise(TN_FLOAT32, 1, 7, 6),
                                   noise(TN_FLOAT32, 1, 7, 2L * 70)),
                           ATTRS(TN_INT_ATTR("q_num_heads", 2), TN_INT_ATTR("kv_num_heads", 2),
                                 TN_INT_ATTR("right_window_size", 1)));
}

Test(kernels, attention_to_more_keys_than_a_work_group_has_items) {
  assert_one_kernel_agrees("attend_row", "Attention",
                           TENSORS(noise(TN_FLOAT32, 1, 1, 1, 2), noise(TN_FLOAT32, 1, 1, 600, 2),
                                   noise(TN_FLOAT32, 1, 1, 600, 2)),
                           NO_ATTRS);
}

Test(kernels, attention_passes_on_a_nan_that_is_masked) {
  tn_tensor *keys = floats(SHAPE(1, 1, 2, 1), VALUES(1, NAN));
  tn_tensor *ones = floats(SHAPE(1, 1, 2, 1), VALUES(1, 1));
  assert_agrees("Attention",
                TENSORS(ones, keys, ones, tensor_of(TN_BOOL, SHAPE(2), (uint8_t[]){1, 0})),
                NO_ATTRS);
}

Test(kernels, rotations) {
  EACH_FLOAT(type) {
    tn_tensor *positions = tensor_of(TN_INT64, SHAPE(1, 3), (int64_t[]){4, 0, 2});
    assert_one_kernel_agrees("rotate_pairs", "RotaryEmbedding",
                             TENSORS(reversed(noise(*type, 1, 2, 3, 10), 1), noise(*type, 5, 3),
                                     noise(*type, 5, 3), positions),
                             ATTRS(TN_INT_ATTR("rotary_embedding_dim", 6)));
    assert_one_kernel_agrees(
        "rotate_pairs", "RotaryEmbedding",
        TENSORS(reversed(noise(*type, 2, 3, 8), 2), noise(*type, 2, 3, 2), noise(*type, 2, 3, 2)),
        ATTRS(TN_INT_ATTR("num_heads", 2), TN_INT_ATTR("interleaved", 1)));
  }
}

Test(kernels, appending_to_a_cache) {
  EACH(type, of_each_size, TN_COUNT(of_each_size)) {
    tn_tensor *cache = noise(*type, 2, 3, 7, 5);
    tn_tensor *update = noise(*type, 2, 3, 2, 5);
    assert_one_kernel_agrees("append", "TensorScatter", TENSORS(cache, update, int64s(5, 1)),
                             NO_ATTRS);
    assert_agrees("TensorScatter", TENSORS(cache, update, int64s(6, 23)),
                  ATTRS(TN_STRING_ATTR("mode", "circular")));
  }
}

Test(kernels, quantization) {
  static const tn_dtype types[] = {TN_INT8, TN_UINT8, TN_INT16, TN_UINT16};
  tn_tensor *x = transposed(ranged(TN_FLOAT32, -9, 9, SHAPE(43, 7)));
  tn_tensor *scales = ranged(TN_FLOAT32, 1e-4, 0.1, SHAPE(7));
  EACH(type, types, TN_COUNT(types)) {
    tn_tensor *zeros = bytes_of(*type, SHAPE(7));
    assert_one_kernel_agrees("quantize", "QuantizeLinear", TENSORS(x, scales, zeros),
                             ATTRS(TN_INT_ATTR("axis", 0)));
    assert_one_kernel_agrees("dequantize", "DequantizeLinear",
                             TENSORS(bytes_of(*type, SHAPE(3, 7, 5)), scales, zeros), NO_ATTRS);
  }
  assert_agrees(
      "QuantizeLinear",
      TENSORS(floats(SHAPE(5), VALUES(1, 3, NAN, INFINITY, -5)), floats(0, NULL, VALUES(2))),
      NO_ATTRS);
  assert_agrees_on(3, "DynamicQuantizeLinear", TENSORS(noise(TN_FLOAT32, 5000)), NO_ATTRS);
  assert_agrees_on(3, "DynamicQuantizeLinear", TENSORS(floats(SHAPE(2), VALUES(0, 0))), NO_ATTRS);
}
