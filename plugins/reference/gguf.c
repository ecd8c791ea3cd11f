// DequantizePacked: the block formats of GGUF files.
#include "reference.h"

enum { LONGEST_BLOCK = 256 };

static uint32_t word_at(const uint8_t *bytes, int count) {
  uint32_t word = 0;
  memcpy(&word, bytes, (size_t)count);
  return word;
}

static float half_at(const uint8_t *bytes) {
  return tn_float16_to_float((uint16_t)word_at(bytes, 2));
}

// The formats keep short codes in planes: `run` bytes hold as many neighbours in their lowest
// bits, the next ones in the bits above, and so on until they are full.
static int code_at(const uint8_t *bytes, int bits, int run, int index) {
  const int planes = 8 / bits;
  const uint8_t byte = bytes[index / (run * planes) * run + index % run];
  return byte >> (index / run % planes * bits) & ((1 << bits) - 1);
}

static float nonlinear(int code) {
  static const float levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                 1,    13,   25,  38,  53,  69,  89,  113};
  return levels[code];
}

// Twice the value of a float4.
static float doubled_e2m1(int code) {
  static const int sizes[] = {0, 1, 2, 3, 4, 6, 8, 12};
  return (float)(code < 8 ? sizes[code] : -sizes[code - 8]);
}

// Each gives the value at `i` in the block `b`.

static float q4_0(const uint8_t *b, int i) {
  return half_at(b) * (float)(code_at(b + 2, 4, 16, i) - 8);
}

static float q4_1(const uint8_t *b, int i) {
  return half_at(b) * (float)code_at(b + 4, 4, 16, i) + half_at(b + 2);
}

static int five_bits(const uint8_t *codes, int i) {
  return code_at(codes + 4, 4, 16, i) | code_at(codes, 1, 1, i) << 4;
}

static float q5_0(const uint8_t *b, int i) {
  return half_at(b) * (float)(five_bits(b + 2, i) - 16);
}

static float q5_1(const uint8_t *b, int i) {
  return half_at(b) * (float)five_bits(b + 4, i) + half_at(b + 2);
}

static float q8_0(const uint8_t *b, int i) {
  return half_at(b) * (float)(int8_t)b[2 + i];
}

static float q8_1(const uint8_t *b, int i) {
  return half_at(b) * (float)(int8_t)b[4 + i];
}

static float q8_k(const uint8_t *b, int i) {
  float scale = 0;
  memcpy(&scale, b, sizeof scale);
  return scale * (float)(int8_t)b[4 + i];
}

static float q2_k(const uint8_t *b, int i) {
  const uint8_t both = b[i / 16];
  return half_at(b + 80) * (float)(both & 15) * (float)code_at(b + 16, 2, 32, i) -
         half_at(b + 82) * (float)(both >> 4);
}

static float q3_k(const uint8_t *b, int i) {
  const int scale = code_at(b + 96, 4, 8, i / 16) | code_at(b + 104, 2, 4, i / 16) << 4;
  const int code = code_at(b + 32, 2, 32, i) | code_at(b, 1, 32, i) << 2;
  return half_at(b + 108) * (float)(scale - 32) * (float)(code - 4);
}

// Twelve bytes hold a scale and an offset of six bits for each of eight runs.
static float with_run_scale(const uint8_t *b, int i, int code) {
  const uint8_t *s = b + 4 + i / 32 % 4;
  const int scale = i < 128 ? s[0] & 63 : (s[8] & 15) | s[0] >> 6 << 4;
  const int offset = i < 128 ? s[4] & 63 : s[8] >> 4 | s[4] >> 6 << 4;
  return half_at(b) * (float)scale * (float)code - half_at(b + 2) * (float)offset;
}

static float q4_k(const uint8_t *b, int i) {
  return with_run_scale(b, i, code_at(b + 16, 4, 32, i));
}

static float q5_k(const uint8_t *b, int i) {
  return with_run_scale(b, i, code_at(b + 48, 4, 32, i) | code_at(b + 16, 1, 32, i) << 4);
}

static float q6_k(const uint8_t *b, int i) {
  const int code = code_at(b, 4, 64, i) | code_at(b + 128, 2, 32, i) << 4;
  return half_at(b + 208) * (float)(int8_t)b[192 + i / 16] * (float)(code - 32);
}

static float iq4_nl(const uint8_t *b, int i) {
  return half_at(b) * nonlinear(code_at(b + 2, 4, 16, i));
}

static float iq4_xs(const uint8_t *b, int i) {
  const int scale = code_at(b + 4, 4, 1, i / 32) | code_at(b + 2, 2, 1, i / 32) << 4;
  return half_at(b) * (float)(scale - 32) * nonlinear(code_at(b + 8, 4, 16, i));
}

// A byte is a fraction of 256, and its ternary digits are the planes of runs of 32, 16 and 4.
static float tq1_0(const uint8_t *b, int i) {
  static const struct { int first, byte, run; } parts[] = {{0, 0, 32}, {160, 32, 16}, {240, 48, 4}};
  const int part = (i >= parts[1].first) + (i >= parts[2].first);
  const int index = i - parts[part].first;
  uint8_t fraction = b[parts[part].byte + index % parts[part].run];
  for (int plane = index / parts[part].run; plane > 0; plane--) {
    fraction = (uint8_t)(fraction * 3);
  }
  return half_at(b + 52) * (float)((fraction * 3 >> 8) - 1);
}

