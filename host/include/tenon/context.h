// Contexts: one thread's backend, thread count, streams and scopes.
#ifndef TENON_CONTEXT_H
#define TENON_CONTEXT_H

#include <tenon/common.h>

TN_API tn_status tn_context_create(tn_runtime *runtime, tn_context **out_context);
// Ends its open scopes and waits for its device work. Its tensors live on.
TN_API void tn_context_release(tn_context *context);

// Chooses the backend ("name" or "name:N") and starts it. With null, the default, the context
// follows the backend of highest priority that starts.
TN_API tn_status tn_context_set_backend(tn_context *context, const char *backend);
// The backend that calls go to now. The name is valid as long as the context.
TN_API tn_status tn_context_get_backend(tn_context *context, const char **out_backend);

// 0 restores the default, which is the flag `cpu.threads`.
TN_API tn_status tn_context_set_threads(tn_context *context, uint32_t threads);
TN_API tn_status tn_context_get_threads(tn_context *context, uint32_t *out_threads);

// Whether a call that the backend cannot serve may go to another. Starts as `call.fallback` says.
TN_API tn_status tn_context_set_fallback(tn_context *context, uint32_t allowed);

// Queues this context's work for a device on the application's own stream from now on. Keep that
// alive until the context is released.
TN_API tn_status tn_context_bind_stream(tn_context *context, const char *backend,
                                        const tn_native *stream);

// Waits for the context's device work, and returns its failure, if any.
TN_API tn_status tn_context_wait(tn_context *context);

// A scope owns the tensors that the context makes while it is the innermost one, and releases them
// when it ends. Do not release those yourself, except to undo a retain of your own.
TN_API tn_status tn_scope_begin(tn_context *context);
// Hands a tensor of the innermost scope to the scope around it, or to the caller if there is none.
TN_API tn_status tn_scope_keep(tn_context *context, tn_tensor *tensor);
TN_API tn_status tn_scope_end(tn_context *context);

#endif
