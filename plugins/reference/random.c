// The random ops. Each run takes the next key of a stream, and hashes it with each position, so
// runs on several threads never wait for each other.
#include "random.h"

#include <stdatomic.h>
#include <sys/random.h>

#define SEED_FLAG "reference.seed"

// A node with a `seed` attribute has a stream of its own. All others share the plugin's.
typedef struct stream {
  _Atomic uint64_t runs;
} stream;

// The finaliser of SplitMix64, at the given step of its sequence.
static uint64_t mix(uint64_t key, uint64_t step) {
  uint64_t z = key + (step + 1) * UINT64_C(0x9e3779b97f4a7c15);
  z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
  return z ^ z >> 31;
}

// From 0 up to, but without, 1.
static double uniform(uint64_t key, int64_t position) {
  return (double)(mix(key, (uint64_t)position) >> 11) * 0x1p-53;
}

tn_status ref_start_random(tn_plugin_call *call) {
  call->plugin_state = tn_calloc(call->host, 1, sizeof(stream));
  return call->plugin_state ? TN_OK : tn_out_of_memory(call);
}

void ref_stop_random(const tn_plugin_call *call) {
  tn_free(call->host, call->plugin_state);
}

static tn_status prepare(tn_call *call) {
  call->state = tn_calloc(call->host, 1, sizeof(stream));
  return call->state ? TN_OK : tn_out_of_memory(call);
}

// Without any seed each run asks the system, so the children of a fork differ too.
static tn_status next_key(const tn_call *call, uint64_t *out_key) {
  const bool has_own = tn_attr_of(call, "seed");
  const double own = tn_attr_float(call, "seed");
  int64_t seed = 0;
  memcpy(&seed, &own, sizeof seed);
  if (!has_own) {
    TN_TRY(tn_flag_int(call->host, SEED_FLAG, &seed));
  }
  if (!has_own && seed < 0) {
    return getentropy(out_key, sizeof *out_key) == 0
               ? TN_OK
               : tn_fail(call, TN_UNAVAILABLE,
                         "the system has no random numbers: set the flag " SEED_FLAG);
  }
  stream *source = has_own ? call->state : call->plugin_state;
  *out_key = mix(mix((uint64_t)seed, 0), atomic_fetch_add(&source->runs, 1));
  return TN_OK;
}

static tn_status infer_like(const tn_call *call, const tn_dtype *allowed) {
  tn_dtype dtype = call->inputs[0]->dtype;
  if (tn_attr_of(call, "dtype")) {
    TN_TRY(ref_type_attr(call, "dtype", allowed, &dtype));
  } else if (!ref_has_type(allowed, dtype)) {
    return tn_invalid(call, "the input is of no floating-point type, so it needs 'dtype'");
  }
  return ref_set_output_type(call, 0, dtype);
}

static tn_status infer_reals_like(const tn_call *call) {
  return infer_like(call, ref_floats);
}

static tn_status infer_bernoulli(const tn_call *call) {
  return infer_like(call, ref_all);
}

static tn_status infer_shaped(const tn_call *call) {
  tn_shape shape;
  tn_dtype dtype = 0;
  TN_TRY(ref_shape_attr(call, "shape", &shape));
  TN_TRY(ref_type_attr(call, "dtype", ref_floats, &dtype));
  return ref_set_output(call, 0, dtype, &shape);
}

// Draws again where rounding to a short type would reach the upper end.
static tn_status run_uniform(const tn_call *call) {
  enum { MOST_DRAWS = 8 };
  const tn_view *y = call->outputs[0];
  const double low = tn_attr_float(call, "low");
  const double high = tn_attr_float(call, "high");
  uint64_t key = 0;
  TN_TRY(next_key(call, &key));
  for (int64_t k = 0; k < y->count; k++) {
    double value = high;
    for (uint64_t draw = 0; draw < MOST_DRAWS && value == high; draw++) {
      value = ref_round_to(y->dtype, low + (high - low) * uniform(mix(key, draw), k));
    }
    ref_put_real(y, k, value == high ? low : value);
  }
  return TN_OK;
}

// The transform of Box and Muller.
static tn_status run_normal(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  const double mean = tn_attr_float(call, "mean");
  const double scale = tn_attr_float(call, "scale");
  uint64_t key = 0;
  TN_TRY(next_key(call, &key));
  for (int64_t k = 0; k < y->count; k += 2) {
    const double radius = scale * sqrt(-2 * log(1 - uniform(key, k)));
    const double angle = 2 * M_PI * uniform(key, k + 1);
    const ref_number pair[] = {{.f = mean + radius * cos(angle)},
                               {.f = mean + radius * sin(angle)}};
    ref_store(y, k, 1, tn_min(2, y->count - k), pair);
  }
  return TN_OK;
}

static tn_status run_bernoulli(const tn_call *call) {
  uint64_t key = 0;
  TN_TRY(next_key(call, &key));
  for (int64_t k = 0; k < call->outputs[0]->count; k++) {
    ref_put_real(call->outputs[0], k, uniform(key, k) < ref_get(call->inputs[0], k).f);
  }
  return TN_OK;
}

