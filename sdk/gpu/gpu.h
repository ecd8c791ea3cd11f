// The kernel library's interface to a GPU's driver.
//
// The library has the kernels of a backend, in OpenCL C, with the plans that launch them. A backend
// compiles it into its plugin with GPU_BACKEND defined as its name. It supplies a gpu_driver, and
// the memory, streams and events of a tn_device_def.
#ifndef GPU_GPU_H
#define GPU_GPU_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <tenon/plugin.h>
#include <tenon/sdk/disk_cache.h>
#include <tenon/sdk/sizes.h>

// One file of kernels, for one stored type: as SPIR-V, or as text that ends in a zero.
typedef struct gpu_module {
  const char *name; // SOURCE_VARIANT, and then "_sg" if it uses sub-groups
  const unsigned char *code;
  size_t size;
  bool uses_sub_groups;
} gpu_module;

// Written by the build, and ended by a null name.
extern const gpu_module gpu_modules[];

// A place in an allocation. The handle is the tn_device_def's, but the driver is given what its
// `object_of` makes of that. A null handle is a null pointer.
typedef struct gpu_address {
  void *handle;
  uint64_t offset;
} gpu_address;

enum { GPU_MAX_POINTERS = 7 };

// A kernel's arguments come in this order: a struct, pointers, and perhaps a number. A module that
// was built with GPU_OFFSETS takes each pointer as a buffer, and then its offset as a ulong.
typedef struct gpu_launch {
  uint32_t group_size;
  uint32_t groups;
  const void *params;
  size_t params_size;
  gpu_address pointers[GPU_MAX_POINTERS];
  uint32_t pointer_count;
  const uint64_t *serial;
} gpu_launch;

// A word that starts as 0. Kernels write it through `handle`, and the host reads it at `word` once
// an event after them has completed.
typedef struct gpu_flare {
  void *handle;
  volatile uint64_t *word;
} gpu_flare;

typedef struct gpu_device gpu_device;

// The functions for programs are called one at a time, and so is `launch` for one kernel.
typedef struct gpu_driver {
  // All that a binary depends on besides its module: the device, the compiler and its options.
  tn_bytes (*identify)(gpu_device *device);
  tn_status (*compile)(gpu_device *device, const gpu_module *module, void **out_program);
  // The program's binary, for tn_free; or null.
  void *(*save)(gpu_device *device, void *program, size_t *out_size);
  // Null if the driver does not take it.
  void *(*load)(gpu_device *device, tn_bytes binary);
  void (*free_program)(gpu_device *device, void *program);

  // Also gives the largest work-group that the kernel can have; 0 if it cannot run at all.
  tn_status (*create_kernel)(gpu_device *device, void *program, const char *name, void **out_kernel,
                             uint32_t *out_group_size);
  void (*free_kernel)(gpu_device *device, void *kernel);
  // The driver's own object behind one of the tn_device_def's handles.
  void *(*object_of)(void *handle);
  // Sets the arguments, and queues it after all that the stream holds.
  tn_status (*launch)(gpu_device *device, void *stream, void *kernel, const gpu_launch *launch);

  tn_status (*create_flare)(gpu_device *device, gpu_flare *out_flare);
  void (*free_flare)(gpu_device *device, gpu_flare flare);
} gpu_driver;

// Records launches, so that one call can queue them all again (replay.h).
typedef struct gpu_recorder {
  // Whatever it leaves in `out_recording` is freed, even if it fails.
  tn_status (*begin)(gpu_device *device, void *stream, void **out_recording);
  // As the driver's `launch`: it starts once all that were added before it have ended.
  tn_status (*add)(gpu_device *device, void *recording, void *kernel, const gpu_launch *launch);
  tn_status (*end)(gpu_device *device, void *recording);
  // Queues it on the stream that it was begun for. Its last replay has ended.
  tn_status (*replay)(gpu_device *device, void *stream, void *recording);
  // Any thread may call these two. `free` waits for its last replay.
  bool (*is_in_flight)(gpu_device *device, void *recording);
  void (*free)(gpu_device *device, void *recording);
} gpu_recorder;

