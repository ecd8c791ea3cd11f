// Calling ops: by name, by handle, or prepared.
//
// An absent optional input is null, and trailing ones may be left out. A null slot in `outputs`
// receives a new tensor, which is the open scope's, or else the caller's. Any other slot is a
// tensor of the right type and shape to write into, which does not overlap itself. No call takes
// over a reference.
//
// When a call fails, the null slots are still null, and the others hold whatever the kernel wrote
// before it failed. A view op's new output shares its input's storage. On a device, a call returns
// once its work is queued.
#ifndef TENON_CALL_H
#define TENON_CALL_H

#include <tenon/common.h>

// Calls an op on the context's backend.
// Ownership: as above. Threads: the context's.
TN_API tn_status tn_call_by_name(tn_context *context, const char *op, tn_tensor *const *inputs,
                                 uint32_t input_count, const tn_attr *attrs, uint32_t attr_count,
                                 tn_tensor **outputs, uint32_t output_count);

// An op's name, owned by the runtime. It survives any replacement of plugins.
typedef struct tn_op tn_op;

// The handle of an op. Fails if no plugin defines it now, and then offers the nearest name.
// Ownership: the runtime's, and valid until that is released. Threads: any.
TN_API tn_status tn_op_find(tn_runtime *runtime, const char *name, const tn_op **out_op);

// Calls an op without looking up its name.
// Ownership: as above. Threads: the context's.
TN_API tn_status tn_call_by_handle(tn_context *context, const tn_op *op, tn_tensor *const *inputs,
                                   uint32_t input_count, const tn_attr *attrs, uint32_t attr_count,
                                   tn_tensor **outputs, uint32_t output_count);

// A call bound to its attributes, its inputs' types and shapes, and the backend, thread count and
// fallback setting of the context that made it. It follows replaced kernels by itself.
typedef struct tn_prepared tn_prepared;

// Checks a call, chooses its kernel and prepares that.
// Ownership: the caller releases the result. It copies the attributes, and keeps no input.
// Threads: the context's.
TN_API tn_status tn_prepared_create(tn_context *context, const tn_op *op, tn_tensor *const *inputs,
                                    uint32_t input_count, const tn_attr *attrs, uint32_t attr_count,
                                    uint32_t output_count, tn_prepared **out_prepared);

// Takes as many inputs and outputs as it was made with. Another type or shape is an error.
// Ownership: as above. Threads: the context's; several contexts may run one prepared call at once.
TN_API tn_status tn_prepared_run(tn_context *context, tn_prepared *prepared,
                                 tn_tensor *const *inputs, tn_tensor **outputs);

// Frees a prepared call, before or after its runtime.
// Ownership: ends the caller's. Threads: any, once no run of it is in progress.
TN_API void tn_prepared_release(tn_prepared *prepared);

enum {
  TN_CANDIDATE_CHOSEN = 1 << 0,
  TN_CANDIDATE_INHERITED = 1 << 1, // of a backend that the chosen one extends
  TN_CANDIDATE_FALLBACK = 1 << 2,  // of another backend; of a decomposition, some piece is
  TN_CANDIDATE_DECOMPOSED = 1 << 3 // since 1.1: no kernel, but the one named "decomposition"
};

typedef struct tn_candidate_info {
  uint32_t size;
  uint32_t flags;
  const char *backend;
  const char *plugin;
  const char *kernel;
  const char *implementation; // of the chosen one, if its `prepare` named one; else empty
  const char *reason;         // why it lost; empty for the chosen one
} tn_candidate_info;

// tn_candidate_info items: every kernel of the op, in the order in which this call would ask them.
// It succeeds even if none is chosen. A view op has one item, for the plugin that defines it, on
// the context's backend. So has a decomposition, if that is chosen.
// Ownership: the caller releases the list. Threads: the context's.
TN_API tn_status tn_call_explain(tn_context *context, const char *op, tn_tensor *const *inputs,
                                 uint32_t input_count, const tn_attr *attrs, uint32_t attr_count,
                                 uint32_t output_count, tn_list **out_list);

#endif
