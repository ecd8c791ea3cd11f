// Finds the GPU that a backend stands for.
#ifndef LEVEL_ZERO_DISCOVER_H
#define LEVEL_ZERO_DISCOVER_H

#include "device.h"

// Sets the driver, the handle, and all that is known of the device.
tn_status lz_discover(lz_device *device, const tn_backend_start_call *start);

#endif
