// Arithmetic with broadcasting. Large tensors of one shape go to oneDNN; the rest would spend more
// on making or starting a primitive than on the work.
#include "compute/passes.h"
#include "elementwise.h"
#include "kernels/kernel.h"
#include "library/process.h"

enum { LARGE = 1 << 18 };

// A call on one element has none.
typedef struct binary_state {
  dnn_primitive *primitive; // optional
  dnn_operator op;
  tn_loop loop;
} binary_state;

static tn_status create_primitive(tn_call *call, binary_state *state) {
  static const dnnl_alg_kind_t algorithms[] = {[DNN_ADD] = dnnl_binary_add,
                                               [DNN_SUB] = dnnl_binary_sub,
                                               [DNN_MUL] = dnnl_binary_mul,
                                               [DNN_DIV] = dnnl_binary_div};
  dnn_spec spec = {.kind = DNN_KIND_BINARY, .algorithm = algorithms[state->op]};
  for (int i = DNN_Y; i <= DNN_W; i++) {
    spec.operands[i].layout = dnn_floats(call->outputs[0]->count);
  }
  TN_TRY(dnn_primitive_create(call, &spec, &state->primitive));
  call->scratch_size = dnn_primitive_scratch(state->primitive);
  call->implementation = dnn_primitive_name(state->primitive);
  return TN_OK;
}

static tn_status prepare(tn_call *call) {
  const tn_view *y = call->outputs[0];
  if (y->count == 1) {
    call->implementation = "tenon:scalar";
    return TN_OK;
  }
  binary_state state = {.op = dnn_operator_of(call->op)};
  tn_loop_init(&state.loop, y->rank, y->shape, call->inputs, 2);
  call->implementation = dnn_own_name(call, "binary");
  if (y->count >= LARGE && call->inputs[0]->count == y->count &&
      call->inputs[1]->count == y->count && state.op != DNN_PRELU && dnn_may_generate_code()) {
    TN_TRY(create_primitive(call, &state));
  }
  return dnn_keep_state(call, &state, sizeof state, state.primitive);
}

static __attribute__((noinline)) tn_status run_many(const tn_call *call) {
  const binary_state *state = call->state;
  float *y = tn_out(call, 0, float);
  const float *a = tn_in(call, 0, float);
  const float *b = tn_in(call, 1, float);
  if (state->primitive) {
    const void *data[DNN_OPERANDS] = {y, a, b};
    return dnn_primitive_run(call, state->primitive, data, call->scratch);
  }
  dnn_combine(call, state->op, &state->loop, y, a, b, call->outputs[0]->count);
  return TN_OK;
}

#define RUN(name, expression)                                                                      \
  static tn_status name(const tn_call *call) {                                                     \
    if (__builtin_expect(call->state != NULL, 0)) {                                                \
      return run_many(call);                                                                       \
    }                                                                                              \
    const float a = *tn_in(call, 0, float);                                                        \
    const float b = *tn_in(call, 1, float);                                                        \
    *tn_out(call, 0, float) = (expression);                                                        \
    return TN_OK;                                                                                  \
  }

RUN(add, a + b)
RUN(subtract, a - b)
RUN(multiply, (a * b))
RUN(divide, a / b)
RUN(prelu, a < 0 ? a * b : a)

#define BINARY(op_name, function, op_revision)                                                     \
  DNN_KERNEL(op_name, .prepare = prepare, .run = (function), .destroy = dnn_destroy_state,         \
             .revision = (op_revision))

static const tn_kernel_def kernels[] = {
    BINARY("Add", add, 0),    BINARY("Sub", subtract, 0), BINARY("Mul", multiply, 0),
    BINARY("Div", divide, 0), BINARY("PRelu", prelu, 1),
};

const tn_manifest dnn_binary_part = TN_PART(TN_KERNELS(kernels));
