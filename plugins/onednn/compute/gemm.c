// Cuts a product into blocks that fit the second-level cache, and shares them among threads.
//
// A band of A's rows meets B one slice of a panel at a time, while the next slice is being fetched.
// So weights stream from memory once for each band, and no thread waits for them.
#include "compute/gemm.h"

#include "compute/share.h"

enum { BAND_ROWS = 258, BAND_BYTES = 640 << 10, FEW_ROWS = 32, GROUP_ROWS = 24 };
enum { LEAD_ROWS = 16 }; // fetched past a share of B, so that its last rows arrive in time
enum { MANY_ROWS = 192, LARGE_MATRIX = 512 * 512 };
enum { DEEP = 768, SHALLOW = 96 }; // the most rows in a slice of B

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
  dnn_lookahead next; // as for dnn_gemm_run_here
} band;

static slicing slice_depth(const dnn_gemm *gemm, int64_t rows) {
  // With few rows, memory sets the pace, and small slices keep more of the fetching ahead.
  const int64_t most = rows <= FEW_ROWS ? SHALLOW : DEEP;
  if (gemm->segments * gemm->depth <= most) {
    return (slicing){1, gemm->segments, 1, gemm->depth};
  }
  const int64_t depth = tn_divide_up(gemm->depth, tn_divide_up(gemm->depth, most));
  const int64_t per_segment = tn_divide_up(gemm->depth, depth);
  return (slicing){per_segment * gemm->segments, 1, per_segment, depth};
}

static void find_rows(const dnn_gemm *gemm, int64_t first, int64_t count, int64_t *offsets) {
  if (first + count <= gemm->width) {
    for (int64_t i = 0; i < count; i++) {
      offsets[i] = (first + i) * gemm->row_stride;
    }
    return;
  }
  int64_t x = first % gemm->width;
  int64_t y = first / gemm->width % gemm->height;
  int64_t image = first / gemm->width / gemm->height;
  for (int64_t i = 0; i < count; i++) {
    offsets[i] = image * gemm->image_stride + y * gemm->line_stride + x * gemm->row_stride;
    if (++x == gemm->width) {
      x = 0;
      y = y + 1 < gemm->height ? y + 1 : 0;
      image += y == 0;
    }
  }
}

// A slice of one panel of B.
typedef struct cursor {
  int64_t column;
  int64_t slice;
} cursor;

static cursor advance(cursor at, const slicing *slices, int64_t panel) {
  return at.slice + 1 < slices->count ? (cursor){at.column, at.slice + 1}
                                      : (cursor){at.column + panel, 0};
}

static int64_t first_row_of(const dnn_gemm *gemm, const slicing *slices, cursor at) {
  return at.slice / slices->per_segment * gemm->depth +
         at.slice % slices->per_segment * slices->depth;
}

static int64_t rows_of(const dnn_gemm *gemm, const slicing *slices, cursor at) {
  const int64_t skipped = at.slice % slices->per_segment * slices->depth;
  return slices->segments * tn_min(slices->depth, gemm->depth - skipped);
}

static dnn_lookahead packed_slice(const dnn_vector *vector, const dnn_gemm *gemm,
                                  const slicing *slices, cursor at) {
  const int64_t width = dnn_panel_width(vector, gemm->columns, at.column);
  const int64_t start = at.column * gemm->segments * gemm->depth;
  return (dnn_lookahead){gemm->b + start + first_row_of(gemm, slices, at) * width,
                         rows_of(gemm, slices, at), width};
}

// Completes a block's factors.
static void set_slice(const dnn_vector *vector, const dnn_gemm *gemm, const slicing *slices,
                      cursor at, dnn_block *block) {
  block->a = gemm->a + at.slice / slices->per_segment * gemm->segment_stride +
             at.slice % slices->per_segment * slices->depth;
  block->segments = slices->segments;
  block->segment_stride = gemm->segment_stride;
  block->depth = rows_of(gemm, slices, at) / slices->segments;
  block->columns = tn_min(vector->panel, gemm->columns - at.column);
}

