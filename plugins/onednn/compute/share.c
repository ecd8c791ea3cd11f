// Work stealing, over ranges of items.
#include "compute/share.h"

#include <stdatomic.h>

enum { MOST_WORKERS = 64 };

// What is left of a thread's items: the first in the low half, and the end in the high one.
typedef struct stretch {
  _Alignas(64) _Atomic uint64_t bounds;
} stretch;

typedef struct share_job {
  tn_range_fn body;
  void *data;
  uint32_t workers;
  uint32_t least; // items in a run
  stretch stretches[MOST_WORKERS];
} share_job;

// Takes about half of what is left. Returns 0 if that is nothing.
static int take(const share_job *job, stretch *from, int is_own, int64_t *out_begin,
                int64_t *out_end) {
  uint64_t bounds = atomic_load_explicit(&from->bounds, memory_order_relaxed);
  for (;;) {
    const uint64_t begin = bounds & UINT32_MAX;
    const uint64_t end = bounds >> 32;
    if (begin == end) {
      return 0;
    }
    const uint64_t count =
        end - begin < 2UL * job->least ? end - begin : (end - begin + is_own) / 2;
    const uint64_t rest = is_own ? bounds + count : bounds - (count << 32);
    if (atomic_compare_exchange_weak_explicit(&from->bounds, &bounds, rest, memory_order_relaxed,
                                              memory_order_relaxed)) {
      *out_begin = (int64_t)(is_own ? begin : end - count);
      *out_end = *out_begin + (int64_t)count;
      return 1;
    }
  }
}

static void work(void *data, uint32_t worker) {
  share_job *job = data;
  for (uint32_t i = 0; i < job->workers; i++) {
    stretch *from = &job->stretches[(worker + i) % job->workers];
    for (int64_t begin = 0, end = 0; take(job, from, i == 0, &begin, &end);) {
      job->body(job->data, begin, end, worker);
    }
  }
}

void dnn_share(const tn_call *call, int64_t count, int64_t grain, tn_range_fn body, void *data) {
  const int64_t workers = tn_min(call->threads, count / tn_max(grain, 1));
  if (workers < 2 || workers > MOST_WORKERS || count > UINT32_MAX) {
    tn_parallel_for(call, count, grain, body, data);
    return;
  }
  share_job job;
  job.body = body;
  job.data = data;
  job.workers = (uint32_t)workers;
  job.least = (uint32_t)tn_max(tn_max(grain / 4, count / workers / 32), 1);
  for (int64_t i = 0; i < workers; i++) {
    atomic_init(&job.stretches[i].bounds,
                (uint64_t)(count * i / workers) | (uint64_t)(count * (i + 1) / workers) << 32);
  }
  call->host->parallel_for(call->host, job.workers, work, &job);
}
