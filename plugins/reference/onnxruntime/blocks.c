// Products with weights that are quantised in blocks: MatMulNBits and MatMulBnb4.
#include "contrib.h"

// So many weights are dequantised at a time.
enum { BAND_WEIGHTS = 1 << 22, MOST_BANDS = 512 };

enum { A, CODES, SCALES, ZERO_POINTS, BLOCK_INDICES, BIAS };

typedef struct weights {
  int64_t depth, columns;      // K and N
  int64_t bits, block, blocks; // the last in a column
} weights;

static tn_status check_count(const tn_call *call, uint32_t input, const char *name, int64_t rows,
                             int64_t length) {
  int64_t count = 0;
  TN_TRY(PRODUCT_OF(&count, rows, length));
  if (tn_input(call, input) && call->inputs[input]->count != count) {
    return tn_invalid(call, "'%s' has %lld elements, but needs %lld", name,
                      (long long)call->inputs[input]->count, (long long)count);
  }
  return TN_OK;
}

static tn_status read_weights(const tn_call *call, weights *w) {
  *w = (weights){.bits = tn_attr_int(call, "bits")};
  TN_TRY(ref_count_attr(call, "K", 1, &w->depth));
  TN_TRY(ref_count_attr(call, "N", 0, &w->columns));
  TN_TRY(ref_count_attr(call, "block_size", 8, &w->block));
  w->blocks = tn_divide_up(w->depth, w->block);
  return w->block % 8 == 0 ? TN_OK : tn_invalid(call, "'block_size' must be a multiple of 8");
}

static tn_status set_product(const tn_call *call, int64_t depth, int64_t columns) {
  const tn_shape a = ref_shape_of(call->inputs[A]);
  tn_shape shape;
  TN_TRY(ref_product_shape(call, &a, &(tn_shape){2, {depth, columns}}, &shape));
  return ref_set_output(call, 0, call->inputs[A]->dtype, &shape);
}

static bool has_packed_zeros(const tn_call *call) {
  return tn_input(call, ZERO_POINTS) && !is_real(call->inputs[ZERO_POINTS]);
}

static tn_status infer_n_bits(const tn_call *call) {
  weights w;
  TN_TRY(read_weights(call, &w));
  TN_TRY(ref_refuse_if(call, tn_attr_int(call, "weight_prepacked"), "'weight_prepacked'"));
  if (w.bits < 2 || w.bits > 8) {
    return tn_invalid(call, "'bits' must be 2 to 8");
  }
  const int64_t zeros = has_packed_zeros(call) ? tn_divide_up(w.blocks * w.bits, 8) : w.blocks;
  TN_TRY(check_count(call, CODES, "B", w.columns, w.blocks * w.block * w.bits / 8));
  TN_TRY(check_count(call, SCALES, "scales", w.columns, w.blocks));
  TN_TRY(check_count(call, ZERO_POINTS, "zero_points", w.columns, zeros));
  if (tn_input(call, BLOCK_INDICES) && call->inputs[BLOCK_INDICES]->count != w.blocks * w.block) {
    TN_TRY(check_count(call, BLOCK_INDICES, "g_idx", 1, w.depth));
  }
  TN_TRY(CHECK_SHAPE(BIAS, "bias", w.columns));
  return set_product(call, w.depth, w.columns);
}

// Some of the columns of the product.
typedef struct band {
  int64_t first, count;
} band;

// An input has a row for each of those columns.
static int32_t rows_of(const tn_call *call, const weights *w, int32_t input, band b) {
  return pieces_slice(call, RESHAPE(input, w->columns, -1), 0, b.first, b.count);
}

static int32_t unpacked(const tn_call *call, int32_t bytes, int64_t bits, int64_t count) {
  return bits == 8 ? bytes : WITH("Unpack", (TN_INT_ATTR("bits", bits)), bytes, INTS(count));
}

