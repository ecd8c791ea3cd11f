// A backend for the headers of 1.0, with what a linear layer decomposes into: a product with one
// matrix, and the addition of a row.
#include <tenon/plugin.h>

static tn_status prepare_product(tn_call *call) {
  const int fits = call->inputs[1]->rank == 2 && call->inputs[1]->count > 0;
  return fits ? (tn_status)TN_OK : tn_decline(call, "B is not one matrix");
}

static tn_status multiply(const tn_call *call) {
  const int64_t depth = call->inputs[1]->shape[0];
  const int64_t columns = call->inputs[1]->shape[1];
  for (int64_t row = 0; row < call->outputs[0]->count / columns; row++) {
    float *restrict y = tn_out(call, 0, float) + row * columns;
    for (int64_t column = 0; column < columns; column++) {
      y[column] = 0;
    }
    for (int64_t k = 0; k < depth; k++) {
      const float a = tn_in(call, 0, float)[row * depth + k];
      const float *b = tn_in(call, 1, float) + k * columns;
      for (int64_t column = 0; column < columns; column++) {
        y[column] += a * b[column];
      }
    }
  }
  return TN_OK;
}

static tn_status prepare_sum(tn_call *call) {
  const int fits = call->inputs[1]->rank == 1 && call->inputs[0]->count == call->outputs[0]->count;
  return fits ? (tn_status)TN_OK : tn_decline(call, "B is not a row");
}

static tn_status add(const tn_call *call) {
  const int64_t columns = call->inputs[1]->count;
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    tn_out(call, 0, float)[i] = tn_in(call, 0, float)[i] + tn_in(call, 1, float)[i % columns];
  }
  return TN_OK;
}

static const tn_backend_def backends[] = {TN_BACKEND(.name = "old", .priority = -2000)};
static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "MatMul", .backend = "old", .types = TN_TYPES(TN_FLOAT32),
              .prepare = prepare_product, .run = multiply),
    TN_KERNEL(.op = "Add", .backend = "old", .types = TN_TYPES(TN_FLOAT32), .prepare = prepare_sum,
              .run = add)};

TN_PLUGIN("old", "1.0", TN_BACKENDS(backends), TN_KERNELS(kernels))
