// What the backend may use of this processor. The build takes the one source here that suits it.
#ifndef ONEDNN_PROCESSOR_PROCESSOR_H
#define ONEDNN_PROCESSOR_PROCESSOR_H

#include "vector/vector.h"

typedef struct dnn_processor {
  const dnn_vector *vector;
  int has_bfloat16;    // oneDNN multiplies it faster than float32
  int has_matrix_unit; // and so much faster that it beats Winograd's form
  int exact_int8;      // oneDNN's int8 products never saturate
} dnn_processor;

dnn_processor dnn_find_processor(void);

#endif
