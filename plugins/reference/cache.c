// TensorScatter, which appends to a decoder's cache of fixed capacity.
#include "reference.h"

static uint32_t sequence_axis(const tn_call *call) {
  return tn_axis(tn_attr_int(call, "axis"), call->inputs[0]->rank);
}

static tn_status infer_scatter(const tn_call *call) {
  const tn_view *cache = call->inputs[0];
  const tn_view *update = call->inputs[1];
  uint32_t along = 0;
  TN_TRY(tn_check_axis(call, tn_attr_int(call, "axis"), cache->rank, &along));
  if (along == 0) {
    return tn_invalid(call, "'axis' cannot be the first, which is the batch");
  }
  bool fits = update->rank == cache->rank;
  for (uint32_t axis = 0; fits && axis < cache->rank; axis++) {
    fits = axis == along || update->shape[axis] == cache->shape[axis];
  }
  if (!fits) {
    return tn_invalid(call, "'update' must have the shape of the cache, except on axis %u", along);
  }
  if (update->shape[along] > cache->shape[along]) {
    return tn_invalid(call, "the cache is too small: it has %lld positions, and the update %lld",
                      (long long)cache->shape[along], (long long)update->shape[along]);
  }
  TN_TRY(ref_check_vector(call, 2, "write_indices", cache->shape[0]));
  return tn_set_output_like(call, 0, cache);
}

static int64_t start_of(const tn_call *call, int64_t item) {
  return tn_input(call, 2) ? tn_in(call, 2, int64_t)[item] : 0;
}

static tn_status check_room(const tn_call *call, int64_t capacity, int64_t length) {
  for (int64_t item = 0; item < call->inputs[0]->shape[0]; item++) {
    const int64_t start = start_of(call, item);
    if (start < 0) {
      return tn_invalid(call, "the write index of item %lld is negative", (long long)item);
    }
    if (start > capacity - length && tn_attr_is(call, "mode", "linear")) {
      return tn_invalid(
          call,
          "the cache is full: item %lld has used %lld of its %lld positions, and brings %lld more",
          (long long)item, (long long)start, (long long)capacity, (long long)length);
    }
  }
  return TN_OK;
}

static tn_status scatter_footprint(const tn_call *call, const tn_footprint *footprint) {
  const tn_view *y = call->outputs[0];
  const uint32_t along = sequence_axis(call);
  const int64_t capacity = y->shape[along];
  const int64_t length = call->inputs[1]->shape[along];
  const int64_t width = tn_view_span(y, along + 1, y->rank);
  const int64_t lines = y->count == 0 ? 0 : tn_view_span(y, 0, along);
  TN_TRY(check_room(call, capacity, length));
  // What wraps around comes apart from the rest, so that each is one pattern to the host.
  for (int wrapped = 0; wrapped < 2; wrapped++) {
    for (int64_t line = 0; line < lines; line++) {
      const int64_t start = start_of(call, line / (lines / y->shape[0])) % capacity;
      const int64_t fitting = tn_min(length, capacity - start);
      footprint->add(footprint, (line * capacity + (wrapped ? 0 : start)) * width,
                     (wrapped ? length - fitting : fitting) * width);
    }
  }
  return TN_OK;
}

static int32_t only_moves(const tn_call *call) {
  (void)call;
  return true;
}

static tn_status run_scatter(const tn_call *call) {
  const tn_view *cache = call->inputs[0];
  const tn_view *update = call->inputs[1];
  const tn_view *y = call->outputs[0];
  const uint32_t along = sequence_axis(call);
  const int64_t capacity = y->shape[along];
  const int64_t length = update->shape[along];
  const int64_t width = tn_view_span(y, along + 1, y->rank);
  const int64_t lines = tn_view_span(y, 0, along);
  TN_TRY(check_room(call, capacity, length));
  if (y->data != cache->data) {
    ref_copy(y, 0, cache, 0, y->count);
  }
  for (int64_t line = 0; line < lines; line++) {
    const int64_t start = start_of(call, line / (lines / y->shape[0])) % capacity;
    for (int64_t k = 0; k < length; k++) {
      ref_copy(y, (line * capacity + (start + k) % capacity) * width, update,
               (line * length + k) * width, width);
    }
  }
  return TN_OK;
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "TensorScatter", .infer = infer_scatter, NEW_DECOMPOSED(0),
          .footprint = scatter_footprint, .footprint_reads = 1 << 2, .only_moves = only_moves,
          .doc = "The cache [batch, ...] with `update` written along the axis, from each item's "
                 "write index on. Past the end it wraps around if the mode is circular, and is "
                 "otherwise an error.",
          TN_INPUTS(IN("past_cache", ref_all), IN("update", ref_all),
                    OTHER("write_indices", ref_int64, TN_PORT_OPTIONAL)),
          TN_OUTPUTS(TN_PORT(.name = "present_cache", .updates = TN_UPDATES(0))),
          TN_ATTRS(INT("axis", -2), CHOICE("mode", "linear", "linear|circular"))),
};
// clang-format on

static const tn_kernel_def kernels[] = {
    KERNEL("TensorScatter", .revision = 1, .traits = TN_KERNEL_TRAIT_UPDATES, .run = run_scatter),
};

const tn_manifest ref_cache = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