static float tq2_0(const uint8_t *b, int i) {
  return half_at(b + 64) * (float)(code_at(b, 2, 32, i) - 1);
}

static float mxfp4(const uint8_t *b, int i) {
  return ldexpf(1, b[0] - 128) * doubled_e2m1(code_at(b + 1, 4, 16, i));
}

// The scales are float8 without a sign, and their NaN counts as 0.
static float nvfp4(const uint8_t *b, int i) {
  const uint8_t bits = b[i / 16];
  const float size = (bits & 127) == 127 ? 480 : tn_float8_to_float(TN_FLOAT8_E4M3FN, bits & 127);
  return (bits == 127 ? 0 : size / 2) * doubled_e2m1(code_at(b + 4, 4, 8, i));
}

static float q1_0(const uint8_t *b, int i) {
  return code_at(b + 2, 1, 1, i) ? half_at(b) : -half_at(b);
}

static float q2_0(const uint8_t *b, int i) {
  return half_at(b) * (float)(code_at(b + 2, 2, 1, i) - 1);
}

typedef struct block_format {
  const char *name;
  int elements, bytes;
  float (*value)(const uint8_t *block, int index);
} block_format;

// X(name, elements, bytes)
// clang-format off
#define FORMATS(X) \
  X(q4_0, 32, 18) X(q4_1, 32, 20) X(q5_0, 32, 22) X(q5_1, 32, 24) X(q8_0, 32, 34) X(q8_1, 32, 36) \
  X(q2_k, 256, 84) X(q3_k, 256, 110) X(q4_k, 256, 144) X(q5_k, 256, 176) X(q6_k, 256, 210) \
  X(q8_k, 256, 292) X(iq4_nl, 32, 18) X(iq4_xs, 256, 136) X(tq1_0, 256, 54) X(tq2_0, 256, 66) \
  X(mxfp4, 32, 17) X(nvfp4, 64, 36) X(q1_0, 128, 18) X(q2_0, 64, 18)
// clang-format on
#define FORMAT(name, elements, bytes) {"gguf:" #name, elements, bytes, name},

static const block_format *format_of(const tn_call *call) {
  static const block_format formats[] = {FORMATS(FORMAT)};
  for (uint32_t i = 0; i < TN_COUNT(formats); i++) {
    if (tn_attr_is(call, "format", formats[i].name)) {
      return &formats[i];
    }
  }
  return NULL;
}

static tn_status infer(const tn_call *call) {
  const block_format *format = format_of(call);
  if (!format) {
    return tn_fail(call, TN_UNSUPPORTED, "the format '%.40s' is not supported",
                   tn_attr_string(call, "format"));
  }
  tn_shape shape;
  tn_dtype dtype = 0;
  int64_t count = 0;
  TN_TRY(ref_shape_attr(call, "shape", &shape));
  TN_TRY(ref_type_attr(call, "output_dtype", ref_floats, &dtype));
  TN_TRY(ref_product(call, shape.sizes, shape.rank, &count));
  if (shape.rank == 0 || shape.sizes[shape.rank - 1] % format->elements != 0) {
    return tn_invalid(call, "the last size of 'shape' must be a multiple of %d", format->elements);
  }
  TN_TRY(PRODUCT_OF(&count, count / format->elements, format->bytes));
  TN_TRY(ref_check_vector(call, 0, "x", count));
  return ref_set_output(call, 0, dtype, &shape);
}

static tn_status run(const tn_call *call) {
  const block_format *format = format_of(call);
  const uint8_t *block = tn_in(call, 0, uint8_t);
  ref_number values[LONGEST_BLOCK];
  for (int64_t first = 0; first < call->outputs[0]->count; first += format->elements) {
    for (int i = 0; i < format->elements; i++) {
      values[i].f = format->value(block, i);
    }
    ref_store(call->outputs[0], first, 1, format->elements, values);
    block += format->bytes;
  }
  return TN_OK;
}

// clang-format off
#define FORMAT_NAME(name, ...) " `gguf:" #name "`"

static const tn_op_def ops[] = {
    TN_OP(.name = "DequantizePacked", .infer = infer, NEW_HOST_ONLY(TN_OP_TRAIT_UNPACKS),
          .doc = "Decodes blocks in a format of GGUF's. Those that need a codebook (IQ1 to IQ3) "
                 "are refused, which leaves:" FORMATS(FORMAT_NAME) ".",
          TN_INPUTS(IN("x", ref_uint8)), TN_OUTPUTS(OUT("y")),
          TN_ATTRS(REQUIRED("format", TN_ATTR_STRING), REQUIRED("shape", TN_ATTR_INTS),
                   INT("output_dtype", 1))),
};
// clang-format on

static const tn_kernel_def kernels[] = {KERNEL("DequantizePacked", .run = run)};

const tn_manifest ref_gguf = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
