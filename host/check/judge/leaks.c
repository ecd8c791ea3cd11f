// The search for leaks that all the judges share.
#include "judge/judge.h"

// Caches and pools grow too, but they stop. So a leak is what grows in every one of these rounds.
bool does_not_leak(session *s, bool (*step)(session *s, const void *data), const void *data,
                   const char *what) {
  static const int64_t rounds[] = {1, 2, 4, 8, 16, 32, 64, 64, 64};
  enum { SMALLEST_CHUNK = 24, HOST_ROUNDS = 7 }; // the host's count is exact, and malloc's is noisy
  bool through_host = true;
  bool through_malloc = true;
  memory_use each = {0};
  for (uint32_t round = 0; round < COUNT(rounds); round++) {
    if (through_host && round >= HOST_ROUNDS) {
      break;
    }
    const memory_use before = memory_in_use(&s->memory);
    for (int64_t i = 0; i < rounds[round]; i++) {
      if (!step(s, data)) {
        return false;
      }
    }
    const memory_use after = memory_in_use(&s->memory);
    each.host = (after.host - before.host) / rounds[round];
    each.malloc = (after.malloc - before.malloc) / rounds[round];
    through_host &= each.host > 0;
    through_malloc &= each.malloc >= SMALLEST_CHUNK;
    if (!through_host && !through_malloc) {
      return true;
    }
  }
  return verdict_fail(s, "leaks %lld bytes from %s each time %s",
                      (long long)(through_host ? each.host : each.malloc),
                      through_host ? "the host's allocator" : "malloc", what);
}
