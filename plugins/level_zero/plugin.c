// The level_zero plugin: a backend for Intel GPUs.
#define TN_NEEDS_ABI "1.1"
#include "backend.h"
#include "copy.h"
#include "event.h"
#include "memory.h"
#include "stream.h"
#include "tracker.h"

static const tn_device_def device = {.size = sizeof device,
                                     .allocate = lz_allocate,
                                     .free = lz_free,
                                     .upload = lz_upload,
                                     .download = lz_download,
                                     .copy = lz_copy,
                                     .create_stream = lz_create_stream,
                                     .destroy_stream = lz_destroy_stream,
                                     .record_event = lz_record_event,
                                     .queue_wait = lz_queue_wait,
                                     .wait_event = lz_wait_event,
                                     .event_done = lz_event_done,
                                     .destroy_event = lz_destroy_event,
                                     .formats = lz_formats,
                                     .format_count = LZ_FORMAT_COUNT,
                                     .import_memory = lz_import_memory,
                                     .release_import = lz_release_import,
                                     .export_memory = lz_export_memory,
                                     .import_event = lz_import_event,
                                     .export_event = lz_export_event,
                                     .export_queue = lz_export_queue,
                                     .queue_timestamp = lz_queue_timestamp,
                                     .dlpack_type = 14 /* kDLOneAPI */};

static tn_status self_test(const tn_backend_call *call) {
  return gpu_self_test(call, &device);
}

// clang-format off
static const tn_backend_def backends[] = {
    TN_BACKEND(.name = GPU_BACKEND, .doc = "Intel GPUs, through oneAPI Level Zero.", .priority = 200,
               .start = lz_start, .stop = lz_stop, .device = &device, .claim = &gpu_fusion,
               .get_native = lz_get_native, .get_table = lz_get_table, .self_test = self_test),
};

static const tn_flag_def flags[] = {
    GPU_FLAGS,
    TN_FLAG(.name = GPU_BACKEND ".sub_groups", .type = TN_FLAG_BOOL, .value = "false",
            .doc = "Whether kernels use sub-groups. No test has checked their values on Level Zero."),
    TN_FLAG(.name = GPU_BACKEND ".loader", .type = TN_FLAG_STRING, .value = "libze_loader.so.1",
            .doc = "The Level Zero loader's library."),
};
// clang-format on

static const tn_manifest *const parts[] = {GPU_PARTS, NULL};

TN_PLUGIN("level_zero", TENON_VERSION, TN_BACKENDS(backends), TN_FLAGS(flags), .parts = parts,
          .tracker_hook = &lz_tracker_hook, .start = lz_tracker_start, .stop = lz_tracker_stop)
