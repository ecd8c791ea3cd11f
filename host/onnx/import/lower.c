// Writes with standard ops a few others that PyTorch's exporters put into everyday models.
//
// A node that is left alone here needs a plugin that defines its op.
#include "files/types.h"
#include "import/passes.h"

tn_status lower_cast_like(model *m, model_node *node) {
  if (node->input_count == 2 && node->inputs[1]->dtype && !node_attr(node, "to", TN_ATTR_INT)) {
    node_set_attr(m, node, (tn_attr)TN_INT_ATTR("to", type_to_onnx(node->inputs[1]->dtype)));
    node->op = "Cast";
    node->input_count = 1;
  }
  return TN_OK;
}

// The row-major strides of a shape: row i of the triangle has the sizes after i, and else ones.
static model_value *strides_of(model *m, const model_node *node, model_value *shape,
                               model_value *length) {
  model_value *one = model_scalar(m, TN_INT64, &(int64_t){1});
  model_value *square = with_attr(m, model_add(m, node, "Concat", OF(length, length)),
                                  (tn_attr)TN_INT_ATTR("axis", 0));
  model_value *less_one = model_add(m, node, "Sub", OF(shape, one));
  model_value *rows = model_add(m, node, "Expand", OF(less_one, square));
  model_value *above = model_add(m, node, "Trilu", OF(rows, one));
  model_value *triangle = model_add(m, node, "Add", OF(above, one));
  return with_attr(m, model_add(m, node, "ReduceProd", OF(triangle, model_ints(m, INTS(1)))),
                   (tn_attr)TN_INT_ATTR("keepdims", 0));
}

// One position for each tuple of indices. A tuple that is out of range gets one that is, too.
static model_value *positions_of(model *m, const model_node *node, model_value *indices,
                                 model_value *sizes, model_value *strides, model_value *total) {
  model_value *zero = model_scalar(m, TN_INT64, &(int64_t){0});
  model_value *is_negative = model_add(m, node, "Less", OF(indices, zero));
  model_value *from_end = model_add(m, node, "Add", OF(indices, sizes));
  model_value *index = model_add(m, node, "Where", OF(is_negative, from_end, indices));
  model_value *not_below = model_add(m, node, "GreaterOrEqual", OF(index, zero));
  model_value *not_above = model_add(m, node, "Less", OF(index, sizes));
  model_value *fits = model_add(m, node, "And", OF(not_below, not_above));
  model_value *offsets = model_add(m, node, "Mul", OF(index, strides));
  model_value *terms = model_add(m, node, "Where", OF(fits, offsets, total));
  return with_attr(m, model_add(m, node, "ReduceSum", OF(terms, model_ints(m, INTS(-1)))),
                   (tn_attr)TN_INT_ATTR("keepdims", 0));
}

// Joins the indexed axes into one, and gathers along that. Transformers' attention masks use it.
tn_status lower_gather_nd(model *m, model_node *node) {
  const uint32_t known_attrs = node_int(node, "batch_dims", -1) == 0 ? 1 : 0;
  if (node->input_count != 2 || node->attr_count != known_attrs) {
    return TN_OK;
  }
  model_value *data = node->inputs[0];
  model_value *indices = node->inputs[1];
  if (indices->dtype == TN_INT32 || !indices->dtype) {
    indices = with_attr(m, model_add(m, node, "Cast", OF(indices)),
                        (tn_attr)TN_INT_ATTR("to", type_to_onnx(TN_INT64)));
  }
  model_value *depth =
      with_attr(m, model_add(m, node, "Shape", OF(indices)), (tn_attr)TN_INT_ATTR("start", -1));
  model_value *shape = model_add(m, node, "Shape", OF(data));
  model_value *sizes = model_add(m, node, "Slice", OF(shape, model_ints(m, INTS(0)), depth));
  model_value *rest = model_add(m, node, "Slice", OF(shape, depth, model_ints(m, INTS(INT64_MAX))));
  model_value *total = model_add(m, node, "ReduceProd", OF(sizes));
  model_value *joined_shape =
      with_attr(m, model_add(m, node, "Concat", OF(total, rest)), (tn_attr)TN_INT_ATTR("axis", 0));
  model_value *joined = with_attr(m, model_add(m, node, "Reshape", OF(data, joined_shape)),
                                  (tn_attr)TN_INT_ATTR("allowzero", 1));
  model_value *strides = strides_of(m, node, sizes, depth);
  model_value *positions = positions_of(m, node, indices, sizes, strides, total);
  model_replace(m, node, "Gather", OF(joined, positions));
  return TN_OK;
}
