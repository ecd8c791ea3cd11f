// Cuts a window's outputs along one axis into bands, and gathers the taps of each.
#include "bands.h"

enum { BAND_ELEMENTS = 1 << 22, TABLE_ENTRIES = 1 << 19, FREE_PADDING = 1 << 16 };

int64_t band_room(int64_t outputs, double elements, int64_t taps) {
  const int64_t room = tn_min((int64_t)(BAND_ELEMENTS / fmax(1, elements)), TABLE_ENTRIES / taps);
  return tn_max(room, tn_divide_up(outputs, MOST_BANDS));
}

static int64_t period_of(const banding *along) {
  return along->transposed ? along->window->strides[along->axis] : 1;
}

// Bands of whole periods all have one phase.
banding banding_of(const tn_window *window, bool transposed, uint32_t axis, int64_t room) {
  banding along = {.window = window, .transposed = transposed, .axis = axis};
  const int64_t period = period_of(&along);
  const int64_t length = room < period ? room : tn_divide_up(room, period) * period;
  along.length = tn_min(length, window->output[axis]);
  return along;
}

int64_t band_count(const banding *along) {
  return tn_divide_up(along->window->output[along->axis], along->length);
}

band band_at(const banding *along, int64_t index) {
  const int64_t first = index * along->length;
  return (band){first, tn_min(along->length, along->window->output[along->axis] - first)};
}

static int64_t divide_down(int64_t a, int64_t b) {
  return a / b - (a % b < 0);
}

// The inputs that a band's taps are gathered from. Below 0 or past the end, they are padding.
static band reach_of(const banding *along, band b) {
  const tn_window *w = along->window;
  const int64_t stride = w->strides[along->axis];
  const int64_t pad = w->pad_begin[along->axis];
  const int64_t span = (w->kernel[along->axis] - 1) * w->dilations[along->axis];
  if (band_count(along) == 1) {
    return (band){0, w->input[along->axis]};
  }
  if (!along->transposed) {
    return (band){b.first * stride - pad, (b.count - 1) * stride + span + 1};
  }
  const int64_t first = divide_down(b.first + pad - span, stride);
  return (band){first, divide_down(b.first + b.count - 1 + pad, stride) + 1 - first};
}

static band whole_reach(const banding *along) {
  return reach_of(along, (band){0, along->window->output[along->axis]});
}

int32_t banding_pad(const tn_call *call, const banding *along, int32_t x, int32_t fill) {
  const tn_window *w = along->window;
  const uint32_t axis = along->axis;
  if (band_count(along) == 1) {
    const bool reads_padding = along->transposed
                                   ? !is_untouched(w, axis)
                                   : w->pad_begin[axis] + w->pad_end[axis] + w->overhang[axis] > 0;
    return pieces_pad(call, x, 2 + axis, 0, reads_padding, fill);
  }
  const band reach = whole_reach(along);
  const int64_t before = tn_max(0, -reach.first);
  const int64_t after = tn_max(0, reach.first + reach.count - w->input[axis]);
  if ((double)before + (double)after >
      FREE_PADDING + (double)w->input[axis] + (double)w->kernel[axis] * (double)w->output[axis]) {
    return pieces_decline(call, "its padding is far larger than all that it reads");
  }
  return pieces_pad(call, x, 2 + axis, before, after, fill);
}

int32_t band_inputs(const tn_call *call, const banding *along, band b, int32_t padded) {
  if (band_count(along) == 1) {
    return padded;
  }
  const band reach = reach_of(along, b);
  const int32_t x = pieces_slice(call, padded, 2 + along->axis,
                                 reach.first + tn_max(0, -whole_reach(along).first), reach.count);
  // The taps that fall between a transposed window's inputs read zeros.
  const bool has_holes = along->transposed && along->window->strides[along->axis] > 1;
  return has_holes ? pieces_pad(call, x, 2 + along->axis, 0, 1, NUMBER(x, 0)) : x;
}

typedef struct band_table {
  const banding *along;
  int64_t first_output;
  band reach;
} band_table;

// Among a band's inputs, or else the slice that follows them.
static int64_t source_of(const band_table *table, int64_t output, int64_t tap) {
  const banding *along = table->along;
  const tn_window *w = along->window;
  const int64_t stride = w->strides[along->axis];
  const int64_t offset = tap * w->dilations[along->axis] - w->pad_begin[along->axis];
  if (along->transposed && (output - offset) % stride != 0) {
    return table->reach.count;
  }
  const int64_t input = along->transposed ? (output - offset) / stride : output * stride + offset;
  const int64_t index = input - table->reach.first;
  return index < 0 ? table->reach.count : tn_min(index, table->reach.count);
}

static void tap_sources(const void *data, int64_t output, ref_number *entries, int64_t taps) {
  const band_table *table = data;
  for (int64_t tap = 0; tap < taps; tap++) {
    entries[tap].i = source_of(table, table->first_output + output, tap);
  }
}

int32_t band_taps(const tn_call *call, banding *along, band b, int32_t inputs, uint32_t at) {
  if (is_untouched(along->window, along->axis)) {
    return OP("Unsqueeze", inputs, INTS(at));
  }
  const int64_t phase = b.first % period_of(along);
  shared_table *table = &along->tables[(phase + (b.count != along->length)) % SHARED_TABLES];
  if (table->phase != phase || table->count != b.count) {
    const int32_t value =
        pieces_table(call, TN_INT64, along->window->kernel[along->axis], b.count, tap_sources,
                     &(band_table){along, b.first, reach_of(along, b)});
    *table = (shared_table){phase, (int32_t)b.count, value};
  }
  return pieces_gather(call, inputs, table->value, at);
}
