// The plugin "moody": a backend and ops of every kind, whose Neg does what its first element asks.
#include "worker/moody.h"

#include <signal.h>
#include <stdatomic.h>
#include <tenon/plugin.h>
#include <unistd.h>

static atomic_int creations, live_states;
static tn_tensor *retained;

static tn_status misbehave(const tn_call *call, float mood) {
  if (mood == MOOD_CRASH) {
    (void)signal(SIGSEGV, SIG_DFL);
    (void)raise(SIGSEGV);
  } else if (mood == MOOD_EXIT) {
    _exit(7);
  } else if (mood == MOOD_RETAIN) {
    tn_tensors(call->host)->retain(retained = call->inputs[0]->tensor);
  } else if (mood == MOOD_LOG) {
    tn_log(call->host, TN_LOG_WARNING, "it is in a mood");
  }
  while (mood == MOOD_HANG || (mood == MOOD_WAIT && !tn_is_cancelled(call))) {
    (void)usleep(1000);
  }
  return mood == MOOD_FAIL ? tn_invalid(call, "it will not") : TN_OK;
}

static tn_status count_state(tn_call *call) {
  if (call->inputs[0]->rank == 3) {
    return tn_decline(call, "three axes are too many");
  }
  live_states++;
  call->implementation = "sulking";
  return TN_OK;
}

static void forget_state(const tn_call *call) {
  (void)call;
  live_states--;
}

static tn_status neg(const tn_call *call) {
  const float *x = tn_in(call, 0, float);
  TN_TRY(misbehave(call, x[0]));
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    tn_out(call, 0, float)[i] = -x[i];
  }
  return TN_OK;
}

// Of two vectors of one length, with any strides.
static tn_status add(const tn_call *call) {
  const tn_view *a = call->inputs[0];
  const tn_view *b = call->inputs[1];
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    tn_out(call, 0, float)[i] =
        tn_in(call, 0, float)[i * a->strides[0]] + tn_in(call, 1, float)[i * b->strides[0]];
  }
  return TN_OK;
}

static tn_status absolute(const tn_call *call) {
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    const float x = tn_in(call, 0, float)[i];
    tn_out(call, 0, float)[i] = x < 0 ? -x : x;
  }
  return TN_OK;
}

static tn_status decompose_scale(const tn_call *call) {
  const int32_t factor = tn_build_scalar(call, TN_FLOAT32, call->attrs[0]->f);
  return tn_build_result(call, 0,
                         tn_build_with(call, "Softmax", TN_BUILD_ATTRS(TN_INT_ATTR("axis", 0)),
                                       tn_build(call, "Mul", 0, factor)));
}

static tn_status infer_positives(const tn_call *call) {
  return call->host->set_output(call, 0, TN_FLOAT32, 1, (const int64_t[]){-1});
}

static tn_status positives(const tn_call *call) {
  const float *x = tn_in(call, 0, float);
  int64_t count = 0;
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    count += x[i] > 0;
  }
  const tn_view *y = NULL;
  TN_TRY(call->host->allocate_output(call, 0, &count, &y));
  for (int64_t i = 0, next = 0; i < call->inputs[0]->count; i++) {
    if (x[i] > 0) {
      ((float *)y->data)[next++] = x[i];
    }
  }
  return TN_OK;
}

static tn_status bump(const tn_call *call) {
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    ((float *)call->inputs[0]->data)[i] += 1;
  }
  return TN_OK;
}

static tn_status infer_odd(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  if (x->rank != 1) {
    return tn_invalid(call, "it takes a vector");
  }
  return call->host->set_view(call, 0, 1, (const int64_t[]){x->shape[0] / 2},
                              (const int64_t[]){2 * x->strides[0]}, x->strides[0]);
}

static tn_status infer_facts(const tn_call *call) {
  return call->host->set_output(call, 0, TN_INT64, 1, (const int64_t[]){FACT_COUNT});
}

