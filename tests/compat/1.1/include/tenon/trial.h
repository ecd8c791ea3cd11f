// Trials: a candidate plugin is judged on the application's own calls and model runs, in a worker
// process, before it serves any. Since 1.1.
//
// Some calls and runs are sampled. The worker repeats each with and without the candidate, compares
// the results, and times both in turns. The application goes on getting the incumbent's results,
// and never waits for the worker. Promotion is tn_plugin_replace, of the very bytes that were
// tried.
#ifndef TENON_TRIAL_H
#define TENON_TRIAL_H

#include <tenon/common.h>

// X(constant, value, name)
#define TN_TRIAL_STATE_LIST(X)                                                                     \
  X(TN_TRIAL_WAITING, 1, "waiting") /* for samples, or for more of them */                         \
  X(TN_TRIAL_PASSED, 2, "passed")   /* and waits for tn_trial_promote */                           \
  X(TN_TRIAL_PROMOTED, 3, "promoted")                                                              \
  X(TN_TRIAL_WRONG, 4, "wrong")   /* its results differ, or it fails */                            \
  X(TN_TRIAL_SLOWER, 5, "slower") /* than the policy requires */                                   \
  X(TN_TRIAL_CRASHED, 6, "crashed")                                                                \
  X(TN_TRIAL_HUNG, 7, "hung")                                                                      \
  X(TN_TRIAL_REFUSED, 8, "refused") /* it cannot be loaded, or no worker can be started */

#define TNI_ENUMERATOR(constant, value, name) constant = (value),
enum { TN_TRIAL_STATE_LIST(TNI_ENUMERATOR) };
#undef TNI_ENUMERATOR

// How a trial stands. A string that does not apply is empty.
typedef struct tn_trial_info {
  uint32_t size;
  uint32_t state;
  uint64_t id;
  const char *verdict; // the name of its state
  const char *path;
  const char *plugin;
  const char *reason;      // for the verdict; or what it is waiting for
  const char *case_folder; // that reproduces a rejection, for `tenon check --onnx`
  // Samples so far. They start again when the plugins in service, or the flags, change.
  uint64_t agreed;    // the candidate had a part in them, and was right
  uint64_t unreached; // it had none
  uint64_t left_out;  // they cannot be judged; `reason` names the last one's cause
  uint64_t dropped;   // the worker was behind
  double speedup;     // the incumbent's time over the candidate's; 0 until one is timed
  uint32_t is_busy;   // the worker is starting, or has a sample in hand
  uint32_t padding;
} tn_trial_info;

enum {
  TN_TRIAL_MANUAL = 1 << 0, // a candidate that passes is promoted only by tn_trial_promote
  TN_TRIAL_ISOLATE = 1 << 1 // it is promoted as by tn_plugin_isolate
};

// A field that is 0 has the default in brackets.
typedef struct tn_trial_policy {
  uint32_t size;
  uint32_t flags;
  double sample_rate; // the share of calls and runs that are sampled, up to 1 [0.02]
  // The error that is allowed, as a fraction of an output's largest value [as `tenon check` allows]
  double tolerance;
  // The least that the incumbent's time over the candidate's may be [0.95: no more than 5% slower].
  // A candidate that is within 2% of it is too close to call, and stays waiting.
  double speedup;
  uint32_t samples;      // that must agree [16]. Noise in the timings may call for more.
  uint32_t timeout_ms;   // after which a run has hung, beyond 20 times the incumbent's [10,000]
  uint64_t sample_bytes; // the most that a sample's inputs may take [64 MiB]
  // Where a rejection's case gets a folder that only its owner can read [TMPDIR, or /tmp]
  const char *case_folder;
  // Optional. Hears each state after the first, on the trial's own thread or on the one that
  // promotes. The info is valid until it returns.
  void (*report)(const tn_trial_info *info, void *data);
  void *data;
} tn_trial_policy;

// Puts a plugin's file on trial, and returns at once. `policy` may be null. It fails as loading
// would for a file that is no plugin for this host.
// Ownership: copies the file and the policy. Keep `data` alive until tn_trial_end, or the runtime's
// release, has returned. Threads: any.
TN_API tn_status tn_trial_start(tn_runtime *runtime, const char *path,
                                const tn_trial_policy *policy, uint64_t *out_id);

// Waits until it is no longer waiting and that has been reported, or else gives TN_TIMED_OUT. -1 is
// without limit.
// Ownership: keeps nothing. Threads: any, but not from `report`.
TN_API tn_status tn_trial_wait(tn_runtime *runtime, uint64_t id, int32_t timeout_ms);

// Promotes a candidate that has passed.
// Ownership: as in tn_plugin_replace. Threads: any, as a change in plugins.h.
TN_API tn_status tn_trial_promote(tn_runtime *runtime, uint64_t id);

// Stops a trial if it is still going on, and forgets it. Its case stays.
// Ownership: ends the id. Threads: any, `report` included.
TN_API tn_status tn_trial_end(tn_runtime *runtime, uint64_t id);

// tn_trial_info items: all trials, the watched folders' too, or with an id other than 0 that one.
// Ownership: the caller releases the list. Threads: any.
TN_API tn_status tn_list_trials(tn_runtime *runtime, uint64_t id, tn_list **out_list);

#endif
