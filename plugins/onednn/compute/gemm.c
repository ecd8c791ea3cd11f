// Cuts a product into blocks that fit the second-level cache, and shares them among threads.
//
// A band of A's rows meets B one slice of a panel at a time, while the next slice is being fetched.
// So weights stream from memory once for each band, and no thread waits for them.
#include "compute/gemm.h"

enum { BAND_ROWS = 258, BAND_BYTES = 640 << 10, FEW_ROWS = 32 };
enum { DEEP = 768, SHALLOW = 64 }; // the most rows in a slice of B

// How the depth is cut: into `count` slices, each of whole segments or of a part of one.
typedef struct slicing {
  int64_t count;
  int64_t segments;
  int64_t per_segment;
  int64_t depth;
} slicing;

typedef struct band {
  int64_t row;
  int64_t rows;
  int64_t first_column;
  int64_t end_column;
  const float *next_b;
} band;

static slicing slice_depth(const dnn_gemm *gemm, int64_t rows) {
  // With few rows, memory sets the pace, and small slices keep more of the fetching ahead.
  const int64_t most = rows <= FEW_ROWS ? SHALLOW : DEEP;
  if (gemm->segments * gemm->depth <= most) {
    return (slicing){1, gemm->segments, 1, gemm->depth};
  }
  const int64_t depth = dnn_divide_up(gemm->depth, dnn_divide_up(gemm->depth, most));
  const int64_t per_segment = dnn_divide_up(gemm->depth, depth);
  return (slicing){per_segment * gemm->segments, 1, per_segment, depth};
}

static void find_rows(const dnn_gemm *gemm, int64_t first, int64_t count, int64_t *offsets) {
  int64_t x = first % gemm->width;
  int64_t y = first / gemm->width % gemm->height;
  int64_t image = first / gemm->width / gemm->height;
  for (int64_t i = 0; i < count; i++) {
    offsets[i] = image * gemm->image_stride + y * gemm->line_stride + x * gemm->row_stride;
    if (++x == gemm->width) {
      x = 0;
      image += ++y == gemm->height;
      y %= gemm->height;
    }
  }
}

static const float *slice_of_b(const dnn_vector *vector, const dnn_gemm *gemm,
                               const slicing *slices, int64_t column, int64_t slice) {
  const int64_t row =
      slice / slices->per_segment * gemm->depth + slice % slices->per_segment * slices->depth;
  return gemm->b + column * gemm->segments * gemm->depth +
         row * dnn_panel_width(vector, gemm->columns, column);
}

static void multiply_band(const dnn_vector *vector, const dnn_gemm *gemm, const band *part) {
  int64_t offsets[BAND_ROWS];
  find_rows(gemm, part->row, part->rows, offsets);
  const slicing slices = slice_depth(gemm, part->rows);
  for (int64_t column = part->first_column, slice = 0; column < part->end_column;) {
    const int64_t skipped = slice % slices.per_segment * slices.depth;
    const int64_t corner = part->row * gemm->c_stride + column;
    const dnn_finish finish = dnn_finish_at(&gemm->finish, column, corner);
    dnn_block block = {.a = gemm->a + slice / slices.per_segment * gemm->segment_stride + skipped,
                       .row_offsets = offsets,
                       .rows = part->rows,
                       .segments = slices.segments,
                       .segment_stride = gemm->segment_stride,
                       .depth = dnn_min(slices.depth, gemm->depth - skipped),
                       .b = slice_of_b(vector, gemm, &slices, column, slice),
                       .columns = dnn_min(vector->panel, gemm->columns - column),
                       .c = gemm->c + corner,
                       .c_stride = gemm->c_stride,
                       .accumulate = slice > 0,
                       .finish = slice == slices.count - 1 ? &finish : NULL};
    if (++slice == slices.count) {
      slice = 0;
      column += vector->panel;
    }
    block.next_b =
        column < part->end_column ? slice_of_b(vector, gemm, &slices, column, slice) : part->next_b;
    vector->multiply(&block);
  }
}

void dnn_gemm_run_here(const dnn_vector *vector, const dnn_gemm *gemm, const float *next_b) {
  for (int64_t row = 0; row < gemm->rows; row += BAND_ROWS) {
    const band part = {row, dnn_min(BAND_ROWS, gemm->rows - row), 0, gemm->columns, next_b};
    multiply_band(vector, gemm, &part);
  }
}

// Its items are the panels of the first band, then those of the second, and so on.
typedef struct gemm_job {
  const dnn_vector *vector;
  const dnn_gemm *gemm;
  int64_t bands;
  int64_t panels;
} gemm_job;

static void multiply_share(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const gemm_job *job = data;
  const dnn_gemm *gemm = job->gemm;
  while (begin < end) {
    const int64_t index = begin / job->panels;
    const int64_t panel = begin % job->panels;
    const int64_t panels = dnn_min(job->panels - panel, end - begin);
    const int64_t row = gemm->rows * index / job->bands;
    begin += panels;
    const band part = {row, gemm->rows * (index + 1) / job->bands - row, panel * job->vector->panel,
                       (panel + panels) * job->vector->panel, begin < end ? gemm->b : NULL};
    multiply_band(job->vector, gemm, &part);
  }
}

// The fewest bands that fit the cache and keep the threads evenly loaded.
static int64_t count_bands(const dnn_gemm *gemm, int64_t panels, int64_t workers) {
  const int64_t row_bytes = dnn_min(gemm->depth * gemm->segments, DEEP) * (int64_t)sizeof(float);
  int64_t bands = dnn_divide_up(gemm->rows, dnn_min(BAND_ROWS, BAND_BYTES / row_bytes));
  while (gemm->rows / (bands + 1) >= DNN_TILE_ROWS) {
    const int uneven = dnn_round_up(bands * panels, workers) * 32 > bands * panels * 33;
    // Threads should split the larger side, and both read the smaller.
    const int shares_rows = bands < workers && gemm->rows > gemm->columns;
    if (!uneven && !shares_rows) {
      break;
    }
    bands++;
  }
  return bands;
}

void dnn_gemm_run(const tn_call *call, const dnn_gemm *gemm) {
  const dnn_vector *vector = dnn_vector_of(call);
  const int64_t panels = dnn_divide_up(gemm->columns, vector->panel);
  // Streaming B costs as much as multiplying a tile's worth of rows by it.
  const double work = (double)dnn_max(gemm->rows, DNN_TILE_ROWS) * (double)gemm->columns *
                      (double)(gemm->depth * gemm->segments) / DNN_PRODUCT_GRAIN;
  const int64_t workers = work < call->threads ? dnn_max((int64_t)work, 1) : call->threads;
  gemm_job job = {vector, gemm, count_bands(gemm, panels, workers), panels};
  tn_parallel_for(call, job.bands * panels, job.bands * panels / workers, multiply_share, &job);
}
