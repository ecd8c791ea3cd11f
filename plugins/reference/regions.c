// Poolings over regions of interest, whose work depends on each region's size: RoiAlign and
// MaxRoiPool.
#include "reference.h"

enum { ROIS = 1, BATCH_INDICES = 2, MOST_SAMPLES = 1 << 12 };

// One channel of one image.
typedef struct plane {
  const tn_view *x;
  int64_t start;
  int64_t height, width;
} plane;

static double pixel(const plane *p, int64_t row, int64_t column) {
  return ref_get(p->x, p->start + row * p->width + column).f;
}

static tn_status find_plane(const tn_call *call, double image, int64_t channel, plane *out) {
  const tn_view *x = call->inputs[0];
  *out = (plane){x, 0, x->shape[2], x->shape[3]};
  if (!(image >= 0 && image < (double)x->shape[0])) {
    return tn_invalid(call, "a region is in image %g, but there are %lld", image,
                      (long long)x->shape[0]);
  }
  out->start = ((int64_t)image * x->shape[1] + channel) * out->height * out->width;
  return TN_OK;
}

static tn_status infer_pooled(const tn_call *call, int64_t columns, int64_t height, int64_t width) {
  const tn_view *x = call->inputs[0];
  TN_TRY(CHECK_SHAPE(0, "X", -1, -1, -1, -1));
  TN_TRY(CHECK_SHAPE(ROIS, "rois", -1, columns));
  TN_TRY(CHECK_SHAPE(BATCH_INDICES, "batch_indices", call->inputs[ROIS]->shape[0]));
  if (x->shape[2] == 0 || x->shape[3] == 0 || height < 1 || width < 1) {
    return tn_invalid(call, "the images and the pooled regions must have pixels");
  }
  return SET_OUTPUT(0, x->dtype, call->inputs[ROIS]->shape[0], x->shape[1], height, width);
}

static tn_status infer_align(const tn_call *call) {
  return infer_pooled(call, 4, tn_attr_int(call, "output_height"),
                      tn_attr_int(call, "output_width"));
}

// A region along one axis.
typedef struct bins {
  double start, size;
  int64_t samples; // in each
} bins;

// `which` is 0 across and 1 down. In float32, since rounding decides the number of samples.
static tn_status read_bins(const tn_call *call, int64_t roi, int which, bins *out) {
  const bool is_centred = tn_attr_is(call, "coordinate_transformation_mode", "half_pixel");
  const float scale = (float)tn_attr_float(call, "spatial_scale");
  const float shift = is_centred ? 0.5F : 0;
  const float start = (float)ref_get(call->inputs[ROIS], roi * 4 + which).f * scale - shift;
  const float end = (float)ref_get(call->inputs[ROIS], roi * 4 + 2 + which).f * scale - shift;
  const float size = (is_centred ? end - start : fmaxf(end - start, 1)) /
                     (float)call->outputs[0]->shape[3 - which];
  const double ratio = (double)tn_attr_int(call, "sampling_ratio");
  const double samples = ratio > 0 ? ratio : ceilf(size);
  *out = (bins){start, size, 0};
  if (!isfinite(start) || !isfinite(size) || samples > MOST_SAMPLES) {
    return tn_invalid(call, "region %lld is not finite, or needs over %d samples across a bin",
                      (long long)roi, MOST_SAMPLES);
  }
  out->samples = (int64_t)fmax(0, samples);
  return TN_OK;
}

static double sample_position(const bins *along, int64_t bin, int64_t sample) {
  return along->start +
         along->size * ((double)bin + ((double)sample + 0.5) / (double)along->samples);
}

// The sum of the four neighbours' weighted values or, as ONNX defines the mode, the largest.
static double interpolate(const plane *p, double y, double x, bool takes_largest) {
  if (y < -1 || y > (double)p->height || x < -1 || x > (double)p->width) {
    return 0;
  }
  y = fmin(fmax(y, 0), (double)p->height - 1);
  x = fmin(fmax(x, 0), (double)p->width - 1);
  double result = takes_largest ? -INFINITY : 0;
  for (int corner = 0; corner < 4; corner++) {
    const double row = floor(y) + (corner >= 2);
    const double column = floor(x) + corner % 2;
    const double share =
        (1 - fabs(y - row)) * (1 - fabs(x - column)) *
        pixel(p, tn_min((int64_t)row, p->height - 1), tn_min((int64_t)column, p->width - 1));
    result = takes_largest ? fmax(result, share) : result + share;
  }
  return result;
}

static double pool_bin(const plane *p, const bins along[2], int64_t row, int64_t column,
                       bool takes_largest) {
  const int64_t count = along[0].samples * along[1].samples;
  double result = 0;
  for (int64_t k = 0; k < count; k++) {
    const double value =
        interpolate(p, sample_position(&along[1], row, k / along[0].samples),
                    sample_position(&along[0], column, k % along[0].samples), takes_largest);
    if (takes_largest) {
      result = k == 0 ? value : fmax(result, value);
    } else {
      result += value / (double)count;
    }
  }
  return result;
}

