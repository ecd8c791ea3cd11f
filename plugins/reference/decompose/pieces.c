// The steps that many decompositions take.
#include "pieces.h"

int32_t pieces_decline(const tn_call *call, const char *reason) {
  (void)tn_decline(call, "%s", reason);
  return PIECES_DECLINED;
}

int32_t pieces_wide(const tn_call *call, uint32_t input) {
  const tn_view *view = tn_input(call, input);
  if (!view) {
    return TN_BUILD_ABSENT;
  }
  return is_real(view) && TN_DTYPE_BITS(view->dtype) < 32
             ? tn_build_cast(call, (int32_t)input, TN_FLOAT32)
             : (int32_t)input;
}

void pieces_give(const tn_call *call, uint32_t index, int32_t value) {
  const tn_view *y = tn_output(call, index);
  if (y) {
    (void)tn_build_result(
        call, index, pieces_reshape(call, tn_build_cast(call, value, y->dtype), y->shape, y->rank));
  }
}

int32_t pieces_reshape(const tn_call *call, int32_t value, const int64_t *sizes, uint32_t rank) {
  return tn_build_reshape(call, value, rank, sizes);
}

int32_t pieces_expand(const tn_call *call, int32_t value, const tn_shape *shape) {
  return OP("Expand", value, tn_build_ints(call, shape->sizes, shape->rank));
}

int32_t pieces_transpose(const tn_call *call, int32_t value, const int64_t *order, uint32_t rank) {
  const tn_attr perm = {
      .size = sizeof perm, .type = TN_ATTR_INTS, .name = "perm", .ints = order, .count = rank};
  return tn_build_node(call, "Transpose", &value, 1, &perm, 1);
}

int32_t pieces_slice(const tn_call *call, int32_t value, uint32_t axis, int64_t start,
                     int64_t count) {
  if (count == tn_build_shape_of(call, value).sizes[axis]) {
    return value;
  }
  return OP("Slice", value, INTS(start), INTS(start + count), INTS(axis));
}

int32_t pieces_concat(const tn_call *call, const int32_t *values, uint32_t count, uint32_t axis) {
  return count == 1 ? values[0]
                    : tn_build_node(call, "Concat", values, count,
                                    TN_BUILD_ATTRS(TN_INT_ATTR("axis", axis)));
}

int32_t pieces_gather(const tn_call *call, int32_t value, int32_t indices, uint32_t axis) {
  return tn_build_with(call, "Gather", TN_BUILD_ATTRS(TN_INT_ATTR("axis", axis)), value, indices);
}

int32_t pieces_along(const tn_call *call, int32_t vector, uint32_t axis, uint32_t rank) {
  tn_shape shape = tn_build_shape_of(call, vector);
  return pieces_reshape(call, vector, shape.sizes, rank > axis ? rank - axis : 0);
}

int32_t pieces_reduce(const tn_call *call, const char *op, int32_t value, uint32_t mask) {
  int64_t axes[TN_MAX_RANK];
  int64_t count = 0;
  for (uint32_t axis = 0; axis < TN_MAX_RANK; axis++) {
    if (tn_has_axis(mask, axis)) {
      axes[count++] = axis;
    }
  }
  return count == 0 ? value : OP(op, value, tn_build_ints(call, axes, count));
}

int32_t pieces_pad(const tn_call *call, int32_t value, uint32_t axis, int64_t before, int64_t after,
                   int32_t fill) {
  tn_shape shape = tn_build_shape_of(call, value);
  int32_t parts[3];
  uint32_t count = 0;
  if (before > 0) {
    shape.sizes[axis] = before;
    parts[count++] = pieces_expand(call, fill, &shape);
  }
  parts[count++] = value;
  if (after > 0) {
    shape.sizes[axis] = after;
    parts[count++] = pieces_expand(call, fill, &shape);
  }
  return pieces_concat(call, parts, count, axis);
}

int32_t pieces_constant(const tn_call *call, tn_dtype dtype, ref_number number) {
  ref_number bytes = {0};
  ref_put(&(tn_view){.dtype = dtype, .data = &bytes}, 0, number);
  return tn_builder(call)->add_constant(call, dtype, 0, NULL, &bytes);
}

// A long one is a sum of short ones, so that the plan decides whether to keep it.
int32_t pieces_iota(const tn_call *call, int64_t count) {
  enum { SHORT = 1024 };
  if (count > SHORT) {
    const int64_t rows = tn_divide_up(count, SHORT);
    const int32_t starts = OP("Mul", RESHAPE(pieces_iota(call, rows), rows, 1), INTS(SHORT));
    return pieces_slice(call, RESHAPE(OP("Add", starts, pieces_iota(call, SHORT)), -1), 0, 0,
                        count);
  }
  int64_t values[SHORT];
  for (int64_t k = 0; k < count; k++) {
    values[k] = k;
  }
  return tn_build_ints(call, values, count);
}

