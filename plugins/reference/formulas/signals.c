// STFT, and the tables that go with it: windows, and the mel scale's weights.
#include "../decompose/pieces.h"

enum { STEP = 1, WINDOW, FRAME_LENGTH };

static int64_t frame_length(const tn_call *call) {
  if (tn_input(call, FRAME_LENGTH)) {
    return tn_index_at(call->inputs[FRAME_LENGTH], 0);
  }
  return tn_input(call, WINDOW) ? call->inputs[WINDOW]->count : call->inputs[0]->shape[1];
}

static tn_status infer_stft(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  if (x->rank != 2 && (x->rank != 3 || x->shape[2] < 1 || x->shape[2] > 2)) {
    return tn_invalid(call,
                      "'signal' must be [batch, length, 1], or [batch, length, 2] if complex");
  }
  TN_TRY(ref_check_scalar(call, STEP, "frame_step"));
  TN_TRY(ref_check_scalar(call, FRAME_LENGTH, "frame_length"));
  const int64_t step = tn_index_at(call->inputs[STEP], 0);
  const int64_t length = frame_length(call);
  if (step < 1 || length < 1 || length > x->shape[1]) {
    return tn_invalid(call, "a frame must advance, and fit the signal");
  }
  TN_TRY(CHECK_SHAPE(WINDOW, "window", length));
  const int64_t bins = tn_attr_int(call, "onesided") ? length / 2 + 1 : length;
  return SET_OUTPUT(0, x->dtype, x->shape[0], (x->shape[1] - length) / step + 1, bins, 2);
}

static int32_t stft(const tn_call *call) {
  const int64_t *sizes = call->inputs[0]->shape;
  const int64_t frames = call->outputs[0]->shape[1];
  const int64_t length = frame_length(call);
  const int32_t starts = OP("Mul", RESHAPE(pieces_iota(call, frames), frames, 1),
                            INTS(tn_index_at(call->inputs[STEP], 0)));
  int32_t framed = pieces_gather(call, RESHAPE(pieces_wide(call, 0), sizes[0], sizes[1], -1),
                                 OP("Add", starts, pieces_iota(call, length)), 1);
  if (tn_input(call, WINDOW)) {
    framed = OP("Mul", framed, RESHAPE(pieces_wide(call, WINDOW), length, 1));
  }
  return PASSING("DFT", " onesided ", framed);
}

static tn_status read_count(const tn_call *call, uint32_t input, const char *name, int64_t least,
                            int64_t *out) {
  *out = least;
  TN_TRY(ref_check_scalar(call, input, name));
  const int64_t count = tn_index_at(call->inputs[input], 0);
  if (count < least || count > INT32_MAX) {
    return tn_invalid(call, "'%s' is %lld, outside %lld to %d", name, (long long)count,
                      (long long)least, INT32_MAX);
  }
  *out = count;
  return TN_OK;
}

static tn_status infer_window(const tn_call *call) {
  tn_dtype dtype = 0;
  int64_t size = 0;
  TN_TRY(ref_type_attr(call, "output_datatype", ref_numbers, &dtype));
  TN_TRY(read_count(call, 0, "size", 0, &size));
  return SET_OUTPUT(0, dtype, size);
}

typedef struct cosine_sum {
  double terms[3];
  double period;
} cosine_sum;

static void window_value(const void *data, int64_t index, ref_number *entries, int64_t rows) {
  (void)rows;
  const cosine_sum *sum = data;
  const double angle = 2 * M_PI * (double)index / sum->period;
  entries[0].f = sum->period == 0
                     ? 1
                     : sum->terms[0] - sum->terms[1] * cos(angle) + sum->terms[2] * cos(2 * angle);
}

static int32_t window_of(const tn_call *call, double first, double second, double third) {
  const int64_t size = call->outputs[0]->count;
  const cosine_sum sum = {{first, second, third}, (double)(size - !tn_attr_int(call, "periodic"))};
  return pieces_table(call, TN_FLOAT64, 1, size, window_value, &sum);
}

static int32_t hann(const tn_call *call) {
  return window_of(call, 0.5, 0.5, 0);
}

static int32_t hamming(const tn_call *call) {
  return window_of(call, tn_attr_float(call, "alpha"), tn_attr_float(call, "beta"), 0);
}

static int32_t blackman(const tn_call *call) {
  return window_of(call, 0.42, 0.5, 0.08);
}

enum { BANDS, DFT_LENGTH, SAMPLE_RATE, LOWER_EDGE, UPPER_EDGE };

