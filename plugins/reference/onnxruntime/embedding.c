// GatherBlockQuantized: a Gather from a table that is quantised in blocks.
#include "../narrow.h"
#include "contrib.h"

enum { DATA, INDICES, SCALES, ZERO_POINTS, LENGTH };

typedef struct table {
  tn_shape values;            // with the true length of a row
  uint32_t gathered, blocked; // axes
  int64_t bits;               // of a code in bytes; otherwise 8
  int64_t block;
} table;

static tn_status read_values(const tn_call *call, table *t) {
  TN_TRY(ref_check_min_rank(call, DATA, "data", 1));
  TN_TRY(ref_values_shape(call, LENGTH, &t->values));
  t->bits = call->inputs[DATA]->dtype == TN_UINT8 ? tn_attr_int(call, "bits") : 8;
  if (t->bits != 2 && t->bits != 4 && t->bits != 8) {
    return tn_invalid(call, "'bits' must be 2, 4 or 8");
  }
  int64_t *length = &t->values.sizes[t->values.rank - 1];
  return PRODUCT_OF(length, ref_row_length(&t->values), 8 / t->bits);
}

static tn_status read_table(const tn_call *call, table *t) {
  *t = (table){.bits = 8};
  TN_TRY(read_values(call, t));
  TN_TRY(tn_check_axis(call, tn_attr_int(call, "gather_axis"), t->values.rank, &t->gathered));
  TN_TRY(tn_check_axis(call, tn_attr_int(call, "quantize_axis"), t->values.rank, &t->blocked));
  TN_TRY(ref_count_attr(call, "block_size", 0, &t->block));
  t->block = t->block == 0 ? tn_max(1, t->values.sizes[t->blocked]) : t->block;
  return TN_OK;
}

static tn_shape blocks_of(const table *t) {
  tn_shape shape = t->values;
  shape.sizes[t->blocked] = tn_divide_up(shape.sizes[t->blocked], t->block);
  return shape;
}

static tn_status infer(const tn_call *call) {
  const tn_view *indices = call->inputs[INDICES];
  table t;
  TN_TRY(read_table(call, &t));
  const tn_shape blocks = blocks_of(&t);
  tn_shape zeros = ref_stored_shape(call->inputs[DATA]->dtype, blocks);
  zeros.sizes[zeros.rank - 1] = tn_divide_up(ref_row_length(&zeros), 8 / t.bits);
  TN_TRY(ref_check_broadcast(call, SCALES, "scales", &blocks));
  TN_TRY(ref_check_shape(call, ZERO_POINTS, "zero_points", zeros.sizes, zeros.rank));
  if (t.values.rank - 1 + indices->rank > TN_MAX_RANK) {
    return tn_invalid(call, "the result's rank would be over %d", TN_MAX_RANK);
  }
  tn_shape shape = {0};
  for (uint32_t axis = 0; axis < t.values.rank; axis++) {
    const uint32_t count = axis == t.gathered ? indices->rank : 1;
    for (uint32_t i = 0; i < count; i++) {
      shape.sizes[shape.rank++] = axis == t.gathered ? indices->shape[i] : t.values.sizes[axis];
    }
  }
  return ref_set_output(call, 0, call->inputs[SCALES]->dtype, &shape);
}

// With one element for each code, in rows of that length.
static int32_t unpacked(const tn_call *call, const table *t, int32_t x, int64_t length) {
  if (t->bits < 8) {
    return WITH("Unpack", (TN_INT_ATTR("bits", t->bits)), x, INTS(length));
  }
  return pieces_unpaired(call, x, length);
}

// Codes are unpacked once they are picked, unless the picks would split bytes.
static int32_t picked_codes(const tn_call *call, const table *t, int32_t x, int64_t length,
                            int32_t picks) {
  if (t->gathered + 1 == t->values.rank) {
    return pieces_gather(call, unpacked(call, t, x, length), picks, t->gathered);
  }
  return unpacked(call, t, pieces_gather(call, x, picks, t->gathered), length);
}

static int32_t gather_blocks(const tn_call *call) {
  table t;
  if (read_table(call, &t) != TN_OK) {
    return PIECES_DECLINED;
  }
  const tn_shape blocks = blocks_of(&t);
  const int32_t size = INTS(t.values.sizes[t.gathered]);
  const int32_t given = RESHAPE(CAST(INDICES, TN_INT64), call->inputs[INDICES]->count);
  const int32_t counted = OP("Where", OP("Less", given, INTS(0)), OP("Add", given, size), given);
  const int32_t is_valid = OP("And", OP("Less", INTS(-1), counted), OP("Less", counted, size));
  const int32_t picks = OP("Where", is_valid, counted, INTS(0));
  const bool picks_in_blocks = t.gathered == t.blocked;
  const int32_t block_picks = picks_in_blocks ? OP("Div", picks, INTS(t.block)) : picks;
  const int32_t codes = picked_codes(call, &t, DATA, ref_row_length(&t.values), picks);
  const int32_t scales =
      pieces_gather(call, pieces_expand(call, SCALES, &blocks), block_picks, t.gathered);
  int32_t zeros = TN_BUILD_ABSENT;
  if (tn_input(call, ZERO_POINTS)) {
    zeros = picked_codes(call, &t, ZERO_POINTS, ref_row_length(&blocks), block_picks);
  } else if (call->inputs[DATA]->dtype == TN_UINT8) {
    const tn_shape shape = tn_build_shape_of(call, scales);
    zeros = pieces_expand(call, NUMBER(DATA, 1 << (t.bits - 1)), &shape);
  }
  const int32_t y = WITH(
      "DequantizeLinear",
      (TN_INT_ATTR("axis", t.blocked), TN_INT_ATTR("block_size", picks_in_blocks ? 1 : t.block)),
      codes, scales, zeros);
  return OP("Where", pieces_along(call, is_valid, t.gathered, t.values.rank), y, NUMBER(y, 0));
}

static const tn_dtype codes[] = {
    TN_UINT8,           TN_INT4X2,      TN_UINT4X2,         TN_FLOAT8_E4M3FN,
    TN_FLOAT8_E4M3FNUZ, TN_FLOAT8_E5M2, TN_FLOAT8_E5M2FNUZ, 0};

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(MICROSOFT("GatherBlockQuantized"), .infer = infer,
          FORMULA(gather_blocks, COMPUTES | TN_OP_TRAIT_UNPACKS),
          .doc = "Gather of a blocked DequantizeLinear, which dequantises only what it picks. uint8 "
                 "holds codes of `bits` bits, whose zero point is by default the middle code. An "
                 "index out of range gives zeros. `length` is as for Cast.",
          TN_INPUTS(HINTED("data", codes, 'Q', 0, "[V, 32] 0 to 255"),
                    HINTED("indices", ref_indices, 0, 0, "[..., N] -V to V-1"),
                    SHORT("scales", 0, "[V, 2]"),
                    HINTED("zero_points", codes, 'Q', TN_PORT_OPTIONAL, "[V, 1] 0 to 255"),
                    OTHER("length", ref_int64, OPTIONAL_VALUE)),
          TN_OUTPUTS(OUT("output")),
          TN_ATTRS(HINTED_INT("gather_axis", 0, "0"), HINTED_INT("quantize_axis", 1, "1"),
                   HINTED_INT("block_size", 128, "32"), HINTED_INT("bits", 4, "4"))),
};
// clang-format on

const tn_manifest contrib_embedding = TN_PART(TN_OPS(ops));