static tn_status run_align(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  const int64_t area = y->shape[2] * y->shape[3];
  const bool takes_largest = tn_attr_is(call, "mode", "max");
  for (int64_t map = 0; map * area < y->count; map++) {
    const int64_t roi = map / y->shape[1];
    plane p;
    bins along[2];
    TN_TRY(find_plane(call, ref_get_real(call->inputs[BATCH_INDICES], roi), map % y->shape[1], &p));
    TN_TRY(read_bins(call, roi, 0, &along[0]));
    TN_TRY(read_bins(call, roi, 1, &along[1]));
    for (int64_t k = 0; k < area && !tn_is_cancelled(call); k++) {
      ref_put_real(y, map * area + k,
                   pool_bin(&p, along, k / y->shape[3], k % y->shape[3], takes_largest));
    }
  }
  return TN_OK;
}

static tn_status infer_max(const tn_call *call) {
  const tn_attr *pooled = tn_attr_of(call, "pooled_shape");
  if (pooled->count != 2) {
    return tn_invalid(call, "'pooled_shape' must be a height and a width");
  }
  return infer_pooled(call, 5, pooled->ints[0], pooled->ints[1]);
}

typedef struct span {
  int64_t first, end;
} span;

// The pixels of a bin along one axis. A region includes both of its rounded corners.
static span span_of(const tn_call *call, int64_t roi, int which, int64_t bin) {
  const float scale = (float)tn_attr_float(call, "spatial_scale");
  const float first = roundf((float)ref_get(call->inputs[ROIS], roi * 5 + 1 + which).f * scale);
  const float last = roundf((float)ref_get(call->inputs[ROIS], roi * 5 + 3 + which).f * scale);
  const float size = fmaxf(last - first + 1, 1) / (float)call->outputs[0]->shape[3 - which];
  const double limit = (double)call->inputs[0]->shape[3 - which];
  return (span){(int64_t)fmin(fmax(first + floorf((float)bin * size), 0), limit),
                (int64_t)fmin(fmax(first + ceilf((float)(bin + 1) * size), 0), limit)};
}

static double largest_within(const plane *p, span rows, span columns) {
  double largest = rows.first < rows.end && columns.first < columns.end ? -INFINITY : 0;
  for (int64_t row = rows.first; row < rows.end; row++) {
    for (int64_t column = columns.first; column < columns.end; column++) {
      largest = fmax(largest, pixel(p, row, column));
    }
  }
  return largest;
}

static tn_status run_max(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  const int64_t area = y->shape[2] * y->shape[3];
  for (int64_t map = 0; map * area < y->count && !tn_is_cancelled(call); map++) {
    const int64_t roi = map / y->shape[1];
    plane p;
    TN_TRY(find_plane(call, ref_get(call->inputs[ROIS], roi * 5).f, map % y->shape[1], &p));
    for (int64_t k = 0; k < area; k++) {
      ref_put_real(y, map * area + k,
                   largest_within(&p, span_of(call, roi, 1, k / y->shape[3]),
                                  span_of(call, roi, 0, k % y->shape[3])));
    }
  }
  return TN_OK;
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "RoiAlign", .infer = infer_align, NEW_HOST_ONLY(COMPUTES),
          .doc = "Pools bilinear samples of each region (x1, y1, x2, y2) into a fixed size. With a "
                 "`sampling_ratio` of 0, a bin takes about one sample for each pixel.",
          TN_INPUTS(HINTED("X", ref_floats, 'T', 0, "[2, C, 9, 11]"),
                    HINTED("rois", ref_floats, 'T', 0, "[R, 4] 0 to 8"),
                    HINTED("batch_indices", ref_int64, 0, 0, "[R] 0 to 1")),
          TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(CHOICE("coordinate_transformation_mode", "half_pixel",
                          "half_pixel|output_half_pixel"),
                   CHOICE("mode", "avg", "avg|max"), INT("output_height", 1),
                   INT("output_width", 1), INT("sampling_ratio", 0), FLOAT("spatial_scale", 1))),
    TN_OP(.name = "MaxRoiPool", .infer = infer_max, NEW_HOST_ONLY(COMPUTES),
          .doc = "The largest pixel in each bin of each region (image, x1, y1, x2, y2); 0 for an "
                 "empty bin.",
          TN_INPUTS(HINTED("X", ref_floats, 'T', 0, "[9, C, 7, 8]"),
                    HINTED("rois", ref_floats, 'T', 0, "[R, 5] 0 to 8")),
          TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(HINTED_REQUIRED("pooled_shape", TN_ATTR_INTS, "[2] 1 to 3"),
                   FLOAT("spatial_scale", 1))),
};
// clang-format on

static const tn_kernel_def kernels[] = {
    KERNEL("RoiAlign", .run = run_align),
    KERNEL("MaxRoiPool", .run = run_max),
};

const tn_manifest ref_regions = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
