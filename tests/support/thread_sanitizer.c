// Lets Criterion start under ThreadSanitizer.
//
// Criterion maps the memory that it shares with each test at 0x200000000000 + (rand_r() << 24),
// nearly all of which the sanitizer keeps for itself. So its draws, and no one else's, are steered
// into a range that the sanitizer leaves to the program.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_USABLE = (0x550000000000 - 0x200000000000) >> 24, USABLE = 1 << 12 };

__attribute__((visibility("default"))) int rand_r(unsigned *seed) {
  int (*real)(unsigned *) = NULL;
  void *found = dlsym(RTLD_NEXT, "rand_r");
  memcpy(&real, &found, sizeof real);
  Dl_info caller;
  const int drawn = real(seed);
  return dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libcriterion")
             ? FIRST_USABLE + drawn % USABLE
             : drawn;
}

// The dynamic linker guards what it allocates with a lock that the sanitizer cannot see.
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void); // NOLINT
const char *__tsan_default_suppressions(void) { // NOLINT: the sanitizer's own name
  return "called_from_lib:ld-linux\n";
}
