// One run of a binding on the general path.
#ifndef CALL_EXECUTE_H
#define CALL_EXECUTE_H

#include "call/binding.h"
#include "tensor/ranges.h"

// An input or an output.
struct slot {
  struct lease lease;
  tn_tensor *given;
  tn_tensor *own; // made for this run: a new output, or a stand-in for `given`
};

// The tensors of one run. Each is leased before the kernel runs, and every lease ends afterwards,
// whatever failed. A supplied tensor that the kernel cannot use as it is gets a stand-in, which is
// copied back only on success.
struct execution {
  tn_context *context;
  struct binding *binding;
  struct stream *stream; // null in host memory
  struct slot *inputs, *outputs;
  const tn_view **views; // the inputs', then the outputs'
  struct ranges ranges;  // of the inputs and the supplied outputs, if there are many outputs
  struct decoy *decoys;  // see native.c; under the space's lock while the kernel runs
  atomic_bool used_host_memory;
};

// Both copy where the data is: on `space`, which may be null, only if the host lacks it.
tn_status dense_copy(tn_context *context, struct space *space, tn_tensor *source,
                     tn_tensor **out_copy);
// Copies a result into the tensor that the caller supplied, which may overlap it.
tn_status copy_into_supplied(tn_context *context, struct space *space, tn_tensor *target,
                             tn_tensor *source);
// Checks that the caller's tensor can take a result of that type and shape.
tn_status check_supplied(const tn_context *context, const tn_tensor *supplied,
                         const tn_view *wanted, uint32_t index);

tn_status run_view(tn_context *context, const struct binding *binding, tn_tensor *source,
                   tn_tensor **outputs);

#endif
