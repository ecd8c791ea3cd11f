// Counts cores and pins threads, with hwloc.
#include "base/cpu.h"

#include "base/platform.h"
#include "base/quota.h"

#include <hwloc.h>
#include <sched.h>
#include <unistd.h>

// The machine, without what the process may not use: by the main thread's mask with
// HWLOC_CPUBIND_THREAD, or by all its threads' together.
static bool load_topology(hwloc_topology_t *topology, int whose) {
  // Without /sys, hwloc complains on standard error.
  if (access("/sys/devices/system/cpu", R_OK) != 0 || hwloc_topology_init(topology) != 0) {
    return false;
  }
  (void)hwloc_topology_set_all_types_filter(*topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  (void)hwloc_topology_set_type_filter(*topology, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
  // This component moves the thread to each CPU in turn, and tells nothing more about cores.
  (void)hwloc_topology_set_components(*topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
  const bool loaded = allowed && hwloc_topology_load(*topology) == 0 &&
                      hwloc_get_proc_cpubind(*topology, getpid(), allowed, whose) == 0 &&
                      hwloc_topology_restrict(*topology, allowed, 0) == 0;
  hwloc_bitmap_free(allowed);
  if (!loaded) {
    hwloc_topology_destroy(*topology);
  }
  return loaded;
}

static uint32_t count_cores(const tn_platform *platform) {
  hwloc_topology_t topology = NULL;
  int cores = 0;
  // hwloc allocates and opens libraries by itself, which an embedder with an allocator has refused.
  if (platform_has_default_allocator(platform) && load_topology(&topology, HWLOC_CPUBIND_THREAD)) {
    cores = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE);
    hwloc_topology_destroy(topology);
  }
  cpu_set_t allowed;
  if (cores <= 0 && sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0) {
    cores = CPU_COUNT(&allowed);
  }
  return cores > 0 ? (uint32_t)cores : 1;
}

uint32_t cpu_core_count(tn_runtime *runtime) {
  uint32_t count = load_relaxed(&runtime->core_count);
  if (count == 0) {
    const uint32_t quota = cpu_quota("");
    count = count_cores(&runtime->platform);
    count = quota != 0 && quota < count ? quota : count;
    store_relaxed(&runtime->core_count, count);
  }
  return count;
}

static void pin_worker(void *data, uint32_t worker) {
  hwloc_topology_t topology = data;
  const int cores = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE);
  if (cores > 0) {
    hwloc_obj_t core = hwloc_get_obj_by_type(topology, HWLOC_OBJ_CORE, worker % (unsigned)cores);
    (void)hwloc_set_cpubind(topology, core->cpuset, HWLOC_CPUBIND_THREAD);
  }
}

void cpu_pin(tn_runtime *runtime, uint32_t workers) {
  hwloc_topology_t topology = NULL;
  if (!load_topology(&topology, HWLOC_CPUBIND_PROCESS)) {
    log_message(runtime, TN_LOG_WARNING, "cannot pin threads: hwloc cannot read this machine");
    return;
  }
  runtime->platform.parallel_for(runtime->platform.data, workers, pin_worker, topology);
  hwloc_topology_destroy(topology);
}
