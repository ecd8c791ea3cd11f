// The level_zero plugin: a backend for Intel GPUs.
#include "backend.h"
#include "copy.h"
#include "event.h"
#include "memory.h"
#include "ops/ops.h"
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
                                     .queue_timestamp = lz_queue_timestamp};

// clang-format off
static const tn_backend_def backends[] = {
    TN_BACKEND(.name = LZ_BACKEND, .doc = "Intel GPUs, through oneAPI Level Zero.", .priority = 200,
               .start = lz_start, .stop = lz_stop, .device = &device, .claim = &lz_fusion,
               .get_native = lz_get_native, .get_table = lz_get_table),
};

static const tn_flag_def flags[] = {
    TN_FLAG(.name = LZ_BACKEND ".float64", .type = TN_FLAG_BOOL, .value = "true",
            .doc = "Whether to run float64 ops on a device that can."),
    TN_FLAG(.name = LZ_BACKEND ".images", .type = TN_FLAG_BOOL, .value = "true",
            .doc = "Whether to import images on a device that has them."),
    TN_FLAG(.name = LZ_BACKEND ".work_group_size", .type = TN_FLAG_INT, .value = "256",
            .min = 1, .max = UINT32_MAX,
            .doc = "The most work-items in a group. The device's own limit also holds."),
    TN_FLAG(.name = LZ_BACKEND ".pool_bytes", .type = TN_FLAG_INT, .value = "268435456",
            .min = 0, .max = INT64_MAX,
            .doc = "The most freed memory that a device keeps for reuse."),
    TN_FLAG(.name = LZ_BACKEND ".cache_folder", .type = TN_FLAG_STRING, .value = "",
            .doc = "Where compiled modules are kept; empty for the user's cache folder."),
    TN_FLAG(.name = LZ_BACKEND ".cache_bytes", .type = TN_FLAG_INT, .value = "67108864",
            .min = 0, .max = INT64_MAX,
            .doc = "The most that compiled modules take on disk; 0 keeps none."),
    TN_FLAG(.name = LZ_BACKEND ".loader", .type = TN_FLAG_STRING, .value = "libze_loader.so.1",
            .doc = "The Level Zero loader's library."),
};
// clang-format on

static const tn_manifest *const parts[] = {&lz_elementwise, &lz_movement, &lz_products,
                                           &lz_rows,        &lz_pools,    NULL};

TN_PLUGIN("level_zero", TENON_VERSION, TN_BACKENDS(backends), TN_FLAGS(flags), .parts = parts,
          .tracker_hook = &lz_tracker_hook, .start = lz_tracker_start, .stop = lz_tracker_stop)
