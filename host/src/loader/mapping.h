// A plugin's code in the process, from dlopen until it is safe to unmap.
#ifndef LOADER_MAPPING_H
#define LOADER_MAPPING_H

#include "loader/libraries.h"

enum { MOST_PRIVATE_LIBRARIES = 64 };

// Code may stay mapped for longer than its runtime lasts, so this comes from no runtime's
// allocator.
struct mapping {
  atomic_uint refs;
  uint64_t serial;     // rises with each one that the process makes
  void *stub, *handle; // the latter is null once it is unmapped
  char *name;          // that the linker knows it by
  char *stub_name;
  int origin; // the descriptor through which $ORIGIN leads, or -1
  struct span code;
  struct span libraries[MOST_PRIVATE_LIBRARIES];
  size_t library_count;
  bool has_bound_library; // one that calls into it, and so cannot serve another build
  uint64_t threads_since;
  uint64_t static_tls;
  bool wastes_static_tls;    // that is counted as lost
  const char *stays_because; // if it must stay for good
};

// Maps the image with its libraries, runs their constructors, and finds its entry. `libraries` are
// those of its private ones that may be loaded already. The image may have a mapping even after a
// failure.
tn_status image_map(struct image *image, tn_runtime *runtime, const struct span *libraries,
                    size_t library_count);

// What would call into the code if it were unmapped now; null if nothing.
const char *mapping_obstacle(const struct mapping *mapping);
// Unmaps it, and returns null; or says why it stays. It may be tried again.
const char *mapping_unmap(struct mapping *mapping);
// Frees the struct with its last reference. Code that is still mapped then stays for good.
void mapping_release(struct mapping *mapping);

// Initial-exec thread-local data comes from a small reserve of the whole process. The linker takes
// back only the part that it gave out last. These count what plugins have, and have lost, of it.
uint64_t mapping_static_tls(const struct mapping *mapping); // with its libraries'
void mapping_waste_static_tls(struct mapping *mapping);
uint64_t wasted_static_tls(void);

// OpenMP's threads do not survive a fork, and a child would wait for them without end. So this ends
// the calling thread's, in each such library that a plugin links.
void mappings_before_fork(void);

#endif
