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

// Makes later uses of the storage wait for an event of the application's, which stands for work
// that reads `buffer` (null for host memory), or writes it.
tn_status await_foreign(struct edit *edit, struct buffer *buffer, const tn_native *event,
                        bool writes);

#endif
