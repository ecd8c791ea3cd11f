// Runs a problem in each of its forms, and compares.
#include "plugins/onednn/exact.h"

#include <stdio.h>

// From the OpenMP library that this program and oneDNN share.
extern void GOMP_parallel(void (*)(void *), void *, unsigned, unsigned);
extern int omp_get_thread_num(void);

enum { ONNX_FLOAT64 = 11, MOST_INPUTS = 7 };

tn_tensor *level(float value, uint32_t rank, const int64_t *shape) {
  return noise_between(value, value, rank, shape);
}

static const void *values_of(tn_tensor *tensor) {
  void *data = NULL;
  assert_ok(tn_tensor_map(tensor, TN_ACCESS_READ, &data));
  return data;
}

static tn_tensor *widened(tn_tensor *tensor) {
  const int is_float = tensor && tn_tensor_describe(tensor)->dtype == TN_FLOAT32;
  return is_float ? call_op("Cast", &tensor, 1, ATTRS(TN_INT_ATTR("to", ONNX_FLOAT64))) : tensor;
}

// MatMulNBits takes no float64. Its first attributes must be K, N and block_size.
static tn_tensor *exact_product_of_codes(const problem *given) {
  const int64_t depth = given->attrs[0].i;
  const int64_t columns = given->attrs[1].i;
  const int64_t block = given->attrs[2].i;
  const int64_t blocks = tn_divide_up(depth, block);
  const uint8_t *codes = values_of(given->inputs[1]);
  const float *scales = values_of(given->inputs[2]);
  const uint8_t *zeros = given->input_count > 3 ? values_of(given->inputs[3]) : NULL;
  tn_tensor *matrix = tensor_of(TN_FLOAT64, SHAPE(depth, columns), NULL);
  double *weights = NULL;
  assert_ok(tn_tensor_map(matrix, TN_ACCESS_WRITE, (void **)&weights));
  for (int64_t n = 0; n < columns; n++) {
    for (int64_t k = 0; k < depth; k++) {
      const int64_t b = k / block;
      const int code = codes[(n * blocks * block + k) / 2] >> k % 2 * 4 & 15;
      const int zero = zeros ? zeros[n * ((blocks + 1) / 2) + b / 2] >> b % 2 * 4 & 15 : 8;
      weights[k * columns + n] = (code - zero) * (double)scales[n * blocks + b];
    }
  }
  return call_op("MatMul", TENSORS(widened(given->inputs[0]), matrix), NO_ATTRS);
}

tn_tensor *exact_result(const problem *given) {
  tn_tensor *wide[MOST_INPUTS] = {0};
  assert_ok(tn_context_set_backend(context, "reference"));
  for (uint32_t i = 0; i < given->input_count; i++) {
    wide[i] = widened(given->inputs[i]);
  }
  tn_tensor *result =
      strstr(given->op, "MatMulNBits")
          ? exact_product_of_codes(given)
          : call_op(given->op, wide, given->input_count, given->attrs, given->attr_count);
  assert_ok(tn_context_set_backend(context, "onednn"));
  return result;
}

double excess(const char *op, tn_tensor *got, tn_tensor *exact) {
  const tn_view *view = tn_tensor_describe(exact);
  cr_assert(tn_same_shape(tn_tensor_describe(got), view));
  if (view->dtype != TN_FLOAT64) {
    return memcmp(values_of(got), values_of(exact), tn_view_bytes(view)) == 0 ? 0 : INFINITY;
  }
  const float *found = values_of(got);
  const double *wanted = values_of(exact);
  double largest = 1;
  for (int64_t i = 0; i < view->count; i++) {
    largest = fabs(wanted[i]) > largest ? fabs(wanted[i]) : largest;
  }
  // Without the kit's absolute part, which all the small shares of a long row would pass.
  const int is_relative = strcmp(op, "Softmax") == 0;
  double worst = 0;
  for (int64_t i = 0; i < view->count; i++) {
    const double error =
        fabs(found[i] - wanted[i]) / (is_relative ? 1e-5 * wanted[i] : 2e-5 * largest);
    if (!(error <= worst)) {
      worst = isnan(error) ? INFINITY : error;
    }
  }
  return worst;
}

