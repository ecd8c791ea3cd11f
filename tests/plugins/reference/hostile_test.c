// Calls every op with seeded nonsense that fits its schema. Each call must give a result or an
// error; under the sanitizers, it must also do nothing undefined on the way.
#include "values.h"
#include <stdlib.h>

enum { CALLS = 3000, MOST_PORTS = 20, MOST_ATTRS = 20, MOST_BYTES = 1 << 22 };

static uint64_t seed = 1;

static uint32_t below(uint32_t limit) {
  seed = seed * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(seed >> 33) % limit;
}

static int64_t any_integer(void) {
  static const int64_t extreme[] = {INT64_MIN, INT64_MAX,    INT32_MIN, INT32_MAX, 1LL << 32,
                                    1LL << 62, -(1LL << 62), 17,        -3};
  static const int64_t usual[] = {0, 0, 1, 1, 1, 1, 2, 2, 3, -1};
  return below(8) == 0 ? extreme[below(TN_COUNT(extreme))] : usual[below(TN_COUNT(usual))];
}

static double any_real(void) {
  static const double values[] = {NAN, INFINITY, -INFINITY, 1e38, -1e38, 1e-40, 0,
                                  -1,  0.5,      1,         1,    1.5,   2,     2};
  return values[below(TN_COUNT(values))];
}

static tn_dtype any_type(const tn_dtype *types) {
  uint32_t count = 0;
  while (types && types[count]) {
    count++;
  }
  if (count == 0) {
    return TN_FLOAT32;
  }
  return types[below(2) ? 0 : below(count)];
}

// Most sizes are the call's favourite, so that the inputs often fit each other.
static tn_tensor *any_tensor(tn_dtype dtype, uint32_t rank, int64_t favourite) {
  int64_t shape[4] = {0};
  double reals[256];
  int64_t integers[256];
  size_t count = 1;
  for (uint32_t axis = 0; axis < rank; axis++) {
    shape[axis] = below(4) ? favourite : below(5);
    count *= (size_t)shape[axis];
  }
  if (count == 0 && rank > 1 && below(4) == 0) {
    shape[shape[0] == 0 ? rank - 1 : 0] *= 1LL << 40;
  }
  for (size_t i = 0; i < count; i++) {
    integers[i] = any_integer();
    reals[i] = TN_DTYPE_CODE(dtype) < TN_CODE_FLOAT || dtype == TN_BOOL ? (int32_t)integers[i]
                                                                        : any_real();
  }
  return dtype == TN_INT64 ? tensor_of(dtype, rank, shape, integers)
                           : typed(dtype, rank, shape, reals, count);
}

static uint32_t any_inputs(const tn_op_def *op, uint32_t rank, tn_tensor **inputs) {
  tn_dtype of_group[128] = {0};
  const int64_t favourite = 1 + below(4);
  const int variadic =
      op->input_count > 0 && op->inputs[op->input_count - 1].flags & TN_PORT_VARIADIC;
  const uint32_t count = op->input_count + (variadic ? below(3) : 0);
  for (uint32_t i = 0; i < count; i++) {
    const tn_port *port = &op->inputs[i < op->input_count ? i : op->input_count - 1];
    tn_dtype *dtype = &of_group[port->group];
    *dtype = *dtype && port->group ? *dtype : any_type(port->types);
    const uint32_t ranks[] = {rank, i == 0 ? rank : 1, port->flags & TN_PORT_VALUE ? 1 : rank,
                              below(2)};
    const uint32_t own = ranks[below(4)];
    const int absent = port->flags & TN_PORT_OPTIONAL && below(2);
    inputs[i] = NULL;
    if (!absent) {
      inputs[i] =
          any_tensor(*dtype, own, own == 1 && rank < 3 && below(2) ? rank << below(2) : favourite);
    }
  }
  return count;
}

typedef struct attr_room {
  int64_t ints[4];
  char text[32];
} attr_room;

static tn_attr any_attr(const tn_attr_def *def, uint32_t rank, attr_room *room) {
  tn_attr attr = {.size = sizeof attr,
                  .type = def->type,
                  .name = def->name,
                  .s = room->text,
                  .ints = room->ints};
  attr.i = any_integer();
  attr.f = any_real();
  attr.count = rank > 2 && below(4) ? (rank - 2) << (strcmp(def->name, "pads") == 0) : below(5);
  for (uint32_t i = 0; i < TN_COUNT(room->ints); i++) {
    room->ints[i] = any_integer();
  }
  const char *choice = def->choices ? def->choices : "";
  while (strchr(choice, '|') && below(3)) {
    choice = strchr(choice, '|') + 1;
  }
  snprintf(room->text, sizeof room->text, "%.*s", (int)strcspn(choice, "|"), choice);
  return attr;
}

