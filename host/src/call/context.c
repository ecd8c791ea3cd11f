// The life of a context: made, configured, entered and left for each call, and released.
#include "call/context.h"

#include "base/cpu.h"
#include "call/cache.h"
#include "call/frame.h"
#include <sized.h>

#include <tenon/context.h>

void context_refresh(tn_context *context) {
  tn_runtime *runtime = context->runtime;
  reader_refresh(runtime, &context->reader);
  context->snapshot = snapshot_current(runtime);
  if (context->snapshot == snapshot_unavailable()) {
    context->reader.expected = 0; // the next call tries again
  }
  context->observed = host_has_listeners(runtime) || load_relaxed(&runtime->observer_count) != 0 ||
                      is_recording(runtime, RECORDS_TRACE | RECORDS_PROFILE);
  context->fast_version = context->observed ? UINT64_MAX : context->snapshot->version;
  context->has_cleanup = true; // whatever advanced the epoch may have been waiting for this context
}

void context_clean_up_and_leave(tn_context *context) {
  context->has_cleanup = false;
  if (context->workspace.has_call_cleanup) {
    workspace_end_call(&context->workspace);
  }
  release_if_large(&context->tensor_arena);
  for (size_t i = 0; i <= context->deepest_scratch; i++) {
    release_if_large(&context->scratch[i]);
  }
  store_relaxed(&context->workspace.stop.status, TN_OK);
  reader_leave(&context->reader);
  if (error_is_unread() && !reclaim_inside_call(context->runtime)) {
    error_deliver();
  }
  reclaim_collect(context->runtime);
}

tn_status context_begin(tn_context *context) {
  if (context_is_idle(context)) {
    TN_TRY(require_open(context->runtime));
    context_enter(context);
    context->fast_serial = 0;
    context->reader.actor = (struct actor){0};
    error_deliver();
    context->float_mode = float_mode_enter();
    return TN_OK;
  }
  if (!context_is_ours(context)) {
    return fail(TN_WRONG_STATE, "the context is in use on another thread");
  }
  if (context->nesting == MAX_NESTING) {
    return fail(TN_WRONG_STATE, "calls nest at most %d deep: does a kernel call its own op?",
                MAX_NESTING);
  }
  context->nested_calls++;
  context->suspended[context->nesting++] = context->frame;
  frame_suspend(context->frame);
  return TN_OK;
}

tn_status context_end(tn_context *context, tn_status status) {
  assert(context_is_ours(context));
  context->has_cleanup = true;
  if (context->nesting != 0) {
    frame_resume(context->suspended[--context->nesting]);
  } else {
    float_mode_leave(context->float_mode);
    context_leave(context);
  }
  return status;
}

static uint32_t default_threads(tn_runtime *runtime) {
  const uint32_t threads = (uint32_t)flag_host(runtime, FLAG_THREADS);
  return threads ? threads : cpu_default_threads(runtime);
}

tn_status tn_context_create(tn_runtime *runtime, tn_context **out_context) {
  REQUIRE(runtime && out_context);
  TN_TRY(require_open(runtime));
  // Whole cache lines, so that it shares none with another thread's.
  tn_context *context = memory_aligned(&runtime->platform, round_up(sizeof *context, CACHE_LINE));
  if (!context) {
    return out_of_memory();
  }
  memset(context, 0, sizeof *context);
  const tn_status status = workspace_init(&context->workspace, runtime);
  if (status != TN_OK) {
    DELETE(runtime, context);
    return status;
  }
  context->runtime = runtime_hold(runtime);
  context->setting.threads = default_threads(runtime);
  context->setting.fallback = (uint16_t)flag_host(runtime, FLAG_FALLBACK);
  cache_init(&context->cache, (size_t)flag_host(runtime, FLAG_CALL_CACHE));
  reader_add(runtime, &context->reader);
  if (flag_host(runtime, FLAG_PIN)) {
    cpu_pin(runtime, context->setting.threads);
  }
  *out_context = context;
  return TN_OK;
}

void tn_context_release(tn_context *context) {
  if (!context) {
    return;
  }
  tn_runtime *runtime = context->runtime;
  assert(!context_is_ours(context));
  struct saved_error error;
  error_save(&error);
  cache_destroy(&context->cache, runtime);
  for (size_t i = 0; i < COUNT(context->scratch); i++) {
    storage_release(context->scratch[i]);
  }
  storage_release(context->tensor_arena);
  workspace_destroy(&context->workspace);
  reader_remove(runtime, &context->reader);
  DELETE(runtime, context);
  reclaim_collect(runtime);
  runtime_drop(runtime);
  error_restore(&error);
}

