// Starts the GPU, makes inputs, and compares results with the reference's.
#include "gpu.h"

#include <math.h>
#include <stdlib.h>
#include <tenon/sdk/half.h>

static const char *gpu;

void use_gpu(const char *backend) {
  gpu = backend;
  assert_ok(tn_context_set_backend(context, backend));
  assert_ok(tn_context_set_fallback(context, 0));
}

void start_gpu_with(const char *backend, const char *const *settings) {
  start_with(PLUGINS, settings);
  use_gpu(backend);
}

void start_gpu(void) {
  start_gpu_with("level_zero", NULL);
}

void stop_gpu(void) {
  stop();
  if (COUNTED.live_objects != 0) {
    (void)fprintf(stderr, "%d objects of the driver are left\n", (int)COUNTED.live_objects);
    abort();
  }
}

tn_level_zero_stats gpu_stats(const char *backend) {
  const tn_level_zero_stats_table *table = NULL;
  tn_level_zero_stats stats = {.size = sizeof stats};
  assert_ok(
      tn_backend_get_table(runtime, backend, TN_LEVEL_ZERO_STATS_TABLE, 1, (const void **)&table));
  table->get_stats(table, &stats);
  return stats;
}

tn_tensor *ranged(tn_dtype dtype, double low, double high, uint32_t rank, const int64_t *shape) {
  static uint64_t state;
  tn_tensor *tensor = tensor_of(dtype, rank, shape, NULL);
  void *data = NULL;
  assert_ok(tn_tensor_map(tensor, TN_ACCESS_WRITE, &data));
  for (int64_t i = 0; i < tn_tensor_describe(tensor)->count; i++) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    const double value = low + (high - low) * (double)(state >> 11) * 0x1p-53;
    if (dtype == TN_FLOAT32) {
      ((float *)data)[i] = (float)value;
    } else if (dtype == TN_FLOAT64) {
      ((double *)data)[i] = value;
    } else if (dtype == TN_FLOAT16) {
      ((uint16_t *)data)[i] = tn_float16_from_double(value);
    } else {
      const int64_t whole = dtype == TN_BOOL ? value > (low + high) / 2 : (int64_t)floor(value);
      memcpy((char *)data + i * TN_DTYPE_SIZE(dtype), &whole, TN_DTYPE_SIZE(dtype));
    }
  }
  return tensor;
}

static double real_at(const void *data, tn_dtype dtype, int64_t i) {
  if (dtype == TN_FLOAT16) {
    return tn_float16_to_float(((const uint16_t *)data)[i]);
  }
  return dtype == TN_FLOAT32 ? ((const float *)data)[i] : ((const double *)data)[i];
}

static void assert_reals_close(const char *what, const tn_view *view, const void *got,
                               const void *wanted, double tolerance) {
  double largest = 0;
  for (int64_t i = 0; i < view->count; i++) {
    const double value = fabs(real_at(wanted, view->dtype, i));
    largest = isfinite(value) && value > largest ? value : largest;
  }
  for (int64_t i = 0; i < view->count; i++) {
    const double a = real_at(got, view->dtype, i);
    const double b = real_at(wanted, view->dtype, i);
    if (a != b && !(isnan(a) && isnan(b)) && !(fabs(a - b) <= tolerance * largest)) {
      cr_assert_fail("%s on %s: element %lld is %.9g, not %.9g", what, tn_dtype_name(view->dtype),
                     (long long)i, a, b);
    }
  }
}

void assert_close(const char *what, tn_tensor *got, tn_tensor *wanted, double tolerance) {
  const tn_view *view = tn_tensor_describe(wanted);
  const size_t bytes = tn_view_bytes(view);
  cr_assert(tn_same_shape(view, tn_tensor_describe(got)), "%s: the shapes differ", what);
  char *both = malloc(2 * bytes + 1);
  assert_ok(tn_tensor_read(got, both, bytes));
  assert_ok(tn_tensor_read(wanted, both + bytes, bytes));
  if (TN_DTYPE_CODE(view->dtype) == TN_CODE_FLOAT) {
    const double of_wide = view->dtype == TN_FLOAT32 ? 4e-6 : 1e-14;
    const double usual = view->dtype == TN_FLOAT16 ? 1e-3 : of_wide;
    assert_reals_close(what, view, both, both + bytes, tolerance != 0 ? tolerance : usual);
  } else {
    cr_assert_arr_eq(both, both + bytes, bytes, "%s on %s", what, tn_dtype_name(view->dtype));
  }
  free(both);
}

void assert_implemented_by(const char *kernel, const char *op, tn_tensor *const *inputs,
                           uint32_t input_count, const tn_attr *attrs, uint32_t attr_count) {
  tn_list *candidates = NULL;
  assert_ok(tn_call_explain(context, op, inputs, input_count, attrs, attr_count, 1, &candidates));
  const tn_candidate_info *first = tn_list_at(candidates, 0);
  cr_assert_str_eq(first->implementation, kernel, "%s: %s", op, first->reason);
  tn_list_release(candidates);
}

void assert_agrees_on(uint32_t output_count, const char *op, tn_tensor *const *inputs,
                      uint32_t input_count, const tn_attr *attrs, uint32_t attr_count) {
  tn_tensor *wanted[3] = {0};
  tn_tensor *got[3] = {0};
  assert_ok(tn_context_set_backend(context, "reference"));
  assert_ok(
      tn_call_by_name(context, op, inputs, input_count, attrs, attr_count, wanted, output_count));
  use_gpu(gpu);
  assert_ok(
      tn_call_by_name(context, op, inputs, input_count, attrs, attr_count, got, output_count));
  for (uint32_t i = 0; i < output_count; i++) {
    assert_close(op, got[i], wanted[i], 0);
  }
}

void assert_graph_agrees(tn_graph *graph, tn_tensor *const *inputs, uint32_t input_count,
                         double tolerance) {
  tn_tensor *wanted = NULL;
  tn_tensor *got = NULL;
  assert_ok(tn_context_set_backend(context, "reference"));
  assert_ok(tn_graph_run(context, graph, inputs, input_count, &wanted, 1));
  use_gpu(gpu);
  assert_ok(tn_graph_run(context, graph, inputs, input_count, &got, 1));
  assert_close("the graph", got, wanted, tolerance);
}
