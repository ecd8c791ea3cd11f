// Draws the parts of a case from a seeded sequence, and describes the result.
#include "cases/stretch.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ELEMENTS = 100000 };

// SplitMix64.
uint64_t draw_bits(test_case *c) {
  uint64_t z = c->random += 0x9e3779b97f4a7c15U;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
  z = (z ^ z >> 27) * 0x94d049bb133111ebU;
  return z ^ z >> 31;
}

int64_t draw(test_case *c, int64_t low, int64_t high) {
  return high > low ? low + (int64_t)(draw_bits(c) % (uint64_t)(high - low + 1)) : low;
}

bool one_in(test_case *c, int64_t n) {
  return draw(c, 1, n) == 1;
}

int64_t draw_size(test_case *c) {
  if (is_long(c)) {
    return c->stretch.is_plain ? 16 : PICK(c, int64_t, 2, 3, 4, 5, 8, 9, 17);
  }
  if (c->style == STYLE_SCALAR || c->style == STYLE_TINY) {
    return c->style == STYLE_TINY ? draw(c, 2, 4) : 1;
  }
  return is_large(c) ? PICK(c, int64_t, 31, 32, 33, 48, 64, 67, 100, 129)
                     : PICK(c, int64_t, 1, 2, 3, 4, 5, 7, 8, 9, 13, 17);
}

static shape draw_stretched(test_case *c, uint32_t least_rank, uint32_t most_rank) {
  const int64_t least = least_rank > 2 ? least_rank : 2;
  const int64_t rank = c->stretch.is_plain ? least : draw(c, least, most_rank > 2 ? 3 : 2);
  const int64_t axis = c->stretch.way % 2 == 0 ? rank - 1 : draw(c, 0, rank - 2);
  return draw_long_shape(c, (uint32_t)rank, (uint32_t)axis);
}

shape draw_shape(test_case *c, uint32_t least_rank, uint32_t most_rank) {
  if (is_long(c) && c->stretch.way < ALONG_AND_ACROSS) {
    return draw_stretched(c, least_rank, most_rank);
  }
  shape s = {.rank = least_rank};
  if (c->style != STYLE_SCALAR) {
    const uint32_t wanted = is_large(c) && most_rank > 1 ? 2 : 1;
    s.rank = (uint32_t)draw(c, least_rank > wanted ? least_rank : wanted, most_rank);
  }
  const int64_t most = is_large(c) ? MOST_ELEMENTS : MOST_ELEMENTS / 50;
  int64_t count = 1;
  for (uint32_t axis = s.rank; axis-- > 0; count *= s.sizes[axis]) {
    s.sizes[axis] = draw_size(c);
    if (count * s.sizes[axis] > most) {
      s.sizes[axis] = draw(c, 1, most / count < 5 ? most / count : 5);
    }
  }
  if (c->style == STYLE_EMPTY) {
    s.sizes[draw(c, 0, s.rank - 1)] = 0;
  }
  return s;
}

shape draw_narrower(test_case *c, shape full) {
  if (c->stretch.is_plain) {
    return full;
  }
  const uint32_t dropped = one_in(c, 2) ? (uint32_t)draw(c, 0, full.rank) : 0;
  shape s = {.rank = full.rank - dropped};
  for (uint32_t axis = 0; axis < s.rank; axis++) {
    s.sizes[axis] = one_in(c, 3) ? 1 : full.sizes[axis + dropped];
  }
  return s;
}

int64_t spell_axis(test_case *c, int64_t axis, uint32_t rank) {
  return one_in(c, 2) ? axis - rank : axis;
}

uint32_t draw_axes(test_case *c, uint32_t rank, int64_t *out_axes) {
  for (uint32_t axis = 0; axis < rank; axis++) {
    const int64_t other = draw(c, 0, axis);
    out_axes[axis] = other == axis ? axis : out_axes[other];
    out_axes[other] = axis;
  }
  return rank > 0 ? (uint32_t)draw(c, 1, rank) : 0;
}

static int add_value(test_case *c, tn_dtype dtype, shape of) {
  c->values[c->value_count].array = array_create(dtype, of);
  return (int)c->value_count++;
}

