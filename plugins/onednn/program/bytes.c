// Sums, splits and rearranges 8-bit weights.
#include "program/bytes.h"

enum { LOWEST, HIGHEST, SUMS }; // the words of a summary
enum { RUN = 512 };

// Flipping the top bit of a signed byte and of its zero point keeps their difference.
static uint8_t flip_of(const tn_view *view) {
  return view->dtype == TN_INT8 ? 0x80 : 0;
}

static int16_t zero_of(const dnn_byte_weights *w, int64_t filter) {
  const tn_view *zeros = w->layer->weight_zeros;
  const uint8_t bits = zeros ? ((const uint8_t *)zeros->data)[zeros->count == 1 ? 0 : filter] : 0;
  return (int16_t)(bits ^ flip_of(w->view));
}

// Takes weights less their zero points: from a filter's term `first` on, or if `across` is set,
// that term of the filters from `filter` on.
typedef void run_fn(const dnn_byte_weights *w, const int16_t *values, int64_t count, int64_t filter,
                    int64_t term, int across, void *data);

// Goes the way in which they lie in memory.
static void visit(const dnn_byte_weights *w, run_fn *take, void *data) {
  const tn_view *view = w->view;
  const int64_t filters = w->layer->filters;
  const int across =
      view->rank == 2 && filters > 1 && view->strides[dnn_filter_axis(w->layer->node)] == 1;
  const int64_t length = across ? filters : view->count / filters;
  const uint8_t flip = flip_of(view);
  int16_t zeros[RUN];
  int16_t values[RUN];
  for (int64_t first = 0; first < length; first += RUN) {
    const int64_t count = tn_min(RUN, length - first);
    for (int64_t line = 0; line < view->count / length; line++) {
      const uint8_t *bytes = (const uint8_t *)view->data + line * length + first;
      for (int64_t i = 0; across && line == 0 && i < count; i++) {
        zeros[i] = zero_of(w, first + i);
      }
      const int16_t zero = zero_of(w, across ? 0 : line);
      for (int64_t i = 0; i < count; i++) {
        values[i] = (int16_t)((bytes[i] ^ flip) - (across ? zeros[i] : zero));
      }
      take(w, values, count, across ? first : line, across ? line : first, across, data);
    }
  }
}

static void add_run(const dnn_byte_weights *w, const int16_t *restrict values, int64_t count,
                    int64_t filter, int64_t term, int across, void *data) {
  (void)w, (void)term;
  int32_t *restrict summary = data;
  int16_t lowest = (int16_t)summary[LOWEST];
  int16_t highest = (int16_t)summary[HIGHEST];
  int32_t total = 0;
  for (int64_t i = 0; i < count; i++) {
    lowest = (int16_t)(values[i] < lowest ? values[i] : lowest);
    highest = (int16_t)(values[i] > highest ? values[i] : highest);
    total += values[i];
  }
  summary[LOWEST] = lowest;
  summary[HIGHEST] = highest;
  if (!across) {
    summary[SUMS + filter] += total;
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    summary[SUMS + filter + i] += values[i];
  }
}

static tn_status summarise(const tn_call *call, const void *data, void *summary) {
  (void)call;
  const dnn_byte_weights *w = data;
  visit(w, add_run, memset(summary, 0, (SUMS + w->layer->filters) * sizeof(int32_t)));
  return TN_OK;
}

// The shares of a number add up to it, and differ by one at most.
static void store_share(int8_t *restrict target, int64_t step, const int16_t *restrict values,
                        int64_t count, int share, int shares) {
  enum { RAISED = 12 << 8 }; // a multiple of any number of shares, which makes a value positive
  if (shares == 1 && step == 1) {
    for (int64_t i = 0; i < count; i++) {
      target[i] = (int8_t)values[i];
    }
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    target[i * step] = (int8_t)((values[i] + RAISED + share) / shares - RAISED / shares);
  }
}

// A product's weights become [shares, depth, filters], and a convolution's [filters, shares,
// terms].
static void store_run(const dnn_byte_weights *w, const int16_t *values, int64_t count,
                      int64_t filter, int64_t term, int across, void *data) {
  const dnn_layer *layer = w->layer;
  const int64_t terms = w->view->count / layer->filters;
  const int64_t lines = terms / layer->depth / w->unfolded;
  for (int share = 0; share < w->shares; share++) {
    int8_t *target = data;
    if (!layer->is_conv) {
      store_share(target + (share * terms + term) * layer->filters + filter,
                  across ? 1 : layer->filters, values, count, share, (int)w->shares);
      continue;
    }
    target += (filter * w->shares + share) * terms;
    if (w->unfolded == 1) {
      store_share(target + term, 1, values, count, share, (int)w->shares);
      continue;
    }
    for (int64_t i = 0; i < count; i++) {
      const int64_t at = (term + i) % w->unfolded * layer->depth * lines + (term + i) / w->unfolded;
      store_share(target + at, 1, values + i, 1, share, (int)w->shares);
    }
  }
}

static void convert(const void *data, void *weights) {
  visit(data, store_run, weights);
}

// The zero points are another tensor than the one that the packed weights are attached to.
static int64_t fingerprint_of(const dnn_byte_weights *w) {
  uint64_t hash = (uint64_t)w->unfolded << 1 | dnn_filter_axis(w->layer->node);
  for (int64_t filter = 0; filter < w->layer->filters; filter++) {
    hash = (hash ^ (uint64_t)zero_of(w, filter)) * UINT64_C(0x100000001b3);
    hash ^= hash >> 29;
  }
  return (int64_t)(hash | 1);
}

tn_status dnn_describe_bytes(const tn_call *call, const dnn_layer *layer, int64_t unfolded,
                             dnn_byte_weights *out_weights) {
  dnn_byte_weights *w = out_weights;
  *w = (dnn_byte_weights){
      .layer = layer, .view = dnn_input_view(call, layer->weights), .unfolded = unfolded};
  const dnn_packing packing = {.name = "summary",
                               .words = {fingerprint_of(w)},
                               .bytes = (SUMS + layer->filters) * sizeof(int32_t),
                               .fill = summarise,
                               .data = w};
  const void *packed = NULL;
  TN_TRY(dnn_pack_once(call, w->view, &packing, &packed));
  const int32_t *summary = packed;
  // oneDNN's depthwise code widens its bytes first.
  const int is_exact =
      dnn_backend_of(call)->processor.exact_int8 ||
      (layer->is_conv && layer->depth == 1 && layer->groups == layer->filters && layer->groups > 1);
  w->sums = summary + SUMS;
  w->shares = tn_max(tn_divide_up(-summary[LOWEST], is_exact ? 128 : 64),
                     tn_divide_up(summary[HIGHEST], is_exact ? 127 : 64));
  w->shares = tn_max(w->shares, 1);
  w->converter = (dnn_converter){convert, w, w->view->count * w->shares, packing.words[0]};
  return TN_OK;
}
