// Resize of the last two axes, in the order that its input has in memory.
//
// Each line of the input that is needed is resampled once, into a ring of a few, and each line of
// the output is a weighted sum of those.
#include "kernels/kernel.h"
#include "sizes.h"

#include <resize_geometry.h>

enum { MOST_TAPS = 16, MOST_OUTPUTS = 1 << 20, FEWEST_CHANNELS = 4 };

// The inputs that count for one output, in ascending order. One at an edge may come twice. Its
// weights add up to 1.
typedef struct taps {
  int count;
  int32_t inputs[MOST_TAPS];
  float weights[MOST_TAPS];
} taps;

// The output is `planes` images, each pixel of which has `channels` adjacent elements.
typedef struct resize_state {
  tn_loop planes;
  int64_t channels;
  int64_t height, width;         // of the output
  int64_t line_step, pixel_step; // of the input
  int64_t ring;
  taps table[]; // of the lines, and then of the pixels in one
} resize_state;

static void add_tap(taps *found, int64_t input, double weight) {
  found->inputs[found->count] = (int32_t)input;
  found->weights[found->count++] = (float)weight;
}

static void find_taps(const resize_geometry *r, const resized_axis *axis, int64_t output,
                      taps *found) {
  const tn_call *call = r->call;
  if (!resize_changes(call, axis)) {
    add_tap(found, output, 1);
    return;
  }
  const double x = resize_source(r, axis, output);
  if (tn_attr_is(call, "mode", "nearest")) {
    add_tap(found, tn_clamp((int64_t)resize_nearest(call, x), 0, axis->input - 1), 1);
    return;
  }
  const int64_t first = (int64_t)ceil(x - resize_reach(call, axis));
  const int64_t count = (int64_t)floor(x + resize_reach(call, axis)) + 1 - first;
  double weights[MOST_TAPS];
  double total = 0;
  for (int64_t i = 0; i < count; i++) {
    total += weights[i] = resize_weight(call, axis, x, first + i);
  }
  for (int64_t i = 0; i < count; i++) {
    if (weights[i] != 0) {
      add_tap(found, tn_clamp(first + i, 0, axis->input - 1),
              weights[i] / (total != 0 ? total : 1));
    }
  }
}

static tn_status check(const tn_call *call, const resize_geometry *r) {
  TN_TRY(dnn_kernel_check(call));
  if (r->rank < 2) {
    return tn_decline(call, "fewer than two axes");
  }
  for (const resized_axis *axis = r->axes; axis < r->axes + r->rank; axis++) {
    if (axis + 2 < r->axes + r->rank ? resize_changes(call, axis)
                                     : axis->output > MOST_OUTPUTS || axis->input > INT32_MAX ||
                                           2 * resize_reach(call, axis) + 1 >= MOST_TAPS) {
      return tn_decline(call, "an axis before the last two, a very long one, or a wide filter");
    }
  }
  return TN_OK;
}

// A channels-last image stays one, if the plan lets it.
static tn_status choose_order(const tn_call *call, int64_t *out_channels) {
  const tn_view *x = call->inputs[0];
  if (x->rank == 4 && x->strides[1] == 1 && x->shape[1] >= FEWEST_CHANNELS) {
    TN_TRY(tn_ask_order(call, 0, (uint32_t[]){0, 2, 3, 1}));
  }
  *out_channels = call->outputs[0]->flags & TN_VIEW_DENSE ? 1 : x->shape[1];
  return TN_OK;
}

