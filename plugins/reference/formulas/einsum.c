// Einsum, as one matrix product for each input after the first.
#include "../decompose/pieces.h"
#include "equation.h"

// It has no axis of size 1, and no label twice.
typedef struct operand {
  int32_t value;
  term axes;
} operand;

static tn_shape shape_of(const equation *e, const term *t) {
  tn_shape shape = {.rank = t->rank};
  for (uint32_t axis = 0; axis < t->rank; axis++) {
    shape.sizes[axis] = e->sizes[t->labels[axis]];
  }
  return shape;
}

static int64_t count_of(const equation *e, const term *t) {
  const tn_shape shape = shape_of(e, t);
  return tn_view_span(&(tn_view){.shape = shape.sizes}, 0, shape.rank);
}

static void add_label(term *t, uint8_t label) {
  t->labels[t->rank++] = label;
}

static term joined(term a, const term *b) {
  for (uint32_t axis = 0; axis < b->rank; axis++) {
    add_label(&a, b->labels[axis]);
  }
  return a;
}

static int32_t shaped(const tn_call *call, const equation *e, int32_t value, const term *t) {
  const tn_shape shape = shape_of(e, t);
  return pieces_reshape(call, value, shape.sizes, shape.rank);
}

// With its axes in the order that `wanted` has them in.
static int32_t arranged(const tn_call *call, const operand *x, const term *wanted) {
  int64_t order[TN_MAX_RANK];
  uint32_t rank = 0;
  bool moves = false;
  for (uint32_t axis = 0; axis < wanted->rank; axis++) {
    if (term_has(&x->axes, wanted->labels[axis])) {
      order[rank] = term_find(&x->axes, wanted->labels[axis], 0);
      moves = moves || order[rank] != rank;
      rank++;
    }
  }
  return moves ? pieces_transpose(call, x->value, order, rank) : x->value;
}

// With the two axes last and joined, the diagonal is every (n + 1)th element.
static operand diagonal(const tn_call *call, const equation *e, operand x, uint32_t first,
                        uint32_t second) {
  const int64_t n = e->sizes[x.axes.labels[first]];
  int64_t order[TN_MAX_RANK];
  term kept = {0};
  for (uint32_t axis = 0; axis < x.axes.rank; axis++) {
    if (axis != first && axis != second) {
      order[kept.rank] = axis;
      add_label(&kept, x.axes.labels[axis]);
    }
  }
  order[kept.rank] = first;
  order[kept.rank + 1] = second;
  const int32_t squares =
      RESHAPE(pieces_transpose(call, x.value, order, x.axes.rank), count_of(e, &kept), n * n);
  add_label(&kept, x.axes.labels[first]);
  return (operand){
      shaped(call, e, OP("Slice", squares, INTS(0), INTS(n * n), INTS(1), INTS(n + 1)), &kept),
      kept};
}

static operand read_operand(const tn_call *call, const equation *e, uint32_t index) {
  const tn_view *view = call->inputs[index];
  operand x = {0};
  for (uint32_t axis = 0; axis < view->rank; axis++) {
    if (view->shape[axis] != 1) {
      add_label(&x.axes, e->inputs[index].labels[axis]);
    }
  }
  const int32_t wide = ref_has_type(ref_wide, view->dtype) ? pieces_wide(call, index)
                                                           : CAST((int32_t)index, TN_INT32);
  x.value = shaped(call, e, wide, &x.axes);
  for (uint32_t axis = 0; axis < x.axes.rank;) {
    const uint32_t twin = term_find(&x.axes, x.axes.labels[axis], axis + 1);
    if (twin < x.axes.rank) {
      x = diagonal(call, e, x, axis, twin);
    } else {
      axis++;
    }
  }
  return x;
}

// Whether the result, or an input from `next` on, has the label.
static bool is_wanted(const tn_call *call, const equation *e, uint8_t label, uint32_t next) {
  bool found = term_has(&e->output, label);
  for (uint32_t i = next; i < call->input_count; i++) {
    found = found || term_has(&e->inputs[i], label);
  }
  return found;
}

