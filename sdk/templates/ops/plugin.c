// Defines a new op, with its schema, a decomposition and a kernel.
#include <math.h>
#include <tenon/plugin.h>

// The host has checked the types and the attributes. This checks the rest, and shapes the output.
static tn_status infer(const tn_call *call) {
  const tn_view *x = tn_input(call, 0);
  const tn_view *scale = tn_input(call, 1);
  if (x->rank == 0) {
    return tn_invalid(call, "X needs at least one axis");
  }
  const int64_t width = x->shape[x->rank - 1];
  if (scale && (scale->rank != 1 || scale->count != width)) {
    return tn_invalid(call, "scale must have the shape [%lld]", (long long)width);
  }
  return tn_set_output_like(call, 0, x);
}

// The same from standard ops, for each backend that has no kernel for it.
static tn_status decompose(const tn_call *call) {
  enum { X, SCALE };
  const int32_t last_axis = tn_build_ints(call, (const int64_t[]){-1}, 1);
  const int32_t mean = tn_build(call, "ReduceMean", tn_build(call, "Mul", X, X), last_axis);
  const int32_t epsilon = tn_build_scalar(call, TN_FLOAT32, tn_attr_float(call, "epsilon"));
  const int32_t root = tn_build(call, "Sqrt", tn_build(call, "Add", mean, epsilon));
  const int32_t y = tn_build(call, "Div", X, root);
  return tn_build_result(call, 0, tn_input(call, SCALE) ? tn_build(call, "Mul", y, SCALE) : y);
}

static const tn_op_def ops[] = {
    TN_OP(.name = "@NAME@.RmsNorm", .infer = infer, .decompose = decompose,
          .doc = "X / sqrt(mean(X * X) + epsilon) * scale, along the last axis.",
          TN_INPUTS(TN_PORT(.name = "X", .types = TN_TYPES(TN_FLOAT32), .group = 'T'),
                    TN_PORT(.name = "scale", .flags = TN_PORT_OPTIONAL, .group = 'T')),
          TN_OUTPUTS(TN_PORT(.name = "Y")),
          TN_ATTRS(TN_ATTR(.name = "epsilon", .type = TN_ATTR_FLOAT, .f = 1e-6))),
};

typedef struct job {
  const float *x;
  const float *scale;
  float *y;
  int64_t width;
  double epsilon;
} job;

static void normalize_rows(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const job *j = data;
  for (int64_t row = begin; row < end; row++) {
    const float *x = j->x + row * j->width;
    double squares = 0;
    for (int64_t i = 0; i < j->width; i++) {
      squares += (double)x[i] * x[i];
    }
    const double factor = 1 / sqrt(squares / (double)j->width + j->epsilon);
    for (int64_t i = 0; i < j->width; i++) {
      j->y[row * j->width + i] = (float)(x[i] * factor * (j->scale ? j->scale[i] : 1));
    }
  }
}

// It is not called for an empty output, so the width is not 0.
static tn_status run(const tn_call *call) {
  enum { ELEMENTS_WORTH_A_THREAD = 1 << 14 };
  const tn_view *x = tn_input(call, 0);
  job j = {.x = tn_in(call, 0, float),
           .scale = tn_input(call, 1) ? tn_in(call, 1, float) : NULL,
           .y = tn_out(call, 0, float),
           .width = x->shape[x->rank - 1],
           .epsilon = tn_attr_float(call, "epsilon")};
  tn_parallel_for(call, x->count / j.width, ELEMENTS_WORTH_A_THREAD / j.width, normalize_rows, &j);
  return TN_OK;
}

// It is optional. On `reference` it serves the backends that cannot run the pieces.
static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "@NAME@.RmsNorm", .backend = "reference", .run = run),
};

TN_PLUGIN("@NAME@", "0.1.0", TN_OPS(ops), TN_KERNELS(kernels))