tn_runtime *tn_context_runtime(const tn_context *context) {
  return context ? context->runtime : NULL;
}

static tn_status choose_backend(tn_context *context, const char *backend) {
  struct target target;
  struct atom *name = NULL;
  if (backend) {
    TN_TRY(target_resolve(context->snapshot, backend, &target));
    TN_TRY(atom_intern(context->runtime, backend, &name));
  }
  context->setting.backend = name;
  return TN_OK;
}

tn_status tn_context_set_backend(tn_context *context, const char *backend) {
  REQUIRE(context);
  TN_TRY(context_begin(context));
  return context_end(context, choose_backend(context, backend));
}

tn_status tn_context_get_backend(tn_context *context, const char **out_backend) {
  REQUIRE(context && out_backend);
  if (context->setting.backend) {
    *out_backend = context->setting.backend->text;
    return TN_OK;
  }
  TN_TRY(context_begin(context));
  struct target target;
  const tn_status status = target_resolve(context->snapshot, NULL, &target);
  if (status == TN_OK) {
    *out_backend = target.slot->backend->name->text;
  }
  return context_end(context, status);
}

tn_status tn_context_set_threads(tn_context *context, uint32_t threads) {
  REQUIRE(context);
  if (threads > MAX_THREADS) {
    return invalid("a context has at most %d threads, not %u", MAX_THREADS, threads);
  }
  context->setting.threads = threads ? threads : default_threads(context->runtime);
  return TN_OK;
}

tn_status tn_context_get_threads(tn_context *context, uint32_t *out_threads) {
  REQUIRE(context && out_threads);
  *out_threads = context->setting.threads;
  return TN_OK;
}

tn_status tn_context_set_fallback(tn_context *context, uint32_t allowed) {
  REQUIRE(context);
  context->setting.fallback = allowed != 0;
  return TN_OK;
}

tn_status tn_context_set_cancellation(tn_context *context, tn_cancellation *cancellation) {
  REQUIRE(context);
  return stop_set_cancellation(&context->workspace.stop, context->runtime, cancellation);
}

tn_status tn_context_set_interrupt(tn_context *context, int32_t (*is_interrupted)(void *data),
                                   void *data) {
  REQUIRE(context);
  context->workspace.stop.is_interrupted = is_interrupted;
  context->workspace.stop.data = data;
  return TN_OK;
}

tn_status context_space(tn_context *context, const char *backend, struct space **out_space) {
  struct target target = {0};
  if (backend) {
    TN_TRY(target_resolve(context->snapshot, backend, &target));
  }
  *out_space = backend ? target.instance->space : NULL;
  return TN_OK;
}

static tn_status bind_stream(tn_context *context, const char *backend, const tn_native *stream) {
  tn_native native;
  struct space *space = NULL;
  if (!sized_read(&native, sizeof native, stream) || !native.kind || native.flags != 0) {
    return invalid("the stream has a wrong size, no kind, or unknown flags");
  }
  if (context->nesting != 0) {
    return fail(TN_WRONG_STATE, "a stream cannot be bound from inside a call");
  }
  TN_TRY(context_space(context, backend, &space));
  if (!space) {
    return fail(TN_UNSUPPORTED, "backend '%s' computes in host memory, and has no streams",
                backend);
  }
  return workspace_bind_stream(&context->workspace, space, &native);
}

tn_status tn_context_bind_stream(tn_context *context, const char *backend,
                                 const tn_native *stream) {
  REQUIRE(context && backend && stream);
  TN_TRY(context_begin(context));
  return context_end(context, bind_stream(context, backend, stream));
}

tn_status tn_context_wait(tn_context *context) {
  REQUIRE(context);
  if (!context_is_idle(context)) {
    return fail(TN_WRONG_STATE, "a context cannot be waited for from inside a call");
  }
  const tn_status status = workspace_wait(&context->workspace);
  reclaim_collect(context->runtime);
  return status;
}

tn_status tn_scope_begin(tn_context *context) {
  REQUIRE(context);
  return scope_begin(&context->workspace);
}

tn_status tn_scope_keep(tn_context *context, tn_tensor *tensor) {
  REQUIRE(context && tensor);
  return scope_keep(&context->workspace, tensor);
}

tn_status tn_scope_end(tn_context *context) {
  REQUIRE(context);
  TN_TRY(scope_end(&context->workspace));
  reclaim_collect(context->runtime);
  return TN_OK;
}
