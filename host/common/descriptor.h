// Keeps our descriptors off 0, 1 and 2. An application may have closed those, and still print to
// them, or mean to open them again.
#ifndef COMMON_DESCRIPTOR_H
#define COMMON_DESCRIPTOR_H

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static inline int descriptor_copy(int descriptor) {
  return fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

// Takes a descriptor that has just been made, or -1, and returns the one to use in its place.
static inline int descriptor_lift(int descriptor) {
  if (descriptor < 0 || descriptor > STDERR_FILENO) {
    return descriptor;
  }
  const int lifted = descriptor_copy(descriptor);
  const int cause = errno;
  (void)close(descriptor);
  errno = cause;
  return lifted;
}

// Accepts -1, and leaves it.
static inline void descriptor_close(int *descriptor) {
  if (*descriptor >= 0) {
    (void)close(*descriptor);
  }
  *descriptor = -1;
}

#endif
