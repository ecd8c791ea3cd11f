// Constants in a private layout: made once, shared by all plans, and dropped with their tensor.
#ifndef ONEDNN_WEIGHTS_H
#define ONEDNN_WEIGHTS_H

#include "backend.h"

enum { DNN_LAYOUT_WORDS = 48 };

typedef struct dnn_packing {
  const char *name;                // of the layout, at most 15 characters
  int64_t words[DNN_LAYOUT_WORDS]; // whatever else tells two packings of one view apart
  size_t bytes;
  tn_status (*fill)(const tn_call *call, const void *data, void *packed);
  const void *data;
} dnn_packing;

static inline int dnn_is_constant(const tn_view *view) {
  return (view->flags & TN_VIEW_CONSTANT) && view->tensor;
}

// For `prepare`. The result is valid in every run of that call.
tn_status dnn_pack_once(const tn_call *call, const tn_view *constant, const dnn_packing *packing,
                        const void **out_packed);

#endif
