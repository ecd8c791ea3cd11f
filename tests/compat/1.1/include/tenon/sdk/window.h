// The geometry of Conv, ConvTranspose and pooling, from the attributes of a call or a node.
#ifndef TENON_SDK_WINDOW_H
#define TENON_SDK_WINDOW_H

#include <tenon/sdk/access.h>
#include <tenon/sdk/services.h>

enum { TN_WINDOW_RANK = TN_MAX_RANK - 2 };

// One entry for each spatial axis, with the defaults filled in and `auto_pad` resolved. Tap k of
// output o reads input o * stride + k * dilation - pad_begin. For ConvTranspose, tap k of input i
// adds to output i * stride + k * dilation - pad_begin.
typedef struct tn_window {
  uint32_t rank;
  int64_t input[TN_WINDOW_RANK];
  int64_t output[TN_WINDOW_RANK];
  int64_t kernel[TN_WINDOW_RANK];
  int64_t strides[TN_WINDOW_RANK];
  int64_t dilations[TN_WINDOW_RANK]; // 1 for none
  int64_t pad_begin[TN_WINDOW_RANK];
  // For ConvTranspose, less `output_padding`, so that it may be negative.
  int64_t pad_end[TN_WINDOW_RANK];
  // How far `ceil_mode` lets the last window reach past `pad_end`. An average never counts this.
  int64_t overhang[TN_WINDOW_RANK];
} tn_window;

enum { TN_WINDOW_CONV, TN_WINDOW_CONV_TRANSPOSE, TN_WINDOW_POOLING };

typedef struct tni_window_source {
  const tn_host *host;
  const tn_attr *const *attrs;
  uint32_t attr_count;
} tni_window_source;

// How many inputs a window covers, gaps included.
static inline int64_t tn_window_extent(const tn_window *window, uint32_t axis) {
  return (window->kernel[axis] - 1) * window->dilations[axis] + 1;
}

// An empty list counts as absent. The upper limit keeps all later arithmetic within 64 bits.
static inline tn_status tni_window_list(const tni_window_source *source, const char *name,
                                        uint32_t count, int64_t least, int64_t *out_values) {
  const tn_attr *attr = tn_attr_or_zero(tn_attr_of(source, name));
  if (attr->count != 0 && attr->count != count) {
    return tn_invalid(source, "'%s' has %lld values, but needs %u", name, (long long)attr->count,
                      count);
  }
  for (uint32_t i = 0; i < count; i++) {
    out_values[i] = attr->count != 0 ? attr->ints[i] : least;
    if (out_values[i] < least || out_values[i] > INT32_MAX) {
      return tn_invalid(source, "'%s' has the value %lld, outside %lld to %d", name,
                        (long long)out_values[i], (long long)least, INT32_MAX);
    }
  }
  return TN_OK;
}

static inline tn_status tni_window_kernel(const tni_window_source *source, const tn_view *weights,
                                          tn_window *window) {
  const int given = tn_attr_or_zero(tn_attr_of(source, "kernel_shape"))->count != 0;
  TN_TRY(tni_window_list(source, "kernel_shape", window->rank, 1, window->kernel));
  if (!weights) {
    return given ? (tn_status)TN_OK : tn_invalid(source, "'kernel_shape' is empty");
  }
  if (weights->rank != window->rank + 2) {
    return tn_invalid(source, "W has rank %u, but X has rank %u", weights->rank, window->rank + 2);
  }
  for (uint32_t axis = 0; axis < window->rank; axis++) {
    const int64_t size = weights->shape[axis + 2];
    if (size < 1 || size > INT32_MAX) {
      return tn_invalid(source, "W has a kernel of size %lld", (long long)size);
    }
    if (given && window->kernel[axis] != size) {
      return tn_invalid(source, "'kernel_shape' says %lld where W has %lld",
                        (long long)window->kernel[axis], (long long)size);
    }
    window->kernel[axis] = size;
  }
  return TN_OK;
}

// The odd element goes to the end for SAME_UPPER, and otherwise to the beginning.
static inline void tni_window_share_padding(const tni_window_source *source, tn_window *window,
                                            uint32_t axis, int64_t total) {
  const int64_t half = total / 2 - (total % 2 < 0);
  window->pad_begin[axis] = tn_attr_is(source, "auto_pad", "SAME_UPPER") ? half : total - half;
  window->pad_end[axis] = total - window->pad_begin[axis];
}

static inline int tni_window_pads_to_same(const tni_window_source *source) {
  return strncmp(tn_attr_string(source, "auto_pad"), "SAME", 4) == 0;
}

