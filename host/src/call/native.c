// Gives a running kernel its device's memory and queue, and catches one that takes it for a CPU.
#include "call/native.h"

#include <sized.h>

// Zeroed host memory that stands in for the device's, so that a mistaken kernel can run to its end.
// A run has one for each view that it asked for, whichever of its threads asked.
struct decoy {
  struct decoy *next;
  const tn_view *view; // null for the scratch memory
  char *first_element;
};

// Null unless this is the `run` of a kernel on a device.
static struct execution *running_on_device(const tn_call *call) {
  const struct frame *frame = call ? call->frame : NULL;
  struct execution *execution = frame && frame->phase == PHASE_RUN ? frame->execution : NULL;
  return execution && execution->stream ? execution : NULL;
}

static tn_status host_access_failure(const struct execution *execution) {
  return fail(
      TN_BAD_PLUGIN,
      "the kernel is written for host memory, but its tensors are on %s; register it on a CPU "
      "backend, or queue its work with get_native_memory and get_native_queue",
      space_name(execution->binding->space));
}

// A run that has been lent decoys is refused: its scratch memory is no longer the device's.
static tn_status execution_on_device(const tn_call *call, struct execution **out_execution) {
  *out_execution = running_on_device(call);
  if (!*out_execution) {
    return fail(TN_WRONG_STATE, "only the run function of a kernel on a device has native objects");
  }
  return atomic_load(&(*out_execution)->used_host_memory) ? host_access_failure(*out_execution)
                                                          : TN_OK;
}

static tn_backend_call device_call(const struct execution *execution) {
  return instance_call(execution->binding->kernel.instance->root, execution->stream->handle);
}

// From the first element to the end of the storage.
static uint64_t bytes_from(const tn_view *view) {
  return view->tensor ? view->tensor->storage->bytes - (uint64_t)view->tensor->offset : 0;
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
  memory.bytes = memory.offset + (view ? bytes_from(view) : call->scratch_size);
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

static struct decoy *new_decoy(const struct execution *execution, const tn_view *view) {
  struct layout layout = {.high = (int64_t)execution->binding->kernel.frame.call.scratch_size};
  int64_t dims[2 * TN_MAX_RANK];
  if (view &&
      layout_init(&layout, dims, view->dtype, view->rank, view->shape, view->strides) != TN_OK) {
    return NULL;
  }
  const size_t bytes = CACHE_LINE + (size_t)(layout.high - layout.low);
  struct decoy *decoy = memory_aligned(&execution->context->runtime->platform, bytes);
  if (decoy) {
    memset(decoy, 0, bytes);
    decoy->view = view;
    decoy->first_element = (char *)decoy + CACHE_LINE - layout.low;
  }
  return decoy;
}

static void *lend_decoy(struct execution *execution, const tn_view *view) {
  assert(is_locked(&execution->binding->space->lock));
  for (const struct decoy *decoy = execution->decoys; decoy; decoy = decoy->next) {
    if (decoy->view == view) {
      return decoy->first_element;
    }
  }
  struct decoy *made = new_decoy(execution, view);
  if (!made) {
    return NULL;
  }
  made->next = execution->decoys;
  execution->decoys = made;
  return made->first_element;
}

void *host_report_host_access(const tn_call *call, const tn_view *view) {
  struct execution *execution = running_on_device(call);
  if (!execution || !view) {
    return NULL;
  }
  struct frame *frame = call->frame;
  lock(&execution->binding->space->lock);
  // The kernel will also take its scratch memory's handle for an address, and write over the
  // device's own records.
  if (!atomic_exchange(&execution->used_host_memory, true) && frame->call.scratch) {
    frame->call.scratch = lend_decoy(execution, NULL);
  }
  void *first_element = lend_decoy(execution, view);
  unlock(&execution->binding->space->lock);
  return first_element;
}

tn_status host_access_status(struct execution *execution, tn_status status) {
  if (LIKELY(!load_relaxed(&execution->used_host_memory))) {
    return status;
  }
  for (struct decoy *decoy = execution->decoys, *next = NULL; decoy; decoy = next) {
    next = decoy->next;
    DELETE(execution->context->runtime, decoy);
  }
  return host_access_failure(execution);
}
