// MatMulInteger, on oneDNN's product of unsigned by signed bytes.
//
// Flipping the top bit of an operand and of its zero point changes its type and keeps the result.
// The zero points are applied afterwards, from the sums of A's rows and of B's columns. Without
// VNNI, oneDNN adds pairs of products in 16 bits, which can saturate: A is then split into its low
// seven bits and its top one, and both are multiplied.
#include "kernels/kernel.h"
#include "library/weighted.h"
#include "sizes.h"
#include "weights.h"

typedef struct integer_state {
  dnn_primitive *primitive;
  int64_t items; // of a stack, each with a B of its own
  int64_t rows;
  int64_t depth;
  int64_t columns;
  int split;
  const void *right; // as convert_right leaves it, if B is constant
  // Offsets in the scratch, after the primitive's own.
  uint64_t left_at;
  uint64_t row_sums_at;
  uint64_t right_at;
  uint64_t halves_at;
  uint64_t zeros_at;
} integer_state;

// One item of the stack.
typedef struct integer_job {
  const tn_call *call;
  const integer_state *state;
  int64_t item;
} integer_job;

static size_t right_bytes(const integer_state *state) {
  return state->columns * (sizeof(uint32_t) + state->depth);
}

static const int8_t *signed_matrix(const integer_state *state, const void *right) {
  return (const int8_t *)((const uint32_t *)right + state->columns);
}

// Writes the sums of B's columns, and then B, as signed bytes. Sums wrap, as the result does.
static tn_status convert_right(const tn_call *call, const void *data, void *right) {
  const integer_job *job = data;
  const integer_state *state = job->state;
  const int64_t columns = state->columns;
  const uint8_t flip = call->inputs[1]->dtype == TN_UINT8 ? 0x80 : 0;
  const uint8_t *restrict source = tn_in(call, 1, uint8_t) + job->item * state->depth * columns;
  uint32_t *restrict sums = memset(right, 0, columns * sizeof *sums);
  int8_t *restrict target = (int8_t *)signed_matrix(state, right);
  for (int64_t row = 0; row < state->depth; row++, source += columns, target += columns) {
    for (int64_t i = 0; i < columns; i++) {
      target[i] = (int8_t)(source[i] ^ flip);
      sums[i] += (uint32_t)(int32_t)target[i];
    }
  }
  return TN_OK;
}

static tn_status create_product(const tn_call *call, integer_state *state) {
  const int64_t rows = state->rows << state->split;
  dnn_spec spec = {.kind = DNN_KIND_MATMUL};
  spec.operands[DNN_X].layout = dnn_dense_layout(dnnl_u8, 2, (int64_t[]){rows, state->depth});
  spec.operands[DNN_W].layout =
      dnn_dense_layout(dnnl_s8, 2, (int64_t[]){state->depth, state->columns});
  spec.operands[DNN_Y].layout = dnn_dense_layout(dnnl_s32, 2, (int64_t[]){rows, state->columns});
  tn_view b = *call->inputs[1];
  b.flags &= state->items == 1 ? ~0U : ~(uint32_t)TN_VIEW_CONSTANT;
  if (dnn_is_constant(&b)) {
    const dnn_packing packing = {.name = "signed",
                                 .bytes = right_bytes(state),
                                 .fill = convert_right,
                                 .data = &(integer_job){call, state, 0}};
    TN_TRY(dnn_pack_once(call, &b, &packing, &state->right));
    b.data = (void *)signed_matrix(state, state->right);
  }
  return dnn_weighted_create(call, &spec, &b, &state->primitive);
}

static tn_status prepare(tn_call *call) {
  const tn_view *a = call->inputs[0];
  const tn_view *b = call->inputs[1];
  const int64_t depth = a->shape[a->rank - 1];
  const int64_t columns = b->rank > 1 ? b->shape[b->rank - 1] : 1;
  if (a->count == 0 || b->count == 0) {
    return tn_decline(call, "an empty tensor");
  }
  const int64_t items = b->count / (depth * columns);
  if (items > 1 &&
      (a->rank != b->rank || memcmp(a->shape, b->shape, (a->rank - 2) * sizeof *a->shape) != 0)) {
    return tn_decline(call, "stacks of matrices that broadcast");
  }
  integer_state state = {.items = items,
                         .rows = a->count / depth / items,
                         .depth = depth,
                         .columns = columns,
                         .split = !dnn_backend_of(call)->processor.exact_int8};
  const tn_view *a_zero = tn_input(call, 2);
  const tn_view *b_zero = tn_input(call, 3);
  if ((a_zero && a_zero->count != 1 && a_zero->count != items * state.rows) ||
      (b_zero && b_zero->count != 1 &&
       (b_zero->count != columns || (items > 1 && b_zero->rank > 1)))) {
    return tn_decline(call, "zero points that repeat across a stack of matrices");
  }
  TN_TRY(create_product(call, &state));
  uint64_t *size = &call->scratch_size;
  const uint64_t result_bytes = tn_view_bytes(call->outputs[0]) / items;
  dnn_reserve(size, dnn_primitive_scratch(state.primitive));
  state.left_at = dnn_reserve(size, (state.rows * depth) << state.split);
  state.row_sums_at = dnn_reserve(size, state.rows * sizeof(uint32_t));
  state.right_at = dnn_reserve(size, state.right ? 0 : right_bytes(&state));
  state.halves_at = dnn_reserve(size, state.split ? 2 * result_bytes : 0);
  state.zeros_at = dnn_reserve(size, state.columns * sizeof(uint32_t));
  if (state.right) {
    call->host->skip_input(call, 1);
  }
  call->implementation = dnn_primitive_name(state.primitive);
  return dnn_keep_state(call, &state, sizeof state, state.primitive);
}