static int32_t zeros_of(const tn_call *call, const weights *w, band b) {
  if (!tn_input(call, ZERO_POINTS)) {
    return pieces_expand(call, NUMBER(CODES, 1 << (w->bits - 1)),
                         &(tn_shape){2, {b.count, w->blocks}});
  }
  const int32_t rows = rows_of(call, w, ZERO_POINTS, b);
  return has_packed_zeros(call) ? unpacked(call, rows, w->bits, w->blocks) : rows;
}

// As [columns, depth].
static int32_t dequantized(const tn_call *call, const weights *w, band b) {
  const int32_t padded = unpacked(call, rows_of(call, w, CODES, b), w->bits, w->blocks * w->block);
  const int32_t codes = pieces_slice(call, padded, 1, 0, w->depth);
  const int32_t scales = CAST(rows_of(call, w, SCALES, b), TN_FLOAT32);
  const int32_t zeros = zeros_of(call, w, b);
  const bool is_reordered = tn_input(call, BLOCK_INDICES);
  if (!is_reordered && tn_build_type_of(call, zeros) == TN_UINT8) {
    return WITH("DequantizeLinear", (TN_INT_ATTR("block_size", w->block)), codes, scales, zeros);
  }
  const int32_t blocks = is_reordered
                             ? pieces_slice(call, RESHAPE(BLOCK_INDICES, -1), 0, 0, w->depth)
                             : OP("Div", pieces_iota(call, w->depth), INTS(w->block));
  const int32_t centred =
      OP("Sub", CAST(codes, TN_FLOAT32), pieces_gather(call, CAST(zeros, TN_FLOAT32), blocks, 1));
  return OP("Mul", centred, pieces_gather(call, scales, blocks, 1));
}

static int32_t n_bits(const tn_call *call) {
  weights w;
  if (read_weights(call, &w) != TN_OK) {
    return PIECES_DECLINED;
  }
  const int32_t a = pieces_wide(call, A);
  const int64_t width =
      tn_max(tn_divide_up(BAND_WEIGHTS, w.depth), tn_divide_up(w.columns, MOST_BANDS));
  pieces_row products = {.axis = call->outputs[0]->rank - 1};
  for (int64_t first = 0; first < w.columns; first += width) {
    const int32_t b = dequantized(call, &w, (band){first, tn_min(width, w.columns - first)});
    pieces_append(call, &products, OP("MatMul", a, TRANSPOSE(b, 1, 0)));
  }
  return pieces_add(call, pieces_join(call, &products), pieces_wide(call, BIAS));
}

static tn_status infer_bnb(const tn_call *call) {
  weights w;
  TN_TRY(read_weights(call, &w));
  TN_TRY(ref_refuse_if(call, !tn_attr_int(call, "transB"), "a 'transB' of 0"));
  if (tn_attr_int(call, "quant_type") != 0 && tn_attr_int(call, "quant_type") != 1) {
    return tn_invalid(call, "'quant_type' is 0 for FP4, or 1 for NF4");
  }
  TN_TRY(check_count(call, CODES, "B", 1, tn_divide_up(w.columns * w.depth, 2)));
  TN_TRY(check_count(call, SCALES, "absmax", 1, tn_divide_up(w.columns * w.depth, w.block)));
  return set_product(call, w.depth, w.columns);
}

// The two values of each byte. Here the high bits come first.
static void byte_values(const void *call, int64_t byte, ref_number *entries, int64_t rows) {
  static const double float4[] = {0, 1.0 / 192, 2.0 / 3, 1, 1.0 / 3, 0.5, 1.0 / 6, 0.25};
  static const double normal4[] = {-1,
                                   -0.6961928009986877,
                                   -0.5250730514526367,
                                   -0.39491748809814453,
                                   -0.28444138169288635,
                                   -0.18477343022823334,
                                   -0.09105003625154495,
                                   0,
                                   0.07958029955625534,
                                   0.16093020141124725,
                                   0.24611230194568634,
                                   0.33791524171829224,
                                   0.44070982933044434,
                                   0.5626170039176941,
                                   0.7229568362236023,
                                   1};
  for (int64_t row = 0; row < rows; row++) {
    const int64_t code = row == 0 ? byte >> 4 : byte & 15;
    const double signed_float = code < 8 ? float4[code] : -float4[code - 8];
    entries[row].f =
        tn_attr_int((const tn_call *)call, "quant_type") ? normal4[code] : signed_float;
  }
}

