// Spells the names by which the dynamic linker is given files.
#include "loader/names.h"

#include <descriptor.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_being_debugged(void) {
  char status[512] = "";
  int file = descriptor_lift(open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC));
  const char *tracer =
      read(file, status, sizeof status - 1) > 0 ? strstr(status, "TracerPid:") : NULL;
  descriptor_close(&file);
  return tracer && strtol(tracer + strlen("TracerPid:"), NULL, 10) != 0;
}

// This one serves any thread, after a fork too, and once the main thread has ended. But a debugger
// opens the name itself, and so needs the process's number.
const char *folder_of_descriptors(struct arena *arena) {
  static const char usual[] = "/proc/thread-self/fd";
  char process[32] = "";
  if (access(usual, X_OK) != 0) {
    return NULL;
  }
  return is_being_debugged() && readlink("/proc/self", process, sizeof process - 1) > 0
             ? arena_format(arena, "/proc/%s/fd", process)
             : usual;
}

// The linker takes a name that it knows for the object that it has, and both paths and descriptors
// come round again. So each name also spells out a new number, one bit to a component, in slashes
// and dots that lead nowhere else.
const char *unique_name(struct arena *arena, const char *folder, const char *file) {
  static _Atomic uint64_t names;
  char steps[2 * 64 + 1] = "";
  size_t used = 0;
  for (uint64_t bits = atomic_fetch_add(&names, 1) + 1; bits != 0; bits >>= 1) {
    used += (size_t)snprintf(steps + used, sizeof steps - used, "%s", bits & 1 ? "./" : "/");
  }
  return arena_format(arena, "%s/%s%s", folder, steps, file);
}

const char *name_of_descriptor(struct arena *arena, const char *descriptors, int descriptor) {
  return unique_name(arena, descriptors, arena_format(arena, "%d", descriptor));
}