int add_data(test_case *c, tn_dtype dtype, shape of, range values) {
  const int added = add_value(c, dtype, of);
  case_value *value = &c->values[added];
  const uint64_t start = c->random;
  for (int64_t i = 0, count = shape_count(&of); i < count; i++) {
    double x = values.low + (double)(draw_bits(c) >> 11) * 0x1p-53 * (values.high - values.low);
    x = values.step != 0 ? round(x / values.step) * values.step : x;
    x = is_float(dtype) || values.low <= 0 ? x : ceil(x);
    if (!is_float(dtype)) {
      x = round(is_signed(dtype) ? x : fabs(x));
    }
    array_set(&value->array, i, x);
  }
  if (is_long(c)) { // so that at another length it is otherwise the same case
    c->random = ~start * 0xd1342543de82ef95U;
  }
  if (c->strided) {
    const bool first = added == 0;
    value->layout = (layout)draw(c, first ? TRANSPOSED : DENSE, LAYOUTS - 1);
  }
  return added;
}

static void add_special(test_case *c, case_array *a, int64_t position) {
  const int64_t kind = draw(c, 0, 3);
  if (!is_float(a->dtype)) {
    if (c->specials & WITH_WIDE) {
      const uint32_t spare = is_signed(a->dtype) || !(c->specials & WITH_TOP_BIT) ? 2 : 0;
      const uint64_t wide = draw_bits(c) >> (64 + spare - TN_DTYPE_BITS(a->dtype)) | 1;
      array_set_bits(a, position, is_signed(a->dtype) && kind < 2 ? -wide : wide);
    }
  } else if (kind == 0 && c->specials & WITH_NAN) {
    array_set(a, position, NAN);
  } else if (kind == 1 && c->specials & WITH_INFINITY) {
    array_set(a, position, PICK(c, double, INFINITY, -INFINITY));
  } else if (c->specials & WITH_EXTREMES) {
    array_set(a, position, PICK(c, double, 0.0, -0.0, 1, -1, 1e-4, -1e-4, 20, -20, 200, -200));
  }
}

int add_input(test_case *c, shape of, range values) {
  const int added = add_data(c, c->dtype, of, values);
  const int64_t count = shape_count(&of);
  // Few where results mix many inputs, or NaN would hide everything else.
  const int64_t specials = c->specials & (WITH_EXTREMES | WITH_WIDE) ? count / 2 + 1 : 4;
  if (c->style == STYLE_SPECIAL && count > 0) {
    for (int64_t i = 0; i < specials; i++) {
      add_special(c, &c->values[added].array, draw(c, 0, count - 1));
    }
  }
  return added;
}

int add_weights(test_case *c, tn_dtype dtype, shape of, range values) {
  const int added = add_data(c, dtype, of, values);
  c->values[added].constant = !one_in(c, 3);
  return added;
}

static int add_parameter(test_case *c, tn_dtype dtype, shape of) {
  const int added = add_value(c, dtype, of);
  c->values[added].fixed = true;
  c->values[added].constant = !c->op || !one_in(c, 3);
  return added;
}

int add_scalar(test_case *c, tn_dtype dtype, double value) {
  const int added = add_parameter(c, dtype, SCALAR);
  array_set(&c->values[added].array, 0, value);
  return added;
}

int add_list(test_case *c, tn_dtype dtype, const int64_t *values, int64_t count) {
  const int added = add_parameter(c, dtype, SHAPE(count));
  for (int64_t i = 0; i < count; i++) {
    array_set(&c->values[added].array, i, (double)values[i]);
  }
  return added;
}

int add_node(test_case *c, const char *op, const int *inputs, uint32_t input_count) {
  case_node *node = &c->nodes[c->node_count++];
  while (input_count > 0 && inputs[input_count - 1] == ABSENT) {
    input_count--;
  }
  *node = (case_node){.op = op, .input_count = input_count, .first_output = (int)c->value_count};
  for (uint32_t i = 0; i < input_count; i++) {
    node->inputs[i] = inputs[i];
  }
  set_output_count(c, 1);
  return node->first_output;
}

void set_output_count(test_case *c, uint32_t count) {
  case_node *node = &c->nodes[c->node_count - 1];
  node->output_count = count;
  c->value_count = (uint32_t)node->first_output + count;
}

void set_attr(test_case *c, case_attr attr) {
  case_node *node = &c->nodes[c->node_count - 1];
  node->attrs[node->attr_count++] = attr;
}

void set_int(test_case *c, const char *name, int64_t value) {
  set_attr(c, (case_attr){.name = name, .type = TN_ATTR_INT, .ints = {value}});
}

void set_float(test_case *c, const char *name, double value) {
  set_attr(c, (case_attr){.name = name, .type = TN_ATTR_FLOAT, .f = (float)value});
}

