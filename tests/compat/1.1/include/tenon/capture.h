// Captures: what an application's kernels are given and give back, as cases that `tenon check
// --onnx` replays. It is part of libtenon-onnx. Since 1.1.
#ifndef TENON_CAPTURE_H
#define TENON_CAPTURE_H

#include <tenon/common.h>

// Writes each distinct call or region of all contexts as a case in `folder`, until tn_unregister
// takes the id. `out_id` may be null. It makes the folder if need be, and keeps what is there.
//
// Only their owner can read the cases. One that would take this capture past `most_bytes` is left
// out. If a write fails, the capture stops. Both are logged, and no call fails for either.
// Ownership: copies the path. Threads: any, as a change in plugins.h.
TN_API tn_status tn_capture_start(tn_runtime *runtime, const char *folder, uint64_t most_bytes,
                                  uint64_t *out_id);

#endif
