// The steps of MaxPool and AveragePool.
#include "compute/pool.h"
#include "program/compiler.h"

static tn_status run_pool(const tn_call *call, const void *state, void *const *data) {
  dnn_pool_run(call, state, data[0], data[1]);
  return TN_OK;
}

tn_status dnn_emit_pool(dnn_compiler *compiler, dnn_value *pool) {
  const tn_node *node = pool->node;
  int32_t input = -1;
  tn_window window;
  TN_TRY(dnn_absorb_pad(compiler, pool, &input, &window));
  dnn_tensor x = dnn_read(compiler, input);
  dnn_pool how = {.kind = DNN_POOL_MAX,
                  .window = dnn_as_image(&window, 0),
                  .images = x.shape[0],
                  .channels = x.shape[1]};
  if (tn_node_is(node, "AveragePool")) {
    const int counts_pads = tn_attr_int(node, "count_include_pad") || input != node->inputs[0];
    how.kind = counts_pads ? DNN_POOL_AVERAGE_WITH_PADS : DNN_POOL_AVERAGE;
  }
  // The largest byte stands for the largest value, so a quantised image stays one.
  how.has_bytes = how.kind == DNN_POOL_MAX && dnn_format_size(x.encoding.format) == 1;
  dnn_form form = {{how.has_bytes ? DNN_UINT8 : DNN_FLOAT32, 0, 1}, 1, 0};
  TN_TRY(dnn_as_pixels(compiler, form, &x));
  form.encoding = x.encoding;
  const dnn_tensor y = dnn_pixel_target(compiler, pool, form);
  how.x_stride = dnn_pixel_stride(&x, 1);
  how.y_stride = dnn_pixel_stride(&y, 1);
  dnn_step *step = NULL;
  TN_TRY(dnn_add_step(compiler, run_pool, sizeof how, (dnn_place[]){y.place, x.place}, 2, &step));
  memcpy(step->state, &how, sizeof how);
  dnn_add_name(compiler, dnn_own_name(compiler->call, "pool"));
  return dnn_deliver(compiler, pool, &y);
}
