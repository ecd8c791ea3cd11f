// Concat and Pad. Where it can, what makes an input writes it straight into its part of the result.
#include "program/compiler.h"

#include "library/weighted.h"

#include <math.h>

static uint32_t concat_axis(const dnn_value *concat) {
  return tn_axis(tn_attr_int(concat->node, "axis"), concat->view->rank);
}

void dnn_group_concat(dnn_compiler *compiler, dnn_value *concat) {
  dnn_value *user = dnn_free_sole_user(compiler, concat->node->outputs[0]);
  if (user && tn_node_is(user->node, "QuantizeLinear") &&
      dnn_has_fixed_scale(compiler->graph.view, user->node)) {
    concat->is_grouped = user->is_grouped = 1;
    concat->is_stored = 0;
    concat->group = user->group;
    user->first = (uint32_t)(concat - compiler->values);
  }
}

static void house(const dnn_compiler *compiler, int32_t input, const dnn_tensor *part) {
  dnn_value *value = dnn_value_of(compiler, input);
  if (value && !value->has_home && value->role != DNN_ROLE_DEQUANTIZE) {
    value->tensor = *part;
    value->has_home = 1;
  }
}

// In a densely connected block, each Concat is the first part of the next. Its inputs then have
// their homes side by side already.
static void find_among_homes(const dnn_compiler *compiler, dnn_value *concat) {
  const tn_node *node = concat->node;
  const uint32_t axis = concat_axis(concat);
  dnn_tensor whole = {0};
  for (uint32_t slot = 0; slot < node->input_count; slot++) {
    const dnn_value *input = dnn_value_of(compiler, node->inputs[slot]);
    if (!input || !input->has_home) {
      return;
    }
    whole = slot == 0 ? dnn_slice(input->tensor, axis, 0, 0) : whole;
    const dnn_tensor next = dnn_slice(whole, axis, whole.shape[axis], input->view->shape[axis]);
    if (!dnn_same_tensor(&next, &input->tensor)) {
      return;
    }
    whole.shape[axis] += next.shape[axis];
  }
  concat->tensor = whole;
  concat->has_home = 1;
}

static dnn_tensor interior(dnn_tensor whole, const dnn_pads *pads, uint32_t first_axis) {
  for (uint32_t axis = first_axis; axis < whole.rank; axis++) {
    whole = dnn_slice(whole, axis, pads->before[axis],
                      whole.shape[axis] - pads->before[axis] - pads->after[axis]);
  }
  return whole;
}

void dnn_house_inputs(dnn_compiler *compiler, dnn_value *value) {
  const tn_node *node = value->node;
  if (value->role == DNN_ROLE_PAD) {
    dnn_pads pads;
    dnn_read_pads(compiler->graph.view, node, &pads);
    const dnn_tensor part = interior(dnn_home_of(compiler, value), &pads, 0);
    house(compiler, node->inputs[0], &part);
    return;
  }
  if (!value->has_home) {
    find_among_homes(compiler, value);
  }
  const dnn_tensor whole = dnn_home_of(compiler, value);
  const uint32_t axis = concat_axis(value);
  int64_t first = 0;
  for (uint32_t slot = 0; slot < node->input_count; slot++) {
    const int64_t size = tn_value_view(compiler->graph.view, node->inputs[slot])->shape[axis];
    const dnn_tensor part = dnn_slice(whole, axis, first, size);
    house(compiler, node->inputs[slot], &part);
    first += size;
  }
}

tn_status dnn_emit_concat(dnn_compiler *compiler, dnn_value *last) {
  const dnn_value *concat = &compiler->values[last->first];
  const dnn_tensor whole = dnn_home_of(compiler, last);
  const uint32_t axis = concat_axis(concat);
  const dnn_activation quantization =
      concat == last ? (dnn_activation){0} : dnn_quantization_of(compiler->graph.view, last->node);
  int64_t first = 0;
  for (uint32_t slot = 0; slot < concat->node->input_count; slot++) {
    const dnn_tensor input = dnn_read(compiler, concat->node->inputs[slot]);
    const dnn_tensor part = dnn_slice(whole, axis, first, input.shape[axis]);
    if (!dnn_same_tensor(&part, &input)) {
      TN_TRY(dnn_emit_copy(compiler, &part, &input, concat == last ? NULL : &quantization));
    }
    first += input.shape[axis];
  }
  return TN_OK;
}

// What `count` places before or after the `size` places from `first` on repeat.
static dnn_tensor repeated(const tn_node *pad, dnn_tensor y, uint32_t axis, int64_t first,
                           int64_t size, int64_t count, int is_after) {
  if (tn_attr_is(pad, "mode", "edge")) {
    return dnn_slice(y, axis, is_after ? first + size - 1 : first, 1);
  }
  if (tn_attr_is(pad, "mode", "wrap")) {
    return dnn_slice(y, axis, is_after ? first : first + size - count, count);
  }
  y = dnn_slice(y, axis, is_after ? first + size - 2 : first + count, count);
  y.strides[axis] = -y.strides[axis];
  return y;
}

