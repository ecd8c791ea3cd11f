// Compares the onednn backend with the reference.
#include "plugins/onednn/compare.h"

#include <stdlib.h>

#define TOLERANCE 2e-5

tn_graph *graph;
tn_tensor *graph_inputs[MOST_PORTS];

void start_onednn_with(const char *const *settings) {
  const char *other = getenv("TENON_TEST_ONEDNN"); // a build against another oneDNN
  start_with(STRINGS(BUNDLED("reference"), other ? other : BUNDLED("onednn")), settings);
  assert_ok(tn_graph_create(runtime, &graph));
}

void start_onednn(void) {
  start_onednn_with(NULL);
}

void stop_onednn(void) {
  tn_graph_release(graph);
  stop();
}

static uint64_t state = 1;

void seed_random(uint64_t seed) {
  state = seed;
}

uint32_t next_random(void) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(state >> 40);
}

static void *values_of(tn_tensor *tensor, uint32_t access) {
  void *data = NULL;
  assert_ok(tn_tensor_map(tensor, access, &data));
  return data;
}

tn_tensor *noise_between(float low, float high, uint32_t rank, const int64_t *shape) {
  tn_tensor *tensor = floats(rank, shape, NULL);
  float *values = values_of(tensor, TN_ACCESS_WRITE);
  for (int64_t i = 0; i < tn_tensor_describe(tensor)->count; i++) {
    values[i] = low + (high - low) * (float)next_random() / 0x1p24F;
  }
  return tensor;
}

tn_tensor *noise(uint32_t rank, const int64_t *shape) {
  return noise_between(-1, 1, rank, shape);
}

tn_tensor *random_bytes(tn_dtype dtype, uint32_t rank, const int64_t *shape) {
  tn_tensor *tensor = tensor_of(dtype, rank, shape, NULL);
  uint8_t *values = values_of(tensor, TN_ACCESS_WRITE);
  for (int64_t i = 0; i < tn_tensor_describe(tensor)->count; i++) {
    values[i] = (uint8_t)next_random();
  }
  return tensor;
}

tn_tensor *with_value(tn_tensor *tensor, int64_t position, float value) {
  ((float *)values_of(tensor, TN_ACCESS_WRITE))[position] = value;
  return tensor;
}

tn_tensor *frozen(tn_tensor *tensor) {
  assert_ok(tn_tensor_freeze(tensor));
  return tensor;
}

double relative_error(tn_tensor *got, tn_tensor *wanted) {
  const tn_view *view = tn_tensor_describe(wanted);
  cr_assert(tn_same_shape(tn_tensor_describe(got), view));
  const float *a = values_of(got, TN_ACCESS_READ);
  const float *b = values_of(wanted, TN_ACCESS_READ);
  if (view->dtype != TN_FLOAT32) {
    return memcmp((const void *)a, (const void *)b, tn_view_bytes(view)) == 0 ? 0 : INFINITY;
  }
  double largest = 1e-30;
  double error = 0;
  for (int64_t i = 0; i < view->count; i++) {
    if (isfinite(a[i]) && isfinite(b[i])) {
      largest = fmax(largest, fabsf(b[i]));
      error = fmax(error, fabs((double)a[i] - b[i]));
    } else if (a[i] != b[i] && !(isnan(a[i]) && isnan(b[i]))) {
      cr_log_warn("element %lld is %g, not %g", (long long)i, a[i], b[i]);
      return INFINITY;
    }
  }
  return error / largest;
}

static int is_code(const char *implementation, const char *code) {
  if (code && strcmp(code, FIRST_ON_ONEDNN) == 0) {
    return *implementation && strstr(implementation, "tenon:") != implementation;
  }

  return code ? strstr(implementation, code) != NULL
              : *implementation && !strstr(implementation, "tenon:");
}

void check_call(const char *file, int line, const char *code, const char *op,
                tn_tensor *const *inputs, uint32_t input_count, const tn_attr *attrs,
                uint32_t attr_count) {
  assert_ok(tn_context_set_backend(context, "reference"));
  tn_tensor *wanted = call_op(op, inputs, input_count, attrs, attr_count);
  assert_ok(tn_context_set_backend(context, "onednn"));
  for (uint32_t threads = 1; threads <= 3; threads += 2) {
    assert_ok(tn_context_set_threads(context, threads));
    const double error =
        relative_error(call_op(op, inputs, input_count, attrs, attr_count), wanted);
    cr_assert_leq(error, TOLERANCE, "%s:%d: %s is off by %g", file, line, op, error);
  }
  tn_list *list = NULL;
  assert_ok(tn_call_explain(context, op, inputs, input_count, attrs, attr_count, 1, &list));
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_candidate_info *info = tn_list_at(list, i);
    const int expected =
        !(info->flags & TN_CANDIDATE_FALLBACK) && is_code(info->implementation, code);
    cr_assert(expected || !(info->flags & TN_CANDIDATE_CHOSEN), "%s:%d: %s ran on %s, as '%s'",
              file, line, op, info->backend, info->implementation);
  }
  tn_list_release(list);
}

