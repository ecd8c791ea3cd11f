// The kernels that work element by element. The host has checked types and shapes.
#include "backend.h"

static int64_t whole_power(int64_t base, int64_t exponent) {
  uint64_t result = exponent >= 0 || base == 1 || base == -1;
  for (uint64_t square = (uint64_t)base, bits = (uint64_t)exponent; bits != 0;
       bits /= 2, square *= square) {
    result *= bits % 2 != 0 ? square : 1;
  }
  return (int64_t)result;
}

// The lowest integer divided by -1 would trap.
static int64_t rest(int64_t a, int64_t b) {
  return b == -1 ? 0 : a % b;
}

// clang-format off
#define OPERATION(name, of_reals, of_integers) \
  static double name##_real(double a, double b) { return of_reals; } \
  static int64_t name##_whole(int64_t a, int64_t b) { return (int64_t)(of_integers); } \
  const operation name = {name##_real, name##_whole};
#define FLOORED(r) ((r) != 0 && ((r) < 0) != (b < 0) ? (r) + b : (r))

OPERATION(op_add, a + b, (uint64_t)a + (uint64_t)b)
OPERATION(op_subtract, a - b, (uint64_t)a - (uint64_t)b)
OPERATION(op_multiply, a * b, (uint64_t)a * (uint64_t)b)
OPERATION(op_divide, a / b, b == -1 ? -(uint64_t)a : (uint64_t)(a / b))
OPERATION(op_fmod, fmod(a, b), rest(a, b))
OPERATION(op_mod, FLOORED(fmod(a, b)), FLOORED(rest(a, b)))
OPERATION(op_power, pow(a, b), whole_power(a, b))
OPERATION(op_min, a < b || isnan(a) ? a : b, tn_min(a, b))
OPERATION(op_max, a > b || isnan(a) ? a : b, tn_max(a, b))
OPERATION(op_equal, a == b, a == b)
OPERATION(op_less, a < b, a < b)
// clang-format on

tn_status run_function(const tn_call *call) {
  double (*const *function)(double) = call->data;
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    put_real(call->outputs[0], i, (*function)(get_real(call->inputs[0], i)));
  }
  return TN_OK;
}

static void broadcast(const operation *op, const tn_view *y, const tn_view *a, const tn_view *b) {
  tn_loop loop;
  tn_loop_init(&loop, y->rank, y->shape, (const tn_view *[]){a, b}, 2);
  for (tn_run run = tn_loop_range(0, y->count); tn_loop_next(&loop, &run);) {
    for (int64_t k = 0; k < run.count; k++) {
      combine(op, y, run.position + k, a, run.offsets[0] + k * run.steps[0], b,
              run.offsets[1] + k * run.steps[1]);
    }
  }
}

// Min and Max take any number of inputs, and one alone is its own minimum.
tn_status run_operation(const tn_call *call) {
  broadcast(call->data, call->outputs[0], call->inputs[0], call->inputs[call->input_count > 1]);
  for (uint32_t i = 2; i < call->input_count; i++) {
    broadcast(call->data, call->outputs[0], call->outputs[0], call->inputs[i]);
  }
  return TN_OK;
}

static tn_status divide(const tn_call *call, const operation *op) {
  const tn_view *divisor = call->inputs[1];
  const int64_t integers = is_real(divisor) ? 0 : divisor->count;
  for (int64_t i = 0; i < integers; i++) {
    if (get_whole(divisor, i) == 0) {
      return tn_invalid(call, "integer division by zero");
    }
  }
  broadcast(op, call->outputs[0], call->inputs[0], divisor);
  return TN_OK;
}

tn_status run_div(const tn_call *call) {
  return divide(call, &op_divide);
}

tn_status run_mod(const tn_call *call) {
  return divide(call, tn_attr_int(call, "fmod") ? &op_fmod : &op_mod);
}

tn_status run_where(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  tn_loop loop;
  tn_loop_init(&loop, y->rank, y->shape, call->inputs, 3);
  for (tn_run run = tn_loop_range(0, y->count); tn_loop_next(&loop, &run);) {
    for (int64_t k = 0; k < run.count; k++) {
      const int chosen = tn_in(call, 0, uint8_t)[run.offsets[0] + k * run.steps[0]] ? 1 : 2;
      copy(y, run.position + k, call->inputs[chosen], run.offsets[chosen] + k * run.steps[chosen],
           1);
    }
  }
  return TN_OK;
}

// Quantised weights need the narrow types to be read. A call that is declined goes to another
// backend.
tn_status prepare_cast(tn_call *call) {
  const tn_dtype to = call->outputs[0]->dtype;
  if (tn_is_4_bit(to) || tn_is_float8(to) || to == TN_UINT64 ||
      call->inputs[0]->dtype == TN_UINT64) {
    return tn_decline(call, "it writes no narrow type, and has no uint64");
  }
  return TN_OK;
}

tn_status run_cast(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const tn_view *y = call->outputs[0];
  for (int64_t i = 0; i < y->count; i++) {
    if (tn_is_4_bit(x->dtype)) {
      put_real(y, i, tn_4_bit_at(x, y->rank == 0 ? 1 : y->shape[y->rank - 1], i));
    } else if (is_real(x) || is_real(y)) {
      put_real(y, i, get_real(x, i));
    } else {
      put_whole(y, i, get_whole(x, i));
    }
  }
  return TN_OK;
}