// Axis by axis, so that a corner repeats a border that is there by then. `pad` is a node whose mode
// is not "constant", or else `fill` is given.
static tn_status emit_borders(dnn_compiler *compiler, const dnn_tensor *y, const dnn_pads *pads,
                              const tn_node *pad, const dnn_tensor *fill) {
  for (uint32_t axis = 0; axis < y->rank; axis++) {
    const dnn_tensor done = interior(*y, pads, axis + 1);
    const int64_t first = pads->before[axis];
    const int64_t size = y->shape[axis] - first - pads->after[axis];
    for (int is_after = 0; is_after < 2; is_after++) {
      const int64_t count = is_after ? pads->after[axis] : first;
      const dnn_tensor border = dnn_slice(done, axis, is_after ? first + size : 0, count);
      const dnn_tensor source =
          fill ? *fill : repeated(pad, done, axis, first, size, count, is_after);
      TN_TRY(dnn_emit_copy(compiler, &border, &source, NULL));
    }
  }
  return TN_OK;
}

static tn_status emit_interior(dnn_compiler *compiler, const dnn_tensor *y, const dnn_tensor *x,
                               const dnn_pads *pads) {
  const dnn_tensor part = interior(*y, pads, 0);
  return dnn_same_tensor(&part, x) ? (tn_status)TN_OK : dnn_emit_copy(compiler, &part, x, NULL);
}

tn_status dnn_emit_padding(dnn_compiler *compiler, const dnn_tensor *y, const dnn_tensor *x,
                           const dnn_pads *pads, const dnn_tensor *fill) {
  TN_TRY(emit_interior(compiler, y, x, pads));
  return emit_borders(compiler, y, pads, NULL, fill);
}

tn_status dnn_emit_pad(dnn_compiler *compiler, dnn_value *pad) {
  static const float zero = 0;
  const tn_node *node = pad->node;
  const dnn_tensor y = dnn_home_of(compiler, pad);
  const dnn_tensor x = dnn_read(compiler, node->inputs[0]);
  dnn_pads pads;
  dnn_read_pads(compiler->graph.view, node, &pads);
  if (!tn_attr_is(node, "mode", "constant")) {
    TN_TRY(emit_interior(compiler, &y, &x, &pads));
    return emit_borders(compiler, &y, &pads, node, NULL);
  }
  const dnn_tensor fill = tn_node_input(node, 2) >= 0
                              ? dnn_read(compiler, node->inputs[2])
                              : (dnn_tensor){.place = dnn_owned(&zero), .encoding = DNN_FLOATS};
  return dnn_emit_padding(compiler, &y, &x, &pads, &fill);
}

// Whether it pads with what the reader's own pads stand for.
static int fills_alike(const dnn_compiler *compiler, const tn_node *pad, const tn_node *reader,
                       const tn_window *window) {
  const tn_view *fill = dnn_input_view(compiler->call, tn_node_input(pad, 2));
  if (!tn_attr_is(pad, "mode", "constant") ||
      !dnn_is_floats(compiler->graph.view, pad->outputs[0]) ||
      (tn_node_input(pad, 2) >= 0 && !(fill && (fill->flags & TN_VIEW_CONSTANT)))) {
    return 0;
  }
  int counts_pads = 1;
  for (uint32_t axis = 0; axis < window->rank; axis++) {
    counts_pads &= !tn_node_is(reader, "AveragePool") || tn_attr_int(reader, "count_include_pad") ||
                   window->pad_begin[axis] + window->pad_end[axis] == 0;
  }
  return counts_pads && dnn_number_at(fill, 0) == (tn_node_is(reader, "MaxPool") ? -INFINITY : 0);
}

tn_status dnn_absorb_pad(dnn_compiler *compiler, const dnn_value *reader, int32_t *out_input,
                         tn_window *out_window) {
  const int32_t input = *out_input = reader->node->inputs[0];
  dnn_value *pad = dnn_value_of(compiler, input);
  TN_TRY(dnn_node_window(&compiler->graph, reader->node, out_window));
  if (!pad || pad->role != DNN_ROLE_PAD || tn_value_sole_user(compiler->graph.view, input) < 0 ||
      !fills_alike(compiler, pad->node, reader->node, out_window)) {
    return TN_OK;
  }
  dnn_pads pads;
  dnn_read_pads(compiler->graph.view, pad->node, &pads);
  tn_window window = *out_window;
  for (uint32_t axis = 0; axis < window.rank; axis++) {
    window.input[axis] -= pads.before[2 + axis] + pads.after[2 + axis];
    window.pad_begin[axis] += pads.before[2 + axis];
    window.pad_end[axis] += pads.after[2 + axis];
  }
  if (pads.before[0] + pads.after[0] + pads.before[1] + pads.after[1] == 0 &&
      !dnn_window_can_miss(&window) && !dnn_window_is_vast(&window)) {
    *out_input = pad->node->inputs[0];
    *out_window = window;
    pad->is_grouped = 1;
    pad->is_stored = 0;
  }
  return TN_OK;
}
