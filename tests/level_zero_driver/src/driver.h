// The test driver's objects, and what its files share. One lock guards all of it.
#ifndef TEST_DRIVER_H
#define TEST_DRIVER_H

#include "../control.h"
#include "order.h"

#include <level_zero/ze_ddi.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
// Defines the function through which the loader gets one table of entry points.
#define TABLE(Name, name, ...)                                                                     \
  EXPORT ze_result_t zeGet##Name##ProcAddrTable(ze_api_version_t version,                          \
                                                ze_##name##_dditable_t *pDdiTable) {               \
    (void)version;                                                                                 \
    *pDdiTable = (ze_##name##_dditable_t){__VA_ARGS__};                                            \
    return ZE_RESULT_SUCCESS;                                                                      \
  }

// Holds the lock until the function returns.
#define LOCKED __attribute__((cleanup(driver_unlock), unused)) const int locked = driver_lock()
#define APPEND(array, count, item)                                                                 \
  ((array) = resized(array, ((count) + 1) * sizeof *(array)), (array)[(count)++] = (item))

typedef enum object_kind {
  OBJECT_CONTEXT = 0x7e570000,
  OBJECT_MEMORY,
  OBJECT_IMAGE,
  OBJECT_QUEUE,
  OBJECT_LIST,
  OBJECT_FENCE,
  OBJECT_POOL,
  OBJECT_EVENT,
  OBJECT_MODULE,
  OBJECT_KERNEL
} object_kind;

// The start of all that has a handle. It outlives its object for a while, so that a stale handle is
// caught.
typedef struct object {
  object_kind kind;
  bool destroyed;
  struct object *context;
  struct object *parent; // may not be destroyed before this one
  size_t children;
  stamp *uses; // the last command of each queue that uses it
  size_t use_count;
  struct object *next; // among the living, or else among the dead of its kind
} object;

typedef struct _ze_device_handle_t {
  const char *name;
  ze_device_type_t type;
  uint32_t group_size;
  bool full; // has float64, images and dma-buf
  bool lost;
  uint64_t used_bytes;
} device;

typedef struct access_record {
  stamp command;
  size_t begin;
  size_t end;
  bool writes;
  const char *by;
} access_record;

// An allocation, or an image.
typedef struct memory {
  object base;
  ze_memory_type_t type;
  device *device;
  char *address; // as the application knows it
  char *bytes;   // where the contents are
  size_t size;
  char *mapping; // the contents with their guard pages
  size_t mapping_size;
  size_t width; // of an image, as are the next two
  size_t height;
  size_t pixel_size;
  access_record *history;
  size_t history_count;
  struct memory *next;
} memory;

// A place that a command reads or writes. Without `memory`, it is in the host's ordinary memory.
typedef struct place {
  memory *memory;
  char *bytes;
  size_t pitch;
} place;

// An event or a fence.
typedef struct event {
  object base;
  bool host_visible;
  bool signalled;
  bool lost; // the command that was to signal it went with its device
  uint32_t index;
  uint32_t polls;
  order implies;
} event;

enum { MAX_ARGUMENTS = 12, MAX_ARGUMENT_SIZE = 512, LOCAL_MEMORY = 32 * 1024 };

typedef enum argument_kind { BY_VALUE, READS, WRITES, LOCAL } argument_kind;

typedef struct argument {
  argument_kind kind;
  size_t size; // 0 until it is set
  char value[MAX_ARGUMENT_SIZE];
  place target;
} argument;

typedef struct kernel {
  object base;
  device *device;
  char name[64];
  const char *source; // its module's file, on a simulator
  void *compiled;
  size_t group[3];
  uint32_t argument_count;
  argument arguments[MAX_ARGUMENTS];
} kernel;

typedef enum command_kind {
  BARRIER,
  WAIT,
  FENCE,
  RESET,
  COPY,
  FILL,
  LAUNCH,
  TIMESTAMP
} command_kind;