static tn_status call_with_nonsense(const tn_op_def *op) {
  tn_tensor *inputs[MOST_PORTS] = {NULL};
  tn_tensor *outputs[MOST_PORTS] = {NULL};
  tn_attr attrs[MOST_ATTRS];
  attr_room rooms[MOST_ATTRS];
  const uint32_t rank = below(5);
  const uint32_t input_count = any_inputs(op, rank, inputs);
  uint32_t attr_count = 0;
  for (const tn_attr_def *def = op->attrs; def < op->attrs + op->attr_count; def++) {
    const int simple = def->type != TN_ATTR_TENSOR && def->type != TN_ATTR_FLOATS;
    if (simple && (def->flags & TN_ATTR_REQUIRED || below(3) == 0)) {
      attrs[attr_count] = any_attr(def, rank, &rooms[attr_count]);
      attr_count++;
    }
  }
  const uint32_t extra = op->outputs->flags & TN_PORT_VARIADIC ? below(3) : 0;
  return tn_call_by_name(context, op->name, inputs, input_count, attrs, attr_count, outputs,
                         op->output_count + extra);
}

// A small machine, so that a call which asks for gigabytes fails instead of filling them.
static void *allocate_little(void *data, size_t bytes, size_t alignment) {
  (void)data, (void)alignment;
  void *memory = NULL;
  return bytes <= MOST_BYTES && posix_memalign(&memory, 64, bytes) == 0 ? memory : NULL;
}

static void free_little(void *data, void *memory) {
  (void)data;
  free(memory);
}

// Chance never gives these a valid call, so only their checks are tried here. The fuzzer starts
// from valid ones.
static bool is_intricate(const char *op) {
  char word[64];
  snprintf(word, sizeof word, " %s ", strrchr(op, '.') ? strrchr(op, '.') : op);
  return strstr(" AffineGrid DeformConv DequantizePacked GRU GroupedMatMul LSTM LinearAttention "
                "MaxRoiPool QLinearConv QLinearMatMul RNN RoiAlign RotaryEmbedding .Attention "
                ".EmbedLayerNormalization .GroupQueryAttention .MatMulBnb4 .MatMulNBits "
                ".MultiHeadAttention .QAttention .QLinearAdd .QLinearMul .RotaryEmbedding ",
                word);
}

Test(hostile, no_values_crash_an_op, .fini = stop, .timeout = 300) {
  const tn_platform platform = {
      .size = sizeof platform, .allocate = allocate_little, .free = free_little};
  const tn_runtime_options options = {.size = sizeof options,
                                      .flags = TN_RUNTIME_NO_DISCOVERY,
                                      .platform = &platform,
                                      .plugins = STRINGS(BUNDLED("reference"))};
  tn_list *ops = NULL;
  assert_ok(tn_runtime_create(&options, &runtime));
  assert_ok(tn_context_create(runtime, &context));
  assert_ok(tn_context_set_threads(context, 1));
  assert_ok(tn_list_ops(runtime, NULL, &ops));
  for (size_t i = 0; i < tn_list_count(ops); i++) {
    const tn_op_def *op = ((const tn_op_info *)tn_list_at(ops, i))->schema;
    cr_assert(op->input_count + 2 <= MOST_PORTS && op->attr_count <= MOST_ATTRS, "%s", op->name);
    int succeeded = 0;
    for (int call = 0; call < CALLS; call++) {
      assert_ok(tn_scope_begin(context));
      (void)tn_set_error(TN_FAILED, "%s", "");
      const tn_status status = call_with_nonsense(op);
      succeeded += status == TN_OK;
      if (status != TN_OK && !tn_last_error()[0]) {
        cr_assert_fail("%s failed without a message", op->name);
      }
      assert_ok(tn_scope_end(context));
    }
    cr_expect(succeeded > 0 || is_intricate(op->name), "no call of %s reached its kernel",
              op->name);
  }
  tn_list_release(ops);
}