static tn_status prepare(tn_call *call) {
  resize_geometry r;
  int64_t channels = 1;
  if (tn_attr_is(call, "coordinate_transformation_mode", "tf_crop_and_resize")) {
    return tn_decline(call, "a region of interest");
  }
  TN_TRY(resize_read(call, &r));
  TN_TRY(check(call, &r));
  TN_TRY(choose_order(call, &channels));
  const resized_axis *down = &r.axes[r.rank - 2];
  const resized_axis *across = down + 1;
  resize_state *state = call->state =
      tn_calloc(call->host, 1, sizeof *state + (down->output + across->output) * sizeof(taps));
  if (!state) {
    return tn_out_of_memory(call);
  }
  tn_view planes = *call->inputs[0];
  *state = (resize_state){.channels = channels,
                          .height = down->output,
                          .width = across->output,
                          .line_step = planes.strides[r.rank - 2],
                          .pixel_step = planes.strides[r.rank - 1],
                          .ring = 1};
  planes.rank -= channels == 1 ? 2 : 3;
  tn_loop_init(&state->planes, planes.rank, planes.shape, (const tn_view *[]){&planes}, 1);
  for (int64_t i = 0; i < state->height; i++) {
    taps *found = &state->table[i];
    find_taps(&r, down, i, found);
    state->ring = tn_max(state->ring,
                         found->count ? found->inputs[found->count - 1] + 1 - found->inputs[0] : 0);
  }
  for (int64_t i = 0; i < state->width; i++) {
    find_taps(&r, across, i, &state->table[state->height + i]);
  }
  call->scratch_size = call->threads * state->ring * state->width * channels * sizeof(float);
  call->implementation = dnn_own_name(call, "resize");
  return TN_OK;
}

static void resample_line(const dnn_vector *vector, const resize_state *state, float *y,
                          const float *x) {
  const taps *pixel = state->table + state->height;
  for (int64_t i = 0; i < state->width; i++, pixel++, y += state->channels) {
    if (state->channels == 1) {
      float sum = -0.0F; // which keeps the sign of a zero
      for (int tap = 0; tap < pixel->count; tap++) {
        sum += pixel->weights[tap] * x[pixel->inputs[tap] * state->pixel_step];
      }
      *y = sum;
      continue;
    }
    const float *sources[MOST_TAPS];
    for (int tap = 0; tap < pixel->count; tap++) {
      sources[tap] = x + pixel->inputs[tap] * state->pixel_step;
    }
    vector->blend(y, sources, pixel->weights, pixel->count, state->channels);
  }
}

// Its items are the lines of the output.
static void resize_lines(void *data, int64_t begin, int64_t end, uint32_t worker) {
  const tn_call *call = data;
  const resize_state *state = call->state;
  const int64_t length = state->width * state->channels;
  float *ring = (float *)call->scratch + worker * state->ring * length;
  const float *held[MOST_TAPS] = {NULL}; // the input's line that each place in the ring has
  for (int64_t item = begin; item < end; item++) {
    tn_run plane = tn_loop_range(item / state->height, item / state->height + 1);
    tn_loop_next(&state->planes, &plane);
    const taps *line = &state->table[item % state->height];
    const float *sources[MOST_TAPS];
    for (int tap = 0; tap < line->count; tap++) {
      const int64_t place = line->inputs[tap] % state->ring;
      const float *x =
          tn_in(call, 0, float) + plane.offsets[0] + line->inputs[tap] * state->line_step;
      if (held[place] != x) {
        resample_line(dnn_vector_of(call), state, ring + place * length, x);
        held[place] = x;
      }
      sources[tap] = ring + place * length;
    }
    dnn_vector_of(call)->blend(tn_out(call, 0, float) + item * length, sources, line->weights,
                               line->count, length);
  }
}

static tn_status run(const tn_call *call) {
  const resize_state *state = call->state;
  const int64_t length = state->width * state->channels;
  tn_parallel_for(call, call->outputs[0]->count / length, DNN_ELEMENT_GRAIN / length, resize_lines,
                  (void *)call);
  return TN_OK;
}

static const tn_kernel_def kernels[] = {
    DNN_KERNEL("Resize", .flags = TN_KERNEL_STRIDED, .prepare = prepare, .run = run,
               .destroy = tn_free_state),
};

const tn_manifest dnn_resize_part = TN_PART(TN_KERNELS(kernels));
