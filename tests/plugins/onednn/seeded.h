// Draws the sizes of seeded tests, and repeats them as TENON_TEST_ROUNDS and TENON_TEST_SEED say.
#ifndef TESTS_PLUGINS_ONEDNN_SEEDED_H
#define TESTS_PLUGINS_ONEDNN_SEEDED_H

#include "plugins/onednn/compare.h"

#include <stdlib.h>

static inline int64_t setting(const char *name, int64_t otherwise) {
  const char *text = getenv(name);
  return text ? strtoll(text, NULL, 10) : otherwise;
}

static inline int64_t between(int64_t low, int64_t high) {
  return low + next_random() % (high - low + 1);
}

static inline int64_t choose(uint32_t count, const int64_t *choices) {
  return choices[next_random() % count];
}

#define ONE_OF(...) choose(SHAPE(__VA_ARGS__))

// Within three of a multiple of a vector or a tile, and at most about `most`.
static inline int64_t near_edge(int64_t most) {
  const int64_t tile = tn_min(ONE_OF(4, 6, 8, 16, 32, 64, 64), most);
  return tn_max(1, tile * between(1, most / tile) + between(-3, 3));
}

static inline void repeat(int64_t times, void (*check)(void)) {
  seed_random((uint64_t)setting("TENON_TEST_SEED", 1));
  for (int64_t left = times * setting("TENON_TEST_ROUNDS", 1); left > 0; left--) {
    assert_ok(tn_scope_begin(context));
    check();
    assert_ok(tn_scope_end(context));
  }
}

#endif