static tn_status facts(const tn_call *call) {
  int64_t *y = tn_out(call, 0, int64_t);
  float first = 0;
  y[FACT_PROCESS] = getpid();
  y[FACT_CREATIONS] = creations;
  y[FACT_LIVE_STATES] = live_states;
  TN_TRY(retained ? tn_tensors(call->host)->read(call, retained, &first, sizeof first) : TN_OK);
  y[FACT_RETAINED] = (int64_t)first;
  return tn_flag_int(call->host, "moody.level", &y[FACT_LEVEL]);
}

static tn_status start_backend(tn_backend_start_call *start) {
  static const tn_kernel_def late = TN_KERNEL(.op = "Abs", .backend = "moody", .run = absolute);
  start->description = "a mood";
  return tn_registry(start->host)->register_kernel(start->host, &late, NULL);
}

static tn_status self_test(const tn_backend_call *call) {
  int64_t level = 0;
  TN_TRY(tn_flag_int(call->host, "moody.level", &level));
  return level == LEVEL_FAILS_SELF_TEST ? tn_fail(call, TN_FAILED, "it is off colour") : TN_OK;
}

static void notify(const tn_tracker_event *event) {
  creations += event->kind == TN_TRACKER_EVENT_CREATE;
}

// For whoever names a file in MOODY_FAREWELL.
static void stop(const tn_plugin_call *call) {
  const char *path = call->host->get_env(call->host, "MOODY_FAREWELL");
  FILE *file = path ? fopen(path, "we") : NULL;
  if (file) {
    (void)fputs("stopped", file);
    (void)fclose(file);
  }
}

#define X TN_PORT(.name = "X", .types = TN_TYPES(TN_FLOAT32))
#define Y TN_OUTPUTS(TN_PORT(.name = "Y"))
static const tn_op_def ops[] = {
    TN_OP(.name = "moody.Shares", .doc = "Softmax of a multiple.", TN_INPUTS(X), Y,
          TN_ATTRS(TN_ATTR(.name = "factor", .type = TN_ATTR_FLOAT, .f = 2),
                   TN_ATTR(.name = "style", .type = TN_ATTR_STRING, .s = "a", .choices = "a|b")),
          .decompose = decompose_scale),
    TN_OP(.name = "moody.Positives", .flags = TN_OP_DYNAMIC, TN_INPUTS(X), Y,
          .infer = infer_positives),
    TN_OP(.name = "moody.Bump", TN_INPUTS(TN_PORT(.name = "X", .flags = TN_PORT_WRITE))),
    TN_OP(.name = "moody.Odd", .flags = TN_OP_VIEW, TN_INPUTS(X), Y, .infer = infer_odd),
    TN_OP(.name = "moody.Facts", .flags = TN_OP_IMPURE, Y, .infer = infer_facts)};

#define ON_MOODY(name, ...) TN_KERNEL(.op = (name), .backend = "moody", __VA_ARGS__)
static const tn_kernel_def kernels[] = {
    ON_MOODY("Neg", .types = TN_TYPES(TN_FLOAT32), .prepare = count_state, .run = neg,
             .destroy = forget_state),
    ON_MOODY("Add", .flags = TN_KERNEL_STRIDED, .types = TN_TYPES(TN_FLOAT32), .run = add),
    ON_MOODY("moody.Positives", .run = positives), ON_MOODY("moody.Bump", .run = bump),
    ON_MOODY("moody.Facts", .run = facts)};
static const tn_backend_def backends[] = {
    TN_BACKEND(.name = "moody", .priority = 50, .start = start_backend, .self_test = self_test)};
static const tn_flag_def flags[] = {
    TN_FLAG(.name = "moody.level", .type = TN_FLAG_INT, .value = "1", .min = 1, .max = 9)};
static const tn_tracker_hook hook = {.size = sizeof hook, .flags = TN_HOOK_ALL, .notify = notify};

TN_PLUGIN("moody", "1", TN_OPS(ops), TN_BACKENDS(backends), TN_KERNELS(kernels), TN_FLAGS(flags),
          .tracker_hook = &hook, .stop = stop)
