// Reads affinity masks, and sees through what OpenMP does to the main thread's.
#include "base/affinity.h"

#include "base/util.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

struct places {
  int (*count)(void);
  int (*size)(int place);
  void (*list)(int place, int *out_processors);
};

static bool find_places(void *library, struct places *out_places) {
  void *const found[] = {dlsym(library, "omp_get_num_places"),
                         dlsym(library, "omp_get_place_num_procs"),
                         dlsym(library, "omp_get_place_proc_ids")};
  memcpy(out_places, found, sizeof found);
  return found[0] && found[1] && found[2];
}

static void add_place(const struct places *places, int place, cpu_set_t *set) {
  int processors[CPU_SETSIZE];
  const int size = places->size(place);
  if (size > CPU_SETSIZE) {
    return;
  }
  places->list(place, processors);
  for (int i = 0; i < size; i++) {
    CPU_SET((size_t)processors[i], set);
  }
}

// Told to bind its threads, an application's OpenMP library puts the main thread on the first of
// its places as it loads. All its places together are then what the process was given.
static void undo_binding(void *library, cpu_set_t *set) {
  struct places places;
  if (!find_places(library, &places) || places.count() == 0) {
    return;
  }
  cpu_set_t first;
  CPU_ZERO(&first);
  add_place(&places, 0, &first);
  if (CPU_EQUAL(&first, set)) {
    for (int place = 1; place < places.count(); place++) {
      add_place(&places, place, set);
    }
  }
}

bool affinity_of_process(cpu_set_t *out_set) {
  if (sched_getaffinity(getpid(), sizeof *out_set, out_set) != 0) {
    return false;
  }
  // OpenMP reads the real environment, whatever the platform's is.
  if (getenv("OMP_PROC_BIND") || getenv("OMP_PLACES") || getenv("GOMP_CPU_AFFINITY")) {
    void *library = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
    undo_binding(RTLD_DEFAULT, out_set);
    if (library) {
      undo_binding(library, out_set);
      (void)dlclose(library);
    }
  }
  return true;
}

bool affinity_for_helpers(cpu_set_t *out_set) {
  cpu_set_t own;
  if (!affinity_of_process(out_set) || sched_getaffinity(0, sizeof own, &own) != 0) {
    return false;
  }
  CPU_OR(out_set, out_set, &own);
  return true;
}

uint32_t affinity_count(void) {
  cpu_set_t set;
  const long count = affinity_for_helpers(&set) ? CPU_COUNT(&set) : sysconf(_SC_NPROCESSORS_ONLN);
  return count > 0 ? (uint32_t)count : 1;
}

void affinity_pin(int processor) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET((size_t)processor, &set);
  (void)sched_setaffinity(0, sizeof set, &set);
}
