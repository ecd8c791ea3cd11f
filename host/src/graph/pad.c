// Pads inputs in front, so that one plan serves all their lengths.
#include "graph/pad.h"

#include "graph/plan.h"

static tn_status read_first(tn_context *context, tn_tensor *preset, void *out_element) {
  struct layout layout;
  tn_tensor *first = NULL;
  const tn_dtype dtype = preset->layout.view.dtype;
  TN_TRY(layout_init(&layout, (int64_t[2]){0}, dtype, 0, NULL, NULL));
  TN_TRY(tensor_new_view(context->workspace.pool, preset, &layout, 0, &first));
  const tn_status status =
      tensor_read(&context->workspace, first, out_element, TN_DTYPE_SIZE(dtype));
  tensor_release(first);
  return status;
}

// The rows are read into the front of the result, and moved to their places from the last one on.
static tn_status fill(tn_context *context, tn_tensor *preset, tn_tensor *given,
                      const tn_view *result) {
  const size_t width = TN_DTYPE_SIZE(result->dtype);
  const size_t row_bytes = (size_t)result->shape[result->rank - 1] * width;
  const size_t given_bytes = (size_t)given->layout.view.shape[result->rank - 1] * width;
  const size_t rows = (size_t)result->count * width / row_bytes;
  char *data = result->data;
  TN_TRY(tensor_read(&context->workspace, given, data, rows * given_bytes));
  for (size_t row = rows; row-- > 0;) {
    memmove(data + (row + 1) * row_bytes - given_bytes, data + row * given_bytes, given_bytes);
  }
  if (rows > 0) {
    TN_TRY(read_first(context, preset, data));
  }
  for (size_t row = 0; row < rows; row++) {
    for (size_t at = 0; at < row_bytes - given_bytes; at += width) {
      memmove(data + row * row_bytes + at, data, width);
    }
  }
  return TN_OK;
}

static tn_status pad(tn_context *context, const tn_graph_port *port, tn_tensor **input) {
  tn_tensor *given = *input;
  const tn_view *view = &given->layout.view;
  const tn_view *preset = &port->preset->layout.view;
  const uint32_t last = preset->rank - 1;
  if (view->dtype != preset->dtype || view->rank != preset->rank ||
      view->shape[last] == preset->shape[last]) {
    return TN_OK;
  }
  if (view->shape[last] > preset->shape[last]) {
    return invalid("input '%s' is %lld long, but there is room for %lld", port->name,
                   (long long)view->shape[last], (long long)preset->shape[last]);
  }
  int64_t shape[TN_MAX_RANK];
  memcpy(shape, view->shape, view->rank * sizeof *shape);
  shape[last] = preset->shape[last];
  TN_TRY(require_tensor_of(context->runtime, given));
  TN_TRY(tensor_new_from(context->workspace.pool, view->dtype, view->rank, shape, NULL,
                         (struct origin){0}, input));
  return fill(context, port->preset, given, &(*input)->layout.view);
}

tn_status pad_inputs(tn_context *context, const tn_graph *graph, tn_tensor *const *inputs,
                     uint32_t count, struct padded *out_padded) {
  *out_padded = (struct padded){inputs, (tn_tensor **)inputs, count, NULL};
  if (!graph->pads_inputs || !inputs || count != graph->inputs.count ||
      graph->runtime != context->runtime) {
    return TN_OK;
  }
  out_padded->memory = pool_memory(context->workspace.pool, count * sizeof(tn_tensor *));
  if (!out_padded->memory) {
    return TN_OUT_OF_MEMORY;
  }
  out_padded->inputs = memcpy(out_padded->memory->host, inputs, count * sizeof(tn_tensor *));
  for (uint32_t i = 0; i < count; i++) {
    const struct graph_port *input = &graph->inputs.items[i];
    if (inputs[i] && (input->port.flags & TN_GRAPH_PORT_PADDED)) {
      TN_TRY(pad(context, &input->port, &out_padded->inputs[i]));
    }
  }
  return TN_OK;
}

void padded_release(const struct padded *padded) {
  if (!padded->memory) {
    return;
  }
  for (uint32_t i = 0; i < padded->count; i++) {
    tensor_release(padded->inputs[i] != padded->given[i] ? padded->inputs[i] : NULL);
  }
  storage_release(padded->memory);
}
