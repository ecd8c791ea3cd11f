// DFT. A length that is a power of two takes a radix-2 transform. Any other is a convolution with a
// chirp (Bluestein), which takes two of those at a larger size.
#include "reference.h"

enum { LENGTH = 1, AXIS = 2, LONGEST = 1 << 28 };

typedef struct complex_number {
  double re, im;
} complex_number;

static complex_number times(complex_number a, complex_number b) {
  return (complex_number){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static complex_number conjugate(complex_number a) {
  return (complex_number){a.re, -a.im};
}

// Clockwise, by that share of a full turn.
static complex_number turned(int64_t part, int64_t whole) {
  const double angle = -2 * M_PI * (double)part / (double)whole;
  return (complex_number){cos(angle), sin(angle)};
}

typedef struct transform {
  uint32_t axis;
  int64_t length; // of the signal
  int64_t size;   // of the radix-2 transforms
  bool is_inverse, is_onesided;
  // In the scratch memory, `size` of each. The last two are Bluestein's.
  complex_number *line, *roots, *chirp, *filter;
} transform;

static tn_status read_transform(const tn_call *call, transform *t) {
  const tn_view *x = call->inputs[0];
  *t = (transform){.is_inverse = tn_attr_int(call, "inverse"),
                   .is_onesided = tn_attr_int(call, "onesided")};
  TN_TRY(ref_check_min_rank(call, 0, "input", 2));
  TN_TRY(ref_check_scalar(call, LENGTH, "dft_length"));
  TN_TRY(ref_check_scalar(call, AXIS, "axis"));
  const int64_t axis = tn_input(call, AXIS) ? tn_index_at(call->inputs[AXIS], 0) : -2;
  TN_TRY(tn_check_axis(call, axis, x->rank, &t->axis));
  const int64_t parts = x->shape[x->rank - 1];
  if (t->axis == x->rank - 1 || parts < 1 || parts > 2) {
    return tn_invalid(
        call, "the last axis holds a real part, and perhaps an imaginary one, and is no signal");
  }
  t->length = tn_min(x->shape[t->axis], INT32_MAX);
  t->length = t->is_inverse && t->is_onesided ? 2 * (t->length - 1) : t->length;
  t->length = tn_input(call, LENGTH) ? tn_index_at(call->inputs[LENGTH], 0) : t->length;
  if (t->length < 1 || t->length > LONGEST) {
    return tn_invalid(call, "the signal's length is %lld, outside 1 to %d", (long long)t->length,
                      LONGEST);
  }
  const bool is_power = (t->length & (t->length - 1)) == 0;
  for (t->size = 1; t->size < (is_power ? t->length : 2 * t->length);) {
    t->size *= 2;
  }
  return TN_OK;
}

static tn_status infer(const tn_call *call) {
  transform t;
  TN_TRY(read_transform(call, &t));
  tn_shape shape = ref_shape_of(call->inputs[0]);
  shape.sizes[t.axis] = t.is_onesided && !t.is_inverse ? t.length / 2 + 1 : t.length;
  shape.sizes[shape.rank - 1] = t.is_onesided && t.is_inverse ? 1 : 2;
  return ref_set_output(call, 0, call->inputs[0]->dtype, &shape);
}

static tn_status prepare(tn_call *call) {
  transform t;
  TN_TRY(read_transform(call, &t));
  return ref_reserve(call, 8, call->outputs[0]->count > 0 ? t.size : 0);
}

static void reverse_bits(complex_number *values, int64_t size) {
  for (int64_t k = 1, mirror = 0; k < size; k++) {
    int64_t bit = size / 2;
    for (; mirror & bit; bit /= 2) {
      mirror ^= bit;
    }
    mirror |= bit;
    if (k < mirror) {
      const complex_number kept = values[k];
      values[k] = values[mirror];
      values[mirror] = kept;
    }
  }
}

static void radix_2(const transform *t, complex_number *values) {
  reverse_bits(values, t->size);
  for (int64_t half = 1; half < t->size; half *= 2) {
    const int64_t step = t->size / half / 2;
    for (complex_number *low = values; low < values + t->size; low += 2 * half) {
      for (int64_t k = 0; k < half; k++) {
        const complex_number a = low[k];
        const complex_number b = times(low[half + k], t->roots[k * step]);
        low[k] = (complex_number){a.re + b.re, a.im + b.im};
        low[half + k] = (complex_number){a.re - b.re, a.im - b.im};
      }
    }
  }
}

static void make_tables(const transform *t) {
  for (int64_t k = 0; k < t->size / 2; k++) {
    t->roots[k] = turned(k, t->size);
  }
  if (t->size == t->length) {
    return;
  }
  memset(t->filter, 0, (size_t)t->size * sizeof *t->filter);
  for (int64_t k = 0; k < t->length; k++) {
    t->chirp[k] = turned(k * k % (2 * t->length), 2 * t->length);
    t->filter[k] = t->filter[(t->size - k) % t->size] = conjugate(t->chirp[k]);
  }
  radix_2(t, t->filter);
}

// An inverse transform is a forward one between two conjugations.
static void forward(const transform *t) {
  complex_number *line = t->line;
  if (t->size == t->length) {
    radix_2(t, line);
    return;
  }
  for (int64_t k = 0; k < t->length; k++) {
    line[k] = times(line[k], t->chirp[k]);
  }
  radix_2(t, line);
  for (int64_t k = 0; k < t->size; k++) {
    line[k] =
        times(conjugate(times(line[k], t->filter[k])), (complex_number){1 / (double)t->size, 0});
  }
  radix_2(t, line);
  for (int64_t k = 0; k < t->length; k++) {
    line[k] = times(conjugate(line[k]), t->chirp[k]);
  }
}

// Where element `k` of a line has its real part.
static int64_t position_of(const tn_view *view, uint32_t axis, int64_t line, int64_t k) {
  const int64_t step = tn_view_span(view, axis + 1, view->rank - 1);
  return ((line / step * view->shape[axis] + k) * step + line % step) * view->shape[view->rank - 1];
}

static void load_line(const transform *t, const tn_view *x, int64_t line) {
  const bool is_half = t->is_inverse && t->is_onesided;
  const int64_t count = tn_min(x->shape[t->axis], is_half ? t->length / 2 + 1 : t->length);
  memset(t->line, 0, (size_t)t->size * sizeof *t->line);
  for (int64_t k = 0; k < count; k++) {
    ref_number parts[2] = {{0}, {0}};
    ref_load(x, position_of(x, t->axis, line, k), 1, x->shape[x->rank - 1], parts);
    const complex_number value = {parts[0].f, parts[1].f};
    if (is_half) {
      t->line[(t->length - k) % t->length] = value;
    }
    t->line[k] = t->is_inverse ? conjugate(value) : value;
  }
}

static void store_line(const transform *t, const tn_view *y, int64_t line) {
  const double divisor = t->is_inverse ? (double)t->length : 1;
  for (int64_t k = 0; k < y->shape[t->axis]; k++) {
    const complex_number value = t->is_inverse ? conjugate(t->line[k]) : t->line[k];
    const ref_number parts[] = {{.f = value.re / divisor}, {.f = value.im / divisor}};
    ref_store(y, position_of(y, t->axis, line, k), 1, y->shape[y->rank - 1], parts);
  }
}

static tn_status run(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  transform t;
  TN_TRY(read_transform(call, &t));
  t.line = call->scratch;
  t.roots = t.line + t.size;
  t.chirp = t.roots + t.size;
  t.filter = t.chirp + t.size;
  make_tables(&t);
  const int64_t lines = y->count / y->shape[t.axis] / y->shape[y->rank - 1];
  for (int64_t line = 0; line < lines && !tn_is_cancelled(call); line++) {
    load_line(&t, call->inputs[0], line);
    forward(&t);
    store_line(&t, y, line);
  }
  return TN_OK;
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "DFT", .infer = infer, NEW_HOST_ONLY(COMPUTES),
          .doc = "The discrete Fourier transform along the axis, by default the last but one, cut "
                 "or padded with zeros to `dft_length`. The last axis holds the real part, and "
                 "perhaps the imaginary one. `onesided` keeps half of a real signal's spectrum.",
          TN_INPUTS(HINTED("input", ref_floats, 'T', 0, "[..., N, 2]"),
                    HINTED("dft_length", ref_indices, 0, OPTIONAL_VALUE, "[] 1 to 40"),
                    HINTED("axis", ref_int64, 0, OPTIONAL_VALUE, "[] -2")),
          TN_OUTPUTS(OUT("output")), TN_ATTRS(INT("inverse", 0), INT("onesided", 0))),
};
// clang-format on

static const tn_kernel_def kernels[] = {KERNEL("DFT", .prepare = prepare, .run = run)};

const tn_manifest ref_fourier = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
