// Winograd's 3x3 convolution: tiles are transformed into planes, each plane is multiplied by its
// own matrix of weights, and the sums are transformed back.
#include "compute/conv.h"
#include "compute/im2col.h"
#include "compute/share.h"

enum { CHUNK_CHANNELS = 16, TAPS = 9, FEWEST_CHANNELS = 16, FEWEST_TILES = 9 };
enum { SMALL_WEIGHTS = 1 << 20, SMALL_BATCH = 24, LARGE_BATCH = 66 };

typedef struct winograd_job {
  const dnn_vector *vector;
  const dnn_conv *conv;
  const dnn_conv_data *data;
  int64_t first_tile; // of the batch in hand
  int64_t tiles;
  float *inputs; // its planes
  float *sums;
} winograd_job;

static int64_t plane_count(const dnn_conv *conv) {
  return (int64_t)(conv->tile_size + 2) * (conv->tile_size + 2);
}

static int64_t image_tiles(const dnn_conv *conv, int size) {
  return tn_divide_up(conv->window.output[0], size) * tn_divide_up(conv->window.output[1], size);
}

// An odd number of cache lines, so that the planes of a tile fall into different cache sets.
static int64_t plane_stride(const dnn_conv *conv, int64_t channels) {
  return tn_round_up(conv->batch_tiles * channels, 32) + 16;
}

static int64_t batch_floats(const dnn_conv *conv) {
  return plane_count(conv) *
         (plane_stride(conv, conv->in_channels) + plane_stride(conv, conv->out_channels));
}

int dnn_winograd_tile_size(const dnn_conv *conv) {
  const tn_window *window = &conv->window;
  for (int axis = 0; axis < 2; axis++) {
    if (window->kernel[axis] != 3 || window->strides[axis] != 1 || window->dilations[axis] != 1) {
      return 0;
    }
  }
  // The transforms need channels to pay for them, and the larger weights need tiles.
  if (conv->in_channels < FEWEST_CHANNELS || conv->out_channels < FEWEST_CHANNELS) {
    return 0;
  }
  if (image_tiles(conv, 4) >= FEWEST_TILES) {
    return 4;
  }
  return image_tiles(conv, 2) >= FEWEST_TILES ? 2 : 0;
}

// Its items are chunks of input channels, for each panel.
static void transform_filters(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const winograd_job *job = data;
  const dnn_vector *vector = job->vector;
  const int64_t channels = job->conv->in_channels;
  const int64_t chunks = tn_divide_up(channels, CHUNK_CHANNELS);
  const dnn_matrix filters = {job->data->weights, channels * TAPS, job->conv->out_channels, 1,
                              channels * TAPS};
  _Alignas(64) float chunk[CHUNK_CHANNELS * TAPS * DNN_WIDEST_PANEL];
  for (int64_t item = begin; item < end; item++) {
    const int64_t column = item / chunks * vector->panel;
    const int64_t width = dnn_panel_width(vector, filters.columns, column);
    const int64_t first = item % chunks * CHUNK_CHANNELS;
    const int64_t count = tn_min(CHUNK_CHANNELS, channels - first);
    dnn_pack_rows(vector, chunk, &filters, first * TAPS, count * TAPS, column);
    for (int64_t i = 0; i < count; i++) {
      vector->winograd_weights(
          job->conv->tile_size, job->sums + column * channels + (first + i) * width,
          dnn_packed_count(vector, channels, filters.columns), chunk + i * TAPS * width, width);
    }
  }
}

void dnn_winograd_pack(const tn_call *call, const dnn_conv *conv, const float *weights,
                       float *packed) {
  const dnn_conv_data data = {.weights = weights};
  winograd_job job = {.vector = dnn_vector_of(call), .conv = conv, .data = &data, .sums = packed};
  const int64_t items = tn_divide_up(conv->out_channels, job.vector->panel) *
                        tn_divide_up(conv->in_channels, CHUNK_CHANNELS);
  tn_parallel_for(call, items, 1, transform_filters, &job);
}

// Small weights stay in the cache, and leave room there for a small batch. Large ones are streamed
// once for each batch, so it should be large.
static void choose_batches(dnn_conv *conv, size_t weight_bytes, int64_t threads) {
  const int64_t tiles = conv->images * image_tiles(conv, conv->tile_size);
  const int64_t most = weight_bytes <= SMALL_WEIGHTS ? SMALL_BATCH : LARGE_BATCH;
  conv->by_phase = tiles * 3 < threads * most;
  conv->batches = conv->by_phase ? 1 : tn_round_up(tn_divide_up(tiles, most), threads);
  conv->batch_tiles = tn_divide_up(tiles, conv->batches);
  conv->scratch_size = batch_floats(conv) * sizeof(float) * (conv->by_phase ? 1 : threads);
}

tn_status dnn_winograd_prepare(const tn_call *call, dnn_conv *conv) {
  const int64_t plane =
      dnn_packed_count(dnn_vector_of(call), conv->in_channels, conv->out_channels);
  conv->packed_size = plane_count(conv) * plane * sizeof(float);
  choose_batches(conv, conv->packed_size, call->threads);
  return TN_OK;
}

// A tile of the output, and which image it is in.
static dnn_winograd_tile find_tile(const dnn_conv *conv, int64_t index, int64_t *out_image) {
  const int size = conv->tile_size;
  const int64_t *output = conv->window.output;
  const int64_t across = tn_divide_up(output[1], size);
  const int64_t down = tn_divide_up(output[0], size);
  *out_image = index / across / down;
  return (dnn_winograd_tile){.size = size,
                             .channels = conv->out_channels,
                             .pixel_stride = conv->y_stride,
                             .height = output[0],
                             .width = output[1],
                             .top = index / across % down * size,
                             .left = index % across * size,
                             .plane_stride = plane_stride(conv, conv->out_channels)};
}

