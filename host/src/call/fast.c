// The parts of the warm call that are kept out of line.
#include "call/fast.h"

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

tn_status fast_undo(tn_tensor **outputs, uint32_t made, tn_status status) {
  for (uint32_t i = 0; made >> i; i++) {
    if (made >> i & 1) {
      tensor_release(outputs[i]);
      outputs[i] = NULL;
    }
  }
  return status;
}
