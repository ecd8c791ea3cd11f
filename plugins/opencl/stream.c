// Streams, their events, and their readings of the device's clock.
#include "device.h"

// A marker whose time goes to `target`, in the first wait for the event that follows it.
struct ocl_reading {
  struct ocl_reading *next;
  cl_event marker;
  uint64_t *target;
};

typedef struct ocl_event {
  cl_event handle;
  gpu_watches watches;
  struct ocl_reading *readings;
} ocl_event;

static void settle(ocl_device *device, struct ocl_reading **inout_readings, bool has_run) {
  pthread_mutex_lock(&device->readings_lock);
  while (*inout_readings) {
    struct ocl_reading *reading = *inout_readings;
    *inout_readings = reading->next;
    if (has_run) {
      (void)device->cl.clGetEventProfilingInfo(reading->marker, CL_PROFILING_COMMAND_END,
                                               sizeof *reading->target, reading->target, NULL);
    }
    device->cl.clReleaseEvent(reading->marker);
    tn_free(device->host, reading);
  }
  pthread_mutex_unlock(&device->readings_lock);
}

static tn_status adopt(const ocl_device *device, const tn_native *native, ocl_stream *stream) {
  cl_context context = NULL;
  cl_device_id id = NULL;
  cl_command_queue_properties properties = 0;
  if (strcmp(native->kind, TN_CL_COMMAND_QUEUE) != 0) {
    return tn_invalid(device, "a stream must be a " TN_CL_COMMAND_QUEUE ", but is a '%s'",
                      native->kind);
  }
  TN_TRY(OCL_INFO(device, clGetCommandQueueInfo, native->handle, CL_QUEUE_CONTEXT, context));
  TN_TRY(OCL_INFO(device, clGetCommandQueueInfo, native->handle, CL_QUEUE_DEVICE, id));
  TN_TRY(OCL_INFO(device, clGetCommandQueueInfo, native->handle, CL_QUEUE_PROPERTIES, properties));
  if (context != device->context || id != device->id) {
    return tn_invalid(device, "the queue is of another context or device than the backend's");
  }
  if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) {
    return tn_invalid(device, "the queue must run its commands in order");
  }
  stream->queue = native->handle;
  stream->gpu.never_replays = true;
  stream->has_clock = properties & CL_QUEUE_PROFILING_ENABLE;
  return OCL_CALL(device, clRetainCommandQueue, stream->queue);
}

static tn_status create_queue(const ocl_device *device, ocl_stream *stream) {
  cl_int result = CL_SUCCESS;
  stream->queue = device->cl.clCreateCommandQueue(device->context, device->id,
                                                  CL_QUEUE_PROFILING_ENABLE, &result);
  stream->has_clock = true;
  return ocl_check(device->host, "clCreateCommandQueue", result);
}

tn_status ocl_create_stream(const tn_backend_call *call, const tn_native *native,
                            void **out_stream) {
  const ocl_device *device = call->backend_state;
  ocl_stream *stream = tn_calloc(call->host, 1, sizeof *stream);
  if (!stream) {
    return tn_out_of_memory(call);
  }
  const tn_status status = native ? adopt(device, native, stream) : create_queue(device, stream);
  if (status != TN_OK) {
    tn_free(call->host, stream);
    return status;
  }
  *out_stream = stream;
  return TN_OK;
}

void ocl_destroy_stream(const tn_backend_call *call) {
  ocl_device *device = call->backend_state;
  ocl_stream *stream = call->stream;
  ocl_reap_uploads(device, stream);
  settle(device, &stream->readings, false);
  gpu_tape_end(&device->gpu, stream);
  gpu_stream_end(&device->gpu, &stream->gpu);
  device->cl.clReleaseCommandQueue(stream->queue);
  tn_free(call->host, stream);
}

// Whoever has the queue may keep it, and add work that held launches would come after.
tn_status ocl_export_queue(const tn_backend_call *call, tn_native *native) {
  ocl_stream *stream = call->stream;
  stream->gpu.never_replays = true;
  native->kind = TN_CL_COMMAND_QUEUE;
  native->handle = stream->queue;
  return gpu_flush(stream);
}

tn_status ocl_queue_timestamp(const tn_backend_call *call, uint64_t *target) {
  const ocl_device *device = call->backend_state;
  ocl_stream *stream = call->stream;
  if (!stream->has_clock) {
    return tn_fail(call, TN_UNSUPPORTED, "the queue was made without CL_QUEUE_PROFILING_ENABLE");
  }
  TN_TRY(gpu_flush(stream));
  struct ocl_reading *reading = tn_calloc(call->host, 1, sizeof *reading);
  if (!reading) {
    return tn_out_of_memory(call);
  }
  *reading = (struct ocl_reading){stream->readings, NULL, target};
  const tn_status status =
      OCL_CALL(device, clEnqueueMarkerWithWaitList, stream->queue, 0, NULL, &reading->marker);
  if (status != TN_OK) {
    tn_free(call->host, reading);
    return status;
  }
  stream->readings = reading;
  return TN_OK;
}

