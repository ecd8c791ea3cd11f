// ArgMax, ArgMin and ReduceL2, whose decompositions would take many passes.
#include "kernels/kernel.h"
#include "sizes.h"

#include <math.h>

enum { BLOCK = 64 }; // lines that lie side by side, and are walked together

// The input as [outer, length, inner], with a line along the middle axis for each output.
typedef struct lines {
  int64_t length, inner;
  void (*compute)(const tn_call *call, const float *x, int64_t first, int64_t count);
} lines;

// A NaN beats any number.
static void find_extremes(const tn_call *call, const float *x, int64_t first, int64_t count) {
  const lines *of = call->state;
  const float sign = strcmp(call->op, "ArgMax") == 0 ? 1 : -1;
  const int takes_last = tn_attr_int(call, "select_last_index") != 0;
  int64_t *places = tn_out(call, 0, int64_t) + first;
  float best[BLOCK];
  for (int64_t step = 0; step < of->length; step++) {
    const int64_t place = takes_last ? of->length - 1 - step : step;
    for (int64_t k = 0; k < count; k++) {
      const float value = sign * x[place * of->inner + k];
      if (step == 0 || (!(value <= best[k]) && !isnan(best[k]))) {
        best[k] = value;
        places[k] = place;
      }
    }
  }
}

// No square of a float overflows a double.
static void find_norms(const tn_call *call, const float *x, int64_t first, int64_t count) {
  const lines *of = call->state;
  double sums[BLOCK] = {0};
  for (int64_t place = 0; place < of->length; place++, x += of->inner) {
    for (int64_t k = 0; k < count; k++) {
      sums[k] += (double)x[k] * x[k];
    }
  }
  for (int64_t k = 0; k < count; k++) {
    tn_out(call, 0, float)[first + k] = (float)sqrt(sums[k]);
  }
}

static tn_status keep_lines(tn_call *call, uint32_t axes, lines state) {
  const tn_view *x = call->inputs[0];
  const uint32_t first = axes == 0 ? 0 : (uint32_t)__builtin_ctz(axes);
  const uint32_t end = first + (uint32_t)__builtin_popcount(axes);
  if (x->count == 0 || axes >> end != 0) {
    return tn_decline(call, "an empty tensor, or axes that are not adjacent");
  }
  state.length = tn_view_span(x, first, end);
  state.inner = tn_view_span(x, end, x->rank);
  call->implementation = "tenon:scalar";
  return dnn_keep_state(call, &state, sizeof state, NULL);
}

static tn_status prepare_extreme(tn_call *call) {
  const uint32_t axis = tn_axis(tn_attr_int(call, "axis"), call->inputs[0]->rank);
  return keep_lines(call, 1U << axis, (lines){.compute = find_extremes});
}

static tn_status prepare_norm(tn_call *call) {
  uint32_t axes = 0;
  TN_TRY(tn_reduction_axes(call, tn_input(call, 1), call->inputs[0]->rank,
                           tn_attr_int(call, "noop_with_empty_axes"), &axes));
  return keep_lines(call, axes, (lines){.compute = find_norms});
}

static void compute_range(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const tn_call *call = data;
  const lines *of = call->state;
  for (int64_t first = begin, count = 0; first < end; first += count) {
    const int64_t column = first % of->inner;
    count = tn_min(BLOCK, tn_min(end - first, of->inner - column));
    of->compute(call, tn_in(call, 0, float) + (first - column) * of->length + column, first, count);
  }
}

static tn_status run(const tn_call *call) {
  const lines *of = call->state;
  tn_parallel_for(call, call->outputs[0]->count, DNN_ELEMENT_GRAIN / of->length, compute_range,
                  (void *)call);
  return TN_OK;
}

static const tn_kernel_def kernels[] = {
    DNN_KERNEL("ArgMax", .prepare = prepare_extreme, .run = run, .destroy = tn_free_state),
    DNN_KERNEL("ArgMin", .prepare = prepare_extreme, .run = run, .destroy = tn_free_state),
    DNN_KERNEL("ReduceL2", .prepare = prepare_norm, .run = run, .destroy = tn_free_state),
};

const tn_manifest dnn_lines_part = TN_PART(TN_KERNELS(kernels));
