// Level Zero, as the kernel library uses it.
#ifndef LEVEL_ZERO_DRIVER_H
#define LEVEL_ZERO_DRIVER_H

#include "gpu.h"

extern const gpu_driver lz_driver;
extern const gpu_recorder lz_recorder;

#endif
