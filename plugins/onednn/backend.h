// The started backend: its oneDNN engine, and what it chose for this processor.
#ifndef ONEDNN_BACKEND_H
#define ONEDNN_BACKEND_H

#include "processor/processor.h"

#include <tenon/plugin.h>

#define DNN_BACKEND "onednn"
#define DNN_PACK_ALL_FLAG "onednn.pack_all"
#define DNN_BFLOAT16_FLAG "onednn.bfloat16"
#define DNN_LIBRARY_ONLY_FLAG "onednn.library_only"

typedef struct dnn_backend {
  struct dnnl_engine *engine;
  int owns_engine;
  dnn_processor processor;
  int bfloat16;     // products and convolutions round their operands to it
  int packs_all;    // even weights that could be packed during each run
  int library_only; // products and convolutions run on oneDNN wherever it can take them
  char description[128];
} dnn_backend;

tn_status dnn_backend_start(tn_backend_start_call *start);
void dnn_backend_stop(const tn_backend_call *call);
void *dnn_backend_native(const tn_backend_call *call, const char *kind);

static inline dnn_backend *dnn_backend_of(const tn_call *call) {
  return call->backend_state;
}

static inline const dnn_vector *dnn_vector_of(const tn_call *call) {
  return dnn_backend_of(call)->processor.vector;
}

// The name of some of the plugin's own code, such as "tenon:avx512:attention".
#define dnn_own_name(call, code)                                                                   \
  ((const char *const[]){"tenon:portable:" code, "tenon:avx2:" code,                               \
                         "tenon:avx512:" code}[dnn_vector_of(call)->lanes / 8])

#endif
