// Gives a running kernel its device's memory and queue, and catches one that takes it for a CPU.
#include "call/native.h"

#include <sized.h>

// Host memory that stands in for a view, so that a mistaken kernel can run to its end.
struct decoy {
  struct decoy *next;
  const tn_view *view;
  char *first_element;
};

static tn_status execution_on_device(const tn_call *call, struct execution **out_execution) {
  const struct frame *frame = call->frame;
  *out_execution = frame->phase == PHASE_RUN ? frame->execution : NULL;
  return *out_execution && (*out_execution)->stream
             ? TN_OK
             : fail(TN_WRONG_STATE,
                    "only the run function of a kernel on a device has native objects");
}

static tn_backend_call device_call(const struct execution *execution) {
  return instance_call(execution->binding->kernel.instance->root, execution->stream->handle);
}

tn_status host_get_native_memory(const tn_call *call, const tn_view *view, tn_memory *out_memory) {
  REQUIRE(call && out_memory && sized_is_plausible(out_memory));
  struct execution *execution = NULL;
  TN_TRY(execution_on_device(call, &execution));
  const struct space *space = execution->binding->space;
  void *handle = view ? view->handle : call->scratch;
  if (!space->device->export_memory) {
    return fail(TN_UNSUPPORTED, "%s does not share its memory: it has no export_memory",
                space->name);
  }
  if (!handle) {
    return invalid("that memory is not on %s: it is absent, or a value that is read on the host",
                   space->name);
  }
  tn_memory memory = {.size = sizeof memory,
                      .layout = !view || is_dense(view) ? TN_LAYOUT_DENSE : TN_LAYOUT_PITCHED,
                      .offset = view ? view->offset : 0};
  const tn_backend_call backend = device_call(execution);
  TN_TRY(plugin_status(space->device->export_memory(&backend, handle, &memory)));
  (void)sized_write(out_memory, &memory);
  return TN_OK;
}

tn_status host_get_native_queue(const tn_call *call, tn_native *out_queue) {
  REQUIRE(call && out_queue && sized_is_plausible(out_queue));
  struct execution *execution = NULL;
  TN_TRY(execution_on_device(call, &execution));
  const struct space *space = execution->binding->space;
  if (!space->device->export_queue) {
    return fail(TN_UNSUPPORTED, "%s does not share its queues: it has no export_queue",
                space->name);
  }
  tn_native queue = {.size = sizeof queue};
  const tn_backend_call backend = device_call(execution);
  TN_TRY(plugin_status(space->device->export_queue(&backend, &queue)));
  (void)sized_write(out_queue, &queue);
  return TN_OK;
}

static struct decoy *new_decoy(const tn_platform *platform, const tn_view *view) {
  struct layout layout;
  int64_t dims[2 * TN_MAX_RANK];
  if (layout_init(&layout, dims, view->dtype, view->rank, view->shape, view->strides) != TN_OK) {
    return NULL;
  }
  struct decoy *decoy = memory_new(platform, 1, CACHE_LINE + (size_t)(layout.high - layout.low));
  if (decoy) {
    decoy->view = view;
    decoy->first_element = (char *)decoy + CACHE_LINE - layout.low;
  }
  return decoy;
}

void *host_report_host_access(const tn_call *call, const tn_view *view) {
  const struct frame *frame = call ? call->frame : NULL;
  struct execution *execution = frame && frame->phase == PHASE_RUN ? frame->execution : NULL;
  if (!execution || !view) {
    return NULL;
  }
  atomic_store(&execution->used_host_memory, true);
  struct decoy *decoy = atomic_load(&execution->decoys);
  while (decoy && decoy->view != view) {
    decoy = decoy->next;
  }
  if (decoy) {
    return decoy->first_element;
  }
  decoy = new_decoy(&execution->context->runtime->platform, view);
  if (!decoy) {
    return NULL;
  }
  decoy->next = atomic_load(&execution->decoys);
  while (!atomic_compare_exchange_weak(&execution->decoys, &decoy->next, decoy)) {
  }
  return decoy->first_element;
}

tn_status host_access_status(struct execution *execution, tn_status status) {
  if (LIKELY(!load_relaxed(&execution->used_host_memory))) {
    return status;
  }
  for (struct decoy *decoy = atomic_load(&execution->decoys), *next = NULL; decoy; decoy = next) {
    next = decoy->next;
    DELETE(execution->context->runtime, decoy);
  }
  return fail(
      TN_BAD_PLUGIN,
      "the kernel is written for host memory, but its tensors are on %s; register it on a CPU "
      "backend, or queue its work with get_native_memory and get_native_queue",
      space_name(execution->binding->space));
}
