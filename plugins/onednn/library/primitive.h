// An operation on oneDNN, fitted to the caller's layouts and divided among its threads.
#ifndef ONEDNN_LIBRARY_PRIMITIVE_H
#define ONEDNN_LIBRARY_PRIMITIVE_H

#include "backend.h"
#include "library/spec.h"

typedef struct dnn_primitive dnn_primitive;

// For `prepare`. Declines what oneDNN lacks, and a product or a convolution for which it has only
// its reference code. Declines all where the process may not generate code.
tn_status dnn_primitive_create(const tn_call *call, const dnn_spec *spec,
                               dnn_primitive **out_primitive);
// Takes null.
void dnn_primitive_destroy(const tn_host *host, dnn_primitive *primitive);

// oneDNN's name for its implementation.
const char *dnn_primitive_name(const dnn_primitive *primitive);
uint64_t dnn_primitive_scratch(const dnn_primitive *primitive);
// Whether it has a copy of its constant weights, and so never reads the original.
int dnn_primitive_has_packed_weights(const dnn_primitive *primitive);

// Completes a `prepare` with a copy of `state`. On failure it destroys the primitive, if any.
tn_status dnn_keep_state(tn_call *call, const void *state, size_t size, dnn_primitive *primitive);
// The `destroy` of a state that is null, or has a primitive or null as its first field.
void dnn_destroy_state(const tn_call *call);

// Re-entrant. `data` has DNN_OPERANDS addresses.
tn_status dnn_primitive_run(const tn_call *call, const dnn_primitive *primitive,
                            const void *const *data, void *scratch);

// The same, with an epilogue on each part of a product's or a convolution's result while that is in
// the cache. The result is float32, and its channels are adjacent.
tn_status dnn_primitive_run_then(const tn_call *call, const dnn_primitive *primitive,
                                 const void *const *data, void *scratch,
                                 const dnn_epilogue *epilogue);

#endif
