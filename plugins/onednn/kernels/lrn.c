// LRN. Each window is summed afresh: oneDNN keeps a running sum of squares, which one large channel
// spoils for all that follow it.
#include "kernels/kernel.h"
#include "sizes.h"

typedef struct lrn_state {
  int64_t size;
  int64_t channels;
  dnn_neighbours formula; // its stride is the size of a channel
} lrn_state;

static tn_status prepare(tn_call *call) {
  TN_TRY(dnn_kernel_check(call));
  const tn_view *x = call->inputs[0];
  const int64_t size = tn_attr_int(call, "size");
  const lrn_state state = {size,
                           x->shape[1],
                           {.stride = tn_view_span(x, 2, x->rank),
                            .alpha = tn_attr_float(call, "alpha") / (double)size,
                            .beta = tn_attr_float(call, "beta"),
                            .bias = tn_attr_float(call, "bias")}};
  call->implementation = dnn_own_name(call, "lrn");
  return dnn_keep_state(call, &state, sizeof state, NULL);
}

// Its items are the channels of all images.
static void normalize_channels(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const tn_call *call = data;
  const lrn_state *state = call->state;
  dnn_neighbours neighbours = state->formula;
  const int64_t pixels = neighbours.stride;
  for (int64_t item = begin; item < end; item++) {
    const int64_t channel = item % state->channels;
    const int64_t before = tn_min(channel, (state->size - 1) / 2);
    neighbours.count = before + tn_min(state->channels - channel, state->size / 2 + 1);
    for (int64_t done = 0; done < pixels; done += DNN_STRIP) {
      const float *x = tn_in(call, 0, float) + item * pixels + done;
      neighbours.first = x - before * pixels;
      dnn_vector_of(call)->local_response(tn_out(call, 0, float) + item * pixels + done, x,
                                          &neighbours, tn_min(DNN_STRIP, pixels - done));
    }
  }
}

static tn_status run(const tn_call *call) {
  const int64_t pixels = ((const lrn_state *)call->state)->formula.stride;
  tn_parallel_for(call, call->inputs[0]->count / pixels, DNN_ELEMENT_GRAIN / pixels,
                  normalize_channels, (void *)call);
  return TN_OK;
}

static const tn_kernel_def kernels[] = {
    DNN_KERNEL("LRN", .prepare = prepare, .run = run, .destroy = tn_free_state),
};

const tn_manifest dnn_lrn_part = TN_PART(TN_KERNELS(kernels));