static tn_graph_port port_at(uint32_t index) {
  static const char *const names[MOST_PORTS] = {"a", "b", "c", "d", "e", "f", "g", "h"};
  cr_assert_lt(index, MOST_PORTS);
  return (tn_graph_port){.size = sizeof(tn_graph_port), .name = names[index], .rank = TN_ANY_RANK};
}

tn_value_id input(tn_tensor *tensor) {
  const uint32_t index = tn_graph_input_count(graph);
  const tn_graph_port port = port_at(index);
  tn_value_id value = TN_NO_VALUE;
  graph_inputs[index] = tensor;
  assert_ok(tn_graph_add_input(graph, &port, &value));
  return value;
}

tn_value_id constant(tn_tensor *tensor) {
  tn_value_id value = TN_NO_VALUE;
  assert_ok(tn_graph_add_constant(graph, tensor, &value));
  return value;
}

tn_value_id scalar(float value) {
  return constant(floats(0, NULL, &value));
}

tn_value_id integers(uint32_t count, const int64_t *values) {
  return constant(tensor_of(TN_INT64, SHAPE(count), values));
}

tn_value_id node(const char *op, const tn_value_id *inputs, uint32_t input_count,
                 const tn_attr *attrs, uint32_t attr_count) {
  tn_value_id value = TN_NO_VALUE;
  assert_ok(tn_graph_add_node(graph, op, NULL, inputs, input_count, attrs, attr_count, &value, 1));
  return value;
}

void output(tn_value_id value) {
  const tn_graph_port port = port_at(tn_graph_output_count(graph));
  assert_ok(tn_graph_add_output(graph, &port, value));
}

void new_graph(void) {
  tn_graph_release(graph);
  assert_ok(tn_graph_create(runtime, &graph));
}

void run_graph_into(const char *backend, tn_tensor **outputs) {
  assert_ok(tn_context_set_backend(context, backend));
  assert_ok(tn_graph_run(context, graph, graph_inputs, tn_graph_input_count(graph), outputs,
                         tn_graph_output_count(graph)));
}

tn_tensor *run_graph(const char *backend, uint32_t index) {
  tn_tensor *outputs[MOST_PORTS] = {0};
  run_graph_into(backend, outputs);
  return outputs[index];
}

static uint32_t count_in_regions(tn_list *list, const char *code) {
  uint32_t count = 0;
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_node_info *info = tn_list_at(list, i);
    count += info->placement == TN_PLACED_REGION && is_code(info->implementation, code);
  }
  tn_list_release(list);
  return count;
}

uint32_t count_fused(const char *code) {
  tn_list *list = NULL;
  assert_ok(tn_context_set_backend(context, "onednn"));
  assert_ok(tn_graph_explain(context, graph, graph_inputs, tn_graph_input_count(graph), &list));
  return count_in_regions(list, code);
}

uint32_t count_fused_pieces(const char *code) {
  tn_list *list = NULL;
  assert_ok(tn_context_set_backend(context, "onednn"));
  assert_ok(
      tn_graph_explain_pieces(context, graph, graph_inputs, tn_graph_input_count(graph), &list));
  return count_in_regions(list, code);
}

void check_graph(const char *file, int line, const char *code, uint32_t fused) {
  for (uint32_t index = 0; index < tn_graph_output_count(graph); index++) {
    tn_tensor *wanted = run_graph("reference", index);
    for (uint32_t threads = 1; threads <= 3; threads += 2) {
      assert_ok(tn_context_set_threads(context, threads));
      const double error = relative_error(run_graph("onednn", index), wanted);
      cr_assert_leq(error, TOLERANCE, "%s:%d: output %u is off by %g", file, line, index, error);
    }
  }
  const uint32_t found = count_fused(code);
  cr_assert_eq(found, fused, "%s:%d: %u nodes are fused, not %u", file, line, found, fused);
  new_graph();
}
