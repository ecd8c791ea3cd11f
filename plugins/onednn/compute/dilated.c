// Convolution as one product for each tap, over the pixels for which that tap lies in the image.
// With a wide dilation, most of a window is in the pads, and this spends nothing on those.
#include "compute/conv.h"
#include "compute/share.h"

enum { BAND_PIXELS = 96, BAND_FILTERS = DNN_WIDEST_PANEL, SLICE_CHANNELS = 512 };

// One thread's scratch, for some filters on consecutive pixels of the result.
typedef struct band {
  double totals[BAND_PIXELS * BAND_FILTERS];
  float sums[BAND_PIXELS * BAND_FILTERS]; // of one tap and slice, with a row for each hit
  int64_t offsets[BAND_PIXELS];           // in the input, of each hit
  int64_t hits[BAND_PIXELS];              // the band's pixels for which the tap is in the image
  int64_t hit_count;
  int64_t first_pixel;
  int64_t pixels;
  int64_t first_filter;
  int64_t filters;
} band;

typedef struct dilated_job {
  const tn_call *call;
  const dnn_vector *vector;
  const dnn_conv *conv;
  const dnn_conv_data *data;
} dilated_job;

static uint64_t band_size(void) {
  return (uint64_t)tn_round_up(sizeof(band), 64);
}

static int64_t pixel_count(const dnn_conv *conv) {
  return conv->images * conv->window.output[0] * conv->window.output[1];
}

tn_status dnn_dilated_prepare(const tn_call *call, dnn_conv *conv) {
  conv->packed_size = dnn_direct_packed_size(call, conv);
  conv->scratch_size = call->threads * band_size();
  return TN_OK;
}

static void find_hits(const dnn_conv *conv, int64_t tap, band *part) {
  const tn_window *window = &conv->window;
  const int64_t top = tap / window->kernel[1] * window->dilations[0] - window->pad_begin[0];
  const int64_t left = tap % window->kernel[1] * window->dilations[1] - window->pad_begin[1];
  part->hit_count = 0;
  for (int64_t i = 0; i < part->pixels;) {
    const int64_t line = (part->first_pixel + i) / window->output[1];
    const int64_t column = (part->first_pixel + i) % window->output[1];
    const int64_t end = tn_min(part->pixels, i + window->output[1] - column);
    const int64_t y = line % window->output[0] * window->strides[0] + top;
    const int64_t lines_before = line / window->output[0] * window->input[0] + y;
    for (int64_t first = i; i < end; i++) {
      const int64_t x = (column + i - first) * window->strides[1] + left;
      if (y >= 0 && y < window->input[0] && x >= 0 && x < window->input[1]) {
        part->offsets[part->hit_count] = (lines_before * window->input[1] + x) * conv->x_stride;
        part->hits[part->hit_count++] = i;
      }
    }
  }
}

// Adds the products of one tap's `count` channels, from `channel` on.
static void add_slice(const dilated_job *job, int64_t tap, int64_t channel, int64_t count,
                      band *part) {
  const dnn_conv *conv = job->conv;
  const int64_t depth = conv->window.kernel[0] * conv->window.kernel[1] * conv->in_channels;
  for (int64_t done = 0; done < part->filters; done += job->vector->panel) {
    const int64_t filter = part->first_filter + done;
    const int64_t width = dnn_panel_width(job->vector, conv->out_channels, filter);
    const float *b = conv->packed + filter * depth + (tap * conv->in_channels + channel) * width;
    job->vector->multiply(&(dnn_block){.a = job->data->x + channel,
                                       .row_offsets = part->offsets,
                                       .rows = part->hit_count,
                                       .segments = 1,
                                       .depth = count,
                                       .b = b,
                                       .columns = tn_min(job->vector->panel, part->filters - done),
                                       .c = part->sums + done,
                                       .c_stride = BAND_FILTERS,
                                       .next = {b + count * width, count, width}});
  }
  for (int64_t i = 0; i < part->hit_count; i++) {
    job->vector->add_rows(part->totals + part->hits[i] * BAND_FILTERS,
                          part->sums + i * BAND_FILTERS, 1, 0, part->filters);
  }
}

static void convolve_band(const dilated_job *job, band *part) {
  const dnn_conv *conv = job->conv;
  const int64_t channels = conv->in_channels;
  const int64_t slice = tn_divide_up(channels, tn_divide_up(channels, SLICE_CHANNELS));
  memset(part->totals, 0, sizeof part->totals);
  for (int64_t tap = 0; tap < conv->window.kernel[0] * conv->window.kernel[1]; tap++) {
    find_hits(conv, tap, part);
    for (int64_t channel = 0; part->hit_count > 0 && channel < channels; channel += slice) {
      add_slice(job, tap, channel, tn_min(slice, channels - channel), part);
    }
  }
  for (int64_t i = 0; i < part->pixels; i++) {
    const int64_t at = (part->first_pixel + i) * conv->y_stride + part->first_filter;
    const dnn_epilogue epilogue = dnn_epilogue_at(&job->data->epilogue, part->first_filter, at);
    dnn_narrow(part->sums, part->totals + i * BAND_FILTERS, 1, part->filters);
    job->vector->epilogue(&epilogue, job->data->y + at, part->sums, part->filters);
  }
}

// The items are the bands of the first filters, then those of the next, and so on.
static void convolve_bands(void *data, int64_t begin, int64_t end, uint32_t worker) {
  const dilated_job *job = data;
  const int64_t pixels = pixel_count(job->conv);
  const int64_t bands = tn_divide_up(pixels, BAND_PIXELS);
  band *part = dnn_at(job->data->scratch, worker * band_size());
  for (int64_t item = begin; item < end && !tn_is_cancelled(job->call); item++) {
    part->first_pixel = item % bands * BAND_PIXELS;
    part->pixels = tn_min(BAND_PIXELS, pixels - part->first_pixel);
    part->first_filter = item / bands * BAND_FILTERS;
    part->filters = tn_min(BAND_FILTERS, job->conv->out_channels - part->first_filter);
    convolve_band(job, part);
  }
}

void dnn_dilated_run(const tn_call *call, const dnn_conv *conv, const dnn_conv_data *data) {
  const int64_t items =
      tn_divide_up(pixel_count(conv), BAND_PIXELS) * tn_divide_up(conv->out_channels, BAND_FILTERS);
  dnn_share(call, items, 1, convolve_bands, &(dilated_job){call, dnn_vector_of(call), conv, data});
}
