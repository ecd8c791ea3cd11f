// Copies matrices into panels.
#include "compute/pack.h"

void dnn_pack_rows(const dnn_vector *vector, float *target, const dnn_matrix *matrix, int64_t row,
                   int64_t rows, int64_t column) {
  const int64_t columns = tn_min(vector->panel, matrix->columns - column);
  const int64_t width = dnn_panel_width(vector, matrix->columns, column);
  const float *source = matrix->data + row * matrix->row_stride + column * matrix->column_stride;
  if (matrix->column_stride == 1) {
    vector->pack(target, source, matrix->row_stride, rows, columns);
    return;
  }
  if (columns < width) {
    memset(target, 0, (size_t)(rows * width) * sizeof *target);
  }
  if (matrix->row_stride == 1) {
    vector->transpose(target, width, source, matrix->column_stride, columns, rows);
    return;
  }
  for (int64_t i = 0; i < rows; i++) {
    for (int64_t j = 0; j < columns; j++) {
      target[i * width + j] = source[i * matrix->row_stride + j * matrix->column_stride];
    }
  }
}

// A few rows at a time across the panels, so that a row-major source is read in order.
static void pack_panels(const dnn_vector *vector, float *packed, const dnn_matrix *matrix,
                        int64_t begin, int64_t end) {
  const int64_t step = matrix->row_stride == 1 ? 256 : 16;
  for (int64_t row = 0; row < matrix->rows; row += step) {
    for (int64_t column = begin * vector->panel; column < end * vector->panel;
         column += vector->panel) {
      const int64_t width = dnn_panel_width(vector, matrix->columns, column);
      dnn_pack_rows(vector, packed + column * matrix->rows + row * width, matrix, row,
                    tn_min(step, matrix->rows - row), column);
    }
  }
}

void dnn_pack_matrix(const dnn_vector *vector, float *packed, const dnn_matrix *matrix) {
  pack_panels(vector, packed, matrix, 0, tn_divide_up(matrix->columns, vector->panel));
}

typedef struct pack_job {
  const dnn_vector *vector;
  const dnn_matrix *matrix;
  float *packed;
} pack_job;

static void pack_share(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const pack_job *job = data;
  pack_panels(job->vector, job->packed, job->matrix, begin, end);
}

static tn_status fill_panels(const tn_call *call, const void *data, void *packed) {
  pack_job job = {dnn_vector_of(call), data, packed};
  const int64_t panel = job.vector->panel;
  tn_parallel_for(call, tn_divide_up(job.matrix->columns, panel),
                  DNN_ELEMENT_GRAIN / (job.matrix->rows * panel), pack_share, &job);
  return TN_OK;
}

tn_status dnn_pack_constant(const tn_call *call, const tn_view *constant, const dnn_matrix *matrix,
                            const float **out_packed) {
  const dnn_packing packing = {
      .name = "panels",
      .words = {matrix->rows, matrix->columns, matrix->row_stride, matrix->column_stride},
      .bytes = dnn_packed_count(dnn_vector_of(call), matrix->rows, matrix->columns) * sizeof(float),
      .fill = fill_panels,
      .data = matrix};
  const void *packed = NULL;
  TN_TRY(dnn_pack_once(call, constant, &packing, &packed));
  *out_packed = packed;
  return TN_OK;
}

typedef struct halves_job {
  const dnn_vector *vector;
  const dnn_matrix *matrix;
  const uint16_t *source;
  uint16_t *packed;
} halves_job;

static void pack_half_panels(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const halves_job *job = data;
  const dnn_matrix *matrix = job->matrix;
  const int64_t panel = job->vector->panel;
  for (int64_t column = begin * panel; column < end * panel; column += panel) {
    const int64_t columns = tn_min(panel, matrix->columns - column);
    const int64_t width = dnn_panel_width(job->vector, matrix->columns, column);
    for (int64_t row = 0; row < matrix->rows; row++) {
      const uint16_t *x = job->source + row * matrix->row_stride + column * matrix->column_stride;
      uint16_t *y = job->packed + column * matrix->rows + row * width;
      if (matrix->column_stride == 1) {
        memcpy(y, x, (size_t)columns * sizeof *y);
      } else {
        for (int64_t i = 0; i < columns; i++) {
          y[i] = x[i * matrix->column_stride];
        }
      }
      memset(y + columns, 0, (size_t)(width - columns) * sizeof *y);
    }
  }
}

static tn_status fill_half_panels(const tn_call *call, const void *data, void *packed) {
  halves_job job = *(const halves_job *)data;
  job.packed = packed;
  tn_parallel_for(call, tn_divide_up(job.matrix->columns, job.vector->panel), 1, pack_half_panels,
                  &job);
  return TN_OK;
}

tn_status dnn_pack_halves(const tn_call *call, const tn_view *constant, const dnn_matrix *matrix,
                          const uint16_t **out_packed) {
  const halves_job job = {dnn_vector_of(call), matrix, constant->data, NULL};
  const dnn_packing packing = {
      .name = "half panels",
      .words = {matrix->rows, matrix->columns, matrix->row_stride, matrix->column_stride},
      .bytes = dnn_packed_count(job.vector, matrix->rows, matrix->columns) * sizeof(uint16_t),
      .fill = fill_half_panels,
      .data = &job};
  const void *packed = NULL;
  TN_TRY(dnn_pack_once(call, constant, &packing, &packed));
  *out_packed = packed;
  return TN_OK;
}
