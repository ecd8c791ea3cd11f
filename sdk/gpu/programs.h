// The modules, which are built on first use, and their kernels.
#ifndef GPU_PROGRAMS_H
#define GPU_PROGRAMS_H

#include "gpu.h"

typedef struct gpu_kernel gpu_kernel;

// `variant` is "f32", "f16", "f64" or "any". The kernel lives as long as the device; the names must
// be static. It declines if the kernel cannot have a group of that size.
tn_status gpu_kernel_get(gpu_device *device, const char *source, const char *variant,
                         const char *name, uint32_t group_size, gpu_kernel **out_kernel);
// These two take the driver's objects in place of handles. Plans use gpu_queue, from replay.h.
tn_status gpu_kernel_launch(gpu_device *device, void *stream, gpu_kernel *kernel,
                            const gpu_launch *launch);
tn_status gpu_kernel_record(gpu_device *device, void *recording, gpu_kernel *kernel,
                            const gpu_launch *launch);

// The disk cache, under a key that also has the device's identity. A miss is null.
void *gpu_recall(gpu_device *device, tn_bytes key, size_t *out_size);
void gpu_remember(gpu_device *device, tn_bytes key, tn_bytes value);

#endif
