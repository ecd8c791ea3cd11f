// MatMul, where a model spends most of its time, and the reductions.
#include "backend.h"

// For each matrix of the output: [height, depth] times [depth, width].
typedef struct product {
  const tn_call *call;
  int64_t height, depth, width;
  int64_t a_down, a_along, b_down, b_along; // strides: from row to row, and within one
  uint32_t batch_rank;
} product;

// Where the matrix of an input begins that a matrix of the output comes from. Batches broadcast.
static int64_t matrix_start(const product *p, const tn_view *input, int64_t matrix) {
  int64_t start = 0;
  for (uint32_t back = 1; back + 2 <= input->rank; back++) {
    const uint32_t axis = input->rank - 2 - back;
    const int64_t size = p->call->outputs[0]->shape[p->batch_rank - back];
    start += input->shape[axis] == 1 ? 0 : matrix % size * input->strides[axis];
    matrix /= size;
  }
  return start;
}

// The inner loop goes the way in which B is contiguous. Attention reads its cache of keys
// transposed.
static void float32_row(const product *p, float *restrict y, const float *a, const float *b) {
  if (p->b_along == 1) {
    for (int64_t k = 0; k < p->depth; k++) {
      for (int64_t j = 0; j < p->width; j++) {
        y[j] += a[k * p->a_along] * b[k * p->b_down + j];
      }
    }
    return;
  }
  for (int64_t j = 0; j < p->width; j++) {
    for (int64_t k = 0; k < p->depth; k++) {
      y[j] += a[k * p->a_along] * b[k * p->b_down + j * p->b_along];
    }
  }
}

static void any_row(const product *p, int64_t at, int64_t left, int64_t right) {
  const tn_view *a = p->call->inputs[0];
  const tn_view *b = p->call->inputs[1];
  for (int64_t j = 0; j < p->width; j++) {
    double real = 0;
    uint64_t whole = 0;
    for (int64_t k = 0; k < p->depth; k++) {
      const int64_t from_a = left + k * p->a_along;
      const int64_t from_b = right + k * p->b_down + j * p->b_along;
      if (is_real(a)) {
        real += get_real(a, from_a) * get_real(b, from_b);
      } else {
        whole += (uint64_t)get_whole(a, from_a) * (uint64_t)get_whole(b, from_b);
      }
    }
    if (is_real(a)) {
      put_real(p->call->outputs[0], at + j, real);
    } else {
      put_whole(p->call->outputs[0], at + j, (int64_t)whole);
    }
  }
}

static void multiply_rows(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const product *p = data;
  const tn_call *call = p->call;
  for (int64_t row = begin; row < end; row++) {
    const int64_t left =
        matrix_start(p, call->inputs[0], row / p->height) + row % p->height * p->a_down;
    const int64_t right = matrix_start(p, call->inputs[1], row / p->height);
    if (call->inputs[0]->dtype == TN_FLOAT32) {
      float32_row(p, tn_out(call, 0, float) + row * p->width, tn_in(call, 0, float) + left,
                  tn_in(call, 1, float) + right);
    } else {
      any_row(p, row * p->width, left, right);
    }
  }
}

// A vector counts as one row on the left, and as one column on the right.
tn_status run_matmul(const tn_call *call) {
  enum { PRODUCTS_WORTH_A_THREAD = 1 << 16 };
  const tn_view *a = call->inputs[0];
  const tn_view *b = call->inputs[1];
  const tn_view *y = call->outputs[0];
  product p = {.call = call,
               .height = a->rank > 1 ? a->shape[a->rank - 2] : 1,
               .depth = a->shape[a->rank - 1],
               .width = b->rank > 1 ? b->shape[b->rank - 1] : 1,
               .a_down = a->rank > 1 ? a->strides[a->rank - 2] : 0,
               .a_along = a->strides[a->rank - 1],
               .b_down = b->strides[b->rank > 1 ? b->rank - 2 : 0],
               .b_along = b->rank > 1 ? b->strides[b->rank - 1] : 0,
               .batch_rank = y->rank - (a->rank > 1) - (b->rank > 1)};
  memset(y->data, 0, tn_view_bytes(y));
  if (p.depth > 0) {
    tn_parallel_for(call, y->count / p.width, PRODUCTS_WORTH_A_THREAD / p.depth / p.width,
                    multiply_rows, &p);
  }
  return TN_OK;
}

// The totals are kept in 64 bits, and rounded once.
tn_status prepare_reduce(tn_call *call) {
  call->scratch_size = (uint64_t)call->outputs[0]->count * sizeof(double);
  return TN_OK;
}

// What a reduction of nothing gives.
static double identity(const operation *op, const tn_view *x) {
  if (op == &op_add) {
    return 0;
  }
  if (is_real(x)) {
    return -INFINITY;
  }
  return TN_DTYPE_CODE(x->dtype) == TN_CODE_INT ? -ldexp(1, (int)TN_DTYPE_BITS(x->dtype) - 1) : 0;
}

tn_status run_reduce(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const tn_view *y = call->outputs[0];
  uint32_t axes = 0;
  TN_TRY(tn_reduction_axes(call, tn_input(call, 1), x->rank,
                           tn_attr_int(call, "noop_with_empty_axes"), &axes));
  // Seen from the input, the totals repeat along the reduced axes.
  int64_t strides[TN_MAX_RANK];
  int64_t stride = 1;
  for (uint32_t axis = x->rank; axis-- > 0;) {
    strides[axis] = tn_has_axis(axes, axis) ? 0 : stride;
    stride *= tn_has_axis(axes, axis) ? 1 : x->shape[axis];
  }
  const tn_view totals = {.dtype = is_real(x) ? TN_FLOAT64 : TN_INT64,
                          .rank = x->rank,
                          .shape = x->shape,
                          .strides = strides,
                          .data = call->scratch};
  for (int64_t i = 0; i < y->count; i++) {
    put_real(&totals, i, identity(call->data, x));
  }
  tn_loop loop;
  tn_loop_init(&loop, x->rank, x->shape, (const tn_view *[]){&totals}, 1);
  for (tn_run run = tn_loop_range(0, x->count); tn_loop_next(&loop, &run);) {
    for (int64_t k = 0, at = run.offsets[0]; k < run.count; k++, at += run.steps[0]) {
      combine(call->data, &totals, at, &totals, at, x, run.position + k);
    }
  }
  for (int64_t i = 0; i < y->count; i++) {
    combine(&op_max, y, i, &totals, i, &totals, i); // a copy, in the output's type
  }
  return TN_OK;
}