static void multiply_rows(const dnn_vector *vector, const dnn_gemm *gemm, const slicing *slices,
                          cursor at, int64_t row, dnn_block block) {
  const int64_t corner = row * gemm->c_stride + at.column;
  const dnn_epilogue epilogue = dnn_epilogue_at(&gemm->epilogue, at.column, corner);
  set_slice(vector, gemm, slices, at, &block);
  block.c = gemm->c + corner;
  block.c_stride = gemm->c_stride;
  block.accumulate = at.slice > 0;
  block.epilogue = at.slice == slices->count - 1 ? &epilogue : NULL;
  vector->multiply(&block);
}

// A slice is one float32 sum, and adding up the slices in C is another.
static int is_too_deep(const slicing *slices) {
  return slices->segments * slices->depth + slices->count > DNN_MOST_TERMS;
}

// A group of rows by one panel, with the slices added up in double precision.
static void multiply_deep_group(const dnn_vector *vector, const dnn_gemm *gemm,
                                const slicing *slices, int64_t row, int64_t rows, int64_t column) {
  int64_t offsets[GROUP_ROWS];
  float sums[GROUP_ROWS * DNN_WIDEST_PANEL];
  double totals[GROUP_ROWS * DNN_WIDEST_PANEL] = {0};
  const int64_t columns = tn_min(vector->panel, gemm->columns - column);
  find_rows(gemm, row, rows, offsets);
  dnn_block block = {.row_offsets = offsets, .rows = rows, .c = sums, .c_stride = columns};
  for (cursor at = {column, 0}; at.slice < slices->count; at.slice++) {
    block.b = packed_slice(vector, gemm, slices, at).data;
    set_slice(vector, gemm, slices, at, &block);
    vector->multiply(&block);
    vector->add_rows(totals, sums, 1, 0, rows * columns);
  }
  for (int64_t i = 0; i < rows; i++) {
    const int64_t corner = (row + i) * gemm->c_stride + column;
    const dnn_epilogue epilogue = dnn_epilogue_at(&gemm->epilogue, column, corner);
    dnn_narrow(sums, totals + i * columns, 1, columns);
    vector->epilogue(&epilogue, gemm->c + corner, sums, columns);
  }
}

static void multiply_deep_band(const dnn_vector *vector, const dnn_gemm *gemm,
                               const slicing *slices, const band *part) {
  for (int64_t column = part->first_column; column < part->end_column; column += vector->panel) {
    for (int64_t done = 0; done < part->rows; done += GROUP_ROWS) {
      multiply_deep_group(vector, gemm, slices, part->row + done,
                          tn_min(GROUP_ROWS, part->rows - done), column);
    }
  }
}

static void multiply_band(const dnn_vector *vector, const dnn_gemm *gemm, const band *part) {
  const slicing slices = slice_depth(gemm, part->rows);
  if (is_too_deep(&slices)) {
    multiply_deep_band(vector, gemm, &slices, part);
    return;
  }
  int64_t offsets[BAND_ROWS];
  find_rows(gemm, part->row, part->rows, offsets);
  cursor at = {part->first_column, 0};
  dnn_lookahead slice = packed_slice(vector, gemm, &slices, at);
  while (at.column < part->end_column) {
    const cursor next = advance(at, &slices, vector->panel);
    dnn_block block = {.row_offsets = offsets, .rows = part->rows, .b = slice.data};
    if (next.column < part->end_column) {
      block.next = slice = packed_slice(vector, gemm, &slices, next);
    } else if (part->next.data) {
      block.next =
          part->next.rows ? part->next : (dnn_lookahead){part->next.data, slice.rows, slice.stride};
    }
    multiply_rows(vector, gemm, &slices, at, part->row, block);
    at = next;
  }
}

