// Says whether a binding can serve other tensors than those that it was made for.
#include "call/binding.h"

tn_status value_on_host(tn_context *context, tn_tensor *tensor, tn_tensor **out_tensor,
                        const void **out_data) {
  tn_tensor *dense = tensor;
  if (is_dense(&tensor->layout.view)) {
    tensor_retain(tensor);
  } else {
    TN_TRY(tensor_new_dense(&context->workspace, NULL, tensor, &dense));
  }
  void *data = NULL;
  const tn_status status = tensor_host_data(&context->workspace, dense, &data);
  if (status != TN_OK) {
    tensor_release(dense);
    return status;
  }
  *out_tensor = dense;
  *out_data = data;
  return TN_OK;
}

static tn_status fit_input(tn_context *context, const struct operand *operand,
                           const struct argument *input, enum fit *out_fit) {
  if (!operand->present || !input->layout) {
    *out_fit = !operand->present && !input->layout ? FIT_EXACTLY : FIT_NOT;
    return TN_OK;
  }
  if (!same_layout(&operand->layout, input->layout)) {
    *out_fit =
        same_type_and_shape(&operand->layout.view, &input->layout->view) ? FIT_SHAPES : FIT_NOT;
    return TN_OK;
  }
  bool same = !operand->constant || (input->constant && input->tensor->offset == operand->offset &&
                                     identity_of(input->tensor) == operand->identity);
  if (!operand->constant && (operand->port & TN_PORT_VALUE)) {
    tn_tensor *value = NULL;
    const void *data = NULL;
    TN_TRY(value_on_host(context, input->tensor, &value, &data));
    same = same_bytes(data, operand->kernel_layout.view.data,
                      dense_bytes(&operand->kernel_layout.view));
    tensor_release(value);
  }
  *out_fit = same ? FIT_EXACTLY : FIT_SHAPES;
  return TN_OK;
}

tn_status binding_fit(tn_context *context, const struct binding *binding,
                      const struct argument *inputs, enum fit *out_fit) {
  *out_fit = FIT_EXACTLY;
  for (uint32_t i = 0; i < binding->signature.given_count && *out_fit != FIT_NOT; i++) {
    enum fit fit = FIT_NOT;
    TN_TRY(fit_input(context, &binding->signature.inputs[i], &inputs[i], &fit));
    *out_fit = fit < *out_fit ? fit : *out_fit;
  }
  return TN_OK;
}
