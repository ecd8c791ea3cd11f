// One operand of a piece, and its way between the caller's layout and the primitive's.
#ifndef ONEDNN_LIBRARY_OPERAND_H
#define ONEDNN_LIBRARY_OPERAND_H

#include "library/stage.h"

typedef struct dnn_binding {
  int argument;
  dnn_desc *outer;       // as the spec has it; null if absent
  const dnn_desc *inner; // as the primitive has it
  dnn_stage reorder;     // if they differ, and the copy is made in each run
  int is_packed;         // if it is made once instead: each slice's, one after another
  // In the scratch.
  uint64_t slice_offset;
  uint64_t copy_offset;
} dnn_binding;

// For `prepare`: fits an operand of the spec to `main`, and sets aside what it needs of a scratch
// area. Destroy the binding even after a failure.
tn_status dnn_bind(const tn_call *call, const dnn_spec *spec, int operand, const dnn_stage *main,
                   uint64_t *inout_scratch_size, dnn_binding *bound);
void dnn_binding_destroy(const dnn_binding *bound);

// For `prepare`: the packed form of the part of the weights that lies at that offset.
tn_status dnn_pack_weights(const tn_call *call, const dnn_spec *spec, const dnn_binding *bound,
                           int64_t offset, const void **out_packed);

// The address at which the primitive finds a slice of an input, or leaves its result. `data` is the
// packed form, if there is one.
dnnl_status_t dnn_bring_in(const tn_call *call, const dnn_spec *spec, int operand,
                           const dnn_binding *bound, int64_t slice, const void *data,
                           const dnn_scratch *scratch, const void **out_inner);
// Copies the result from there to the spec's layout, if that is another.
dnnl_status_t dnn_bring_out(const tn_call *call, const dnn_binding *bound, void *y,
                            const dnn_scratch *scratch);

#endif