// The same for a B that is not packed. The rows go by in groups, each of which fetches a part of
// the next slice and then packs it into the other of two buffers.
static void multiply_band_packing(const dnn_vector *vector, const dnn_gemm *gemm, const band *part,
                                  float *buffer, float *other) {
  int64_t offsets[BAND_ROWS];
  find_rows(gemm, part->row, part->rows, offsets);
  const dnn_matrix *b = &gemm->unpacked;
  const slicing slices = slice_depth(gemm, part->rows);
  const int64_t groups = tn_max(1, part->rows / GROUP_ROWS);
  cursor at = {part->first_column, 0};
  dnn_pack_rows(vector, buffer, b, 0, rows_of(gemm, &slices, at), at.column);
  while (at.column < part->end_column) {
    const cursor next = advance(at, &slices, vector->panel);
    const int64_t next_rows = next.column < part->end_column ? rows_of(gemm, &slices, next) : 0;
    for (int64_t group = 0; group < groups; group++) {
      const int64_t row = group * GROUP_ROWS;
      const int64_t done = next_rows * group / groups;
      const int64_t share = next_rows * (group + 1) / groups - done;
      const int64_t from = first_row_of(gemm, &slices, next) + done;
      dnn_block block = {.row_offsets = offsets + row,
                         .rows = group + 1 < groups ? GROUP_ROWS : part->rows - row,
                         .b = buffer};
      if (share > 0) {
        block.next = (dnn_lookahead){b->data + from * b->row_stride + next.column,
                                     share + LEAD_ROWS, b->row_stride};
      }
      multiply_rows(vector, gemm, &slices, at, part->row + row, block);
      if (share > 0) {
        dnn_pack_rows(vector, other + done * dnn_panel_width(vector, b->columns, next.column), b,
                      from, share, next.column);
      }
    }
    float *const used = buffer;
    buffer = other;
    other = used;
    at = next;
  }
}

// The same for a B in float16, of which it widens one slice at a time.
static void multiply_band_widening(const dnn_vector *vector, const dnn_gemm *gemm, const band *part,
                                   float *buffer) {
  int64_t offsets[BAND_ROWS];
  find_rows(gemm, part->row, part->rows, offsets);
  const slicing slices = slice_depth(gemm, part->rows);
  for (cursor at = {part->first_column, 0}; at.column < part->end_column;
       at = advance(at, &slices, vector->panel)) {
    const int64_t width = dnn_panel_width(vector, gemm->columns, at.column);
    const int64_t rows = rows_of(gemm, &slices, at);
    const uint16_t *slice =
        gemm->halves + at.column * gemm->depth + first_row_of(gemm, &slices, at) * width;
    vector->load(buffer, &(dnn_patch){(void *)slice, {DNN_FLOAT16, 0, 1}, 1, rows * width, 0, 1});
    // The next slice lies right behind this one.
    const dnn_lookahead next = {(const void *)(slice + rows * width), tn_divide_up(rows, 2), width};
    multiply_rows(
        vector, gemm, &slices, at, part->row,
        (dnn_block){.row_offsets = offsets, .rows = part->rows, .b = buffer, .next = next});
  }
}

void dnn_gemm_run_here(const dnn_vector *vector, const dnn_gemm *gemm, const dnn_lookahead *next) {
  for (int64_t row = 0; row < gemm->rows; row += BAND_ROWS) {
    const band part = {row, tn_min(BAND_ROWS, gemm->rows - row), 0, gemm->columns,
                       next ? *next : (dnn_lookahead){0}};
    multiply_band(vector, gemm, &part);
  }
}

// Its items are the panels of the first band, then those of the second, and so on.
typedef struct gemm_job {
  const dnn_vector *vector;
  const tn_call *call;
  const dnn_gemm *gemm;
  int64_t bands;
  int64_t panels;
} gemm_job;

