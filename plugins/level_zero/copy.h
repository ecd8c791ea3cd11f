// Copies to, from and within a device.
#ifndef LEVEL_ZERO_COPY_H
#define LEVEL_ZERO_COPY_H

#include <tenon/plugin.h>

tn_status lz_upload(const tn_backend_call *call, void *handle, uint64_t offset, const void *source,
                    uint64_t bytes);
tn_status lz_download(const tn_backend_call *call, void *target, void *handle, uint64_t offset,
                      uint64_t bytes);
tn_status lz_copy(const tn_backend_call *call, const tn_view *target, const tn_view *source);

#endif
