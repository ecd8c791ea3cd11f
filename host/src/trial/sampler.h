// Takes samples of an application's calls and runs, for a trial's thread.
#ifndef TRIAL_SAMPLER_H
#define TRIAL_SAMPLER_H

#include "trial/census.h"

#include <tenon/observe.h>
#include <wire/protocol.h>

// A call or a run, with copies of its inputs.
struct sample {
  struct arena arena;
  uint32_t kind;           // its index in the census
  const char *left_out;    // why it cannot be judged, in which case it has nothing more; or null
  uint64_t graph;          // its serial; 0 for a call
  struct wire_graph call;  // as a graph of one node
  struct wire_sample sent; // each input's `data` points into `memory`
  char *memory;
  uint64_t room;
};

// There is room for one sample. A caller that finds it free takes it with one atomic step, and
// hands it on when its call has succeeded. Any other sample that falls due meanwhile is dropped.
// So no caller ever waits for the trial, and the memory is bounded.
struct sampler {
  tn_runtime *runtime;
  uint64_t threshold; // a call is due if a hash of its number is at most this
  uint64_t most_bytes;
  int wake; // an eventfd, which hears that a sample is ready
  atomic_uint state;
  _Atomic uint64_t calls, dropped;
  atomic_bool wants_only_new; // kinds, so that they find the room free
  struct census census;
  struct sample sample;
};

void sampler_init(struct sampler *sampler, tn_runtime *runtime, double rate, uint64_t most_bytes,
                  int wake);
// Once it is no observer any more.
void sampler_destroy(struct sampler *sampler);
tn_observer sampler_observer(struct sampler *sampler);

// The sample, if one is ready. It is the trial's until it is given back.
struct sample *sampler_take(struct sampler *sampler);
void sampler_give_back(struct sampler *sampler);
bool sampler_is_empty(const struct sampler *sampler);

void sampler_start_afresh(struct sampler *sampler);

#endif