static tn_status record(ocl_device *device, ocl_stream *stream, ocl_event *event) {
  TN_TRY(gpu_flush(stream));
  const gpu_flare *flare = gpu_stream_unread_flare(&stream->gpu);
  if (flare) {
    TN_TRY(OCL_CALL(device, clEnqueueReadBuffer, stream->queue, ocl_object(flare->handle), CL_FALSE,
                    0, sizeof *flare->word, (void *)flare->word, 0, NULL, NULL));
    gpu_stream_note_read(&stream->gpu);
  }
  gpu_watches_prune(&device->gpu, &stream->gpu.watches);
  TN_TRY(gpu_watches_merge(&device->gpu, &event->watches, &stream->gpu.watches));
  TN_TRY(OCL_CALL(device, clEnqueueMarkerWithWaitList, stream->queue, 0, NULL, &event->handle));
  TN_TRY(OCL_CALL(device, clFlush, stream->queue));
  event->readings = stream->readings;
  stream->readings = NULL;
  return TN_OK;
}

tn_status ocl_record_event(const tn_backend_call *call, void **out_event) {
  ocl_device *device = call->backend_state;
  ocl_stream *stream = call->stream;
  ocl_reap_uploads(device, stream);
  ocl_event *event = tn_calloc(call->host, 1, sizeof *event);
  const tn_status status = event ? record(device, stream, event) : tn_out_of_memory(call);
  if (status == TN_OK) {
    *out_event = event;
    return TN_OK;
  }
  // With no event to wait for, the host takes the stream's work to be over.
  (void)device->cl.clFinish(stream->queue);
  settle(device, &stream->readings, false);
  if (event) {
    ocl_destroy_event(call, event);
  }
  return status;
}

tn_status ocl_queue_wait(const tn_backend_call *call, void *event) {
  ocl_device *device = call->backend_state;
  ocl_stream *stream = call->stream;
  const ocl_event *awaited = event;
  TN_TRY(gpu_flush(stream));
  TN_TRY(gpu_watches_merge(&device->gpu, &stream->gpu.watches, &awaited->watches));
  return OCL_CALL(device, clEnqueueBarrierWithWaitList, stream->queue, 1, &awaited->handle, NULL);
}

tn_status ocl_wait_event(const tn_backend_call *call, void *event) {
  ocl_device *device = call->backend_state;
  ocl_event *awaited = event;
  device->waits += !ocl_has_ended(device, awaited->handle);
  const tn_status status = OCL_CALL(device, clWaitForEvents, 1, &awaited->handle);
  settle(device, &awaited->readings, status == TN_OK);
  TN_TRY(status);
  return gpu_watches_check(&device->gpu, &awaited->watches);
}

uint32_t ocl_event_done(const tn_backend_call *call, void *event) {
  return ocl_has_ended(call->backend_state, ((const ocl_event *)event)->handle);
}

void ocl_destroy_event(const tn_backend_call *call, void *event) {
  ocl_device *device = call->backend_state;
  ocl_event *ended = event;
  settle(device, &ended->readings, false);
  gpu_watches_clear(&device->gpu, &ended->watches);
  if (ended->handle) {
    device->cl.clReleaseEvent(ended->handle);
  }
  tn_free(call->host, ended->watches.items);
  tn_free(call->host, ended);
}

tn_status ocl_import_event(const tn_backend_call *call, const tn_native *native, void **out_event) {
  const ocl_device *device = call->backend_state;
  cl_context context = NULL;
  if (strcmp(native->kind, TN_CL_EVENT) != 0) {
    return tn_invalid(call, "an event must be a " TN_CL_EVENT ", but is a '%s'", native->kind);
  }
  TN_TRY(OCL_INFO(device, clGetEventInfo, native->handle, CL_EVENT_CONTEXT, context));
  if (context != device->context) {
    return tn_invalid(call, "the event is of another context than the backend's");
  }
  ocl_event *event = tn_calloc(call->host, 1, sizeof *event);
  if (!event) {
    return tn_out_of_memory(call);
  }
  event->handle = native->handle;
  device->cl.clRetainEvent(event->handle);
  *out_event = event;
  return TN_OK;
}

tn_status ocl_export_event(const tn_backend_call *call, void *event, tn_native *native) {
  (void)call;
  native->kind = TN_CL_EVENT;
  native->handle = ((const ocl_event *)event)->handle;
  return TN_OK;
}
