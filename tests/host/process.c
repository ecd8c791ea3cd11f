// Forking, and exiting with nothing released.
#include "host/helpers.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void assert_child_succeeds(int (*child)(void), void (*end)(int)) {
  const pid_t pid = fork();
  if (pid == 0) {
    alarm(60);
    end(child());
  }
  int ending = 0;
  cr_assert(waitpid(pid, &ending, 0) == pid && WIFEXITED(ending), "the child hung or crashed: %d",
            ending);
  cr_assert_eq(WEXITSTATUS(ending), 0);
}

static void fill_share(void *data, int64_t begin, int64_t end, uint32_t worker) {
  for (int64_t i = begin; i < end; i++) {
    ((float *)data)[i] = (float)worker;
  }
}

static tn_status number_the_workers(const tn_call *call) {
  tn_parallel_for(call, call->outputs[0]->count, 1, fill_share, call->outputs[0]->data);
  return TN_OK;
}

static tn_tensor *on_device, *on_host;

static int compute_in_child(void) {
  tn_tensor *y = NULL;
  float values[2] = {0};
  if (tn_call_by_name(context, "Neg", &on_host, 1, NO_ATTRS, &y, 1) != TN_OK ||
      tn_tensor_read(y, values, sizeof values) != TN_OK || values[1] != 1) {
    return 1;
  }
  // Relu was warm on the device, which was the default.
  y = NULL;
  if (tn_context_set_backend(context, NULL) != TN_OK ||
      tn_call_by_name(context, "Relu", &on_host, 1, NO_ATTRS, &y, 1) != TN_OK) {
    return 3;
  }
  if (tn_tensor_read(on_device, values, sizeof values) != TN_DEVICE_LOST ||
      tn_context_set_backend(context, "toy") != TN_DEVICE_LOST) {
    return 2;
  }
  stop();
  return 0;
}

Test(process, a_child_computes_on_the_cpu_after_threaded_work_and_finds_its_devices_lost,
     .fini = stop_clean) {
  start_on_toy(STRINGS("cpu.threads=2", "toy.delay_us=20000"));
  assert_ok(tn_register_kernel(
      runtime,
      &(tn_kernel_def)TN_KERNEL(.op = "Neg", .backend = "reference", .run = number_the_workers),
      NULL, NULL));
  on_host = filled(2, 5);
  assert_ok(tn_context_set_backend(context, NULL));
  on_device = call_op("Relu", &on_host, 1, NO_ATTRS);
  assert_ok(tn_context_set_backend(context, "reference"));
  assert_floats(call_op("Neg", &on_host, 1, NO_ATTRS), 0, 1);
  assert_child_succeeds(compute_in_child, _exit);
  assert_floats(call_op("Neg", &on_host, 1, NO_ATTRS), 0, 1);
  assert_floats(on_device, 5, 5);
}

static int leave_work_queued(void) {
  const tn_runtime_options options = {
      .size = sizeof options, .plugins = STRINGS(TOY), .settings = STRINGS("toy.delay_us=100000")};
  tn_watch *watch = NULL;
  return tn_runtime_create(&options, &runtime) || tn_context_create(runtime, &context) ||
         tn_watch_create(runtime, SOURCE_DIR "/abi", TN_WATCH_THREAD, NULL, NULL, &watch) ||
         tn_context_set_backend(context, "toy") ||
         tn_tensor_create(context, TN_FLOAT32, SHAPE(2), NULL, &on_host) ||
         tn_call_by_name(context, "Relu", &on_host, 1, NO_ATTRS, &on_device, 1);
}

Test(process, it_exits_cleanly_with_work_queued_and_nothing_released) {
  assert_child_succeeds(leave_work_queued, exit);
}
