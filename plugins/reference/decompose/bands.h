// Cuts a window's outputs along one axis into bands, and gathers the taps of each.
//
// An axis of several bands is padded in full, and each band takes a slice of it. So the bands all
// look alike, and share one table of positions. An axis of one band is not: any tap that falls
// into the padding reads one slice that is appended to the inputs.
#ifndef REFERENCE_DECOMPOSE_BANDS_H
#define REFERENCE_DECOMPOSE_BANDS_H

#include "pieces.h"

// Bands grow rather than exceed this number, which bounds the plan. Rounding to whole rows makes
// fewer than four times as many tiles of them.
enum { MOST_BANDS = 2048, MOST_TILES = 4 * MOST_BANDS };

// Some outputs along the axis.
typedef struct band {
  int64_t first, count;
} band;

// It serves the bands of that many outputs that begin at that phase. A transposed window's pattern
// repeats with its stride; any other has one phase.
typedef struct shared_table {
  int64_t phase;
  int32_t count; // 0 while there is none
  int32_t value;
} shared_table;

enum { SHARED_TABLES = 512 };

// All bands but the last have `length` outputs.
typedef struct banding {
  const tn_window *window;
  bool transposed;
  uint32_t axis; // of the window
  int64_t length;
  shared_table tables[SHARED_TABLES];
} banding;

// How many of the outputs go into one band, if each takes that many elements and positions.
int64_t band_room(int64_t outputs, double elements, int64_t taps);
banding banding_of(const tn_window *window, bool transposed, uint32_t axis, int64_t room);
int64_t band_count(const banding *along);
band band_at(const banding *along, int64_t index);

// The three steps from x, which is [N, C, inputs...], to a band's taps. The first is for all bands,
// and may decline.
int32_t banding_pad(const tn_call *call, const banding *along, int32_t x, int32_t fill);
int32_t band_inputs(const tn_call *call, const banding *along, band b, int32_t padded);
// Replaces the axis `at` by [taps, outputs].
int32_t band_taps(const tn_call *call, banding *along, band b, int32_t inputs, uint32_t at);

static inline bool is_untouched(const tn_window *w, uint32_t axis) {
  return w->kernel[axis] == 1 && w->strides[axis] == 1 && w->pad_begin[axis] == 0 &&
         w->output[axis] == w->input[axis];
}

#endif
