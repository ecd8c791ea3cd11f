// Counts an application's calls and runs by their kind.
#include "trial/census.h"

#include "graph/graph.h"

enum { MOST_PROBES = 16 };

static uint64_t key_of(const struct observed *observed) {
  const tn_observation *work = &observed->observation;
  uint64_t key = hash_mix(work->graph ? work->graph->serial : (uintptr_t)work->op,
                          (uintptr_t)observed->setting->backend);
  uint64_t elements = 1;
  for (uint32_t i = 0; i < work->input_count; i++) {
    const tn_view *view = work->inputs[i] ? &work->inputs[i]->layout.view : NULL;
    key = hash_mix(key, view ? view->dtype : 0);
    elements += view ? (uint64_t)view->count : 0;
  }
  return hash_mix(key, (uint64_t)__builtin_clzll(elements | 1) / 2) | 1;
}

static uint32_t find_place(struct census *census, uint64_t key) {
  for (uint32_t probe = 0; probe < MOST_PROBES; probe++) {
    const uint32_t index = (uint32_t)((key >> 32) + probe) % KINDS;
    _Atomic uint64_t *place = &census->kinds[index].key;
    uint64_t found = load_relaxed(place);
    if ((found == 0 && atomic_compare_exchange_strong(place, &found, key)) || found == key) {
      return index;
    }
  }
  return OTHER_KINDS;
}

uint32_t census_count(struct census *census, const struct observed *work) {
  const uint32_t index = find_place(census, key_of(work));
  atomic_fetch_add(&census->kinds[index].calls, 1);
  return index;
}

void census_start_afresh(struct census *census) {
  for (uint32_t i = 0; i <= OTHER_KINDS; i++) {
    atomic_store(&census->kinds[i].state, i == OTHER_KINDS ? KIND_KNOWN : KIND_NEW);
    atomic_store(&census->kinds[i].calls, 0);
  }
}

struct tally census_tally(const struct census *census) {
  struct tally tally = {0};
  for (const struct kind *kind = census->kinds; kind <= &census->kinds[OTHER_KINDS]; kind++) {
    const uint64_t calls = atomic_load(&kind->calls);
    tally.calls += calls;
    tally.kinds += calls != 0;
    tally.new_kinds += calls != 0 && atomic_load(&kind->state) == KIND_NEW;
  }
  return tally;
}
