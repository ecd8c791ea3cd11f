// Counts cores and pins threads, with hwloc.
#include "base/cpu.h"

#include "base/affinity.h"
#include "base/parallel.h"
#include "base/platform.h"
#include "base/quota.h"

#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <stdlib.h>
#include <unistd.h>

// This machine, within `allowed`. The environment can have hwloc describe another, which is no use.
static bool load_topology(hwloc_topology_t *topology, const cpu_set_t *allowed) {
  // Without /sys, hwloc complains on standard error.
  if (access("/sys/devices/system/cpu", R_OK) != 0 || hwloc_topology_init(topology) != 0) {
    return false;
  }
  (void)hwloc_topology_set_all_types_filter(*topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  (void)hwloc_topology_set_type_filter(*topology, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
  // This component moves the thread to each CPU in turn, and tells nothing more about cores.
  (void)hwloc_topology_set_components(*topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  hwloc_bitmap_t mask = hwloc_bitmap_alloc();
  const bool loaded =
      mask && hwloc_topology_load(*topology) == 0 && hwloc_topology_is_thissystem(*topology) &&
      hwloc_cpuset_from_glibc_sched_affinity(*topology, mask, allowed, sizeof *allowed) == 0 &&
      hwloc_topology_restrict(*topology, mask, 0) == 0 &&
      hwloc_get_nbobjs_by_type(*topology, HWLOC_OBJ_CORE) > 0;
  hwloc_bitmap_free(mask);
  if (!loaded) {
    hwloc_topology_destroy(*topology);
  }
  return loaded;
}

// Leaves one processor of each core.
static void drop_siblings(const tn_platform *platform, cpu_set_t *set) {
  hwloc_topology_t topology = NULL;
  // hwloc allocates and opens libraries by itself, which an embedder with an allocator has refused.
  if (!platform_has_default_allocator(platform) || !load_topology(&topology, set)) {
    return;
  }
  CPU_ZERO(set);
  for (hwloc_obj_t core = NULL;
       (core = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_CORE, core));) {
    CPU_SET((size_t)hwloc_bitmap_first(core->cpuset), set);
  }
  hwloc_topology_destroy(topology);
}

static uint32_t count_cores(tn_runtime *runtime) {
  uint32_t count = load_relaxed(&runtime->core_count);
  if (count != 0) {
    return count;
  }
  cpu_set_t cores;
  if (affinity_of_process(&cores)) {
    drop_siblings(&runtime->platform, &cores);
    count = (uint32_t)CPU_COUNT(&cores);
  } else {
    count = affinity_count();
  }
  const uint32_t quota = cpu_quota("");
  count = quota != 0 && quota < count ? quota : count;
  store_relaxed(&runtime->core_count, count);
  return count;
}

void cpu_read_environment(tn_runtime *runtime) {
  // Schedulers set it for a whole job. Of a list, the first number is for the outermost level.
  const long asked = strtol(or_empty(get_env(runtime, "OMP_NUM_THREADS")), NULL, 10);
  runtime->omp_threads = asked > 0 && asked <= MAX_THREADS ? (uint32_t)asked : 0;
}

uint32_t cpu_default_threads(tn_runtime *runtime) {
  return runtime->omp_threads ? runtime->omp_threads : count_cores(runtime);
}

static int core_of(const cpu_set_t *cores, uint32_t worker) {
  uint32_t left = worker % (uint32_t)CPU_COUNT(cores);
  int processor = 0;
  while (!CPU_ISSET((size_t)processor, cores) || left-- != 0) {
    processor++;
  }
  return processor;
}

static void pin_worker(void *cores, uint32_t worker) {
  affinity_pin(core_of(cores, worker));
}

// Pinning narrows the main thread's mask, so the process keeps the first that it saw.
static bool find_cores_to_pin(const tn_platform *platform, cpu_set_t *out_cores) {
  static cpu_set_t first;
  static atomic_int state; // 1 while it is written, and then 2
  if (atomic_load(&state) == 2) {
    *out_cores = first;
    return true;
  }
  if (!affinity_for_helpers(out_cores)) {
    return false;
  }
  drop_siblings(platform, out_cores);
  if (atomic_compare_exchange_strong(&state, &(int){0}, 1)) {
    first = *out_cores;
    atomic_store(&state, 2);
  }
  return true;
}

void cpu_pin(tn_runtime *runtime, uint32_t workers) {
  const tn_platform *platform = &runtime->platform;
  cpu_set_t cores;
  if (!find_cores_to_pin(platform, &cores)) {
    log_message(runtime, TN_LOG_WARNING, "cannot pin threads: %s", system_error());
    return;
  }
  if (platform->parallel_for != parallel_for_on_pool) {
    platform->parallel_for(platform->data, workers, pin_worker, &cores);
    return;
  }
  pin_worker(&cores, 0);
  for (uint32_t worker = 1; worker < workers; worker++) {
    parallel_pin(worker - 1, core_of(&cores, worker));
  }
}
