// A plugin of 1.1: ops that decompose, simplify, update and yield, and state that is handed over.
#define TN_NEEDS_ABI "1.1"
#define TN_YIELDS "1"
#include <stdatomic.h>
#include <tenon/plugin.h>

// Applies each op of the list `steps`, and then doubles.
static tn_status decompose_chain(const tn_call *call) {
  int32_t value = tn_build_cast(call, 0, TN_FLOAT32);
  for (int64_t i = 0; tn_attr_string_at(call->attrs[0], i); i++) {
    value = tn_build(call, tn_attr_string_at(call->attrs[0], i), value);
  }
  value = tn_build_with(call, "LeakyRelu", TN_BUILD_ATTRS(TN_FLOAT_ATTR("alpha", 1)), value);
  value = tn_build(call, "Mul", value, tn_build_scalar(call, TN_FLOAT32, 2));
  return tn_build_result(call, 0, tn_build_cast(call, value, call->inputs[0]->dtype));
}

static tn_status decompose_flip(const tn_call *call) {
  return tn_build_result(call, 0, tn_build(call, "Neg", 0));
}

static tn_status simplify_flip(const tn_call *call) {
  const tn_node *producer = tn_builder(call)->get_producer(call, 0);
  if (!producer || strcmp(producer->op, "frozen.Flip") != 0) {
    return tn_decline(call, "it undoes nothing");
  }
  return tn_build_result(call, 0, producer->inputs[0]);
}

static tn_status infer_put(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  if (x->rank != 1 || call->inputs[1]->count != 1) {
    return tn_invalid(call, "it takes a vector and one index");
  }
  return call->host->set_output(call, 0, x->dtype, 1, x->shape);
}

static tn_status place_of(const tn_call *call, int64_t *out_place) {
  tn_index_fault fault = {0};
  *out_place = tn_checked_index(&fault, *tn_in(call, 1, int64_t), call->inputs[0]->count);
  return tn_index_status(call, &fault);
}

static tn_status footprint_of_put(const tn_call *call, const tn_footprint *footprint) {
  int64_t place = 0;
  TN_TRY(place_of(call, &place));
  footprint->add(footprint, place, 1);
  return TN_OK;
}

// Adds one to the element at an index.
static tn_status put(const tn_call *call) {
  int64_t place = 0;
  TN_TRY(place_of(call, &place));
  memmove(call->outputs[0]->data, call->inputs[0]->data, tn_view_bytes(call->inputs[0]));
  tn_out(call, 0, float)[place]++;
  return TN_OK;
}

static atomic_long calls;

static tn_status count(const tn_call *call) {
  *tn_out(call, 0, float) = (float)++calls;
  return TN_OK;
}

static tn_status save_state(const tn_plugin_call *call, void **out_data, uint64_t *out_size) {
  long *saved = *out_data = tn_calloc(call->host, 1, sizeof *saved);
  if (!saved) {
    return tn_out_of_memory(call);
  }
  *saved = calls;
  *out_size = sizeof *saved;
  return TN_OK;
}

static tn_status restore_state(const tn_plugin_call *call, const void *data, uint64_t size) {
  if (size != sizeof(long)) {
    return tn_invalid(call, "the state is of another build");
  }
  calls = *(const long *)data + 100; // which shows that it came this way
  return TN_OK;
}

#define FLOATS .types = TN_TYPES(TN_FLOAT32)
#define Y TN_OUTPUTS(TN_PORT(.name = "Y"))

static const tn_op_def ops[] = {
    TN_OP(.name = "frozen.Chain", .revision = 1, Y, .decompose = decompose_chain,
          .traits = TN_OP_TRAIT_WIDENS_FLOAT16,
          TN_INPUTS(TN_PORT(.name = "X", FLOATS, .hint = "[N] -4 to 4",
                            TN_ADDITIONS(TN_ADDITION(.revision = 1, .types = TN_TYPES(TN_INT32))))),
          TN_ATTRS(TN_ATTR(.name = "steps", .type = TN_ATTR_STRINGS, .choices = "Abs|Neg"))),
    TN_OP(.name = "frozen.Flip", .traits = TN_OP_TRAIT_YIELDS, .revision = 1, .first_revision = 1,
          TN_INPUTS(TN_PORT(.name = "X", FLOATS)), Y, .decompose = decompose_flip,
          .simplify = simplify_flip),
    TN_OP(.name = "frozen.Put", .infer = infer_put, .footprint = footprint_of_put,
          .footprint_reads = 1 << 1,
          TN_INPUTS(TN_PORT(.name = "X", FLOATS, .hint = "[N]"),
                    TN_PORT(.name = "index", .types = TN_TYPES(TN_INT64), .hint = "[1] 0 to N-1")),
          TN_OUTPUTS(TN_PORT(.name = "Y", .updates = TN_UPDATES(0)))),
    TN_OP(.name = "frozen.Count", .flags = TN_OP_IMPURE, TN_INPUTS(TN_PORT(.name = "X", FLOATS)),
          Y)};

static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "frozen.Put", .backend = "reference", .traits = TN_KERNEL_TRAIT_UPDATES,
              .definer = "frozen_ops", .run = put),
    TN_KERNEL(.op = "frozen.Count", .backend = "reference", .run = count)};

TN_PLUGIN("frozen_ops", "1.1", TN_OPS(ops), TN_KERNELS(kernels), .save_state = save_state,
          .restore_state = restore_state)
