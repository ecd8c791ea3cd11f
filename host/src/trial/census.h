// Counts an application's calls and runs by their kind, so that a trial overlooks no rare one.
#ifndef TRIAL_CENSUS_H
#define TRIAL_CENSUS_H

#include "call/observers.h"

// Those that find no room count as one more kind, which is always known.
enum { KINDS = 128, OTHER_KINDS = KINDS };

enum {
  KIND_NEW,      // no sample of it has been heard
  KIND_SCARCE,   // too few have
  KIND_KNOWN,    // it is sampled at the policy's rate
  KIND_UNREACHED // or left out; it is sampled far less often
};

// One graph or op on one backend, with inputs of the same types, and of about the same size.
struct kind {
  _Atomic uint64_t key, calls;
  atomic_uint state;
};

struct census {
  struct kind kinds[KINDS + 1];
};

// Any thread may, and none waits. Returns the kind's index.
uint32_t census_count(struct census *census, const struct observed *work);
void census_start_afresh(struct census *census);

struct tally {
  uint64_t calls;
  uint32_t kinds, new_kinds;
};

struct tally census_tally(const struct census *census);

#endif
