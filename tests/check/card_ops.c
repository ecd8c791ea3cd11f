// The card's own ops. One function is both kernels of an op, and goes wrong only on the card.
#include "card.h"

static int on_card_makes(const tn_call *call, int mistake) {
  return makes(mistake) && !call->inputs[0]->data;
}

static tn_status infer_scale(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const tn_view *w = call->inputs[1];
  if (x->rank == 0 || w->rank != 1 || w->count != x->shape[x->rank - 1]) {
    return tn_invalid(call, "W must be as long as the rows of X");
  }
  return tn_set_output_like(call, 0, x);
}

static tn_status run_scale(const tn_call *call) {
  const float *x = address_of(call->inputs[0]);
  const float *w = address_of(call->inputs[1]);
  float *y = address_of(call->outputs[0]);
  const double factor =
      on_card_makes(call, kernel_ignores_the_factor) ? 1 : tn_attr_float(call, "factor");
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    y[i] = x[i] * w[i % call->inputs[1]->count] * (float)factor;
  }
  return TN_OK;
}

static tn_status decompose_scale(const tn_call *call) {
  const char *op = makes(pieces_differ_from_kernel) ? "Add" : "Mul";
  const int32_t factor = tn_build_scalar(call, TN_FLOAT32, tn_attr_float(call, "factor"));
  return tn_build_result(call, 0, tn_build(call, "Mul", tn_build(call, op, 0, 1), factor));
}

static tn_status run_square(const tn_call *call) {
  const float *x = address_of(call->inputs[0]);
  float *y = address_of(call->outputs[0]);
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    y[i] = x[i] * (makes(kernel_differs_from_pieces) && x[i] < 0 ? -x[i] : x[i]);
  }
  return TN_OK;
}

static tn_status decompose_square(const tn_call *call) {
  return tn_build_result(call, 0, tn_build(call, "Mul", 0, 0));
}

static tn_status run_accumulate(const tn_call *call) {
  float *sum = address_of(call->inputs[0]);
  const float *x = address_of(call->inputs[1]);
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    sum[i] = x[i] + (on_card_makes(call, writes_the_wrong_sum) ? 0 : sum[i]);
  }
  return TN_OK;
}

// No guess would find these shapes, or keep the rows within the table.
static tn_status infer_lookup(const tn_call *call) {
  const tn_view *table = call->inputs[0];
  const tn_view *rows = call->inputs[1];
  if (table->rank != 2 || table->shape[1] != 23 || rows->rank != 2 || rows->shape[1] != 19) {
    return tn_invalid(call, "the shapes must be [V, 23] and [T, 19]");
  }
  return call->host->set_output(call, 0, TN_FLOAT32, 2, rows->shape);
}

static tn_status run_lookup(const tn_call *call) {
  const float *table = address_of(call->inputs[0]);
  const int32_t *rows = address_of(call->inputs[1]);
  float *y = address_of(call->outputs[0]);
  const int64_t column = on_card_makes(call, misreads_hinted_indices) ? 0 : call->attrs[0]->i - 40;
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    y[i] = table[(int64_t)rows[i] * 23 + column];
  }
  return TN_OK;
}

#define FLOATS(port, ...) TN_PORT(.name = (port), .types = TN_TYPES(TN_FLOAT32), __VA_ARGS__)
#define RESULT TN_OUTPUTS(TN_PORT(.name = "Y"))

static const tn_op_def ops[] = {
    TN_OP(.name = "card.Scale", .infer = infer_scale, .decompose = decompose_scale,
          TN_INPUTS(FLOATS("X", .group = 'T'), FLOATS("W", .group = 'T')), RESULT,
          TN_ATTRS(TN_ATTR(.name = "factor", .type = TN_ATTR_FLOAT, .f = 1))),
    TN_OP(.name = "card.Square", .decompose = decompose_square, TN_INPUTS(FLOATS("X", .flags = 0)),
          RESULT),
    TN_OP(.name = "card.Accumulate",
          TN_INPUTS(FLOATS("sum", .flags = TN_PORT_WRITE), FLOATS("X", .flags = 0))),
    TN_OP(.name = "card.Lookup", .infer = infer_lookup,
          TN_INPUTS(
              FLOATS("table", .hint = MISTAKE == has_a_bad_hint ? "[V, 23" : "[V, 23]"),
              TN_PORT(.name = "rows", .types = TN_TYPES(TN_INT32), .hint = "[T, 19] 0 to V-1")),
          RESULT,
          TN_ATTRS(TN_ATTR(.name = "column", .type = TN_ATTR_INT, .flags = TN_ATTR_REQUIRED,
                           .hint = "40 to 62"))),
    TN_OP(.name = "card.Untested", TN_INPUTS(FLOATS("X", .flags = 0)), RESULT)};

#define KERNEL(name, where, function) TN_KERNEL(.op = (name), .backend = (where), .run = (function))

static const tn_kernel_def kernels[] = {KERNEL("card.Scale", "card", run_scale),
                                        KERNEL("card.Scale", "reference", run_scale),
                                        KERNEL("card.Square", "card", run_square),
                                        KERNEL("card.Accumulate", "card", run_accumulate),
                                        KERNEL("card.Accumulate", "reference", run_accumulate),
                                        KERNEL("card.Lookup", "card", run_lookup),
                                        KERNEL("card.Lookup", "reference", run_lookup),
                                        KERNEL("card.Untested", "card", run_square)};

enum { LEFT_OUT = MISTAKE != has_an_untested_op };

const tn_manifest card_ops =
    TN_PART(.ops = ops, .op_count = TN_COUNT(ops) - LEFT_OUT, .kernels = kernels,
            .kernel_count = TN_COUNT(kernels) - LEFT_OUT);
