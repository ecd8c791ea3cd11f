// Contexts: one thread's backend, thread count, streams and scopes.
#ifndef TENON_CONTEXT_H
#define TENON_CONTEXT_H

#include <tenon/common.h>

// Makes a context, with the settings that the runtime's flags have now.
// Ownership: the caller releases the context, before or after the runtime. Threads: any.
TN_API tn_status tn_context_create(tn_runtime *runtime, tn_context **out_context);

// Ends its open scopes and waits for its device work. Its tensors live on.
// Ownership: ends the caller's. Threads: the context's, outside any call of it.
TN_API void tn_context_release(tn_context *context);

// The runtime that it was made from; null for null. Since 1.1.
// Ownership: borrowed. Once the runtime is released, only tn_runtime_platform takes it. Threads:
// any.
TN_API tn_runtime *tn_context_runtime(const tn_context *context);

// Chooses the backend ("name" or "name:N") and starts it. With null, the default, the context
// follows the backend of highest priority that starts.
// Ownership: copies the name. Threads: the context's.
TN_API tn_status tn_context_set_backend(tn_context *context, const char *backend);

// The backend that calls go to now.
// Ownership: the name is borrowed, and valid as long as the context. Threads: the context's.
TN_API tn_status tn_context_get_backend(tn_context *context, const char **out_backend);

// How many threads a call may use. 0 restores the default, which is the flag `cpu.threads`.
// Ownership: keeps nothing. Threads: the context's.
TN_API tn_status tn_context_set_threads(tn_context *context, uint32_t threads);

// That number, which is never 0.
// Ownership: keeps nothing. Threads: the context's.
TN_API tn_status tn_context_get_threads(tn_context *context, uint32_t *out_threads);

// Whether a call that the backend cannot serve may go to another. Starts as `call.fallback` says.
// Ownership: keeps nothing. Threads: the context's.
TN_API tn_status tn_context_set_fallback(tn_context *context, uint32_t allowed);

// Queues this context's work for a device on the application's own stream from now on.
// Ownership: the stream stays the application's. Keep it alive until the context is released.
// Threads: the context's, outside any call of it.
TN_API tn_status tn_context_bind_stream(tn_context *context, const char *backend,
                                        const tn_native *stream);

// Waits for the context's device work, and returns its failure, if any.
// Ownership: keeps nothing. Threads: the context's, outside any call of it.
TN_API tn_status tn_context_wait(tn_context *context);

// Opens a scope.
// Ownership: it owns the tensors that the context makes while it is the innermost one. Do not
// release those yourself, except to undo a retain of your own.
// Threads: the context's.
TN_API tn_status tn_scope_begin(tn_context *context);

// Takes a tensor out of the innermost scope.
// Ownership: it passes to the scope around that, or to the caller if there is none.
// Threads: the context's.
TN_API tn_status tn_scope_keep(tn_context *context, tn_tensor *tensor);

// Closes the innermost scope.
// Ownership: releases the tensors that it owns. Threads: the context's.
TN_API tn_status tn_scope_end(tn_context *context);

#endif
