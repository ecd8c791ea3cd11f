// What one core can do: float32 multiply-adds in registers, and reading from memory.
#include "timing.h"

#include <stdint.h>
#include <string.h>

enum { SUMS = 12, TURNS = 20 << 20, BYTES = 256 << 20 };

static volatile float seed = 0.5F;

// The sums do not depend on each other, so that they fill the pipelines.
#define DEFINE_PEAK(name, bytes, attributes)                                                       \
  attributes static double name(void) {                                                            \
    typedef float vector __attribute__((vector_size(bytes)));                                      \
    const vector factor = (vector){0} + seed;                                                      \
    vector sums[SUMS];                                                                             \
    _Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++) {                                      \
      sums[i] = factor + seed * (float)i;                                                          \
    }                                                                                              \
    const double start = now_ns();                                                                 \
    for (int turn = 0; turn < TURNS; turn++) {                                                     \
      _Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++) {                                    \
        sums[i] = sums[i] * factor + factor;                                                       \
      }                                                                                            \
    }                                                                                              \
    _Pragma("GCC unroll 12") for (int i = 1; i < SUMS; i++) {                                      \
      sums[0] += sums[i];                                                                          \
    }                                                                                              \
    seed = sums[0][0] > 0 ? 0.5F : 0;                                                              \
    return (double)TURNS * SUMS * (bytes) / sizeof(float) / (now_ns() - start) * 1e6;              \
  }

DEFINE_PEAK(narrow_peak, 16, )
#ifdef __x86_64__
DEFINE_PEAK(avx2_peak, 32, __attribute__((target("avx2,fma"))))
DEFINE_PEAK(avx512_peak, 64, __attribute__((target("avx512f"))))
#endif

static double bandwidth(void) {
  char *memory = malloc(BYTES);
  if (!memory) {
    give_up("out of memory");
  }
  memset(memory, (int)seed, BYTES);
  const double start = now_ns();
  if (memchr(memory, 1 + (int)seed, BYTES)) {
    give_up("the memory has changed");
  }

  const double rate = BYTES / (now_ns() - start) * 1e6;
  free(memory);
  return rate;
}

int main(void) {
#ifdef __x86_64__
  const double avx2 = __builtin_cpu_supports("fma") ? avx2_peak() : narrow_peak();
  const double widest = __builtin_cpu_supports("avx512f") ? avx512_peak() : avx2;
#else
  const double avx2 = narrow_peak();
  const double widest = avx2;
#endif
  printf("{\"avx2\": %g, \"widest\": %g, \"bytes\": %g}\n", avx2, widest, bandwidth());
  return 0;
}
