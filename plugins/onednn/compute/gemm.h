// Matrix products with a packed right side, for any shape, with no code to generate first.
#ifndef ONEDNN_COMPUTE_GEMM_H
#define ONEDNN_COMPUTE_GEMM_H

#include "compute/pack.h"

// C = epilogue(A x B). No size may be 0.
//
// To serve convolutions, the rows of A may be the pixels of images of `height` x `width`, and each
// may be several runs of `depth` elements.
typedef struct dnn_gemm {
  const float *a;
  int64_t rows;
  int64_t row_stride;
  int64_t width;
  int64_t line_stride;
  int64_t height;
  int64_t image_stride;
  int64_t depth;
  int64_t segments;
  int64_t segment_stride;
  const float *b; // packed, with `segments * depth` rows
  // Either stands in for a null `b`, in a plain product on the call's threads, and needs scratch.
  dnn_matrix unpacked;
  const uint16_t *halves; // packed like `b`, in float16
  void *scratch;
  int64_t columns;
  float *c;
  int64_t c_stride;
  dnn_epilogue epilogue;
} dnn_gemm;

// Of two plain matrices, with dense rows. The pointers are left to fill in.
static inline dnn_gemm dnn_plain_gemm(int64_t rows, int64_t depth, int64_t columns) {
  return (dnn_gemm){.rows = rows,
                    .row_stride = depth,
                    .width = INT64_MAX,
                    .height = 1,
                    .depth = depth,
                    .segments = 1,
                    .columns = columns,
                    .c_stride = columns};
}

// Whether so many rows meet B that packing it during each run costs only a few percent, while B is
// large enough for a packed copy to matter. Such a run needs dnn_gemm_scratch bytes.
int dnn_gemm_can_skip_packing(int64_t rows, const dnn_matrix *b);
int dnn_gemm_can_take_halves(int64_t depth);
uint64_t dnn_gemm_scratch(const tn_call *call);

// On the call's threads.
void dnn_gemm_run(const tn_call *call, const dnn_gemm *gemm);
// On this thread. `next` is optional: what it will need afterwards. With no rows, that is a
// packed matrix, of which it fetches the first slice.
void dnn_gemm_run_here(const dnn_vector *vector, const dnn_gemm *gemm, const dnn_lookahead *next);

#endif