// A backend's state begins with this, and its streams begin with a gpu_stream (alarm.h).
struct gpu_device {
  // Set by the backend.
  const tn_host *host;
  const gpu_driver *driver;
  const gpu_recorder *recorder; // or null
  bool float64;
  bool sub_groups; // the modules that use them are preferred
  uint32_t cores;  // each runs work-groups of its own

  uint32_t group_bits; // the logarithm of the largest work-group to use
  pthread_mutex_t lock;
  struct gpu_program *programs;
  struct gpu_kernel *kernels;
  struct gpu_kernel *_Atomic copy_kernel;
  tn_disk_cache cache;
  bool cache_opened;
  atomic_uint modules_compiled;
  atomic_uint modules_from_cache;
  pthread_mutex_t tapes_lock;
  struct gpu_tape *tapes;
  _Atomic uint64_t replayed_launches;
};

// programs.c. `group_size` is the device's largest.
void gpu_start(gpu_device *device, uint32_t group_size);
void gpu_stop(gpu_device *device);

// replay.c. A stream may be holding launches back: flush it before it is given any other command.
tn_status gpu_flush(void *stream);
// Drops what a stream holds back, and waits for its replays. It comes before the stream's end.
void gpu_tape_end(gpu_device *device, void *stream);
// Call this before the driver's object for some memory is freed, or goes back to its owner.
void gpu_forget_memory(gpu_device *device, const void *object);

// copy.c: for a tn_device_def's `copy`, between two views of plain memory with any strides.
tn_status gpu_copy(const tn_backend_call *call, const tn_view *target, const tn_view *source);

// self_test.c: for a tn_backend_def's `self_test`.
tn_status gpu_self_test(const tn_backend_call *call, const tn_device_def *functions);

// For the manifest's `parts`, and the backend's `claim`.
extern const tn_manifest gpu_elementwise, gpu_movement, gpu_products, gpu_rows, gpu_pools,
    gpu_attention, gpu_quantization;
#define GPU_PARTS                                                                                  \
  &gpu_elementwise, &gpu_movement, &gpu_products, &gpu_rows, &gpu_pools, &gpu_attention,           \
      &gpu_quantization
extern const tn_claim_def gpu_fusion;

// The flags that every such backend has.
// clang-format off
#define GPU_FLAGS \
    TN_FLAG(.name = GPU_BACKEND ".float64", .type = TN_FLAG_BOOL, .value = "true", \
            .doc = "Whether to run float64 ops on a device that can."), \
    TN_FLAG(.name = GPU_BACKEND ".images", .type = TN_FLAG_BOOL, .value = "true", \
            .doc = "Whether to import images on a device that has them."), \
    TN_FLAG(.name = GPU_BACKEND ".work_group_size", .type = TN_FLAG_INT, .value = "256", \
            .min = 1, .max = UINT32_MAX, \
            .doc = "The most work-items in a group. The device's own limit also holds."), \
    TN_FLAG(.name = GPU_BACKEND ".replay", .type = TN_FLAG_BOOL, .value = "true", \
            .doc = "Whether to record launches that repeat, where the driver can."), \
    TN_FLAG(.name = GPU_BACKEND ".pool_bytes", .type = TN_FLAG_INT, .value = "268435456", \
            .min = 0, .max = INT64_MAX, \
            .doc = "The most freed memory that a device keeps for reuse."), \
    TN_FLAG(.name = GPU_BACKEND ".cache_folder", .type = TN_FLAG_STRING, .value = "", \
            .doc = "Where compiled modules are kept; empty for the user's cache folder."), \
    TN_FLAG(.name = GPU_BACKEND ".cache_bytes", .type = TN_FLAG_INT, .value = "67108864", \
            .min = 0, .max = INT64_MAX, \
            .doc = "The most that compiled modules take on disk; 0 keeps none.")
// clang-format on

static inline tn_status gpu_flag_string(const gpu_device *device, const char *name,
                                        const char **out_value) {
  tn_attr value = {.size = sizeof value};
  TN_TRY(device->host->get_flag(device->host, name, &value));
  *out_value = value.s;
  return TN_OK;
}

#endif
