// The parts of the warm call that are kept out of line.
#include "call/fast.h"

static bool is_plain_input(const struct operand *operand) {
  const bool compares_value =
      (operand->port & TN_PORT_VALUE) && (!operand->constant || !is_dense(&operand->layout.view));
  return !operand->densify && !compares_value && !(operand->port & TN_PORT_WRITE);
}

void fast_path_init(struct binding *binding) {
  const struct signature *signature = &binding->signature;
  struct binding_fast_path *fast = &binding->fast;
  if (binding->space || binding->kernel.instance->needs_enter ||
      (signature->op_flags & TN_OP_DYNAMIC) || signature->input_count > FAST_INPUTS ||
      signature->output_count > FAST_OUTPUTS) {
    return;
  }
  bool is_exact = true;
  for (uint32_t i = 0; i < signature->input_count; i++) {
    const struct operand *operand = &signature->inputs[i];
    if (!is_plain_input(operand)) {
      return;
    }
    fast->inputs[i] = (struct expected_input){operand->layout.key, operand->identity};
    is_exact = is_exact && !operand->constant && !(operand->layout.key & KEY_INEXACT);
  }
  for (uint32_t i = 0; i < signature->output_count; i++) {
    is_exact = is_exact && !(signature->outputs[i].layout.key & KEY_INEXACT);
  }
  fast->enabled = true;
  fast->is_exact = is_exact;
}

bool fast_verify(const struct binding *binding, tn_tensor *const *inputs, tn_tensor *const *outputs,
                 const tn_runtime *runtime) {
  const struct signature *signature = &binding->signature;
  for (uint32_t i = 0; i < signature->given_count; i++) {
    const struct operand *operand = &signature->inputs[i];
    const tn_tensor *input = inputs[i];
    if (input && (!same_layout(&input->layout, &operand->layout) ||
                  (operand->constant &&
                   (input->offset != operand->offset || runtime_of(input->storage) != runtime)))) {
      return false;
    }
  }
  for (uint32_t i = 0; i < signature->output_count; i++) {
    if (outputs[i] && !same_layout(&outputs[i]->layout, &signature->outputs[i].layout)) {
      return false;
    }
  }
  return true;
}

tn_status fast_undo(tn_context *context, tn_tensor **outputs, uint32_t made, tn_status status) {
  context->has_cleanup = true;
  for (uint32_t i = 0; made >> i; i++) {
    if (made >> i & 1) {
      tensor_release(outputs[i]);
      outputs[i] = NULL;
    }
  }
  return status;
}
