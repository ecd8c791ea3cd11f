// Records the launches that a stream repeats, and replays them.
//
// A plan's runs give a stream the same launches on the same memory, as its intermediate values keep
// their places. The stream's tape cuts launches into sequences, at every other command, and
// remembers them. While launches follow a sequence that it knows, it holds them back. If they end
// as that did, the driver records them, once, and from then on queues them with one call. Launches
// are compared whole, so nothing needs to say which plan is running.
#ifndef GPU_REPLAY_H
#define GPU_REPLAY_H

#include "alarm.h"
#include "programs.h"

enum { GPU_MAX_PARAMS = 512 }; // bytes

// Launches a kernel, now or at the next gpu_flush.
tn_status gpu_queue(gpu_device *device, void *stream, gpu_kernel *kernel, const gpu_launch *launch);

#endif