typedef struct command {
  command_kind kind;
  event *signal; // or, for RESET, the event to reset
  event **waits;
  size_t wait_count;
  place target;
  place source;
  size_t row_size;
  size_t rows;
  char pattern[16];
  size_t pattern_size;
  kernel *kernel;
  kernel *launch; // a copy of it, as it was when the command was appended
  size_t groups[3];
  uint64_t simulated_ns;
  order host_knew; // at submission
  stamp stamp;
  struct command *next;
} command;

typedef struct queue {
  object base;
  device *device;
  uint32_t ordinal;
  bool synchronous;
  bool running;
  uint64_t id;
  uint64_t submitted;
  command *first; // of those that have not run
  command *last;
  order before_next; // complete before any further command starts
  order all;         // complete once all that has run is
  stamp last_work;   // the last kernel, copy or fill that has run
  uint64_t last_work_began_ns;
} queue;

// The groups of queues. The first cannot run kernels, to catch those who assume that it can.
enum { COPY_GROUP, COMPUTE_GROUP, GROUP_COUNT };

// driver.c
extern driver_control test_driver_control;
#define control test_driver_control
extern order host_knows;
int driver_lock(void);
void driver_unlock(const int *unused);
// Gives up the lock for a moment, so that other threads can make progress.
void driver_pause(void);
__attribute__((noreturn, format(printf, 1, 2))) void fault(const char *format, ...);
void *resized(void *block, size_t size);
void *copy_of(const void *data, size_t size);
// Counts a request for a resource, and says whether it is the one that is to fail.
bool request_fails(void);
void check_type(const void *structure, ze_structure_type_t wanted);

// objects.c
extern object *living_objects;
void *object_create(object_kind kind, size_t size, void *context, void *parent);
// Returns the handle once it is known to be a live one of that kind.
void *object_check(const void *handle, object_kind kind);
void object_check_context(const object *used, const object *user);
void object_use(object *used, stamp by);
void object_check_idle(const object *checked, const char *action);
void object_destroy(object *destroyed);
void objects_report_leaks(void);

// memory.c
bool memory_start(void);
memory *memory_create(object_kind kind, void *context, device *owner, ze_memory_type_t type,
                      size_t size, int descriptor);
void memory_destroy(memory *destroyed);
// Where `size` bytes at an address are, for a command of that context and device.
place memory_locate(const object *user, const device *on, const void *address, size_t size);
void memory_access(place where, size_t size, bool writes, const char *by, stamp now,
                   const order *complete);

// clock.c
// The devices' time.
uint64_t clock_ns(void);
// What a kernel that is appended now will take of simulated time.
uint64_t clock_next_kernel_ns(void);
void clock_advance(uint64_t simulated_ns);
// What a device writes as the timestamp of that time.
uint64_t clock_counter(uint64_t ns);
uint64_t clock_resolution(ze_structure_type_t asked_with);

// lists.c
void command_free(command *freed);

// queues.c
queue *queue_create(void *context, device *owner, const ze_command_queue_desc_t *desc);
void queue_submit(queue *to, const command *original);
ze_result_t queue_wait(queue *waited, uint64_t timeout);
// Runs what the event depends on, and says whether it is signalled then.
bool event_complete(event *awaited);

// events.c
void event_signal(event *signalled, const order *implies);
void event_reset(event *reset);
// Repeats `attempt` while it is not ready, for that many nanoseconds.
ze_result_t host_wait(ze_result_t (*attempt)(void *data), void *data, uint64_t timeout);
// What a wait for the work of a lost device gives.
ze_result_t lost_result(void);

// opencl.c
// Returns the bitcode, or null.
void *opencl_translate(const void *spirv, size_t size, size_t *out_size);
// On a simulator, `*out_source` becomes the path of the source, which is the caller's to free.
void *opencl_build(const void *spirv, size_t spirv_size, const void *bitcode, size_t bitcode_size,
                   char **out_source);
void opencl_release_program(void *program);
ze_result_t opencl_create_kernel(void *program, const void *spirv, size_t spirv_size,
                                 kernel *created);
void opencl_release_kernel(kernel *released);
void opencl_run(const kernel *launch, const size_t *groups);

#endif