static inline tn_status tni_window_slide(const tni_window_source *source, tn_window *window,
                                         uint32_t axis) {
  const int64_t input = window->input[axis];
  const int64_t stride = window->strides[axis];
  const int64_t extent = tn_window_extent(window, axis);
  if (tni_window_pads_to_same(source)) {
    window->output[axis] = (input + stride - 1) / stride;
    const int64_t total = (window->output[axis] - 1) * stride + extent - input;
    tni_window_share_padding(source, window, axis, total > 0 ? total : 0);
    return TN_OK;
  }
  const int64_t padded = input + window->pad_begin[axis] + window->pad_end[axis];
  const int rounds_up = tn_attr_int(source, "ceil_mode") != 0;
  const int64_t room = padded - extent + (rounds_up ? stride - 1 : 0);
  if (room < 0) {
    return tn_invalid(source, "on axis %u, a window of %lld does not fit a padded input of %lld",
                      axis + 2, (long long)extent, (long long)padded);
  }
  int64_t last = room / stride;
  if (rounds_up && last * stride >= input + window->pad_begin[axis]) {
    last--; // that window would start in the padding at the end
  }
  window->output[axis] = last + 1;
  const int64_t overhang = last * stride + extent - padded;
  window->overhang[axis] = overhang > 0 ? overhang : 0;
  return TN_OK;
}

static inline tn_status tni_window_spread(const tni_window_source *source, tn_window *window) {
  int64_t extra[TN_WINDOW_RANK] = {0};
  TN_TRY(tni_window_list(source, "output_padding", window->rank, 0, extra));
  // Some writers put the batch and the channels in `output_shape` too.
  const int64_t given = tn_attr_or_zero(tn_attr_of(source, "output_shape"))->count;
  const uint32_t skipped = given == window->rank + 2 ? 2 : 0;
  int64_t wanted[TN_MAX_RANK] = {0};
  TN_TRY(tni_window_list(source, "output_shape", window->rank + skipped, 0, wanted));
  for (uint32_t axis = 0; axis < window->rank; axis++) {
    const int64_t stride = window->strides[axis];
    if (window->input[axis] > INT64_MAX / 4 / stride) {
      return tn_invalid(source, "the output's size overflows on axis %u", axis + 2);
    }
    const int64_t full =
        (window->input[axis] - 1) * stride + tn_window_extent(window, axis) + extra[axis];
    if (given != 0) {
      tni_window_share_padding(source, window, axis, full - wanted[axis + skipped]);
    } else if (tni_window_pads_to_same(source)) {
      tni_window_share_padding(source, window, axis, full - window->input[axis] * stride);
    }
    if (window->pad_begin[axis] < 0) { // an output larger than the taps reach grows at its end
      window->pad_end[axis] += window->pad_begin[axis];
      window->pad_begin[axis] = 0;
    }
    window->output[axis] = full - window->pad_begin[axis] - window->pad_end[axis];
    window->pad_end[axis] -= extra[axis];
    if (window->output[axis] < 0) {
      return tn_invalid(source, "on axis %u, the pads are larger than the output", axis + 2);
    }
  }
  return TN_OK;
}

static inline tn_status tn_window_read(const tn_host *host, const tn_attr *const *attrs,
                                       uint32_t attr_count, int kind, const tn_view *x,
                                       const tn_view *weights, tn_window *window) {
  const tni_window_source given = {host, attrs, attr_count};
  const tni_window_source *source = &given;
  memset(window, 0, sizeof *window);
  if (x->rank < 3) {
    return tn_invalid(source, "X has rank %u, but needs a batch, channels and a spatial axis",
                      x->rank);
  }
  const uint32_t rank = window->rank = x->rank - 2;
  int64_t pads[2 * TN_WINDOW_RANK] = {0};
  TN_TRY(tni_window_kernel(source, weights, window));
  TN_TRY(tni_window_list(source, "strides", rank, 1, window->strides));
  TN_TRY(tni_window_list(source, "dilations", rank, 1, window->dilations));
  TN_TRY(tni_window_list(source, "pads", 2 * rank, 0, pads));
  const int automatic = tni_window_pads_to_same(source) || tn_attr_is(source, "auto_pad", "VALID");
  for (uint32_t axis = 0; axis < rank; axis++) {
    window->input[axis] = x->shape[axis + 2];
    window->pad_begin[axis] = pads[axis];
    window->pad_end[axis] = pads[rank + axis];
    if (automatic && (pads[axis] != 0 || pads[rank + axis] != 0)) {
      return tn_invalid(source, "'pads' cannot be given together with 'auto_pad'");
    }
    if (window->input[axis] > INT64_MAX / 4) {
      return tn_invalid(source, "X is too large on axis %u", axis + 2);
    }
    if (kind != TN_WINDOW_CONV_TRANSPOSE) {
      TN_TRY(tni_window_slide(source, window, axis));
    }
  }
  return kind == TN_WINDOW_CONV_TRANSPOSE ? tni_window_spread(source, window) : (tn_status)TN_OK;
}

// Each returns a status. `args` is the argument of any callback, and `owner` the call or the node
// that has the attributes: TN_TRY(tn_conv_window(call, call, x, w, &window));
#define tn_conv_window(args, owner, x, w, out_window)                                              \
  tn_window_read((args)->host, (owner)->attrs, (owner)->attr_count, TN_WINDOW_CONV, x, w,          \
                 out_window)
#define tn_conv_transpose_window(args, owner, x, w, out_window)                                    \
  tn_window_read((args)->host, (owner)->attrs, (owner)->attr_count, TN_WINDOW_CONV_TRANSPOSE, x,   \
                 w, out_window)
#define tn_pooling_window(args, owner, x, out_window)                                              \
  tn_window_read((args)->host, (owner)->attrs, (owner)->attr_count, TN_WINDOW_POOLING, x, NULL,    \
                 out_window)

#endif