static void transform_inputs(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const winograd_job *job = data;
  const tn_window *window = &job->conv->window;
  for (int64_t i = begin; i < end; i++) {
    int64_t image = 0;
    dnn_winograd_tile tile = find_tile(job->conv, job->first_tile + i, &image);
    tile.channels = job->conv->in_channels;
    tile.pixel_stride = job->conv->x_stride;
    tile.height = window->input[0];
    tile.width = window->input[1];
    tile.top -= window->pad_begin[0];
    tile.left -= window->pad_begin[1];
    tile.plane_stride = plane_stride(job->conv, tile.channels);
    job->vector->winograd_input(&tile, job->inputs + i * tile.channels,
                                job->data->x +
                                    image * tile.height * tile.width * tile.pixel_stride);
  }
}

static void multiply_planes(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const winograd_job *job = data;
  const dnn_conv *conv = job->conv;
  const int64_t weights = dnn_packed_count(job->vector, conv->in_channels, conv->out_channels);
  dnn_gemm gemm = dnn_plain_gemm(job->tiles, conv->in_channels, conv->out_channels);
  for (int64_t plane = begin; plane < end; plane++) {
    gemm.a = job->inputs + plane * plane_stride(conv, conv->in_channels);
    gemm.b = conv->packed + plane * weights;
    gemm.c = job->sums + plane * plane_stride(conv, conv->out_channels);
    dnn_gemm_run_here(
        job->vector, &gemm,
        &(dnn_lookahead){.data = plane + 1 < plane_count(conv) ? gemm.b + weights : NULL});
  }
}

// Computes a tile by the definition, so that an extreme value reaches only where it should.
static void repair_tile(const winograd_job *job, const dnn_winograd_tile *tile, int64_t image) {
  const dnn_conv *conv = job->conv;
  const int64_t *input = conv->window.input;
  const int64_t start = image * tile->height * tile->width * tile->pixel_stride;
  int64_t pixels[DNN_IM2COL_PIXELS];
  int64_t count = 0;
  for (int64_t y = tile->top; y < tn_min(tile->top + tile->size, tile->height); y++) {
    for (int64_t x = tile->left; x < tn_min(tile->left + tile->size, tile->width); x++) {
      pixels[count++] = y * tile->width + x;
    }
  }
  const dnn_im2col plain = {.window = &conv->window,
                            .channels = conv->in_channels,
                            .filters = conv->out_channels,
                            .weights = job->data->weights,
                            .x = job->data->x + image * input[0] * input[1] * conv->x_stride,
                            .x_steps = {.channel = 1, .pixel = conv->x_stride},
                            .y = job->data->y + start,
                            .y_steps = {.channel = 1, .pixel = conv->y_stride}};
  dnn_im2col_pixels(job->vector, &plain, pixels, count);
  for (int64_t i = 0; i < count; i++) {
    const int64_t at = start + pixels[i] * tile->pixel_stride;
    const dnn_epilogue epilogue = dnn_epilogue_at(&job->data->epilogue, 0, at);
    job->vector->epilogue(&epilogue, job->data->y + at, job->data->y + at, tile->channels);
  }
}

static void transform_outputs(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const winograd_job *job = data;
  for (int64_t i = begin; i < end; i++) {
    int64_t image = 0;
    const dnn_winograd_tile tile = find_tile(job->conv, job->first_tile + i, &image);
    const int64_t start = image * tile.height * tile.width * tile.pixel_stride;
    const dnn_epilogue epilogue = dnn_epilogue_at(&job->data->epilogue, 0, start);
    if (!job->vector->winograd_output(&tile, job->data->y + start, job->sums + i * tile.channels,
                                      &epilogue)) {
      repair_tile(job, &tile, image);
    }
  }
}

static void place_planes(winograd_job *job, uint32_t worker) {
  const dnn_conv *conv = job->conv;
  job->inputs = (float *)job->data->scratch + worker * batch_floats(conv);
  job->sums = job->inputs + plane_count(conv) * plane_stride(conv, conv->in_channels);
}

static void convolve_batches(void *data, int64_t begin, int64_t end, uint32_t worker) {
  winograd_job job = *(const winograd_job *)data;
  place_planes(&job, worker);
  const int64_t all = job.tiles;
  for (int64_t batch = begin; batch < end; batch++) {
    job.first_tile = all * batch / job.conv->batches;
    job.tiles = all * (batch + 1) / job.conv->batches - job.first_tile;
    transform_inputs(&job, 0, job.tiles, worker);
    multiply_planes(&job, 0, plane_count(job.conv), worker);
    transform_outputs(&job, 0, job.tiles, worker);
  }
}

void dnn_winograd_run(const tn_call *call, const dnn_conv *conv, const dnn_conv_data *data) {
  winograd_job job = {.vector = dnn_vector_of(call),
                      .conv = conv,
                      .data = data,
                      .tiles = conv->images * image_tiles(conv, conv->tile_size)};
  if (!conv->by_phase) {
    dnn_share(call, conv->batches, 1, convolve_batches, &job);
    return;
  }
  place_planes(&job, 0);
  tn_parallel_for(call, job.tiles, 1, transform_inputs, &job);
  dnn_share(call, plane_count(conv), 1, multiply_planes, &job);
  tn_parallel_for(call, job.tiles, 1, transform_outputs, &job);
}
