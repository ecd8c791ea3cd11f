// Conv and ConvTranspose: each output is the dot product of a filter and a patch of the input.
#include "reference.h"

enum { TILE = 32 }; // patches that are gathered together, and then meet every filter

typedef struct convolution {
  const tn_call *call;
  bool transposed;
  tn_window window;
  int64_t groups;
  int64_t channels; // in a group
  int64_t filters;  // in a group
  int64_t taps;
} convolution;

static tn_status read_operands(const tn_call *call, const tn_view *x, const tn_view *w,
                               convolution *out) {
  *out = (convolution){.call = call, .groups = tn_attr_int(call, "group")};
  out->transposed = strcmp(call->op, "ConvTranspose") == 0;
  if (out->transposed) {
    TN_TRY(tn_conv_transpose_window(call, call, x, w, &out->window));
  } else {
    TN_TRY(tn_conv_window(call, call, x, w, &out->window));
  }
  if (out->groups < 1 || x->shape[1] % out->groups != 0 || w->shape[0] % out->groups != 0) {
    return tn_invalid(call, "'group' is %lld, which does not divide the channels of X and W",
                      (long long)out->groups);
  }
  out->channels = out->transposed ? w->shape[0] / out->groups : w->shape[1];
  out->filters = out->transposed ? w->shape[1] : w->shape[0] / out->groups;
  if (out->channels != x->shape[1] / out->groups) {
    return tn_invalid(call, "X has %lld channels in each group, but W is for %lld",
                      (long long)(x->shape[1] / out->groups), (long long)out->channels);
  }
  return ref_product(call, out->window.kernel, out->window.rank, &out->taps);
}

static tn_status read_convolution(const tn_call *call, convolution *out) {
  return read_operands(call, call->inputs[0], call->inputs[1], out);
}

tn_status ref_conv_shape(const tn_call *call, const tn_view *x, const tn_view *w,
                         tn_shape *out_shape) {
  convolution c;
  *out_shape = ref_shape_of(x);
  TN_TRY(read_operands(call, x, w, &c));
  memcpy(out_shape->sizes + 2, c.window.output, c.window.rank * sizeof *out_shape->sizes);
  return PRODUCT_OF(&out_shape->sizes[1], c.groups, c.filters);
}

static tn_status infer_convolution(const tn_call *call) {
  tn_shape shape;
  TN_TRY(ref_conv_shape(call, call->inputs[0], call->inputs[1], &shape));
  TN_TRY(ref_check_vector(call, 2, "B", shape.sizes[1]));
  return ref_set_output(call, 0, call->inputs[0]->dtype, &shape);
}

static tn_status prepare_convolution(tn_call *call) {
  convolution c;
  TN_TRY(read_convolution(call, &c));
  return ref_reserve(call, (int64_t)call->threads * (TILE + 1),
                     call->outputs[0]->count > 0 ? c.channels * c.taps : 0);
}

int64_t ref_window_source(const tn_window *w, bool transposed, int64_t output, int64_t tap) {
  int64_t source = 0;
  int64_t stride = 1;
  for (uint32_t axis = w->rank; axis-- > 0;) {
    const int64_t place = output % w->output[axis];
    const int64_t reach = tap % w->kernel[axis] * w->dilations[axis] - w->pad_begin[axis];
    if (transposed && (place - reach) % w->strides[axis] != 0) {
      return -1;
    }
    const int64_t index =
        transposed ? (place - reach) / w->strides[axis] : place * w->strides[axis] + reach;
    if (index < 0 || index >= w->input[axis]) {
      return -1;
    }
    source += index * stride;
    stride *= w->input[axis];
    output /= w->output[axis];
    tap /= w->kernel[axis];
  }
  return source;
}

// Patches and filters are laid out as [taps, channels]. `image` counts the groups of the batch.
static void load_patch(const convolution *c, int64_t image, int64_t output, ref_number *out) {
  const tn_view *x = c->call->inputs[0];
  const int64_t plane = tn_view_span(x, 2, x->rank);
  for (int64_t tap = 0; tap < c->taps; tap++, out += c->channels) {
    const int64_t source = ref_window_source(&c->window, c->transposed, output, tap);
    if (source < 0) {
      memset(out, 0, (size_t)c->channels * sizeof *out);
    } else {
      ref_load(x, image * c->channels * plane + source, plane, c->channels, out);
    }
  }
}

