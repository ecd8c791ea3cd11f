// What a test can set and count in the test driver.
#ifndef TEST_DRIVER_CONTROL_H
#define TEST_DRIVER_CONTROL_H

#include <stdint.h>

// The status with which a process ends when the driver catches it breaking a rule.
enum { DRIVER_FAULT_STATUS = 70 };
// How many times as long as the others the kernel at `slow_at` takes.
enum { DRIVER_SLOWDOWN = 10 };

// X(name, variable, default). Each starts from that variable of the environment.
#define DRIVER_SETTINGS(X)                                                                         \
  X(gpus, "ZE_TEST_GPUS", 2)                         /* 0, 1 or 2 */                               \
  X(vpus, "ZE_TEST_VPUS", 0)                         /* 1 lists another kind of device first */    \
  X(version, "ZE_TEST_VERSION", 1)                   /* of the driver */                           \
  X(memory, "ZE_TEST_MEMORY", 2ULL << 30)            /* bytes on each device */                    \
  X(max_allocation, "ZE_TEST_MAX_ALLOC", 256U << 20) /* maxMemAllocSize */                         \
  X(fail_at, "ZE_TEST_FAIL_AT", 0)                   /* the Nth next request finds no memory */    \
  X(lose_at, "ZE_TEST_LOSE_AT", 0)                   /* the Nth next kernel loses its device */    \
  X(lose_quietly, "ZE_TEST_LOSE_QUIETLY", 0)         /* waits then time out instead of failing */  \
  X(clock_hz, "ZE_TEST_CLOCK_HZ", 19200000)          /* 0 for devices with no timestamps */        \
  X(clock_bits, "ZE_TEST_CLOCK_BITS", 36)            /* timestampValidBits */                      \
  X(clock_start, "ZE_TEST_CLOCK_START", 0)           /* in ticks */                                \
  X(old_timer, "ZE_TEST_OLD_TIMER", 0)               /* timerResolution is always in ns */         \
  X(kernel_ns, "ZE_TEST_KERNEL_NS", 0)               /* simulates time: see src/clock.c */         \
  X(slow_at, "ZE_TEST_SLOW_AT", 0)                   /* the Nth next kernel takes longer */        \
  X(drivers, "ZE_TEST_DRIVERS", 1) /* with 2, a failed build's log is unusable */                  \
  X(slow_to_see_hangs, "ZE_TEST_SLOW_TO_SEE_HANGS", 0)   /* only a wait of a second sees a loss */ \
  X(closes_descriptors, "ZE_TEST_CLOSES_DESCRIPTORS", 0) /* of the dma-bufs that it imports */     \
  X(compiler, "ZE_TEST_COMPILER", 1)                     /* its version, which no call reports */  \
  X(engines, "ZE_TEST_ENGINES", 2)                       /* of the group that computes */          \
  X(tile_max_allocation, "ZE_TEST_TILE_MAX_ALLOC", 0)    /* gives GPU 0 a tile with that limit */  \
  X(builds_fail, "ZE_TEST_BUILDS_FAIL", 0)               /* no module builds */                    \
  X(kernels_idle, "ZE_TEST_KERNELS_IDLE", 0)             /* kernels end without having run */      \
  X(report, "ZE_TEST_REPORT", 0)                         /* prints the counters at exit */

#define DRIVER_COUNTERS(X)                                                                         \
  X(uploads) /* copies from the host's memory to a device's */                                     \
  X(upload_bytes)                                                                                  \
  X(downloads)                                                                                     \
  X(download_bytes)                                                                                \
  X(device_copies)                                                                                 \
  X(launches)                                                                                      \
  X(appended_launches) /* which a list that is executed again has not */                           \
  X(timestamps)                                                                                    \
  X(waits)       /* by the host */                                                                 \
  X(allocations) /* of device memory */                                                            \
  X(contexts)    /* created */                                                                     \
  X(spirv_builds)                                                                                  \
  X(native_builds)                                                                                 \
  X(inexact_builds) /* without the option that rounds division correctly */                        \
  X(engines_used)   /* a bit for each */                                                           \
  X(largest_group)                                                                                 \
  X(live_objects)

#define DRIVER_SETTING_FIELD(name, variable, value) uint64_t name;
#define DRIVER_COUNTER_FIELD(name) uint64_t name;

typedef struct driver_counters {
  DRIVER_COUNTERS(DRIVER_COUNTER_FIELD)
} driver_counters;

// Use it while no other thread calls Level Zero.
typedef struct driver_control {
  DRIVER_SETTINGS(DRIVER_SETTING_FIELD)
  driver_counters counted;
} driver_control;

// The driver exports one driver_control under this name.
#define DRIVER_CONTROL_SYMBOL "test_driver_control"

#endif
