// Convolution as one matrix product. In a padded channels-last image, each row of a window is one
// run of elements, so the product reads the windows where they lie.
#include "compute/conv.h"

enum { CHUNK_ROWS = 128 };

typedef struct direct_job {
  const dnn_vector *vector;
  const dnn_conv *conv;
  const float *source;
  float *target;
} direct_job;

static int64_t padded_size(const dnn_conv *conv, int axis) {
  const tn_window *window = &conv->window;
  return window->pad_begin[axis] + window->input[axis] + window->pad_end[axis];
}

static int is_padded(const dnn_conv *conv) {
  return padded_size(conv, 0) != conv->window.input[0] ||
         padded_size(conv, 1) != conv->window.input[1];
}

// ONNX orders a filter by channel and then by tap; the windows have it the other way round.
static void pack_filters(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const direct_job *job = data;
  const dnn_conv *conv = job->conv;
  const int64_t taps = conv->window.kernel[0] * conv->window.kernel[1];
  const int64_t depth = taps * conv->in_channels;
  const dnn_matrix filters = {job->source, depth, conv->out_channels, 1, depth};
  _Alignas(64) float chunk[CHUNK_ROWS * DNN_WIDEST_PANEL];
  for (int64_t panel = begin; panel < end; panel++) {
    const int64_t column = panel * job->vector->panel;
    const int64_t width = dnn_panel_width(job->vector, filters.columns, column);
    if (taps == 1) {
      dnn_pack_rows(job->vector, job->target + column * depth, &filters, 0, depth, column);
      continue;
    }
    for (int64_t first = 0; first < depth; first += CHUNK_ROWS) {
      const int64_t rows = tn_min(CHUNK_ROWS, depth - first);
      dnn_pack_rows(job->vector, chunk, &filters, first, rows, column);
      for (int64_t i = 0; i < rows; i++) {
        const int64_t row = (first + i) % taps * conv->in_channels + (first + i) / taps;
        memcpy(job->target + column * depth + row * width, chunk + i * width,
               (size_t)width * sizeof *chunk);
      }
    }
  }
}

void dnn_direct_pack(const tn_call *call, const dnn_conv *conv, const float *weights,
                     float *packed) {
  direct_job job = {dnn_vector_of(call), conv, weights, packed};
  tn_parallel_for(call, tn_divide_up(conv->out_channels, job.vector->panel), 1, pack_filters, &job);
}

uint64_t dnn_direct_packed_size(const tn_call *call, const dnn_conv *conv) {
  const int64_t depth = conv->window.kernel[0] * conv->window.kernel[1] * conv->in_channels;
  return dnn_packed_count(dnn_vector_of(call), depth, conv->out_channels) * sizeof(float);
}

tn_status dnn_direct_prepare(const tn_call *call, dnn_conv *conv) {
  conv->packed_size = dnn_direct_packed_size(call, conv);
  const double padded = (double)padded_size(conv, 0) * (double)padded_size(conv, 1) *
                        (double)(conv->images * conv->in_channels) * sizeof(float);
  if (padded > 0x1p48) {
    return tn_decline(call, "the padded input is too large");
  }
  conv->scratch_size = is_padded(conv) ? (uint64_t)padded : 0;
  return TN_OK;
}

static void pad_lines(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const direct_job *job = data;
  const tn_window *window = &job->conv->window;
  const int64_t height = padded_size(job->conv, 0);
  const int64_t before = window->pad_begin[1] * job->conv->in_channels;
  const int64_t inside = window->input[1] * job->conv->in_channels;
  const int64_t after = window->pad_end[1] * job->conv->in_channels;
  for (int64_t line = begin; line < end; line++) {
    float *target = job->target + line * (before + inside + after);
    const int64_t y = line % height - window->pad_begin[0];
    if (y < 0 || y >= window->input[0]) {
      memset(target, 0, (size_t)(before + inside + after) * sizeof *target);
      continue;
    }
    memset(target, 0, (size_t)before * sizeof *target);
    memcpy(target + before, job->source + (line / height * window->input[0] + y) * inside,
           (size_t)inside * sizeof *target);
    memset(target + before + inside, 0, (size_t)after * sizeof *target);
  }
}

void dnn_direct_run(const tn_call *call, const dnn_conv *conv, const dnn_conv_data *data) {
  const tn_window *window = &conv->window;
  const int64_t line = padded_size(conv, 1) * conv->x_stride;
  const int64_t run = window->kernel[1] * conv->in_channels;
  // A window as wide as the image is one run, as that of a signal always is.
  const int64_t joined = run == line * window->dilations[0] ? window->kernel[0] : 1;
  if (is_padded(conv)) {
    direct_job job = {NULL, conv, data->x, data->scratch};
    tn_parallel_for(call, conv->images * padded_size(conv, 0), DNN_ELEMENT_GRAIN / line, pad_lines,
                    &job);
  }
  const dnn_gemm gemm = {.a = is_padded(conv) ? data->scratch : data->x,
                         .rows = conv->images * window->output[0] * window->output[1],
                         .row_stride = window->strides[1] * conv->x_stride,
                         .width = window->output[1],
                         .line_stride = tn_min(window->strides[0], padded_size(conv, 0)) * line,
                         .height = window->output[0],
                         .image_stride = padded_size(conv, 0) * line,
                         .depth = run * joined,
                         .segments = window->kernel[0] / joined,
                         .segment_stride = line * window->dilations[0],
                         .b = conv->packed,
                         .columns = conv->out_channels,
                         .c = data->y,
                         .c_stride = conv->y_stride,
                         .epilogue = data->epilogue};
  dnn_gemm_run(call, &gemm);
}
