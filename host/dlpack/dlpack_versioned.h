// DLPack's header, with the versioned form whatever its age. For libtenon and the Python package.
#ifndef DLPACK_VERSIONED_H
#define DLPACK_VERSIONED_H

#include <dlpack/dlpack.h>

// Headers before DLPack 1.0 lack the versioned form. This is its layout in the specification.
#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_FLAG_BITMASK_READ_ONLY 1U
#define DLPACK_FLAG_BITMASK_IS_COPIED 2U
struct DLManagedTensorVersioned {
  struct {
    uint32_t major, minor;
  } version;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned *self);
  uint64_t flags;
  DLTensor dl_tensor;
};
#endif

#endif
