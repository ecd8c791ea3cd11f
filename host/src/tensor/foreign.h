// Memory that is shared with other code: imports and exports.
#ifndef TENSOR_FOREIGN_H
#define TENSOR_FOREIGN_H

#include "tensor/tensor.h"

#include <tenon/interop.h>

#define HOST_MEMORY_KIND "host"

// `source` is in this host's version of the struct. `space` is that of its backend, or null.
tn_status tensor_import(struct workspace *workspace, struct space *space, const tn_import *source,
                        tn_tensor **out_tensor);
tn_status tensor_export(struct workspace *workspace, struct space *space, tn_tensor *tensor,
                        bool writes, tn_export **out_export);
// Blocks until the `ready` event of an export on a device has completed, and returns its failure.
tn_status export_wait(tn_export *exported);

// How an export would get the tensor into plain memory of a device.
enum export_route {
  EXPORT_IN_PLACE,
  EXPORT_AFTER_TRANSFER,
  EXPORT_OF_COPY // it is an image, or is to be written and is already shared in another space
};
enum export_route export_route_to(const struct space *space, tn_tensor *tensor, bool writes);

// Makes later uses of the storage wait for an event of the application's, which stands for work
// that reads `buffer` (null for host memory), or writes it.
tn_status await_foreign(struct edit *edit, struct buffer *buffer, const tn_native *event,
                        bool writes);

#endif
