// Streams: in-order work on a command queue, or on the application's immediate list.
#ifndef LEVEL_ZERO_STREAM_H
#define LEVEL_ZERO_STREAM_H

#include "device.h"

typedef struct lz_stream lz_stream;

// The list to append one command to. It will start once all before it has ended.
tn_status lz_stream_next(lz_stream *stream, ze_command_list_handle_t *out_list);
// The same for the kernel library, whose launches need no gpu_flush.
tn_status lz_stream_next_launch(lz_stream *stream, ze_command_list_handle_t *out_list);
// A list for the stream's queue, with a fence; and its submission, after all that the stream holds.
tn_status lz_stream_create_list(lz_stream *stream, ze_command_list_handle_t *out_list,
                                ze_fence_handle_t *out_fence);
tn_status lz_stream_execute(lz_stream *stream, ze_command_list_handle_t list,
                            ze_fence_handle_t fence);
// Host memory for the next command, which goes back to the pool when that has ended.
tn_status lz_stream_stage(lz_stream *stream, uint64_t bytes, void **out_block);

tn_status lz_create_stream(const tn_backend_call *call, const tn_native *native, void **out_stream);
void lz_destroy_stream(const tn_backend_call *call);
tn_status lz_record_event(const tn_backend_call *call, void **out_event);
tn_status lz_queue_wait(const tn_backend_call *call, void *event);
tn_status lz_export_queue(const tn_backend_call *call, tn_native *native);
tn_status lz_queue_timestamp(const tn_backend_call *call, uint64_t *target);

#endif
