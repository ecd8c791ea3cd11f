// Copies between strided views on a device.
#include "layout.h"
#include "replay.h"

static gpu_address lowest_address(const tn_view *view) {
  return (gpu_address){view->handle, view->offset - gpu_first(view) * TN_DTYPE_SIZE(view->dtype)};
}

tn_status gpu_copy(const tn_backend_call *call, const tn_view *target, const tn_view *source) {
  gpu_device *device = call->backend_state;
  gpu_map_params params = {.element_size = TN_DTYPE_SIZE(target->dtype)};
  if (params.element_size > 8 || (params.element_size & (params.element_size - 1))) {
    return tn_decline(call, "elements of %u bytes", params.element_size);
  }
  TN_TRY(gpu_check_reach(device, target));
  TN_TRY(gpu_check_reach(device, source));
  const gpu_axes axes = gpu_axes_of(target, source, target, NULL);
  TN_TRY(gpu_walk_from(device, &axes, &params.walk));
  gpu_kernel *kernel = device->copy_kernel;
  if (!kernel) {
    TN_TRY(gpu_kernel_get(device, "movement", "any", "copy", &kernel));
    device->copy_kernel = kernel;
  }
  const uint32_t bits = tn_min(gpu_kernel_group_bits(kernel), gpu_bits(target->count));
  const gpu_launch launch = {.group_size = 1U << bits,
                             .groups = gpu_groups(target->count, bits),
                             .params = &params,
                             .params_size = sizeof params,
                             .pointers = {lowest_address(source), lowest_address(target)},
                             .pointer_count = 2};
  return gpu_queue(device, call->stream, kernel, &launch);
}
