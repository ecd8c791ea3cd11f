// Copies a slice of the windows at a time, and adds up the slices in double precision.
#include "compute/im2col.h"

#include "compute/gemm.h"

enum { SLICE = 256, BLOCK_FILTERS = 96, PIXELS = DNN_IM2COL_PIXELS };

// Where each pixel's window starts in the input, which may be in the pads.
typedef struct corners {
  int64_t count;
  int64_t at[TN_WINDOW_RANK][PIXELS];
} corners;

static void find_corners(const tn_window *window, const int64_t *pixels, corners *found) {
  for (int64_t i = 0; i < found->count; i++) {
    int64_t rest = pixels[i];
    for (uint32_t axis = window->rank; axis-- > 0; rest /= window->output[axis]) {
      found->at[axis][i] =
          rest % window->output[axis] * window->strides[axis] - window->pad_begin[axis];
    }
  }
}

// What each window has for `count` weights of a filter from `index` on, which lie along the last
// axis. Each pixel's go to its own column.
static void gather_run(const dnn_im2col *conv, const corners *from, int64_t index, int64_t count,
                       float *columns) {
  const tn_window *window = conv->window;
  const uint32_t last = window->rank - 1;
  int64_t reach[TN_WINDOW_RANK] = {0};
  for (uint32_t axis = window->rank; axis-- > 0; index /= window->kernel[axis]) {
    reach[axis] = index % window->kernel[axis] * window->dilations[axis];
  }
  const float *channel = conv->x + index * conv->x_steps.channel;
  for (int64_t i = 0; i < from->count; i++) {
    int64_t line = 0;
    int64_t width = window->input[last]; // or 0, if the line is in the pads
    for (uint32_t axis = 0; axis < last && width > 0; axis++) {
      const int64_t place = from->at[axis][i] + reach[axis];
      line = line * window->input[axis] + place;
      width = place < 0 || place >= window->input[axis] ? 0 : width;
    }
    int64_t place = from->at[last][i] + reach[last];
    for (int64_t tap = 0; tap < count; tap++, place += window->dilations[last]) {
      const int is_inside = (uint64_t)place < (uint64_t)width;
      columns[i * SLICE + tap] =
          is_inside ? channel[(line * width + place) * conv->x_steps.pixel] : 0;
    }
  }
}

static void gather_slice(const dnn_im2col *conv, const corners *from, int64_t first, int64_t count,
                         float *columns) {
  const int64_t taps = conv->window->kernel[conv->window->rank - 1];
  for (int64_t done = 0; done < count;) {
    const int64_t run = tn_min(count - done, taps - (first + done) % taps);
    gather_run(conv, from, first + done, run, columns + done);
    done += run;
  }
}

static void convolve_block(const dnn_vector *vector, const dnn_im2col *conv, const corners *from,
                           int64_t first_filter, int64_t filters, double *totals) {
  int64_t depth = conv->channels;
  for (uint32_t axis = 0; axis < conv->window->rank; axis++) {
    depth *= conv->window->kernel[axis];
  }
  float columns[SLICE * PIXELS];
  _Alignas(64) float packed[SLICE * PIXELS];
  float sums[BLOCK_FILTERS * PIXELS];
  for (int64_t done = 0; done < depth; done += SLICE) {
    const dnn_matrix slice = {columns, tn_min(SLICE, depth - done), from->count, 1, SLICE};
    gather_slice(conv, from, done, slice.rows, columns);
    dnn_pack_matrix(vector, packed, &slice);
    dnn_gemm gemm = dnn_plain_gemm(filters, slice.rows, from->count);
    gemm.a = conv->weights + first_filter * depth + done;
    gemm.row_stride = depth;
    gemm.b = packed;
    gemm.c = sums;
    dnn_gemm_run_here(vector, &gemm, NULL);
    vector->add_rows(totals, sums, 1, 0, filters * from->count);
  }
}

void dnn_im2col_pixels(const dnn_vector *vector, const dnn_im2col *conv, const int64_t *pixels,
                       int64_t count) {
  corners from = {.count = count};
  find_corners(conv->window, pixels, &from);
  for (int64_t first = 0; first < conv->filters; first += BLOCK_FILTERS) {
    const int64_t filters = tn_min(BLOCK_FILTERS, conv->filters - first);
    double totals[BLOCK_FILTERS * PIXELS] = {0};
    convolve_block(vector, conv, &from, first, filters, totals);
    for (int64_t filter = first; filter < first + filters; filter++) {
      const double bias = conv->bias ? conv->bias[filter] : 0;
      float *y = conv->y + filter * conv->y_steps.channel;
      for (int64_t i = 0; i < count; i++) {
        y[pixels[i] * conv->y_steps.pixel] = (float)(totals[(filter - first) * count + i] + bias);
      }
    }
  }
}
