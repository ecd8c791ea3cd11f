// Depthwise convolution, line by line. Taps that fall in the pads are left out, so nothing is
// copied. With a dilation, the pixels of a tile lie that far apart.
#include "compute/conv.h"
#include "compute/share.h"

enum { RUN_TILES = 16 }; // a long line is shared among threads in runs of so many tiles

typedef struct depthwise_job {
  const dnn_vector *vector;
  const dnn_conv *conv;
  const dnn_conv_data *data;
  int64_t run;  // pixels
  int64_t runs; // in a line
} depthwise_job;

int dnn_depthwise_takes(const dnn_vector *vector, const dnn_conv *conv) {
  const tn_window *window = &conv->window;
  return conv->out_channels >= vector->lanes &&
         window->kernel[0] * window->kernel[1] <= DNN_MOST_TERMS &&
         (window->strides[1] == 1 || window->dilations[1] == 1);
}

tn_status dnn_depthwise_prepare(const tn_call *call, dnn_conv *conv) {
  (void)call;
  const int64_t taps = conv->window.kernel[0] * conv->window.kernel[1];
  conv->packed_size = conv->out_channels * taps * sizeof(float);
  return TN_OK;
}

void dnn_depthwise_pack(const tn_call *call, const dnn_conv *conv, const float *weights,
                        float *packed) {
  const int64_t taps = conv->window.kernel[0] * conv->window.kernel[1];
  dnn_vector_of(call)->transpose(packed, conv->out_channels, weights, taps, conv->out_channels,
                                 taps);
}

// How many of the places `start`, `start + gap`, ... lie below `limit`.
static int64_t places_below(int64_t start, int64_t gap, int64_t limit) {
  const int64_t distance = tn_max(limit - start, 0);
  return gap == 1 ? distance : tn_divide_up(distance, gap);
}

// `tile` has all that is the same along the line, which starts at those two offsets.
static void convolve_line(const depthwise_job *job, dnn_depthwise_tile *tile, int64_t x_start,
                          int64_t y_start, int64_t first_column) {
  const dnn_conv *conv = job->conv;
  const tn_window *window = &conv->window;
  const int64_t gap = window->dilations[1];
  const int64_t end = tn_min(first_column + job->run, window->output[1]);
  for (int64_t phase = first_column; phase < tn_min(first_column + gap, end); phase++) {
    for (int64_t column = phase; column < end; column += gap * DNN_DEPTHWISE_PIXELS) {
      const int64_t left = column * tile->stride - window->pad_begin[1];
      tile->pixels = tn_min(DNN_DEPTHWISE_PIXELS, places_below(column, gap, end));
      const int64_t needed = (tile->pixels - 1) * tile->stride + tile->width;
      const int64_t at = y_start + column * conv->y_stride;
      tile->begin = tn_min(needed, places_below(left, gap, 0));
      tile->end = tn_min(needed, places_below(left, gap, window->input[1]));
      tile->first = x_start + left * conv->x_stride;
      tile->y = job->data->y + at;
      tile->epilogue = dnn_epilogue_at(&job->data->epilogue, 0, at);
      job->vector->depthwise(tile);
    }
  }
}

// Its items are the runs of each line of the output.
static void convolve_lines(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const depthwise_job *job = data;
  const dnn_conv *conv = job->conv;
  const tn_window *window = &conv->window;
  const int64_t line = window->input[1] * conv->x_stride;
  const int64_t gap = window->dilations[0];
  dnn_depthwise_tile tile = {.x = job->data->x,
                             .x_step = window->dilations[1] * conv->x_stride,
                             .x_line = gap * line,
                             .width = (int)window->kernel[1],
                             .stride = (int)window->strides[1],
                             .channels = conv->out_channels,
                             .y_step = window->dilations[1] * conv->y_stride};
  for (int64_t run = begin; run < end; run++) {
    const int64_t item = run / job->runs;
    const int64_t top = item % window->output[0] * window->strides[0] - window->pad_begin[0];
    const int64_t skipped = tn_min(window->kernel[0], places_below(top, gap, 0));
    const int64_t first_line = item / window->output[0] * window->input[0] + top + skipped * gap;
    tile.lines = tn_min(window->kernel[0], places_below(top, gap, window->input[0])) - skipped;
    tile.weights = conv->packed + skipped * tile.width * tile.channels;
    convolve_line(job, &tile, first_line * line, item * window->output[1] * conv->y_stride,
                  run % job->runs * job->run);
  }
}

void dnn_depthwise_run(const tn_call *call, const dnn_conv *conv, const dnn_conv_data *data) {
  const tn_window *window = &conv->window;
  const int64_t run =
      tn_min(window->output[1], window->dilations[1] * RUN_TILES * DNN_DEPTHWISE_PIXELS);
  depthwise_job job = {dnn_vector_of(call), conv, data, run, tn_divide_up(window->output[1], run)};
  const int64_t run_work = run * conv->out_channels * tn_max(window->kernel[0], window->kernel[1]);
  dnn_share(call, conv->images * window->output[0] * job.runs, DNN_ELEMENT_GRAIN / run_work,
            convolve_lines, &job);
}