static tn_status infer_mel(const tn_call *call) {
  tn_dtype dtype = 0;
  int64_t bands = 0;
  int64_t length = 0;
  TN_TRY(ref_type_attr(call, "output_datatype", ref_numbers, &dtype));
  TN_TRY(read_count(call, BANDS, "num_mel_bins", 0, &bands));
  TN_TRY(read_count(call, DFT_LENGTH, "dft_length", 0, &length));
  TN_TRY(read_count(call, SAMPLE_RATE, "sample_rate", 1, &(int64_t){0}));
  TN_TRY(ref_check_scalar(call, LOWER_EDGE, "lower_edge_hertz"));
  TN_TRY(ref_check_scalar(call, UPPER_EDGE, "upper_edge_hertz"));
  return SET_OUTPUT(0, dtype, length / 2 + 1, bands);
}

// The bin of a band's corner. The corners are evenly spaced in log(1 + hertz / 700).
static double corner_bin(const tn_call *call, int64_t corner) {
  const double low = log1p(ref_get_real(call->inputs[LOWER_EDGE], 0) / 700);
  const double high = log1p(ref_get_real(call->inputs[UPPER_EDGE], 0) / 700);
  const double share = (double)corner / (ref_get_real(call->inputs[BANDS], 0) + 2);
  const double hertz = 700 * expm1(low + (high - low) * share);
  return floor((ref_get_real(call->inputs[DFT_LENGTH], 0) + 1) * hertz /
               ref_get_real(call->inputs[SAMPLE_RATE], 0));
}

static void triangle(const void *call, int64_t band, ref_number *entries, int64_t bins) {
  const double left = corner_bin(call, band);
  const double peak = corner_bin(call, band + 1);
  const double right = corner_bin(call, band + 2);
  for (int64_t k = 0; k < bins; k++) {
    const double bin = (double)k;
    const double edge = bin < peak ? left : right;
    const bool is_on_slope = bin > left && bin < right;
    entries[k].f = is_on_slope ? (bin - edge) / (peak - edge) : bin == peak;
  }
}

static int32_t mel_weights(const tn_call *call) {
  const int64_t *sizes = call->outputs[0]->shape;
  return pieces_table(call, TN_FLOAT64, sizes[0], sizes[1], triangle, call);
}

// clang-format off
#define COUNT_PORT(port, text) HINTED(port, ref_indices, 'I', TN_PORT_VALUE, text)
#define WINDOW_OP(op, function, text, ...) \
  TN_OP(.name = (op), .infer = infer_window, FORMULA(function, 0), \
        .doc = text ", where a is 2 pi n / `size`; or over `size` - 1, unless it is `periodic`.", \
        TN_INPUTS(COUNT_PORT("size", "[] 2 to 99")), TN_OUTPUTS(OUT("output")), \
        TN_ATTRS(HINTED_INT("output_datatype", 1, "1"), __VA_ARGS__))

static const tn_op_def ops[] = {
    TN_OP(.name = "STFT", .infer = infer_stft, FORMULA(stft, COMPUTES),
          .doc = "The DFT of each windowed frame of a signal [batch, length, 1 or 2].",
          TN_INPUTS(HINTED("signal", ref_floats, 'T', 0, "[2, N+16, 1]"),
                    COUNT_PORT("frame_step", "[] 1 to 9"),
                    HINTED("window", ref_floats, 'T', TN_PORT_OPTIONAL, "[16]"),
                    HINTED("frame_length", ref_indices, 'I', OPTIONAL_VALUE, "[] 16")),
          TN_OUTPUTS(OUT("output")), TN_ATTRS(INT("onesided", 1))),
    WINDOW_OP("HannWindow", hann, "0.5 - 0.5 cos(a)", INT("periodic", 1)),
    WINDOW_OP("HammingWindow", hamming, "alpha - beta cos(a)", INT("periodic", 1),
              FLOAT("alpha", 0.54), FLOAT("beta", 0.46)),
    WINDOW_OP("BlackmanWindow", blackman, "0.42 - 0.5 cos(a) + 0.08 cos(2a)", INT("periodic", 1)),
    TN_OP(.name = "MelWeightMatrix", .infer = infer_mel, FORMULA(mel_weights, 0),
          .doc = "Triangular filters [bins, bands] that take a one-sided spectrum to the mel scale.",
          TN_INPUTS(COUNT_PORT("num_mel_bins", "[] 2 to 9"), COUNT_PORT("dft_length", "[] 16 to 99"),
                    COUNT_PORT("sample_rate", "[] 16000"),
                    HINTED("lower_edge_hertz", ref_floats, 'T', TN_PORT_VALUE, "[] 0 to 99"),
                    HINTED("upper_edge_hertz", ref_floats, 'T', TN_PORT_VALUE, "[] 4000 to 8000")),
          TN_OUTPUTS(OUT("output")), TN_ATTRS(HINTED_INT("output_datatype", 1, "1"))),
};
// clang-format on

const tn_manifest ref_signals = TN_PART(TN_OPS(ops));
