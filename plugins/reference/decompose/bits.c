// Decompositions of the ops on bits, into integer arithmetic.
#include "../packing.h"
#include "pieces.h"

static int32_t power_of_two(const tn_call *call, uint32_t exponent) {
  return pieces_constant(call, call->inputs[0]->dtype, (ref_number){.u = UINT64_C(1) << exponent});
}

// Gives the lowest bit, and shifts it out. The division is exact, so the sign extends.
static int32_t take_bit(const tn_call *call, int32_t *x, int32_t two) {
  const int32_t bit = OP("Mod", *x, two);
  *x = OP("Div", OP("Sub", *x, bit), two);
  return bit;
}

enum { DIGIT_BITS = 4, BASE = 1 << DIGIT_BITS, PAIRS = BASE * BASE };

// The op's result for each pair of hexadecimal digits. The three later quarters are for when the
// second operand is complemented, or the first, or both.
static int32_t digit_table(const tn_call *call) {
  int32_t table[4 * PAIRS];
  for (int32_t i = 0; i < 4 * PAIRS; i++) {
    const int32_t a = (i / BASE % BASE) ^ (i & 2 * PAIRS ? BASE - 1 : 0);
    const int32_t b = (i % BASE) ^ (i & PAIRS ? BASE - 1 : 0);
    const int32_t either = is_op(call, "BitwiseOr") ? a | b : a ^ b;
    table[i] = is_op(call, "BitwiseAnd") ? a & b : either;
  }
  const int32_t added =
      tn_builder(call)->add_constant(call, TN_INT32, 1, (const int64_t[]){TN_COUNT(table)}, table);
  return CAST(added, call->inputs[0]->dtype);
}

// Complements a negative value, so that Div shifts it. Gives 1 where it did.
static int32_t take_sign(const tn_call *call, int32_t *x) {
  const int32_t is_negative = OP("Less", *x, NUMBER(0, 0));
  *x = OP("Where", is_negative, OP("Sub", NUMBER(0, -1), *x), *x);
  return CAST(is_negative, TN_INT64);
}

static int32_t take_digit(const tn_call *call, int32_t *x) {
  const int32_t whole = *x;
  *x = OP("Div", whole, NUMBER(0, BASE));
  return CAST(OP("Sub", whole, OP("Mul", *x, NUMBER(0, BASE))), TN_INT64);
}

static int32_t bitwise(const tn_call *call) {
  const int32_t table = digit_table(call);
  const int32_t base = pieces_constant(call, TN_INT64, (ref_number){.u = BASE});
  const int32_t pairs = pieces_constant(call, TN_INT64, (ref_number){.u = PAIRS});
  int32_t a = 0;
  int32_t b = 1;
  const int32_t sign = take_sign(call, &a);
  const int32_t quarter = OP("Mul", OP("Add", OP("Add", sign, sign), take_sign(call, &b)), pairs);
  int32_t total = TN_BUILD_ABSENT;
  for (uint32_t place = 0; place < TN_DTYPE_BITS(call->inputs[0]->dtype); place += DIGIT_BITS) {
    const int32_t row = OP("Add", quarter, OP("Mul", take_digit(call, &a), base));
    const int32_t digit = OP("Gather", table, OP("Add", row, take_digit(call, &b)));
    total = pieces_add(call, total, OP("Mul", digit, power_of_two(call, place)));
  }
  return total;
}

static int32_t bitwise_not(const tn_call *call) {
  return OP("Sub", NUMBER(0, -1), 0);
}

// Rounds down, where Div would round toward zero.
static int32_t shift_right(const tn_call *call, int32_t x, uint32_t distance) {
  const int32_t unit = power_of_two(call, distance);
  return OP("Div", OP("Sub", x, OP("Mod", x, unit)), unit);
}

// A barrel shifter: each bit of the distance shifts by its own worth, or not at all.
static int32_t shift(const tn_call *call) {
  const uint32_t width = TN_DTYPE_BITS(call->inputs[0]->dtype);
  const bool goes_left = tn_attr_is(call, "direction", "LEFT");
  const int32_t zero = NUMBER(0, 0);
  const int32_t two = NUMBER(0, 2);
  int32_t x = 0;
  int32_t rest = 1;
  for (uint32_t distance = 1; distance < width; distance *= 2) {
    const int32_t moved =
        goes_left ? OP("Mul", x, power_of_two(call, distance)) : shift_right(call, x, distance);
    x = OP("Where", OP("Equal", take_bit(call, &rest, two), zero), x, moved);
  }
  const int32_t emptied = goes_left ? zero : OP("Where", OP("Less", 0, zero), NUMBER(0, -1), zero);
  return OP("Where", OP("Equal", rest, zero), x, emptied);
}

// Models use codes that divide a byte. Each byte becomes a short axis of its codes.
static int32_t unpack(const tn_call *call) {
  packing p;
  if (ref_read_packing(call, &p) != TN_OK) {
    return PIECES_DECLINED;
  }
  const tn_view *x = call->inputs[0];
  if (x->dtype != TN_UINT8 || p.group_size != 1 || 8 % p.width != 0) {
    return pieces_decline(call, "its codes do not divide a byte");
  }
  const int64_t per_byte = 8 / p.width;
  const int64_t lines = tn_view_span(x, 0, p.axis);
  const int64_t step = tn_view_span(x, p.axis + 1, x->rank);
  int32_t codes = 0;
  if (per_byte > 1) {
    uint8_t units[8];
    for (int64_t k = 0; k < per_byte; k++) {
      units[k] = (uint8_t)(1 << k * p.width);
    }
    const int32_t worth =
        tn_builder(call)->add_constant(call, TN_UINT8, 2, (const int64_t[]){per_byte, 1}, units);
    codes = OP("Mod", OP("Div", RESHAPE(0, lines * x->shape[p.axis], 1, step), worth),
               NUMBER(0, 1 << p.width));
  }
  return pieces_slice(call, RESHAPE(codes, lines, x->shape[p.axis] * per_byte, step), 1, 0,
                      call->outputs[0]->shape[p.axis]);
}

const decomposition ref_bit_pieces[] = {
    {"BitwiseAnd", bitwise},
    {"BitwiseOr", bitwise},
    {"BitwiseXor", bitwise},
    {"BitwiseNot", bitwise_not},
    {"BitShift", shift},
    {"Unpack", unpack},
    {0},
};
