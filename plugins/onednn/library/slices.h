// Cuts the depth of a product or a convolution into equal slices, which one primitive takes in
// turn.
//
// That serves two ends. A slice is short enough for oneDNN's float32 sums, and the slices are added
// up in double precision. And it can be whole tiles deep, since the last is padded with zeros.
#ifndef ONEDNN_LIBRARY_SLICES_H
#define ONEDNN_LIBRARY_SLICES_H

#include "backend.h"
#include "library/spec.h"

typedef struct dnn_depth {
  int64_t size; // of a convolution: the channels of one group
  int x_axis;
  int w_axis;
  int64_t most; // in a slice, unless a tile is more
  int64_t tile;
} dnn_depth;

// Makes a spec describe one slice.
void dnn_cut_into_slices(dnn_spec *spec, const dnn_depth *depth);

static inline int64_t dnn_slice_count(const dnn_spec *spec) {
  return spec->slice_depth ? tn_divide_up(spec->depth, spec->slice_depth) : 1;
}

// Settles the strides that the primitive sees, once the spec is that of one part: the caller's, or
// else those of a dense copy.
void dnn_settle_strides(dnn_spec *spec);

// A slice of an input: where it lies, or else copied into `buffer`, which has that many bytes. The
// result has a buffer too if it is not computed where it belongs.
uint64_t dnn_slice_buffer_size(const dnn_spec *spec, int operand);
const void *dnn_slice_of(const dnn_spec *spec, int operand, int64_t slice, const void *whole,
                         void *buffer);
// Copies the result from its buffer, but for the first `skipped` places on its last axis.
void dnn_store_result(const dnn_spec *spec, const void *buffer, int64_t skipped, void *whole);

// Adds the result of a slice, in `y`, to the totals. After the last one, `y` has the totals.
uint64_t dnn_slice_totals_size(const dnn_spec *spec);
void dnn_add_slice(const dnn_spec *spec, int64_t slice, void *y, double *totals);

#endif
