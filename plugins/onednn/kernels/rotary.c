// RotaryEmbedding of the two halves of each head, in one pass.
#include "kernels/kernel.h"
#include "sizes.h"

enum { X, COSINES, SINES, POSITIONS };
enum { BATCH, HEADS, STEPS, SIZE, RANK };

typedef struct rotation {
  int64_t shape[RANK];
  int64_t x_strides[RANK];
  int64_t y_strides[RANK];
  int64_t pairs;
} rotation;

typedef struct rotary_job {
  const tn_call *call;
  tn_index_fault fault;
} rotary_job;

static void strides_by_head(const tn_view *view, int64_t size, int64_t *out_strides) {
  const int is_split = view->rank == RANK;
  out_strides[BATCH] = view->strides[0];
  out_strides[HEADS] = is_split ? view->strides[1] : size;
  out_strides[STEPS] = view->strides[view->rank - 2];
}

static tn_status prepare(tn_call *call) {
  TN_TRY(dnn_kernel_check(call));
  const tn_view *x = call->inputs[X];
  if (tn_attr_int(call, "interleaved")) {
    return tn_decline(call, "interleaved pairs");
  }
  for (uint32_t slot = x->strides[x->rank - 1] == 1 ? COSINES : X; slot < call->input_count;
       slot++) {
    TN_TRY(call->host->make_dense(call, slot));
  }
  const int64_t heads = x->rank == RANK ? x->shape[1] : tn_max(tn_attr_int(call, "num_heads"), 1);
  const int64_t size = x->shape[x->rank - 1] / (x->rank == RANK ? 1 : heads);
  const tn_view *table = call->inputs[COSINES];
  rotation state = {.shape = {x->shape[0], heads, x->shape[x->rank - 2], size},
                    .pairs = table->shape[table->rank - 1]};
  strides_by_head(x, size, state.x_strides);
  strides_by_head(call->outputs[0], size, state.y_strides);
  call->implementation = dnn_own_name(call, "rotary");
  return dnn_keep_state(call, &state, sizeof state, NULL);
}

static int64_t offset_of(const rotation *state, const int64_t *strides, int64_t token,
                         int64_t head) {
  return token / state->shape[STEPS] * strides[BATCH] +
         token % state->shape[STEPS] * strides[STEPS] + head * strides[HEADS];
}

static void rotate_tokens(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  rotary_job *job = data;
  const tn_call *call = job->call;
  const rotation *state = call->state;
  const tn_view *table = call->inputs[COSINES];

  const int64_t turned = 2 * state->pairs;
  for (int64_t token = begin; token < end; token++) {
    const int64_t row =
        tn_input(call, POSITIONS)
            ? tn_checked_index(&job->fault, tn_in(call, POSITIONS, int64_t)[token], table->shape[0])
            : token;
    for (int64_t head = 0; row >= 0 && head < state->shape[HEADS]; head++) {
      const float *x = tn_in(call, X, float) + offset_of(state, state->x_strides, token, head);
      float *y = tn_out(call, 0, float) + offset_of(state, state->y_strides, token, head);
      dnn_vector_of(call)->rotate(y, x, tn_in(call, COSINES, float) + row * state->pairs,
                                  tn_in(call, SINES, float) + row * state->pairs, state->pairs);
      memcpy(y + turned, x + turned, (size_t)(state->shape[SIZE] - turned) * sizeof *y);
    }
  }
}

static tn_status run(const tn_call *call) {
  const int64_t *shape = ((const rotation *)call->state)->shape;
  rotary_job job = {.call = call};
  tn_parallel_for(call, shape[BATCH] * shape[STEPS],
                  DNN_ELEMENT_GRAIN / (shape[HEADS] * shape[SIZE]), rotate_tokens, &job);
  return tn_index_status(call, &job.fault);
}

static const tn_kernel_def kernels[] = {
    DNN_KERNEL("RotaryEmbedding", .revision = 1, .flags = TN_KERNEL_STRIDED, .prepare = prepare,
               .run = run, .destroy = tn_free_state),
};

const tn_manifest dnn_rotary_part = TN_PART(TN_KERNELS(kernels));