static const char *describe(const problem *given) {
  static char text[1024];
  FILE *stream = fmemopen(text, sizeof text, "w");
  fputs(given->op, stream);
  for (uint32_t i = 0; i < given->input_count; i++) {
    if (!given->inputs[i]) {
      continue;
    }
    const tn_view *view = tn_tensor_describe(given->inputs[i]);
    fprintf(stream, " %s[", tn_dtype_name(view->dtype));
    for (uint32_t axis = 0; axis < view->rank; axis++) {
      fprintf(stream, "%s%lld", axis ? "," : "", (long long)view->shape[axis]);
    }
    fputc(']', stream);
  }
  for (const tn_attr *attr = given->attrs; attr < given->attrs + given->attr_count; attr++) {
    fprintf(stream, " %s=%lld", attr->name, (long long)(attr->count ? attr->ints[0] : attr->i));
  }
  fclose(stream);
  return text;
}

typedef struct team_task {
  void (*function)(void *data);
  void *data;
} team_task;

static void run_on_first_thread(void *data) {
  const team_task *task = data;
  if (omp_get_thread_num() == 0) {
    task->function(task->data);
  }
}

void inside_parallel_region(void (*function)(void *data), void *data) {
  GOMP_parallel(run_on_first_thread, &(team_task){function, data}, 2, 0);
}

typedef struct attempt {
  const problem *given;
  tn_tensor *exact;
  const char *form;
  tn_tensor *inputs[MOST_INPUTS];
  tn_graph *graph; // null for a call
} attempt;

static void run_and_compare(void *data) {
  const attempt *run = data;
  const problem *given = run->given;
  tn_tensor *got = NULL;
  uint32_t threads = 0;
  assert_ok(tn_scope_begin(context));
  const tn_status status =
      run->graph ? tn_graph_run(context, run->graph, run->inputs, 1, &got, 1)
                 : tn_call_by_name(context, given->op, run->inputs, given->input_count,
                                   given->attrs, given->attr_count, &got, 1);
  cr_assert_eq(status, TN_OK, "%s, %s: %s", describe(given), run->form, tn_last_error());
  const double found = excess(given->op, got, run->exact);
  assert_ok(tn_context_get_threads(context, &threads));
  cr_assert_leq(found, 1, "%s, %s, on %u threads: off by %g times the tolerance", describe(given),
                run->form, threads, found);
  assert_ok(tn_scope_end(context));
}

static void run_on_each_team(attempt *run) {
  for (uint32_t threads = 3; threads > 0; threads--) {
    assert_ok(tn_context_set_threads(context, threads));
    run_and_compare(run);
  }
  assert_ok(tn_context_set_threads(context, 2));
  inside_parallel_region(run_and_compare, run);
}

// A pooling joins a region only behind a convolution, so it gets one that changes nothing.
static tn_value_id open_region(tn_value_id x, const problem *given) {
  const tn_view *view = tn_tensor_describe(given->inputs[0]);
  if (view->rank != 4 || !strstr(given->op, "Pool")) {
    return x;
  }
  const int64_t channels = view->shape[1];
  tn_tensor *identity = level(0, SHAPE(channels, channels, 1, 1));
  for (int64_t i = 0; i < channels; i++) {
    with_value(identity, i * channels + i, 1);
  }
  return node("Conv", IDS(x, constant(identity)), NO_ATTRS);
}

void assert_exact(const problem *given) {
  assert_ok(tn_scope_begin(context));
  attempt run = {given, exact_result(given), "as a call", {given->inputs[0]}, NULL};
  assert_ok(tn_context_set_fallback(context, 0));
  for (uint32_t i = 1; i < given->input_count; i++) {
    if (given->inputs[i]) {
      const tn_view *view = tn_tensor_describe(given->inputs[i]);
      run.inputs[i] = tensor_of(view->dtype, view->rank, view->shape, values_of(given->inputs[i]));
    }
  }
  run_on_each_team(&run);

  tn_value_id values[MOST_INPUTS] = {open_region(input(given->inputs[0]), given)};
  for (uint32_t i = 1; i < given->input_count; i++) {
    values[i] = run.inputs[i] ? constant(run.inputs[i]) : TN_NO_VALUE;
  }
  if (given->input_count > 1) {
    run.form = "with frozen weights";
    run_on_each_team(&run);
  }

  output(node(given->op, values, given->input_count, given->attrs, given->attr_count));
  run.form = "as a graph";
  run.graph = graph;
  run_on_each_team(&run);
  tn_graph_release(graph);
  assert_ok(tn_graph_create(runtime, &graph));
  assert_ok(tn_context_set_fallback(context, 1));
  assert_ok(tn_scope_end(context));
}
