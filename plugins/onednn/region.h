// The kinds of region that the backend claims, and what they share.
#ifndef ONEDNN_REGION_H
#define ONEDNN_REGION_H

#include "backend.h"
#include "elementwise.h"

#include <tenon/sdk/match.h>

extern const tn_claim_def dnn_claim_hook;

// A region's tag.
enum { DNN_REGION_ATTENTION, DNN_REGION_PROGRAM };

// A region's state starts with a pointer to its kind. Its inputs may have any strides.
typedef struct dnn_region_kind {
  tn_status (*prepare)(tn_call *call);
  tn_status (*run)(const tn_call *call);
  void (*destroy)(const tn_call *call);
} dnn_region_kind;

extern const dnn_region_kind dnn_attention_region;
extern const dnn_region_kind dnn_program_region;

// Claims all that programs can run.
tn_status dnn_claim_programs(const tn_offer *offer);

// Whether a value is float32, and not empty.
static inline int dnn_is_floats(const tn_graph_view *graph, int32_t value) {
  const tn_view *view = tn_value_view(graph, value);
  return view && view->dtype == TN_FLOAT32 && view->count > 0;
}

// For `prepare`: which input of the call a value is, or -1; and that input, or null.
static inline int32_t dnn_input_slot(const tn_call *call, int32_t value) {
  return tn_find_value(call->region->inputs, call->input_count, value);
}

static inline const tn_view *dnn_input_view(const tn_call *call, int32_t value) {
  const int32_t slot = dnn_input_slot(call, value);
  return slot < 0 ? NULL : call->inputs[slot];
}

#endif
