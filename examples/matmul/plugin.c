// A whole backend with one kernel, MatMul. It runs any model, since all other ops fall back.
#include <tenon/plugin.h>

// The product of matrices [rows, depth] and [depth, columns], for each item of a broadcast batch.
typedef struct product {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  tn_loop batch;
} product;

static tn_view without_last_two_axes(const tn_view *view) {
  tn_view batch = *view;
  batch.rank -= 2;
  return batch;
}

static tn_status prepare(tn_call *call) {
  const tn_view *a = call->inputs[0];
  const tn_view *b = call->inputs[1];
  const tn_view *y = call->outputs[0];
  if (a->rank < 2 || b->rank < 2) {
    return tn_decline(call, "an operand is a vector");
  }
  product *p = tn_calloc(call->host, 1, sizeof *p);
  if (!p) {
    return tn_out_of_memory(call);
  }
  p->rows = a->shape[a->rank - 2];
  p->depth = a->shape[a->rank - 1];
  p->columns = b->shape[b->rank - 1];
  const tn_view batches[] = {without_last_two_axes(a), without_last_two_axes(b)};
  tn_loop_init(&p->batch, y->rank - 2, y->shape, (const tn_view *[]){&batches[0], &batches[1]}, 2);
  call->state = p;
  return TN_OK;
}

static void multiply_row(const product *p, const float *a, const float *b, float *restrict y) {
  memset(y, 0, (size_t)p->columns * sizeof *y);
  for (int64_t k = 0; k < p->depth; k++) {
    for (int64_t column = 0; column < p->columns; column++) {
      y[column] += a[k] * b[k * p->columns + column];
    }
  }
}

// Rows are counted through the whole batch.
static void multiply_rows(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const tn_call *call = data;
  const product *p = call->state;
  for (int64_t row = begin; row < end; row++) {
    tn_run item = tn_loop_range(row / p->rows, row / p->rows + 1);
    tn_loop_next(&p->batch, &item);
    multiply_row(p, tn_in(call, 0, float) + item.offsets[0] + row % p->rows * p->depth,
                 tn_in(call, 1, float) + item.offsets[1],
                 tn_out(call, 0, float) + row * p->columns);
  }
}

static tn_status run(const tn_call *call) {
  enum { PRODUCTS_WORTH_A_THREAD = 1 << 16 };
  const product *p = call->state;
  const int64_t grain = PRODUCTS_WORTH_A_THREAD / (p->depth * p->columns + 1);
  tn_parallel_for(call, call->outputs[0]->count / p->columns, grain, multiply_rows, (void *)call);
  return TN_OK;
}

static const tn_backend_def backends[] = {
    TN_BACKEND(.name = "matmul", .doc = "Multiplies matrices, and nothing else."),
};

static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "MatMul", .backend = "matmul", .types = TN_TYPES(TN_FLOAT32),
              .prepare = prepare, .run = run, .destroy = tn_free_state),
};

TN_PLUGIN("matmul", "1.0", TN_BACKENDS(backends), TN_KERNELS(kernels))
