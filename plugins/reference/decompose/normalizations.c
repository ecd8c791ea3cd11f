// Decompositions of the normalisations and the softmaxes.
#include "pieces.h"

static int32_t deviation_of(const tn_call *call, int32_t variance) {
  return OP("Sqrt", OP("Add", variance, NUMBER(variance, tn_attr_float(call, "epsilon"))));
}

// The variance is that of the centred values: the mean square less the squared mean would cancel.
static int32_t standardize(const tn_call *call, uint32_t first_axis) {
  const uint32_t axes = axes_from(first_axis, call->inputs[0]->rank);
  const int32_t x = pieces_wide(call, 0);
  const int32_t mean = pieces_reduce(call, "ReduceMean", x, axes);
  const int32_t centred = OP("Sub", x, mean);
  const int32_t variance = pieces_reduce(call, "ReduceMean", OP("Mul", centred, centred), axes);
  const int32_t inverse = OP("Reciprocal", deviation_of(call, variance));
  pieces_give(call, 1, mean);
  pieces_give(call, 2, inverse);
  return OP("Mul", centred, inverse);
}

// A parameter, in the type of `like`, along the channels.
static int32_t by_channel(const tn_call *call, int32_t input, int32_t like) {
  return pieces_along(call, tn_build_cast(call, input, tn_build_type_of(call, like)), 1,
                      call->inputs[0]->rank);
}

static int32_t batch_normalization(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  const int32_t factor =
      OP("Div", by_channel(call, 1, x), deviation_of(call, by_channel(call, 4, x)));
  return OP("Add", OP("Mul", OP("Sub", x, by_channel(call, 3, x)), factor), by_channel(call, 2, x));
}

static int32_t instance_normalization(const tn_call *call) {
  const int32_t x = standardize(call, 2);
  return OP("Add", OP("Mul", x, by_channel(call, 1, x)), by_channel(call, 2, x));
}

static int32_t layer_normalization(const tn_call *call) {
  const int32_t x = standardize(call, tn_axis(tn_attr_int(call, "axis"), call->inputs[0]->rank));
  const int32_t scaled = OP("Mul", x, pieces_wide(call, 1));
  return tn_input(call, 2) ? OP("Add", scaled, pieces_wide(call, 2)) : scaled;
}

// The mean of the neighbours' squares is a pooling, with the channels as a spatial axis.
static int32_t lrn(const tn_call *call) {
  const tn_view *shape = call->inputs[0];
  const int64_t size = tn_attr_int(call, "size");
  const int32_t x = RESHAPE(pieces_wide(call, 0), shape->shape[0], 1, shape->shape[1], -1);
  const int32_t means =
      tn_build_with(call, "AveragePool",
                    TN_BUILD_ATTRS(TN_INTS_ATTR("kernel_shape", size, 1),
                                   TN_INTS_ATTR("pads", (size - 1) / 2, 0, size / 2, 0),
                                   TN_INT_ATTR("count_include_pad", 1)),
                    OP("Mul", x, x));
  const int32_t base = OP("Add", OP("Mul", means, NUMBER(x, tn_attr_float(call, "alpha"))),
                          NUMBER(x, tn_attr_float(call, "bias")));
  return OP("Div", x, OP("Pow", base, NUMBER(x, tn_attr_float(call, "beta"))));
}

static uint32_t softmax_axis(const tn_call *call) {
  return 1U << tn_axis(tn_attr_int(call, "axis"), call->inputs[0]->rank);
}

// With the largest taken off, no exponential overflows.
static int32_t shifted(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  return OP("Sub", x, pieces_reduce(call, "ReduceMax", x, softmax_axis(call)));
}

static int32_t softmax(const tn_call *call) {
  const int32_t powers = OP("Exp", shifted(call));
  return OP("Div", powers, pieces_reduce(call, "ReduceSum", powers, softmax_axis(call)));
}

static int32_t log_softmax(const tn_call *call) {
  const int32_t x = shifted(call);
  return OP("Sub", x,
            OP("Log", pieces_reduce(call, "ReduceSum", OP("Exp", x), softmax_axis(call))));
}

const decomposition ref_normalization_pieces[] = {
    {"BatchNormalization", batch_normalization},
    {"InstanceNormalization", instance_normalization},
    {"LayerNormalization", layer_normalization},
    {"LRN", lrn},
    {"Softmax", softmax},
    {"LogSoftmax", log_softmax},
    {0},
};