static void multiply_share(void *data, int64_t begin, int64_t end, uint32_t worker) {
  const gemm_job *job = data;
  const dnn_gemm *gemm = job->gemm;
  while (begin < end && !tn_is_cancelled(job->call)) {
    const int64_t index = begin / job->panels;
    const int64_t panel = begin % job->panels;
    const int64_t panels = tn_min(job->panels - panel, end - begin);
    const int64_t row = gemm->rows * index / job->bands;
    begin += panels;
    const int64_t next_column = begin % job->panels * job->vector->panel;
    const band part = {
        row,
        gemm->rows * (index + 1) / job->bands - row,
        panel * job->vector->panel,
        (panel + panels) * job->vector->panel,
        {gemm->b ? gemm->b + next_column * gemm->segments * gemm->depth : NULL, 0, 0}};
    const int64_t buffer_size = DEEP * job->vector->panel;
    float *buffer = dnn_at(gemm->scratch, 2 * sizeof(float) * worker * buffer_size);
    if (gemm->b) {
      multiply_band(job->vector, gemm, &part);
    } else if (gemm->halves) {
      multiply_band_widening(job->vector, gemm, &part, buffer);
    } else {
      multiply_band_packing(job->vector, gemm, &part, buffer, buffer + buffer_size);
    }
  }
}

// The fewest bands that fit the cache and keep the threads evenly loaded.
static int64_t count_bands(const dnn_gemm *gemm, int64_t panels, int64_t workers) {
  const int64_t row_bytes = tn_min(gemm->depth * gemm->segments, DEEP) * (int64_t)sizeof(float);
  int64_t bands = tn_divide_up(gemm->rows, tn_min(BAND_ROWS, BAND_BYTES / row_bytes));
  while (gemm->rows / (bands + 1) >= DNN_TILE_ROWS) {
    const int uneven = tn_round_up(bands * panels, workers) * 32 > bands * panels * 33;
    // Threads should split the larger side, and both read the smaller.
    const int shares_rows = bands < workers && gemm->rows > gemm->columns;
    if (!uneven && !shares_rows) {
      break;
    }
    bands++;
  }
  return bands;
}

// Only the packed float32 form has code for a sum that is too deep, whichever size its slices have.
static int is_shallow(int64_t depth) {
  return depth <= (int64_t)SHALLOW * (DNN_MOST_TERMS - SHALLOW);
}

int dnn_gemm_can_skip_packing(int64_t rows, const dnn_matrix *b) {
  return rows >= MANY_ROWS && b->column_stride == 1 && b->rows * b->columns >= LARGE_MATRIX &&
         is_shallow(b->rows);
}

int dnn_gemm_can_take_halves(int64_t depth) {
  return is_shallow(depth);
}

uint64_t dnn_gemm_scratch(const tn_call *call) {
  return (uint64_t)call->threads * 2 * DEEP * dnn_vector_of(call)->panel * sizeof(float);
}

void dnn_gemm_run(const tn_call *call, const dnn_gemm *gemm) {
  const dnn_vector *vector = dnn_vector_of(call);
  const int64_t panels = tn_divide_up(gemm->columns, vector->panel);
  // Streaming B costs as much as multiplying a tile's worth of rows by it.
  const double work = (double)tn_max(gemm->rows, DNN_TILE_ROWS) * (double)gemm->columns *
                      (double)(gemm->depth * gemm->segments) / DNN_PRODUCT_GRAIN;
  const int64_t workers = work < call->threads ? tn_max((int64_t)work, 1) : call->threads;
  gemm_job job = {vector, call, gemm, count_bands(gemm, panels, workers), panels};
  if (workers < call->threads || gemm->unpacked.data) { // which packs ahead only within a run
    tn_parallel_for(call, job.bands * panels, job.bands * panels / workers, multiply_share, &job);
  } else {
    dnn_share(call, job.bands * panels, 1, multiply_share, &job);
  }
}
