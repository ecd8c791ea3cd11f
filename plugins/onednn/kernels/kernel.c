// Runs a kernel that is one primitive.
#include "kernels/kernel.h"

#include "sizes.h"

#include <stdatomic.h>

enum { MOST_ATTRS = 16 };

typedef struct kernel_state {
  dnn_primitive *primitive;
  int has_domain;
  dnn_domain domain;
} kernel_state;

tn_status dnn_kernel_check(const tn_call *call) {
  if (call->output_count != 1) {
    return tn_decline(call, "more than one output");
  }
  for (uint32_t i = 0; i <= call->input_count; i++) {
    const tn_view *view = i < call->input_count ? call->inputs[i] : call->outputs[0];
    if (view && view->dtype == TN_FLOAT32 && view->count == 0) {
      return tn_decline(call, "an empty tensor");
    }
    if (view && view->rank > DNNL_MAX_NDIMS) {
      return tn_decline(call, "more than %d axes", DNNL_MAX_NDIMS);
    }
  }
  return TN_OK;
}

tn_status dnn_own_product_check(const tn_call *call) {
  return dnn_backend_of(call)->library_only ? tn_decline(call, DNN_LIBRARY_ONLY_FLAG " is set")
                                            : dnn_kernel_check(call);
}

tn_status dnn_kernel_adopt(tn_call *call, dnn_primitive *primitive, const dnn_domain *domain) {
  const kernel_state state = {primitive, domain != NULL, domain ? *domain : (dnn_domain){0, 0}};
  TN_TRY(dnn_keep_state(call, &state, sizeof state, primitive));
  if (dnn_primitive_has_packed_weights(primitive)) {
    call->host->skip_input(call, 1);
  }
  call->scratch_size = dnn_primitive_scratch(primitive);
  call->implementation = dnn_primitive_name(primitive);
  return TN_OK;
}

tn_status dnn_kernel_prepare(tn_call *call, const dnn_spec *spec, const dnn_domain *domain) {
  dnn_primitive *primitive = NULL;
  TN_TRY(dnn_primitive_create(call, spec, &primitive));
  return dnn_kernel_adopt(call, primitive, domain);
}

typedef struct scan {
  const dnn_vector *vector;
  const float *x;
  dnn_domain domain;
  atomic_int outside;
} scan;

static void scan_range(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  scan *job = data;
  if (!job->vector->within(job->x + begin, end - begin, job->domain.low, job->domain.high)) {
    job->outside = 1;
  }
}

static int in_domain(const tn_call *call, dnn_domain domain) {
  scan job = {dnn_vector_of(call), tn_in(call, 0, float), domain, 0};
  tn_parallel_for(call, call->inputs[0]->count, DNN_ELEMENT_GRAIN, scan_range, &job);
  return !job.outside;
}

// These ops have one input.
static tn_status pass_to_reference(const tn_call *call) {
  tn_attr attrs[MOST_ATTRS];
  uint32_t attr_count = 0;
  for (uint32_t i = 0; i < call->attr_count && attr_count < MOST_ATTRS; i++) {
    if (call->attrs[i]) {
      attrs[attr_count] = *call->attrs[i];
      attrs[attr_count++].size = sizeof(tn_attr);
    }
  }
  tn_tensor *output = call->outputs[0]->tensor;
  return tn_tensors(call->host)
      ->call(call, "reference", call->op, &call->inputs[0]->tensor, 1, attrs, attr_count, &output,
             1);
}

tn_status dnn_kernel_run(const tn_call *call) {
  const kernel_state *state = call->state;
  if (state->has_domain && !in_domain(call, state->domain)) {
    return pass_to_reference(call);
  }
  const void *data[DNN_OPERANDS] = {call->outputs[0]->data};
  for (uint32_t i = 0; i < call->input_count && DNN_X + i < DNN_OPERANDS; i++) {
    data[DNN_X + i] = call->inputs[i] ? call->inputs[i]->data : NULL;
  }
  return dnn_primitive_run(call, state->primitive, data, call->scratch);
}

// Returns whether it has no gaps.
static int put_in_order(const tn_view *view, dnn_in_order *out) {
  int fits = 1;
  int64_t count = 1;
  tn_order_of(view, out->order);
  for (uint32_t place = view->rank; place-- > 0; count *= out->shape[place]) {
    out->shape[place] = view->shape[out->order[place]];
    out->strides[place] = count;
    fits &= out->shape[place] == 1 || view->strides[out->order[place]] == count;
  }
  out->view = *view;
  out->view.shape = out->shape;
  out->view.strides = out->strides;
  return fits;
}

tn_status dnn_kernel_order(const tn_call *call, uint32_t dropped, dnn_in_order *out_input) {
  const tn_view *y = call->outputs[0];
  if (put_in_order(call->inputs[0], out_input)) {
    uint32_t order[TN_MAX_RANK] = {0};
    uint32_t rank = 0;
    for (uint32_t place = 0; place < out_input->view.rank; place++) {
      const uint32_t axis = out_input->order[place];
      if (!tn_has_axis(dropped, axis)) {
        order[rank++] = axis - (uint32_t)__builtin_popcount(dropped & ((1U << axis) - 1));
      }
    }
    TN_TRY(tn_ask_order(call, 0, order));
    int fits = 1;
    for (int64_t count = 1; rank-- > 0; count *= y->shape[order[rank]]) {
      fits &= y->shape[order[rank]] == 1 || y->strides[order[rank]] == count;
    }
    if (fits) {
      return TN_OK;
    }
  }
  TN_TRY(call->host->make_dense(call, 0));
  put_in_order(call->inputs[0], out_input);
  return TN_OK;
}
