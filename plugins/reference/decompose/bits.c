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

// The bits that both have. Or and Xor are the sum, less these once or twice.
static int32_t bitwise_and(const tn_call *call) {
  const int32_t two = NUMBER(0, 2);
  int32_t a = 0;
  int32_t b = 1;
  int32_t total = TN_ABSENT;
  for (uint32_t place = 0; place < TN_DTYPE_BITS(call->inputs[0]->dtype); place++) {
    const int32_t of_a = take_bit(call, &a, two);
    const int32_t both = OP("Mul", of_a, take_bit(call, &b, two));
    total = pieces_add(call, total, OP("Mul", both, power_of_two(call, place)));
  }
  return total;
}

static int32_t bitwise_or(const tn_call *call) {
  return OP("Add", OP("Sub", 0, bitwise_and(call)), 1);
}

static int32_t bitwise_xor(const tn_call *call) {
  const int32_t both = bitwise_and(call);
  return OP("Add", OP("Sub", 0, both), OP("Sub", 1, both));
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
    {"BitwiseAnd", bitwise_and},
    {"BitwiseOr", bitwise_or},
    {"BitwiseXor", bitwise_xor},
    {"BitwiseNot", bitwise_not},
    {"BitShift", shift},
    {"Unpack", unpack},
    {0},
};
