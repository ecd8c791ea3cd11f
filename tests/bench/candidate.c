// A Softmax over the last axis for the onednn backend, with the fault that FAULT names.
#include <math.h>
#include <signal.h>
#include <tenon/plugin.h>
#include <unistd.h>

static const enum { wrong, slower, crashed, hung } fault = FAULT;

static void softmax_of_row(const float *x, float *y, int64_t length) {
  float largest = -INFINITY;
  float sum = 0;
  for (int64_t i = 0; i < length; i++) {
    largest = fmaxf(largest, x[i]);
  }
  for (int64_t i = 0; i < length; i++) {
    sum += y[i] = expf(x[i] - largest);
  }
  for (int64_t i = 0; i < length; i++) {
    y[i] /= fault == wrong ? 1.05F * sum : sum;
  }
}

static tn_status softmax(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const int64_t length = x->shape[x->rank - 1];
  for (int64_t at = 0; at < x->count; at += length) {
    softmax_of_row(tn_in(call, 0, float) + at, tn_out(call, 0, float) + at, length);
  }
  if (fault == crashed) {
    (void)raise(SIGSEGV);
  } else if (fault == hung) {
    (void)pause();
  }
  return TN_OK;
}

TN_KERNEL_PLUGIN("softmax", "1", .op = "Softmax", .backend = "onednn",
                 .types = TN_TYPES(TN_FLOAT32), .run = softmax)
