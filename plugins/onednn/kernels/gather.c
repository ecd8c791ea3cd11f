// Gather of float32, on the call's threads.
#include "kernels/kernel.h"
#include "sizes.h"

// The data as [outer, length, inner], and the result as [outer, picks, inner].
typedef struct gather_job {
  const float *x;
  float *y;
  const int64_t *places;
  int64_t length, picks, inner;
} gather_job;

static tn_status prepare(tn_call *call) {
  TN_TRY(dnn_kernel_check(call));
  call->scratch_size = call->inputs[1]->count * sizeof(int64_t);
  call->implementation = "tenon:vector";
  return TN_OK;
}

// Its items are runs of `inner` elements.
static void gather_range(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const gather_job job = *(const gather_job *)data;
  for (int64_t first = begin, count = 0; first < end; first += count) {
    const int64_t *places = job.places + first % job.picks;
    const float *x = job.x + first / job.picks * job.length * job.inner;
    float *y = job.y + first * job.inner;
    count = tn_min(end - first, job.picks - first % job.picks);
    if (job.inner == 1) {
      for (int64_t i = 0; i < count; i++) {
        y[i] = x[places[i]];
      }
      continue;
    }
    for (int64_t i = 0; i < count; i++) {
      memcpy(y + i * job.inner, x + places[i] * job.inner, job.inner * sizeof *y);
    }
  }
}

static tn_status run(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const tn_view *indices = call->inputs[1];
  const uint32_t axis = tn_axis(tn_attr_int(call, "axis"), x->rank);
  int64_t *places = call->scratch;
  gather_job job = {x->data,        call->outputs[0]->data, places,
                    x->shape[axis], indices->count,         tn_view_span(x, axis + 1, x->rank)};
  tn_index_fault fault = {0};
  for (int64_t i = 0; i < job.picks; i++) {
    places[i] = tn_checked_index(&fault, tn_index_at(indices, i), job.length);
  }
  TN_TRY(tn_index_status(call, &fault));
  tn_parallel_for(call, call->outputs[0]->count / job.inner, DNN_ELEMENT_GRAIN / job.inner,
                  gather_range, &job);
  return TN_OK;
}

static const tn_kernel_def kernels[] = {
    DNN_KERNEL("Gather", .revision = 1, .prepare = prepare, .run = run)};

const tn_manifest dnn_gather_part = TN_PART(TN_KERNELS(kernels));
