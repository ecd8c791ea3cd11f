// Makes constants of the inputs that hold sizes.
#include "graph/sizes.h"

#include "call/context.h"

#include <tenon/tensor.h>

enum { MOST_SIZES = 64 };

static tn_status freeze_copy(tn_context *context, tn_tensor *given, tn_tensor **out_copy) {
  const tn_view *view = &given->layout.view;
  TN_TRY(tensor_new_from(context->workspace.pool, view->dtype, view->rank, view->shape, NULL,
                         (struct origin){0}, out_copy));
  TN_TRY(tensor_read(&context->workspace, given, (*out_copy)->layout.view.data, dense_bytes(view)));
  return tensor_freeze(*out_copy);
}

tn_status sizes_take(tn_context *context, const tn_graph *graph, tn_tensor *const *inputs,
                     struct sizes *out_sizes) {
  const size_t count = graph->inputs.count;
  struct storage *memory = pool_memory(context->workspace.pool, count * (sizeof *inputs + 1));
  *out_sizes = (struct sizes){0};
  if (!memory) {
    return TN_OUT_OF_MEMORY;
  }
  tn_tensor **own = memcpy(memory->host, inputs, count * sizeof *inputs);
  *out_sizes = (struct sizes){own, memset(own + count, 0, count), count, memory};
  for (size_t i = 0; i < count; i++) {
    if ((graph->inputs.items[i].port.flags & TN_GRAPH_PORT_SIZES) && inputs[i] &&
        inputs[i]->layout.view.count <= MOST_SIZES) {
      own[i] = NULL;
      out_sizes->is_copy[i] = true;
      TN_TRY(freeze_copy(context, inputs[i], &own[i]));
    }
  }
  return TN_OK;
}

void sizes_release(const struct sizes *sizes) {
  for (size_t i = 0; i < sizes->count; i++) {
    tensor_release(sizes->is_copy[i] ? sizes->inputs[i] : NULL);
  }
  if (sizes->memory) {
    storage_release(sizes->memory);
  }
}
