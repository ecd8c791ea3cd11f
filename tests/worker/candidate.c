// The plugin "patch", in many builds: the reference's Relu, which takes DELAY_US longer, and may
// have one fault.
#include <signal.h>
#include <tenon/plugin.h>
#include <unistd.h>

#ifndef NAME
#define NAME "patch"
#endif
#ifndef OP
#define OP "Relu"
#endif

#ifdef IS_WRONG_IN_PLACE
#define FLAGS TN_KERNEL_IN_PLACE
#else
#define FLAGS 0
#endif

float helper(void);

static tn_status relu(const tn_call *call) {
  const float *x = tn_in(call, 0, float);
  float *y = tn_out(call, 0, float);
#if defined(IS_WRONG_IN_PLACE)
  y[0] = 0;
#elif defined(SHARES_SCRATCH)
  static _Atomic float scratch;
  scratch = x[0];
  (void)usleep(100);
#endif
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    y[i] = x[i] > 0 ? x[i] : 0;
  }
#if defined(SHARES_SCRATCH)
  y[0] = scratch > 0 ? scratch : 0;
#elif defined(IS_OFF_BY)
  y[0] *= 1 + IS_OFF_BY;
#elif defined(USES_HELPER)
  y[0] *= helper() / 11;
#elif defined(IS_WRONG_WHEN_LARGE)
  y[0] += call->outputs[0]->count > 100 ? 1.0F : 0.0F;
#elif defined(IS_SUBTLY_WRONG)
  y[call->outputs[0]->count - 1] *= 1.001F;
#elif defined(IS_RIGHT_ONCE)
  y[0] += (float)(*(_Atomic int *)call->state)++;
#elif defined(SPOILS_ITS_INPUT)
  *(float *)x = 99;
#elif defined(CRASHES)
  (void)signal(SIGSEGV, SIG_DFL);
  (void)raise(SIGSEGV);
#elif defined(FAILS)
  return tn_invalid(call, "it will not");
#endif
  if (DELAY_US != 0) {
    (void)usleep(DELAY_US);
  }
  return TN_OK;
}

static tn_status prepare(tn_call *call) {
  call->state = tn_calloc(call->host, 1, sizeof(int));
  return call->state ? TN_OK : tn_out_of_memory(call);
}

TN_KERNEL_PLUGIN(NAME, VERSION, .op = OP, .backend = "reference", .types = TN_TYPES(TN_FLOAT32),
                 .flags = FLAGS, .prepare = prepare, .run = relu, .destroy = tn_free_state)