int32_t pieces_table(const tn_call *call, tn_dtype dtype, int64_t rows, int64_t columns,
                     column_fn fill, const void *data) {
  enum { MOST_ENTRIES = 1 << 26 };
  if (rows > MOST_ENTRIES / tn_max(1, columns)) {
    return pieces_decline(call, "its table of positions would be too large");
  }
  ref_number *table = tn_calloc(call->host, (size_t)(rows * (columns + 1) + 1), sizeof *table);
  if (!table) {
    return pieces_decline(call, "there is no memory for its table of positions");
  }
  ref_number *entries = table + rows * columns;
  for (int64_t column = 0; column < columns; column++) {
    fill(data, column, entries, rows);
    for (int64_t row = 0; row < rows; row++) {
      table[row * columns + column] = entries[row];
    }
  }
  const int32_t value =
      tn_builder(call)->add_constant(call, dtype, 2, (const int64_t[]){rows, columns}, table);
  tn_free(call->host, table);
  return value;
}

int32_t pieces_passing(const tn_call *call, const char *op, const char *names,
                       const int32_t *inputs, uint32_t count) {
  enum { MOST_ATTRS = 16 };
  tn_attr attrs[MOST_ATTRS];
  uint32_t attr_count = 0;
  for (uint32_t i = 0; i < call->attr_count && attr_count < MOST_ATTRS; i++) {
    char word[64];
    (void)snprintf(word, sizeof word, " %s ", tn_attr_or_zero(call->attrs[i])->name);
    if (call->attrs[i] && strstr(names, word)) {
      attrs[attr_count] = *call->attrs[i];
      attrs[attr_count++].size = sizeof *attrs;
    }
  }
  return tn_build_node(call, op, inputs, count, attrs, attr_count);
}

int32_t pieces_flip_matrices(const tn_call *call, int32_t value) {
  const uint32_t rank = tn_build_shape_of(call, value).rank;
  if (rank < 2) {
    return value;
  }
  int64_t order[TN_MAX_RANK];
  for (uint32_t axis = 0; axis < rank; axis++) {
    order[axis] = axis + 2 < rank ? axis : 2 * rank - 3 - axis;
  }
  return pieces_transpose(call, value, order, rank);
}

int32_t pieces_zeros(const tn_call *call, tn_dtype dtype, const tn_shape *shape) {
  return pieces_expand(call, tn_build_scalar(call, dtype, 0), shape);
}

int32_t pieces_add(const tn_call *call, int32_t a, int32_t b) {
  if (a == TN_BUILD_ABSENT || b == TN_BUILD_ABSENT) {
    return a == TN_BUILD_ABSENT ? b : a;
  }
  return OP("Add", a, b);
}

int32_t pieces_given(const tn_call *call, uint32_t input) {
  return tn_input(call, input) ? (int32_t)input : TN_BUILD_ABSENT;
}

void pieces_append(const tn_call *call, pieces_row *row, int32_t value) {
  if (row->count == TN_COUNT(row->values)) {
    row->values[0] = pieces_join(call, row);
    row->count = 1;
  }
  row->values[row->count++] = value;
}

int32_t pieces_join(const tn_call *call, const pieces_row *row) {
  return pieces_concat(call, row->values, row->count, row->axis);
}

int32_t pieces_scale(const tn_call *call, int32_t value, double factor) {
  return factor == 1 ? value : OP("Mul", value, NUMBER(value, factor));
}

int32_t pieces_unit(const tn_call *call, int32_t sizes, uint32_t mask) {
  const int32_t largest = pieces_reduce(call, "ReduceMax", sizes, mask);
  const int32_t is_usable = OP("And", OP("Less", NUMBER(sizes, 0), largest),
                               OP("Less", largest, NUMBER(sizes, INFINITY)));
  return OP("Where", is_usable, largest, NUMBER(sizes, 1));
}

int32_t pieces_unpaired(const tn_call *call, int32_t value, int64_t length) {
  const tn_view *view = tn_builder(call)->describe(call, value);
  if (!view || !tn_is_4_bit(view->dtype)) {
    return value;
  }
  const tn_attr to = TN_INT_ATTR("to", tn_dtype_to_onnx(TN_INT8));
  return length % 2 == 0 ? tn_build_cast(call, value, TN_INT8)
                         : tn_build_with(call, "Cast", TN_BUILD_ATTRS(to), value, INTS(length));
}