// Sums over the axes that neither the partner nor anything later has.
static operand summed(const tn_call *call, const equation *e, operand x, const term *partner,
                      uint32_t next) {
  term kept = {0};
  uint32_t mask = 0;
  for (uint32_t axis = 0; axis < x.axes.rank; axis++) {
    if (term_has(partner, x.axes.labels[axis]) || is_wanted(call, e, x.axes.labels[axis], next)) {
      add_label(&kept, x.axes.labels[axis]);
    } else {
      mask |= 1U << axis;
    }
  }
  return (operand){shaped(call, e, pieces_reduce(call, "ReduceSum", x.value, mask), &kept), kept};
}

// As [batch, first, second], or as a matrix if there is no batch.
static int32_t matrices(const tn_call *call, const equation *e, const operand *x, const term *batch,
                        const term *first, const term *second) {
  const term all = joined(joined(*batch, first), second);
  const int64_t sizes[] = {count_of(e, batch), count_of(e, first), count_of(e, second)};
  return pieces_reshape(call, arranged(call, x, &all), sizes + (batch->rank == 0),
                        3 - (batch->rank == 0));
}

// The value is PIECES_DECLINED if the result would have too many axes.
static operand contracted(const tn_call *call, const equation *e, const operand *a,
                          const operand *b, uint32_t next) {
  term batch = {0};
  term rows = {0};
  term depth = {0};
  term columns = {0};
  for (uint32_t axis = 0; axis < a->axes.rank; axis++) {
    const uint8_t label = a->axes.labels[axis];
    term *shared = is_wanted(call, e, label, next) ? &batch : &depth;
    add_label(term_has(&b->axes, label) ? shared : &rows, label);
  }
  for (uint32_t axis = 0; axis < b->axes.rank; axis++) {
    if (!term_has(&a->axes, b->axes.labels[axis])) {
      add_label(&columns, b->axes.labels[axis]);
    }
  }
  if (batch.rank + rows.rank + columns.rank > TN_MAX_RANK) {
    return (operand){.value = pieces_decline(call, "a partial product has too many axes")};
  }
  const term result = joined(joined(batch, &rows), &columns);
  const int32_t left = matrices(call, e, a, &batch, &rows, &depth);
  const int32_t right = matrices(call, e, b, &batch, &depth, &columns);
  return (operand){shaped(call, e, OP(depth.rank == 0 ? "Mul" : "MatMul", left, right), &result),
                   result};
}

static tn_status infer(const tn_call *call) {
  equation e;
  TN_TRY(equation_read(call, &e));
  const tn_shape shape = shape_of(&e, &e.output);
  return ref_set_output(call, 0, call->inputs[0]->dtype, &shape);
}

static int32_t einsum(const tn_call *call) {
  equation e;
  if (equation_read(call, &e) != TN_OK) {
    return PIECES_DECLINED;
  }
  for (uint32_t i = 0; i < call->input_count; i++) {
    if (call->inputs[i]->count == 0) {
      const tn_shape shape = ref_shape_of(call->outputs[0]);
      return pieces_zeros(call, call->outputs[0]->dtype, &shape);
    }
  }
  operand product = read_operand(call, &e, 0);
  for (uint32_t i = 1; i < call->input_count; i++) {
    const operand next = summed(call, &e, read_operand(call, &e, i), &product.axes, i + 1);
    product = summed(call, &e, product, &next.axes, i + 1);
    product = contracted(call, &e, &product, &next, i + 1);
    if (product.value == PIECES_DECLINED) {
      return PIECES_DECLINED;
    }
  }
  product = summed(call, &e, product, &(term){0}, call->input_count);
  return arranged(call, &product, &e.output);
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "Einsum", .infer = infer, FORMULA(einsum, COMPUTES),
          .doc = "Sums of products, in Einstein's notation as NumPy reads it. The inputs are "
                 "multiplied from left to right.",
          TN_INPUTS(PORT("Inputs", ref_numbers, 'T', TN_PORT_VARIADIC)), TN_OUTPUTS(OUT("Output")),
          TN_ATTRS(REQUIRED("equation", TN_ATTR_STRING))),
};
// clang-format on

const tn_manifest ref_einsum = TN_PART(TN_OPS(ops));
