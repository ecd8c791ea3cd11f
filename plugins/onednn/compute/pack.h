// The packed form of a product's right side: its columns in panels, one panel after another.
#ifndef ONEDNN_COMPUTE_PACK_H
#define ONEDNN_COMPUTE_PACK_H

#include "sizes.h"
#include "weights.h"

typedef struct dnn_matrix {
  const float *data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
} dnn_matrix;

static inline int64_t dnn_packed_count(const dnn_vector *vector, int64_t rows, int64_t columns) {
  return rows * tn_round_up(columns, vector->lanes);
}

// The padded width of the panel that starts at `column`.
static inline int64_t dnn_panel_width(const dnn_vector *vector, int64_t columns, int64_t column) {
  return column + vector->panel <= columns ? vector->panel
                                           : tn_round_up(columns - column, vector->lanes);
}

// Packs some rows of the panel that starts at `column`.
void dnn_pack_rows(const dnn_vector *vector, float *target, const dnn_matrix *matrix, int64_t row,
                   int64_t rows, int64_t column);
// Packs all of it, on the calling thread.
void dnn_pack_matrix(const dnn_vector *vector, float *packed, const dnn_matrix *matrix);

// For `prepare`: the packed form of a matrix that lies in a constant.
tn_status dnn_pack_constant(const tn_call *call, const tn_view *constant, const dnn_matrix *matrix,
                            const float **out_packed);

// The same for a constant of float16, which stays so. The matrix's `data` is not read.
tn_status dnn_pack_halves(const tn_call *call, const tn_view *constant, const dnn_matrix *matrix,
                          const uint16_t **out_packed);

#endif
