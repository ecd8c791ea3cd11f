// MatMul and Gemm, on oneDNN. A small product goes to the plugin's own code, which starts sooner.
// So does any product of two matrices where oneDNN may not generate its own.
#include "compute/gemm.h"
#include "kernels/kernel.h"
#include "library/process.h"
#include "library/weighted.h"

#include <tenon/sdk/broadcast.h>

enum { SMALL = 16 << 10 }; // multiply-adds

typedef struct product_state {
  dnn_primitive *primitive; // null on the plugin's own code
  dnn_gemm gemm;
  dnn_matrix b;
  // What Gemm does after the product.
  float alpha;
  float beta;
  int adds_c;
  tn_loop c_loop;
} product_state;

static void transpose_last_axes(dnn_layout *layout) {
  const dnn_layout before = *layout;
  for (int i = 1; i <= 2; i++) {
    layout->sizes[layout->rank - i] = before.sizes[layout->rank - 3 + i];
    layout->strides[layout->rank - i] = before.strides[layout->rank - 3 + i];
  }
}

static dnn_layout rows_layout(const tn_view *view) {
  return dnn_floats(tn_view_span(view, 0, view->rank - 1), view->shape[view->rank - 1]);
}

static int is_for_own_code(const tn_call *call, const dnn_spec *spec) {
  const dnn_layout *a = &spec->operands[DNN_X].layout;
  const dnn_layout *b = &spec->operands[DNN_W].layout;
  const int is_small = (double)a->sizes[0] * (double)a->sizes[1] * (double)b->sizes[1] <= SMALL;
  return a->rank == 2 && a->strides[1] == 1 &&
         ((is_small && !dnn_backend_of(call)->library_only) || !dnn_may_generate_code());
}

static tn_status prepare_product(tn_call *call, dnn_spec *spec, product_state *state) {
  const dnn_layout *a = &spec->operands[DNN_X].layout;
  const dnn_layout *b = &spec->operands[DNN_W].layout;
  if (is_for_own_code(call, spec)) {
    state->gemm = dnn_plain_gemm(a->sizes[0], a->sizes[1], b->sizes[1]);
    state->gemm.row_stride = a->strides[0];
    state->b = (dnn_matrix){NULL, b->sizes[0], b->sizes[1], b->strides[0], b->strides[1]};
    call->scratch_size =
        dnn_packed_count(dnn_vector_of(call), b->sizes[0], b->sizes[1]) * sizeof(float);
    call->implementation = dnn_own_name(call, "gemm");
    return dnn_keep_state(call, state, sizeof *state, NULL);
  }
  if (state->adds_c && state->alpha == 1 && state->beta == 1) {
    const tn_view *c = call->inputs[2];
    if (c->count == b->sizes[1] && c->rank > 0 && c->shape[c->rank - 1] == c->count) {
      spec->operands[DNN_BIAS].layout = dnn_floats(1, c->count);
      state->adds_c = 0;
    }
  }
  TN_TRY(dnn_weighted_create(call, spec, call->inputs[1], &state->primitive));
  if (dnn_primitive_has_packed_weights(state->primitive)) {
    call->host->skip_input(call, 1);
  }
  call->scratch_size = dnn_primitive_scratch(state->primitive);
  call->implementation = dnn_primitive_name(state->primitive);
  return dnn_keep_state(call, state, sizeof *state, state->primitive);
}

// A stack of matrices, with leading axes of size 1 to make up the rank.
static dnn_layout stack_layout(const tn_view *view, uint32_t rank, int64_t rows, int64_t columns) {
  int64_t sizes[DNNL_MAX_NDIMS];
  for (uint32_t axis = 0; axis + 2 < rank; axis++) {
    sizes[axis] = axis + view->rank < rank ? 1 : view->shape[axis + view->rank - rank];
  }
  sizes[rank - 2] = rows;
  sizes[rank - 1] = columns;
  return dnn_dense_layout(dnnl_f32, rank, sizes);
}

// Whether it is a dense stack of matrices, each transposed, as attention reads its cache of keys.
static int is_transposed(const tn_view *view) {
  int64_t stride = 1;
  for (uint32_t back = 1; back <= view->rank; back++) {
    const uint32_t axis = view->rank - (back <= 2 && view->rank > 1 ? 3 - back : back);
    if (view->shape[axis] != 1 && view->strides[axis] != stride) {
      return 0;
    }
    stride *= view->shape[axis];
  }
  return 1;
}

