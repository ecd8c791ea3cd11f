// Brings several tensors to host memory with one wait. A slot of `tensors` may be null.
#ifndef TENSOR_TOGETHER_H
#define TENSOR_TOGETHER_H

#include "tensor/tensor.h"

tn_status tensors_to_host(struct workspace *workspace, tn_tensor *const *tensors, uint32_t count);

// A device's write to shared host memory is copied there at once, with a wait. The first puts that
// off, where it is safe, until the second, which must follow before the call ends.
void tensor_put_off_home(tn_tensor *tensor);
tn_status tensors_write_home(struct workspace *workspace, tn_tensor *const *tensors,
                             uint32_t count);

#endif
