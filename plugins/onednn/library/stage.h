// Single calls into oneDNN: its statuses, its thread count, and one of its own primitives.
#ifndef ONEDNN_LIBRARY_STAGE_H
#define ONEDNN_LIBRARY_STAGE_H

#include "backend.h"
#include "library/compat.h"

typedef struct dnn_stage {
  dnnl_primitive_t primitive;
  const dnn_desc *scratchpad;
} dnn_stage;

typedef struct dnn_argument {
  int id;
  const dnn_desc *desc;
  const void *data;
} dnn_argument;

// Sets the calling thread's OpenMP thread count, and returns what it was.
int dnn_swap_threads(int count);
// For `prepare`: declines what oneDNN does not implement.
tn_status dnn_check(const tn_call *call, dnnl_status_t status);

// Takes over the descriptor.
tn_status dnn_stage_create(const tn_call *call, dnnl_primitive_desc_t desc, dnn_stage *step);
const_dnnl_primitive_desc_t dnn_stage_desc(const dnn_stage *step);
// `arguments` must have room for one more.
tn_status dnn_stage_run(const tn_call *call, const dnn_stage *step, dnn_argument *arguments,
                        int count, void *scratchpad);

#endif
