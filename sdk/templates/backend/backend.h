// What the backend's files share. The backend's state is the driver's device.
#ifndef BACKEND_H
#define BACKEND_H

#define TN_NEEDS_ABI "1.1" // an older host would ignore the opt-in

#include "driver.h"

#include <tenon/plugin.h>

#define BACKEND_NAME "@NAME@"

extern const tn_device_def backend_device;
extern const tn_manifest backend_kernels;

// Turns the result of a call to the driver into a status, with a message for the host.
tn_status driver_status(const tn_host *host, int error);

#endif