static int32_t bnb(const tn_call *call) {
  weights w;
  if (read_weights(call, &w) != TN_OK) {
    return PIECES_DECLINED;
  }
  const int64_t blocks = call->inputs[SCALES]->count;
  const int64_t bytes = call->inputs[CODES]->count;
  const int32_t table =
      TRANSPOSE(CAST(pieces_table(call, TN_FLOAT64, 2, 256, byte_values, call), TN_FLOAT32), 1, 0);
  const int32_t codes =
      pieces_pad(call, RESHAPE(CODES, bytes), 0, 0, blocks * w.block / 2 - bytes, NUMBER(CODES, 0));
  const int32_t values =
      RESHAPE(pieces_gather(call, table, CAST(codes, TN_INT32), 0), blocks, w.block);
  const int32_t scaled =
      RESHAPE(OP("Mul", values, RESHAPE(pieces_wide(call, SCALES), blocks, 1)), -1);
  const int32_t b =
      RESHAPE(pieces_slice(call, scaled, 0, 0, w.columns * w.depth), w.columns, w.depth);
  return OP("MatMul", pieces_wide(call, A), TRANSPOSE(b, 1, 0));
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(MICROSOFT("MatMulNBits"), .infer = infer_n_bits,
          FORMULA(n_bits, COMPUTES | TN_OP_TRAIT_UNPACKS),
          .doc = "A times the transpose of B [N, K], whose codes of `bits` bits are packed as by "
                 "Pack, in blocks along K. The zero points are packed too, or are floats; by "
                 "default they are the middle code. `accuracy_level` allows a kernel to round A: "
                 "with 4, to 8 bits in each block.",
          TN_INPUTS(IN("A", ref_short_floats), OTHER("B", ref_uint8, 0),
                    IN("scales", ref_short_floats),
                    OTHER("zero_points", TN_TYPES(TN_UINT8, TN_FLOAT32, TN_FLOAT16, TN_BFLOAT16),
                          TN_PORT_OPTIONAL),
                    OTHER("g_idx", ref_int32, TN_PORT_OPTIONAL),
                    PORT("bias", ref_short_floats, 'T', TN_PORT_OPTIONAL)),
          TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(REQUIRED("K", TN_ATTR_INT), REQUIRED("N", TN_ATTR_INT), INT("bits", 4),
                   REQUIRED("block_size", TN_ATTR_INT), INT("accuracy_level", 0),
                   INT("weight_prepacked", 0))),
    TN_OP(MICROSOFT("MatMulBnb4"), .infer = infer_bnb, FORMULA(bnb, COMPUTES | TN_OP_TRAIT_UNPACKS),
          .doc = "A times the transpose of B [N, K], in the 4-bit formats of bitsandbytes.",
          TN_INPUTS(SHORT("A", 0, "[..., 32]"), HINTED("B", ref_uint8, 0, 0, "[16*N] 0 to 255"),
                    SHORT("absmax", 0, "[2*N]")),
          TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(HINTED_REQUIRED("K", TN_ATTR_INT, "32"), HINTED_REQUIRED("N", TN_ATTR_INT, "N"),
                   HINTED_REQUIRED("block_size", TN_ATTR_INT, "16"),
                   HINTED_REQUIRED("quant_type", TN_ATTR_INT, "0 to 1"),
                   HINTED_INT("transB", 1, "1"), INT("training_mode", 0))),
};
// clang-format on

const tn_manifest contrib_blocks = TN_PART(TN_OPS(ops));
