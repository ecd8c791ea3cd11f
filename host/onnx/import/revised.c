// The adapters for ops whose attributes or defaults an opset has changed, and for two that are
// only another op's older or looser form.
#include "files/notes.h"
#include "files/types.h"
#include "import/passes.h"

tn_status adapt_cast_like(model *m, model_node *node) {
  if (node->input_count == 2 && node->inputs[1]->dtype && !node_attr(node, "to", TN_ATTR_INT)) {
    node_set_attr(m, node, (tn_attr)TN_INT_ATTR("to", type_to_onnx(node->inputs[1]->dtype)));
    node->op = "Cast";
    node->input_count = 1;
  }
  return TN_OK;
}

// Unless a plugin has an op of the old name.
tn_status adapt_scatter(model *m, model_node *node) {
  if (!map_get(&m->schemas, node->op)) {
    node->op = "ScatterElements";
  }
  return TN_OK;
}

// The axis was an attribute, and by default the second.
tn_status adapt_dft(model *m, model_node *node) {
  const tn_attr given = node_take_attr(node, "axis", TN_ATTR_INT);
  const int64_t axis = given.type ? given.i : 1;
  node_set_input(m, node, 2, model_scalar(m, TN_INT64, &axis));
  return TN_OK;
}

// The modes were "bilinear" and "bicubic".
tn_status adapt_grid_sample(model *m, model_node *node) {
  const tn_attr *mode = node_attr(node, "mode", TN_ATTR_STRING);
  if (mode && strncmp(mode->s, "bi", 2) == 0) {
    node_set_attr(m, node, (tn_attr)TN_STRING_ATTR("mode", mode->s + 2));
  }
  return TN_OK;
}

// The scale and the bias were for each group, and not for each channel.
tn_status adapt_group_norm(model *m, model_node *node) {
  model_value *channels = model_shape(m, node, node->inputs[0], 1, 2);
  model_value *in_group =
      model_add(m, node, "Div", OF(channels, model_ints(m, INTS(node_int(node, "num_groups", 1)))));
  for (uint32_t i = 1; i < node->input_count; i++) {
    model_value *column =
        model_add(m, node, "Unsqueeze", OF(node->inputs[i], model_ints(m, INTS(1))));
    model_value *repeated = model_add(m, node, "Expand", OF(column, in_group));
    node->inputs[i] = model_add(m, node, "Reshape", OF(repeated, channels));
  }
  return TN_OK;
}

tn_status adapt_hamming(model *m, model_node *node) {
  node_set_attr(m, node, (tn_attr)TN_FLOAT_ATTR("alpha", OLD_HAMMING_ALPHA));
  node_set_attr(m, node, (tn_attr)TN_FLOAT_ATTR("beta", OLD_HAMMING_BETA));
  return TN_OK;
}

tn_status adapt_roi_align(model *m, model_node *node) {
  node_set_attr(m, node,
                (tn_attr)TN_STRING_ATTR("coordinate_transformation_mode", "output_half_pixel"));
  return TN_OK;
}
