// Single calls into oneDNN: its statuses, and one of its own primitives.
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

// The stream and the memory objects of a stage's runs, which take microseconds to make. Zeros are
// none yet. One thread uses them at a time, always for the same stage and arguments.
typedef struct dnn_handles {
  dnnl_stream_t stream;
  dnnl_exec_arg_t memories[DNN_OPERANDS + 1];
} dnn_handles;

void dnn_handles_destroy(dnn_handles *handles);

// The working memory of a run.
typedef struct dnn_scratch {
  void *copies;         // of operands
  void *scratchpad;     // for the stage in hand
  dnn_handles *handles; // optional, of the main stage
} dnn_scratch;

// For `prepare`: declines what oneDNN does not implement.
tn_status dnn_check(const tn_call *call, dnnl_status_t status);

// For `run`, on the calling thread.
tn_status dnn_check_run(const tn_call *call, dnnl_status_t status);

#define DNN_TRY(expression)                                                                        \
  do {                                                                                             \
    const dnnl_status_t tried = (expression);                                                      \
    if (tried != dnnl_success) {                                                                   \
      return tried;                                                                                \
    }                                                                                              \
  } while (0)

// `descs` has one for each operand, null for an absent one.
tn_status dnn_stage_create(const tn_call *call, const dnn_spec *spec, dnn_desc *const *descs,
                           dnn_stage *step);
tn_status dnn_stage_create_reorder(const tn_call *call, const dnn_desc *from, const dnn_desc *to,
                                   dnn_stage *step);
// In bytes; 0 for a stage that was never made.
uint64_t dnn_stage_scratchpad(const dnn_stage *step);
const_dnnl_primitive_desc_t dnn_stage_desc(const dnn_stage *step);
// On any thread. `arguments` must have room for one more. `kept` is optional.
dnnl_status_t dnn_stage_run(const tn_call *call, const dnn_stage *step, dnn_argument *arguments,
                            int count, void *scratchpad, dnn_handles *kept);

#endif