void set_string(test_case *c, const char *name, const char *value) {
  set_attr(c, (case_attr){.name = name, .type = TN_ATTR_STRING, .s = value});
}

void set_ints(test_case *c, const char *name, const int64_t *values, int64_t count) {
  case_attr attr = {.name = name, .type = TN_ATTR_INTS, .count = count};
  memcpy(attr.ints, values, (size_t)count * sizeof *values);
  set_attr(c, attr);
}

void set_tensor(test_case *c, const char *name, int value) {
  c->values[value].constant = true;
  set_attr(c, (case_attr){.name = name, .type = TN_ATTR_TENSOR, .ints = {value}});
}

void maybe_flag(test_case *c, const char *name) {
  if (!one_in(c, 4)) {
    set_int(c, name, draw(c, 0, 1));
  }
}

void add_output(test_case *c, int value) {
  c->outputs[c->output_count++] = value;
}

void case_vary(test_case *c) {
  for (case_value *value = c->values; value < c->values + c->value_count; value++) {
    const size_t size = TN_DTYPE_SIZE(value->array.dtype);
    const size_t bytes = array_bytes(&value->array);
    if (value->array.data && !value->constant && !value->fixed && bytes > size) {
      uint64_t first = 0;
      memcpy(&first, value->array.data, size);
      memmove(value->array.data, value->array.data + size, bytes - size);
      memcpy(value->array.data + bytes - size, &first, size);
    }
  }
}

bool case_nudge_constant(test_case *c, uint32_t value) {
  const case_array *a = &c->values[value].array;
  if (!c->values[value].constant || c->values[value].fixed || array_bytes(a) == 0) {
    return false;
  }
  const size_t size = TN_DTYPE_SIZE(a->dtype);
  uint8_t *last = a->data + array_bytes(a) - size;
  for (const uint8_t *other = a->data; other < last; other += size) {
    if (memcmp(other, last, size) != 0) {
      memcpy(last, other, size);
      return true;
    }
  }
  return false;
}

static void describe_input(const test_case *c, int input, check_message *out) {
  static const char *const layouts[] = {"", "transposed ", "gapped ", "reversed ", "repeating "};
  if (input == ABSENT || !c->values[input].array.data) {
    message_add(out, input == ABSENT ? "-" : "%%%d", input);
    return;
  }
  const case_value *value = &c->values[input];
  message_add(out, "%s%s", value->constant ? "constant " : "", layouts[value->layout]);
  message_add_type(out, &value->array);
  if (!value->fixed) {
    return;
  }
  for (int64_t i = 0; i < shape_count(&value->array.shape) && i < MAX_LIST; i++) {
    message_add(out, i == 0 ? "=" : ",");
    message_add_element(out, &value->array, i);
  }
}

static void describe_attr(const case_attr *attr, check_message *out) {
  message_add(out, " %s=", attr->name);
  if (attr->type == TN_ATTR_INT) {
    message_add(out, "%lld", (long long)attr->ints[0]);
  } else if (attr->type == TN_ATTR_FLOAT) {
    message_add(out, "%g", attr->f);
  } else if (attr->type == TN_ATTR_INTS) {
    message_add_list(out, attr->ints, attr->count);
  } else if (attr->type == TN_ATTR_FLOATS) {
    for (int64_t i = 0; i < attr->count; i++) {
      message_add(out, "%s%g", i > 0 ? "," : "", attr->floats[i]);
    }
  } else {
    message_add(out, "%s", attr->s ? attr->s : "tensor");
  }
}

void case_describe(const test_case *c, check_message *out) {
  for (const case_node *node = c->nodes; node < c->nodes + c->node_count; node++) {
    if (c->node_count > 1) {
      message_add(out, "%s%%%d = ", node > c->nodes ? "; " : "", node->first_output);
    }
    message_add(out, "%s(", node->op);
    for (uint32_t i = 0; i < node->input_count; i++) {
      message_add(out, "%s", i > 0 ? ", " : "");
      describe_input(c, node->inputs[i], out);
    }
    message_add(out, ")");
    for (uint32_t i = 0; i < node->attr_count; i++) {
      describe_attr(&node->attrs[i], out);
    }
  }
}

void case_free(test_case *c) {
  for (uint32_t i = 0; i < c->value_count; i++) {
    array_free(&c->values[i].array);
  }
  free(c);
}
