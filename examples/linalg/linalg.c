// Adds linalg.Cholesky, linalg.Solve and linalg.Inverse to the oneDNN backend, on LAPACKE.
//
// LAPACK counts by columns, so it sees each of our matrices transposed. That suits it: the upper
// factor of the transpose is our lower one, and the inverse of the transpose is our inverse
// transposed. Only a right-hand side has to be turned round, and LAPACKE allocates nothing.
#include <float.h>
#include <lapacke.h>
#include <math.h>
#include <tenon/plugin.h>

#define REALS TN_TYPES(TN_FLOAT32, TN_FLOAT64)

// Calls the routine of the call's precision: LAPACK(getrf, ...) is sgetrf or dgetrf.
#define LAPACK(routine, ...)                                                                       \
  (call->inputs[0]->dtype == TN_FLOAT32                                                            \
       ? LAPACKE_s##routine##_work(LAPACK_COL_MAJOR, __VA_ARGS__)                                  \
       : LAPACKE_d##routine##_work(LAPACK_COL_MAJOR, __VA_ARGS__))

enum { LARGEST_ORDER = 46340 }; // its square fits LAPACK's integers

static lapack_int last_size(const tn_view *view) {
  return (lapack_int)view->shape[view->rank - 1];
}

static size_t matrix_bytes(const tn_view *view) {
  return (size_t)tn_view_span(view, view->rank - 2, view->rank) * TN_DTYPE_SIZE(view->dtype);
}

static void *matrix_at(const tn_view *view, int64_t index) {
  return (char *)view->data + (size_t)index * matrix_bytes(view);
}

static tn_status infer(const tn_call *call) {
  const tn_view *a = call->inputs[0];
  const tn_view *b = tn_input(call, 1);
  if (a->rank < 2 || a->shape[a->rank - 1] != a->shape[a->rank - 2]) {
    return tn_invalid(call, "A must be a square matrix, or a batch of them");
  }
  if (b &&
      (b->rank != a->rank || memcmp(a->shape, b->shape, (a->rank - 1) * sizeof *a->shape) != 0)) {
    return tn_invalid(call, "B must have the batch of A, and as many rows");
  }
  if (a->shape[a->rank - 1] > LARGEST_ORDER || (b && b->shape[b->rank - 1] > LARGEST_ORDER)) {
    return tn_fail(call, TN_UNSUPPORTED, "a matrix has at most %d rows and columns", LARGEST_ORDER);
  }
  return tn_set_output_like(call, 0, b ? b : a);
}

// Scratch memory holds a copy of A, a right-hand side or LAPACK's work space, and the pivots with
// as many integers again.
struct scratch {
  void *factors, *work;
  lapack_int *pivots;
};

static size_t work_bytes(const tn_call *call) {
  return matrix_bytes(call->outputs[0]) + 4 * (size_t)last_size(call->inputs[0]) * sizeof(double);
}

static tn_status prepare(tn_call *call) {
  call->scratch_size = matrix_bytes(call->inputs[0]) + work_bytes(call) +
                       2 * (size_t)last_size(call->inputs[0]) * sizeof(lapack_int);
  call->implementation = "lapacke";
  return TN_OK;
}

static struct scratch scratch_of(const tn_call *call) {
  char *work = (char *)call->scratch + matrix_bytes(call->inputs[0]);
  return (struct scratch){call->scratch, work, (lapack_int *)(work + work_bytes(call))};
}

// The reciprocal of a condition number, in the call's precision. Rounding seldom leaves a singular
// matrix a pivot of exactly zero, so this is what tells.
union rcond {
  float single;
  double twice;
};

static int is_regular(const tn_call *call, const union rcond *rcond) {
  return call->inputs[0]->dtype == TN_FLOAT32 ? rcond->single >= FLT_EPSILON
                                              : rcond->twice >= DBL_EPSILON;
}

// NOLINTBEGIN(bugprone-narrowing-conversions): a float32 matrix's norm came as a float
static tn_status factor(const tn_call *call, int64_t index, void *factors) {
  const lapack_int n = last_size(call->inputs[0]);
  const struct scratch scratch = scratch_of(call);
  union rcond rcond = {0};
  memcpy(factors, matrix_at(call->inputs[0], index), matrix_bytes(call->inputs[0]));
  const double norm = LAPACK(lange, '1', n, n, factors, n, scratch.work);
  const int regular = isfinite(norm) && LAPACK(getrf, n, n, factors, n, scratch.pivots) == 0 &&
                      LAPACK(gecon, '1', n, factors, n, norm, (void *)&rcond, scratch.work,
                             scratch.pivots + n) == 0 &&
                      is_regular(call, &rcond);
  return regular ? TN_OK : tn_invalid(call, "matrix %lld is singular", (long long)index);
}

static tn_status cholesky(const tn_call *call, int64_t index) {
  const lapack_int n = last_size(call->inputs[0]);
  const size_t element = TN_DTYPE_SIZE(call->inputs[0]->dtype);
  void *lower = memcpy(matrix_at(call->outputs[0], index), matrix_at(call->inputs[0], index),
                       matrix_bytes(call->inputs[0]));
  const struct scratch scratch = scratch_of(call);
  union rcond rcond = {0};
  const double norm = LAPACK(lansy, '1', 'U', n, lower, n, scratch.work);
  if (!isfinite(norm) || LAPACK(potrf, 'U', n, lower, n) != 0 ||
      LAPACK(pocon, 'U', n, lower, n, norm, (void *)&rcond, scratch.work, scratch.pivots) != 0 ||
      !is_regular(call, &rcond)) {
    return tn_invalid(call, "matrix %lld is singular, or not positive definite", (long long)index);
  }
  for (size_t row = 0; row < (size_t)n; row++) {
    memset((char *)lower + (row * (size_t)n + row + 1) * element, 0,
           ((size_t)n - row - 1) * element);
  }
  return TN_OK;
}

// NOLINTEND(bugprone-narrowing-conversions)

static tn_status inverse(const tn_call *call, int64_t index) {
  const lapack_int n = last_size(call->inputs[0]);
  const struct scratch scratch = scratch_of(call);
  void *result = matrix_at(call->outputs[0], index);
  TN_TRY(factor(call, index, result));
  return LAPACK(getri, n, result, n, scratch.pivots, scratch.work, n * n) == 0
             ? TN_OK
             : tn_invalid(call, "matrix %lld is singular", (long long)index);
}

static void transpose(char *target, const char *source, size_t rows, size_t columns,
                      size_t element) {
  for (size_t row = 0; row < rows; row++) {
    for (size_t column = 0; column < columns; column++) {
      memcpy(target + (column * rows + row) * element, source + (row * columns + column) * element,
             element);
    }
  }
}

static tn_status solve(const tn_call *call, int64_t index) {
  const lapack_int n = last_size(call->inputs[0]);
  const lapack_int sides = last_size(call->inputs[1]);
  const size_t element = TN_DTYPE_SIZE(call->inputs[0]->dtype);
  const struct scratch scratch = scratch_of(call);
  TN_TRY(factor(call, index, scratch.factors));
  transpose(scratch.work, matrix_at(call->inputs[1], index), (size_t)n, (size_t)sides, element);
  if (LAPACK(getrs, 'T', n, sides, scratch.factors, n, scratch.pivots, scratch.work, n) != 0) {
    return tn_fail(call, TN_FAILED, "LAPACK refused its arguments");
  }
  transpose(matrix_at(call->outputs[0], index), scratch.work, (size_t)sides, (size_t)n, element);
  return TN_OK;
}

struct routine {
  tn_status (*on_one_matrix)(const tn_call *call, int64_t index);
};

static tn_status run(const tn_call *call) {
  const struct routine *routine = call->data;
  const int64_t count = tn_view_span(call->inputs[0], 0, call->inputs[0]->rank - 2);
  for (int64_t index = 0; index < count; index++) {
    TN_TRY(routine->on_one_matrix(call, index));
  }
  return TN_OK;
}

#define MATRIX(port) TN_PORT(.name = (port), .types = REALS, .group = 'T')

static const tn_op_def ops[] = {
    TN_OP(.name = "linalg.Cholesky", .infer = infer, TN_INPUTS(MATRIX("A")),
          TN_OUTPUTS(MATRIX("L")),
          .doc = "The lower triangle L for which A is L times its transpose. Only the lower "
                 "triangle of A is read."),
    TN_OP(.name = "linalg.Inverse", .infer = infer, TN_INPUTS(MATRIX("A")), TN_OUTPUTS(MATRIX("Y")),
          .doc = "The inverse of each square matrix. A singular one is an error."),
    TN_OP(.name = "linalg.Solve", .infer = infer, TN_INPUTS(MATRIX("A"), MATRIX("B")),
          TN_OUTPUTS(MATRIX("X")),
          .doc = "The X for which A times X is B. A singular A is an error.")};

#define ON_ONEDNN(name, routine_function)                                                          \
  TN_KERNEL(.op = (name), .backend = "onednn", .prepare = prepare, .run = run,                     \
            .data = &(struct routine){routine_function})

static const tn_kernel_def kernels[] = {ON_ONEDNN("linalg.Cholesky", cholesky),
                                        ON_ONEDNN("linalg.Inverse", inverse),
                                        ON_ONEDNN("linalg.Solve", solve)};

TN_PLUGIN("linalg", "1.0", TN_OPS(ops), TN_KERNELS(kernels))