static void load_filter(const convolution *c, int64_t group, int64_t filter, ref_number *out) {
  const int64_t in_group = c->transposed ? filter : filter * c->channels;
  const int64_t first = (group * c->filters * c->channels + in_group) * c->taps;
  const int64_t step = c->transposed ? c->filters * c->taps : c->taps;
  for (int64_t tap = 0; tap < c->taps; tap++) {
    ref_load(c->call->inputs[1], first + tap, step, c->channels, out + tap * c->channels);
  }
}

static void convolve_tiles(void *data, int64_t begin, int64_t end, uint32_t worker) {
  const convolution *c = data;
  const tn_view *bias = tn_input(c->call, 2);
  const tn_view *y = c->call->outputs[0];
  const int64_t plane = tn_view_span(y, 2, y->rank);
  const int64_t length = c->channels * c->taps;
  ref_number sums[TILE];
  ref_number *scratch = length > 0 ? c->call->scratch : sums;
  ref_number *weights = scratch + worker * length * (TILE + 1);
  ref_number *patches = weights + length;
  for (int64_t tile = begin; tile < end && !tn_is_cancelled(c->call); tile++) {
    const int64_t image = tile / tn_divide_up(plane, TILE);
    const int64_t group = image % c->groups;
    const int64_t first = tile % tn_divide_up(plane, TILE) * TILE;
    const int64_t count = tn_min(TILE, plane - first);
    for (int64_t k = 0; k < count; k++) {
      load_patch(c, image, first + k, patches + k * length);
    }
    for (int64_t filter = 0; filter < c->filters; filter++) {
      const double offset = bias ? ref_get(bias, group * c->filters + filter).f : 0;
      load_filter(c, group, filter, weights);
      for (int64_t k = 0; k < count; k++) {
        sums[k].f = ref_dot(REF_REAL, weights, patches + k * length, length).f + offset;
      }
      ref_store(y, (image * c->filters + filter) * plane + first, 1, count, sums);
    }
  }
}

static tn_status run_convolution(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  convolution c;
  TN_TRY(read_convolution(call, &c));
  c.taps = c.channels > 0 ? c.taps : 0; // an empty W may claim any number of them
  const int64_t tiles = tn_divide_up(tn_view_span(y, 2, y->rank), TILE);
  const int64_t work = tn_max(1, c.filters * c.channels * c.taps);
  tn_parallel_for(call, y->shape[0] * c.groups * tiles, REF_GRAIN / TILE / work, convolve_tiles,
                  &c);
  return TN_OK;
}

// clang-format off
#define CONV_PORTS \
  TN_INPUTS(IN("X", ref_floats), IN("W", ref_floats), \
            PORT("B", ref_floats, 'T', TN_PORT_OPTIONAL)), \
  TN_OUTPUTS(OUT("Y"))

static const tn_op_def ops[] = {
    TN_OP(.name = "Conv", .infer = infer_convolution, CONV_PORTS, TN_ATTRS(CONV_ATTRS),
          DECOMPOSED(COMPUTES),
          .doc = "Slides the filters W [M, C / group, k...] over X [N, C, ...], padded with zeros, "
                 "and adds the bias B [M]. `pads` lists all beginnings, then all ends."),
    TN_OP(.name = "ConvTranspose", .infer = infer_convolution, CONV_PORTS, DECOMPOSED(COMPUTES),
          TN_ATTRS(CONV_ATTRS, NO_DEFAULT("output_padding", TN_ATTR_INTS),
                   NO_DEFAULT("output_shape", TN_ATTR_INTS)),
          .doc = "The transpose of Conv, with the filters W [C, M / group, k...]. If "
                 "`output_shape` is given, the pads follow from it."),
};

static const tn_kernel_def kernels[] = {
    KERNEL("Conv", .prepare = prepare_convolution, .run = run_convolution),
    KERNEL("ConvTranspose", .prepare = prepare_convolution, .run = run_convolution),
};
// clang-format on

const tn_manifest ref_conv = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
