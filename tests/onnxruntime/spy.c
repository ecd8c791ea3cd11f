// The op spy.Look, whose result says where its tensors are, and which threads its work ran on.
#include <tenon/plugin.h>

#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum { INPUT, WEIGHT, OUTPUT, THREAD_COUNT, FIRST_THREAD, MOST_THREADS = 4 };

struct meeting {
  int64_t *threads;
  uint32_t count;
  atomic_uint arrived;
};

// Each waits for the others, so that no thread takes two shares.
static void meet(void *data, uint32_t worker) {
  struct meeting *meeting = data;
  meeting->threads[worker] = gettid();
  meeting->arrived++;
  for (int waited = 0; meeting->arrived < meeting->count && waited < 5000; waited++) {
    (void)nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  }
}

static tn_status look(const tn_call *call) {
  int64_t *seen = tn_out(call, 0, int64_t);
  struct meeting meeting = {seen + FIRST_THREAD,
                            call->threads < MOST_THREADS ? call->threads : MOST_THREADS, 0};
  seen[INPUT] = (intptr_t)call->inputs[0]->data;
  seen[WEIGHT] = (intptr_t)call->inputs[1]->data;
  seen[OUTPUT] = (intptr_t)seen;
  seen[THREAD_COUNT] = call->threads;
  call->host->parallel_for(call->host, meeting.count, meet, &meeting);
  return TN_OK;
}

static tn_status infer(const tn_call *call) {
  return call->host->set_output(call, 0, TN_INT64, 1, (int64_t[]){FIRST_THREAD + MOST_THREADS});
}

// It marks its input to say that it has begun, and runs until its call is cancelled.
static tn_status linger(const tn_call *call) {
  *(volatile int32_t *)call->inputs[0]->data = 1;
  for (int waited = 0; !call->host->is_cancelled(call); waited++) {
    if (waited == 60000) {
      return tn_invalid(call, "nobody cancelled it");
    }
    (void)nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  }
  return TN_CANCELLED;
}

static const tn_op_def ops[] = {
    TN_OP(.name = "spy.Look", .infer = infer, TN_INPUTS(TN_PORT(.name = "X"), TN_PORT(.name = "W")),
          TN_OUTPUTS(TN_PORT(.name = "Y"))),
    TN_OP(.name = "spy.Linger", TN_INPUTS(TN_PORT(.name = "X", .types = TN_TYPES(TN_INT32))),
          TN_OUTPUTS(TN_PORT(.name = "Y")))};
static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "spy.Look", .backend = "reference", .run = look),
    TN_KERNEL(.op = "spy.Linger", .backend = "reference", .run = linger)};

TN_PLUGIN("spy", "1.0", TN_OPS(ops), TN_KERNELS(kernels))
