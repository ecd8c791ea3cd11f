// The modules, which are built on first use, and their kernels.
#ifndef GPU_PROGRAMS_H
#define GPU_PROGRAMS_H

#include "gpu.h"

typedef struct gpu_kernel gpu_kernel;

// `variant` is "f32", "f16", "f64" or "any". Null if there is no such module.
const gpu_module *gpu_module_for(const gpu_device *device, const char *source, const char *variant);
// The kernel lives as long as the device; the names must be static. It declines one that the device
// has no room for.
tn_status gpu_kernel_get(gpu_device *device, const char *source, const char *variant,
                         const char *name, gpu_kernel **out_kernel);
// The logarithm of its largest work-group. Its registers may allow less than the device does.
uint32_t gpu_kernel_group_bits(const gpu_kernel *kernel);
// These two take the driver's objects in place of handles. Plans use gpu_queue, from replay.h.
tn_status gpu_kernel_launch(gpu_device *device, void *stream, gpu_kernel *kernel,
                            const gpu_launch *launch);
tn_status gpu_kernel_record(gpu_device *device, void *recording, gpu_kernel *kernel,
                            const gpu_launch *launch);

// The disk cache, under a name, some code and the device's identity. A miss is null.
void *gpu_recall(gpu_device *device, const char *name, tn_bytes code, size_t *out_size);
void gpu_remember(gpu_device *device, const char *name, tn_bytes code, tn_bytes value);

#endif
