// The embedded modules, which are built on first use, and launches of their kernels.
#ifndef LEVEL_ZERO_MODULES_H
#define LEVEL_ZERO_MODULES_H

#include "stream.h"

typedef struct lz_spirv {
  const char *name;
  const unsigned char *code;
  size_t size;
} lz_spirv;

// Written by the build, and ended by a null name.
extern const lz_spirv lz_embedded[];

typedef struct lz_kernel lz_kernel;

// `variant` is "f32", "f16", "f64" or "any". The kernel lives as long as the device; the names must
// be static.
tn_status lz_kernel_get(lz_device *device, const char *source, const char *variant,
                        const char *name, lz_kernel **out_kernel);
void lz_modules_stop(lz_device *device);

enum { LZ_MAX_POINTERS = 7 };

// A kernel's arguments come in this order: a struct, pointers that may be null, perhaps a number.
typedef struct lz_launch {
  lz_kernel *kernel;
  uint32_t group_size;
  uint32_t groups;
  const void *params;
  size_t params_size;
  void *pointers[LZ_MAX_POINTERS];
  uint32_t pointer_count;
  const uint64_t *serial;
} lz_launch;

tn_status lz_kernel_launch(lz_device *device, lz_stream *stream, const lz_launch *launch);

#endif
