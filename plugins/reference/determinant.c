// Det, by Gaussian elimination with partial pivoting.
#include "reference.h"

static int64_t order_of(const tn_call *call) {
  return call->inputs[0]->shape[call->inputs[0]->rank - 1];
}

static tn_status infer(const tn_call *call) {
  TN_TRY(ref_check_min_rank(call, 0, "X", 2));
  tn_shape shape = ref_shape_of(call->inputs[0]);
  shape.rank -= 2;
  if (shape.sizes[shape.rank] != order_of(call)) {
    return tn_invalid(call, "the matrices are not square");
  }
  return ref_set_output(call, 0, call->inputs[0]->dtype, &shape);
}

static tn_status prepare(tn_call *call) {
  return ref_reserve(call, call->inputs[0]->count > 0 ? order_of(call) : 0, order_of(call));
}

// Brings the largest element of a column onto the diagonal. Gives the sign of that exchange.
static double pivot(ref_number *a, int64_t n, int64_t column) {
  int64_t best = column;
  for (int64_t row = column + 1; row < n; row++) {
    const double size = fabs(a[row * n + column].f);
    best = size > fabs(a[best * n + column].f) || isnan(size) ? row : best;
  }
  for (int64_t k = column; k < n; k++) {
    const ref_number kept = a[column * n + k];
    a[column * n + k] = a[best * n + k];
    a[best * n + k] = kept;
  }
  return best == column ? 1 : -1;
}

static double determinant(const tn_call *call, ref_number *a, int64_t n) {
  double product = 1;
  for (int64_t column = 0; column < n && !tn_is_cancelled(call); column++) {
    product *= pivot(a, n, column);
    const ref_number *top = a + column * n;
    product *= top[column].f;
    if (top[column].f == 0) {
      break;
    }
    for (ref_number *row = a + (column + 1) * n; row < a + n * n; row += n) {
      const double factor = row[column].f / top[column].f;
      for (int64_t k = column + 1; k < n; k++) {
        row[k].f -= factor * top[k].f;
      }
    }
  }
  return product;
}

static tn_status run(const tn_call *call) {
  const int64_t n = order_of(call);
  for (int64_t matrix = 0; matrix < call->outputs[0]->count; matrix++) {
    ref_load(call->inputs[0], matrix * n * n, 1, n * n, call->scratch);
    ref_put_real(call->outputs[0], matrix, determinant(call, call->scratch, n));
  }
  return TN_OK;
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "Det", .infer = infer, NEW_HOST_ONLY(COMPUTES),
          .doc = "The determinant of each square matrix.",
          TN_INPUTS(HINTED("X", ref_floats, 'T', 0, "[N, 4, 4]")), TN_OUTPUTS(OUT("Y"))),
};
// clang-format on

static const tn_kernel_def kernels[] = {KERNEL("Det", .prepare = prepare, .run = run)};

const tn_manifest ref_determinant = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