static tn_status infer_multinomial(const tn_call *call) {
  tn_dtype dtype = 0;
  int64_t samples = 0;
  TN_TRY(CHECK_SHAPE(0, "input", -1, -1));
  TN_TRY(ref_type_attr(call, "dtype", ref_indices, &dtype));
  TN_TRY(ref_count_attr(call, "sample_size", 0, &samples));
  return SET_OUTPUT(0, dtype, call->inputs[0]->shape[0], samples);
}

static tn_status prepare_multinomial(tn_call *call) {
  TN_TRY(ref_reserve(call, 1, call->inputs[0]->shape[0] > 0 ? call->inputs[0]->shape[1] : 0));
  return prepare(call);
}

// Turns logits into the running sums of their weights, and gives the last.
static double accumulate_weights(ref_number *values, int64_t count) {
  double largest = -INFINITY;
  for (int64_t k = 0; k < count; k++) {
    largest = fmax(largest, values[k].f);
  }
  double total = 0;
  for (int64_t k = 0; k < count; k++) {
    total += exp(values[k].f - largest);
    values[k].f = total;
  }
  return total;
}

static int64_t first_above(const ref_number *sums, int64_t count, double mark) {
  int64_t low = 0;
  for (int64_t high = count - 1; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    if (sums[middle].f > mark) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

static tn_status run_multinomial(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  const int64_t classes = call->inputs[0]->shape[1];
  uint64_t key = 0;
  TN_TRY(next_key(call, &key));
  for (int64_t first = 0, row = 0; first < y->count; first += y->shape[1], row++) {
    ref_load(call->inputs[0], row * classes, 1, classes, call->scratch);
    const double total = accumulate_weights(call->scratch, classes);
    if (!(total > 0)) {
      return tn_invalid(call, "row %lld has a NaN, an infinite logit, or no possible class",
                        (long long)row);
    }
    for (int64_t k = first; k < first + y->shape[1]; k++) {
      ref_put(y, k,
              (ref_number){.i = first_above(call->scratch, classes, total * uniform(key, k))});
    }
  }
  return TN_OK;
}

// clang-format off
#define RANDOM(op, inference, text) \
  .name = (op), .flags = TN_OP_IMPURE, .infer = (inference), NEW_HOST_ONLY(0), \
  .doc = text " See [random numbers](models.md#random-numbers).", TN_OUTPUTS(OUT("output"))
#define SEED NO_DEFAULT("seed", TN_ATTR_FLOAT)
#define SHAPED REQUIRED("shape", TN_ATTR_INTS), INT("dtype", 1), SEED
#define LIKE NO_DEFAULT("dtype", TN_ATTR_INT), SEED
#define MODEL TN_INPUTS(OTHER("input", NULL, TN_PORT_SHAPE_ONLY))
#define UNIFORM FLOAT("low", 0), FLOAT("high", 1)
#define NORMAL FLOAT("mean", 0), FLOAT("scale", 1)
#define DRAWS(op, function) KERNEL(op, .prepare = prepare, .run = (function), .destroy = tn_free_state)

static const tn_op_def ops[] = {
    TN_OP(RANDOM("RandomUniform", infer_shaped, "Values from `low` up to, but without, `high`."),
          TN_ATTRS(SHAPED, UNIFORM)),
    TN_OP(RANDOM("RandomUniformLike", infer_reals_like, "RandomUniform in the input's shape."),
          MODEL, TN_ATTRS(LIKE, UNIFORM)),
    TN_OP(RANDOM("RandomNormal", infer_shaped, "Normal values, whose deviation is `scale`."),
          TN_ATTRS(SHAPED, NORMAL)),
    TN_OP(RANDOM("RandomNormalLike", infer_reals_like, "RandomNormal in the input's shape."),
          MODEL, TN_ATTRS(LIKE, NORMAL)),
    TN_OP(RANDOM("Bernoulli", infer_bernoulli, "1 with the probability that the input gives, else 0."),
          TN_INPUTS(IN("input", ref_floats)), TN_ATTRS(LIKE)),
    TN_OP(RANDOM("Multinomial", infer_multinomial, "Draws classes from each row of logits."),
          TN_INPUTS(IN("input", ref_floats)), TN_ATTRS(INT("dtype", 6), INT("sample_size", 1), SEED)),
};

static const tn_kernel_def kernels[] = {
    DRAWS("RandomUniform", run_uniform),
    DRAWS("RandomUniformLike", run_uniform),
    DRAWS("RandomNormal", run_normal),
    DRAWS("RandomNormalLike", run_normal),
    DRAWS("Bernoulli", run_bernoulli),
    KERNEL("Multinomial", .prepare = prepare_multinomial, .run = run_multinomial,
           .destroy = tn_free_state),
};

static const tn_flag_def flags[] = {
    TN_FLAG(.name = SEED_FLAG, .type = TN_FLAG_INT, .value = "-1", .min = -1, .max = INT64_MAX,
            .doc = "Makes the random ops repeat their numbers in each process. With -1 they differ."),
};
// clang-format on

const tn_manifest ref_random = TN_PART(TN_OPS(ops), TN_KERNELS(kernels), TN_FLAGS(flags));