static void convert_left(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const integer_job *job = data;
  const tn_call *call = job->call;
  const integer_state *state = job->state;
  const int64_t depth = state->depth;
  const uint8_t flip = call->inputs[0]->dtype == TN_INT8 ? 0x80 : 0;
  for (int64_t row = begin; row < end; row++) {
    const uint8_t *restrict source =
        tn_in(call, 0, uint8_t) + (job->item * state->rows + row) * depth;
    uint8_t *restrict low = dnn_at(call->scratch, state->left_at + row * depth);
    uint32_t sum = 0;
    for (int64_t i = 0; i < depth; i++) {
      low[i] = source[i] ^ flip;
      sum += low[i];
    }
    ((uint32_t *)dnn_at(call->scratch, state->row_sums_at))[row] = sum;
    if (state->split) {
      for (int64_t i = 0, top = state->rows * depth; i < depth; i++) {
        low[top + i] = low[i] >> 7;
        low[i] &= 0x7f;
      }
    }
  }
}

// A zero point of the input in `slot`, once that is converted to `dtype`.
static uint32_t zero_point(const tn_call *call, uint32_t slot, tn_dtype dtype, int64_t index) {
  const tn_view *view = tn_input(call, slot + 2);
  uint8_t bits = 0;
  if (view) {
    bits = ((const uint8_t *)view->data)[view->count == 1 ? 0 : index];
  }
  bits ^= call->inputs[slot]->dtype == dtype ? 0 : 0x80;
  return dtype == TN_UINT8 || bits < 0x80 ? bits : bits - 256U;
}

static const void *right_of(const tn_call *call, const integer_state *state) {
  return state->right ? state->right : dnn_at(call->scratch, state->right_at);
}

static void apply_zero_points(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const integer_job *job = data;
  const tn_call *call = job->call;
  const integer_state *state = job->state;
  const int64_t columns = state->columns;
  const uint32_t *column_sums = right_of(call, state);
  const uint32_t *row_sums = dnn_at(call->scratch, state->row_sums_at);
  const uint32_t *b_zeros = dnn_at(call->scratch, state->zeros_at);
  const uint32_t *halves = dnn_at(call->scratch, state->halves_at);
  for (int64_t row = begin; row < end; row++) {
    uint32_t *restrict y = tn_out(call, 0, uint32_t) + (job->item * state->rows + row) * columns;
    if (state->split) {
      for (int64_t i = 0; i < columns; i++) {
        y[i] = halves[row * columns + i] + (halves[(state->rows + row) * columns + i] << 7);
      }
    }
    const uint32_t a_zero = zero_point(call, 0, TN_UINT8, job->item * state->rows + row);
    const uint32_t centred_sum = row_sums[row] - a_zero * (uint32_t)state->depth;
    for (int64_t i = 0; i < columns; i++) {
      y[i] -= a_zero * column_sums[i] + centred_sum * b_zeros[i];
    }
  }
}

static tn_status multiply_item(integer_job *job) {
  const tn_call *call = job->call;
  const integer_state *state = job->state;
  tn_parallel_for(call, state->rows, DNN_ELEMENT_GRAIN / state->depth, convert_left, job);
  if (!state->right) {
    TN_TRY(convert_right(call, job, dnn_at(call->scratch, state->right_at)));
  }
  const uint32_t *y = tn_out(call, 0, uint32_t) + job->item * state->rows * state->columns;
  const void *data[DNN_OPERANDS] = {state->split ? dnn_at(call->scratch, state->halves_at) : y,
                                    dnn_at(call->scratch, state->left_at),
                                    signed_matrix(state, right_of(call, state))};
  TN_TRY(dnn_primitive_run(call, state->primitive, data, call->scratch));
  tn_parallel_for(call, state->rows, DNN_ELEMENT_GRAIN / state->columns, apply_zero_points, job);
  return TN_OK;
}

static tn_status run(const tn_call *call) {
  const integer_state *state = call->state;
  uint32_t *b_zeros = dnn_at(call->scratch, state->zeros_at);
  for (int64_t i = 0; i < state->columns; i++) {
    b_zeros[i] = zero_point(call, 1, TN_INT8, i);
  }
  for (integer_job job = {call, state, 0}; job.item < state->items; job.item++) {
    TN_TRY(multiply_item(&job));
  }
  return TN_OK;
}

static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "MatMulInteger", .backend = DNN_BACKEND, .prepare = prepare, .run = run,
              .destroy = dnn_destroy_state),
};

const tn_manifest dnn_integer_part = TN_PART(TN_KERNELS(kernels));
