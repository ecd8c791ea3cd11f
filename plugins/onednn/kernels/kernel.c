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

// These ops have one input, and perhaps a list of axes, which comes as values without a tensor.
static tn_status pass_to_reference(const tn_call *call) {
  const tn_tensor_table *tensors = tn_tensors(call->host);
  tn_attr attrs[MOST_ATTRS];
  uint32_t attr_count = 0;
  for (uint32_t i = 0; i < call->attr_count && attr_count < MOST_ATTRS; i++) {
    if (call->attrs[i]) {
      attrs[attr_count] = *call->attrs[i];
      attrs[attr_count++].size = sizeof(tn_attr);
    }
  }
  tn_tensor *inputs[2] = {call->inputs[0]->tensor, NULL};
  const tn_view *axes = tn_input(call, 1);
  if (axes) {
    TN_TRY(tensors->create(call->host, NULL, axes->dtype, axes->rank, axes->shape, axes->data,
                           &inputs[1]));
  }
  tn_tensor *output = call->outputs[0]->tensor;
  const tn_status status = tensors->call(call, "reference", call->op, inputs, axes ? 2 : 1, attrs,
                                         attr_count, &output, 1);
  if (axes) {
    tensors->release(inputs[1]);
  }
  return status;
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