static tn_status prepare_matmul(tn_call *call) {
  TN_TRY(dnn_kernel_check(call));
  const tn_view *a = call->inputs[0];
  const tn_view *b = call->inputs[1];
  const int b_is_dense = (b->flags & TN_VIEW_DENSE) != 0;
  if (!(a->flags & TN_VIEW_DENSE) ||
      (!b_is_dense && (b->flags & TN_VIEW_CONSTANT || !is_transposed(b)))) {
    return tn_decline(call, "strides that are better copied away");
  }
  const int64_t depth = a->shape[a->rank - 1];
  const int64_t columns = b->rank > 1 ? b->shape[b->rank - 1] : 1;
  dnn_spec spec = {.kind = DNN_KIND_MATMUL};
  dnn_operand *operands = spec.operands;
  if (b->count == depth * columns) {
    operands[DNN_X].layout = rows_layout(a);
    operands[DNN_W].layout = dnn_floats(depth, columns);
    operands[DNN_Y].layout = dnn_floats(a->count / depth, columns);
  } else {
    const uint32_t rank = a->rank > b->rank ? a->rank : b->rank;
    operands[DNN_X].layout = stack_layout(a, rank, a->rank > 1 ? a->shape[a->rank - 2] : 1, depth);
    operands[DNN_W].layout = stack_layout(b, rank, depth, columns);
    int64_t sizes[DNNL_MAX_NDIMS];
    memcpy(sizes, call->outputs[0]->shape, (rank - 2) * sizeof *sizes);
    sizes[rank - 2] = operands[DNN_X].layout.sizes[rank - 2];
    sizes[rank - 1] = columns;
    operands[DNN_Y].layout = dnn_dense_layout(dnnl_f32, rank, sizes);
  }
  if (!b_is_dense) {
    dnn_layout *w = &operands[DNN_W].layout;
    w->strides[w->rank - 2] = 1;
    w->strides[w->rank - 1] = depth;
  }
  product_state state = {.alpha = 1};
  return prepare_product(call, &spec, &state);
}

static tn_status prepare_gemm(tn_call *call) {
  TN_TRY(dnn_kernel_check(call));
  const tn_view *y = call->outputs[0];
  dnn_spec spec = {.kind = DNN_KIND_MATMUL};
  spec.operands[DNN_X].layout = rows_layout(call->inputs[0]);
  spec.operands[DNN_W].layout = rows_layout(call->inputs[1]);
  spec.operands[DNN_Y].layout = rows_layout(y);
  if (tn_attr_int(call, "transA")) {
    if (call->inputs[0]->rank != 2) {
      return tn_decline(call, "a transposed A that is not one matrix");
    }
    transpose_last_axes(&spec.operands[DNN_X].layout);
  }
  if (tn_attr_int(call, "transB")) {
    transpose_last_axes(&spec.operands[DNN_W].layout);
  }
  product_state state = {.alpha = (float)tn_attr_float(call, "alpha"),
                         .beta = (float)tn_attr_float(call, "beta")};
  state.adds_c = tn_input(call, 2) && state.beta != 0;
  if (state.adds_c) {
    tn_loop_init(&state.c_loop, y->rank, y->shape, call->inputs + 2, 1);
  }
  return prepare_product(call, &spec, &state);
}

static void scale_and_add(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const tn_call *call = data;
  const product_state *state = call->state;
  float *y = tn_out(call, 0, float);
  dnn_vector_of(call)->combine(DNN_MUL, y + begin, y + begin, 1, &state->alpha, 0, end - begin);
  if (!state->adds_c) {
    return;
  }
  for (tn_run run = tn_loop_range(begin, end); tn_loop_next(&state->c_loop, &run);) {
    const float *c = tn_in(call, 2, float) + run.offsets[0];
    for (int64_t i = 0; i < run.count; i++) {
      y[run.position + i] += state->beta * c[i * run.steps[0]];
    }
  }
}

static void multiply_on_own_code(const tn_call *call, const product_state *state) {
  dnn_matrix b = state->b;
  b.data = tn_in(call, 1, float);
  dnn_pack_matrix(dnn_vector_of(call), call->scratch, &b);
  dnn_gemm gemm = state->gemm;
  gemm.a = tn_in(call, 0, float);
  gemm.b = call->scratch;
  gemm.c = tn_out(call, 0, float);
  if (gemm.rows * gemm.depth <= SMALL / gemm.columns) {
    dnn_gemm_run_here(dnn_vector_of(call), &gemm, NULL);
  } else {
    dnn_gemm_run(call, &gemm);
  }
}

static tn_status run(const tn_call *call) {
  const product_state *state = call->state;
  if (state->primitive) {
    const void *data[DNN_OPERANDS] = {call->outputs[0]->data};
    for (uint32_t i = 0; i < call->input_count; i++) {
      data[DNN_X + i] = call->inputs[i] ? call->inputs[i]->data : NULL;
    }
    TN_TRY(dnn_primitive_run(call, state->primitive, data, call->scratch));
  } else {
    multiply_on_own_code(call, state);
  }
  if (state->alpha != 1 || state->adds_c) {
    tn_parallel_for(call, call->outputs[0]->count, DNN_ELEMENT_GRAIN, scale_and_add, (void *)call);
  }
  return TN_OK;
}

static const tn_kernel_def kernels[] = {
    DNN_KERNEL("MatMul", .flags = TN_KERNEL_STRIDED, .prepare = prepare_matmul, .run = run,
               .destroy = dnn_destroy_state),
    DNN_KERNEL("MatMul", .name = "MatMul.copied", .prepare = prepare_matmul, .run = run,
               .destroy = dnn_destroy_state),
    DNN_KERNEL("Gemm", .prepare = prepare_gemm, .run = run, .destroy = dnn_destroy_state),
};

const tn_manifest dnn_matmul_part = TN_PART(TN_KERNELS(kernels));
