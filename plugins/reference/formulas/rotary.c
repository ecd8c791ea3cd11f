// RotaryEmbedding.
#include "formulas.h"

enum { COSINES = 1, SINES, POSITIONS };

static tn_status read_rotary(const tn_call *call, headed *x, int64_t *out_pairs) {
  int64_t turned = 0;
  *out_pairs = 0;
  TN_TRY(formula_read_headed(call, 0, "X", "num_heads", x));
  TN_TRY(ref_count_attr(call, "rotary_embedding_dim", 0, &turned));
  turned = turned == 0 ? x->size : turned;
  if (turned % 2 != 0 || turned > x->size) {
    return tn_invalid(call, "the part of a head that is rotated must be even, and fit the head");
  }
  *out_pairs = turned / 2;
  return TN_OK;
}

static tn_status infer_rotary(const tn_call *call) {
  headed x;
  int64_t pairs = 0;
  TN_TRY(read_rotary(call, &x, &pairs));
  TN_TRY(CHECK_SHAPE(POSITIONS, "position_ids", x.batch, x.length));
  if (tn_input(call, POSITIONS)) {
    TN_TRY(CHECK_SHAPE(COSINES, "cos_cache", -1, pairs));
  } else {
    TN_TRY(CHECK_SHAPE(COSINES, "cos_cache", x.batch, x.length, pairs));
  }
  TN_TRY(ref_check_shape(call, SINES, "sin_cache", call->inputs[COSINES]->shape,
                         call->inputs[COSINES]->rank));
  return tn_set_output_like(call, 0, call->inputs[0]);
}

// With an axis for the heads, and one that pairs the parts up.
static int32_t angles(const tn_call *call, int32_t table, int32_t like, uint32_t head_axis,
                      uint32_t pair_axis) {
  const int32_t rows = tn_input(call, POSITIONS) ? pieces_gather(call, table, POSITIONS, 0) : table;
  return OP("Unsqueeze", CAST_LIKE(rows, like), INTS(head_axis, pair_axis));
}

static int32_t rotary(const tn_call *call) {
  headed x;
  int64_t pairs = 0;
  if (read_rotary(call, &x, &pairs) != TN_OK) {
    return PIECES_DECLINED;
  }
  const uint32_t head_axis = call->inputs[0]->rank == 4 ? 1 : 2;
  const uint32_t pair_axis = tn_attr_int(call, "interleaved") ? 4 : 3;
  int64_t sizes[] = {x.batch, x.length, x.length, x.size, pairs};
  sizes[head_axis] = x.heads;
  const int32_t whole = pieces_reshape(call, pieces_wide(call, 0), sizes, 4);
  sizes[3] = pairs;
  sizes[pair_axis] = 2;
  const int32_t paired = pieces_reshape(call, pieces_slice(call, whole, 3, 0, 2 * pairs), sizes, 5);
  const int32_t real = pieces_slice(call, paired, pair_axis, 0, 1);
  const int32_t imaginary = pieces_slice(call, paired, pair_axis, 1, 1);
  const int32_t cosines = angles(call, COSINES, whole, head_axis, pair_axis);
  const int32_t sines = angles(call, SINES, whole, head_axis, pair_axis);
  const int32_t first = OP("Sub", OP("Mul", real, cosines), OP("Mul", imaginary, sines));
  const int32_t second = OP("Add", OP("Mul", imaginary, cosines), OP("Mul", real, sines));
  sizes[3] = 2 * pairs;
  const int32_t turned = pieces_reshape(call, CONCAT(pair_axis, first, second), sizes, 4);
  return 2 * pairs == x.size
             ? turned
             : CONCAT(3, turned, pieces_slice(call, whole, 3, 2 * pairs, x.size - 2 * pairs));
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "RotaryEmbedding", .infer = infer_rotary, FORMULA(rotary, COMPUTES),
          .doc = "Rotates pairs of each head's first `rotary_embedding_dim` values: neighbours if "
                 "`interleaved`, or else the two halves. The tables have a row for each position, "
                 "or without `position_ids` for each token.",
          TN_INPUTS(IN("X", ref_floats), IN("cos_cache", ref_floats), IN("sin_cache", ref_floats),
                    OTHER("position_ids", ref_int64, TN_PORT_OPTIONAL)),
          TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(INT("interleaved", 0), NO_DEFAULT("num_heads", TN_ATTR_INT),
                   INT("rotary_embedding_dim", 0))),
};
// clang-format on

const tn_manifest ref_rotary = TN_PART(TN_OPS(ops));
