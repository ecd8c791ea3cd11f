// Cancelling calls and graph runs, and giving them a deadline. Since 1.1.
//
// A cancelled call fails with TN_CANCELLED, and a late one with TN_TIMED_OUT. It makes no tensor,
// and what it was to write into may be partly written. Its context stays usable. A run stops
// between two steps, or inside a kernel that asks. Work that is already queued on a device goes on.
#ifndef TENON_CANCEL_H
#define TENON_CANCEL_H

#include <tenon/common.h>

// Stands for one request. Once it is cancelled or late it stays so.
typedef struct tn_cancellation tn_cancellation;

#define TN_NO_TIMEOUT UINT64_MAX

// Makes one whose deadline is `timeout_ns` from now. It also ends when `parent`, which may be null,
// does.
// Ownership: the caller releases it, before or after the runtime. It holds its parent.
// Threads: any.
TN_API tn_status tn_cancellation_create(tn_runtime *runtime, tn_cancellation *parent,
                                        uint64_t timeout_ns, tn_cancellation **out_cancellation);

// Ends the calls that are running under it, and fails those that begin later. It does not wait.
// Ownership: keeps nothing. Threads: any, and a signal's handler.
TN_API void tn_cancellation_cancel(tn_cancellation *cancellation);

// Drops the caller's reference.
// Ownership: ends the caller's. Threads: any.
TN_API void tn_cancellation_release(tn_cancellation *cancellation);

// Puts the context's calls and runs under it from now on; with null, under none.
// Ownership: the context holds it until then. Any number may share one. Threads: the context's.
TN_API tn_status tn_context_set_cancellation(tn_context *context, tn_cancellation *cancellation);

// For an application that must look for itself, as an interpreter does for signals. During a call,
// `is_interrupted` is asked often, on the context's thread, and cancels that call by returning
// other than 0. It may do what a kernel may. Null removes it.
// Ownership: keep `data` alive until then. Threads: the context's.
TN_API tn_status tn_context_set_interrupt(tn_context *context,
                                          int32_t (*is_interrupted)(void *data), void *data);

#endif
