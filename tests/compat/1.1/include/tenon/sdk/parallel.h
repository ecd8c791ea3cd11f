// Splits a range of work among the threads that a call may use.
#ifndef TENON_SDK_PARALLEL_H
#define TENON_SDK_PARALLEL_H

#include <tenon/abi.h>

// Does the items from `begin` up to `end`. `worker` is below the call's `threads`, and can index
// scratch memory. Report a failure after the loop, from the calling thread.
typedef void (*tn_range_fn)(void *data, int64_t begin, int64_t end, uint32_t worker);

typedef struct tni_range_job {
  tn_range_fn body;
  void *data;
  int64_t count;
  int64_t workers;
} tni_range_job;

static inline void tni_run_range_share(void *data, uint32_t worker) {
  const tni_range_job *job = (const tni_range_job *)data;
  const int64_t share = job->count / job->workers;
  const int64_t extra = job->count % job->workers;
  const int64_t begin = share * worker + (worker < extra ? worker : extra);
  job->body(job->data, begin, begin + share + (worker < extra), worker);
}

// Runs `body` over `count` items, giving no thread fewer than `grain` of them.
static inline void tn_parallel_for(const tn_call *call, int64_t count, int64_t grain,
                                   tn_range_fn body, void *data) {
  const int64_t most = grain > 1 ? count / grain : count;
  tni_range_job job = {body, data, count, most < call->threads ? most : call->threads};
  if (job.workers > 1) {
    call->host->parallel_for(call->host, (uint32_t)job.workers, tni_run_range_share, &job);
  } else if (count > 0) {
    body(data, 0, count, 0);
  }
}

#endif
