// Readings of the device's clock, on their way to the host.
//
// The device writes ticks, and only to memory of Level Zero's, but the host wants nanoseconds in
// its own. So a stream gathers its readings and hands them to its next event, and the first wait
// for that event delivers them.
#ifndef LEVEL_ZERO_READINGS_H
#define LEVEL_ZERO_READINGS_H

#include "device.h"

// A list of them. Null is the empty one.
typedef struct lz_readings lz_readings;

// Makes room for one more. It fails with TN_UNSUPPORTED if the device has no clock.
tn_status lz_readings_reserve(lz_device *device, lz_readings **inout_readings);
// Appends a reading to a command list, in the room that was reserved.
tn_status lz_readings_append(lz_device *device, lz_readings *readings,
                             ze_command_list_handle_t list, uint64_t *target);
// Empties the list, and fills the targets if the device `has_written`. Threads may race to do so:
// none returns before the targets are filled.
void lz_readings_settle(lz_device *device, lz_readings *_Atomic *inout_readings, bool has_written);
// Frees a list that the device no longer writes to, and leaves the targets alone.
void lz_readings_drop(lz_device *device, lz_readings *readings);

#endif
