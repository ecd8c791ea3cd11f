// The test driver runs correct programs, and catches each kind of wrong one.
#include "application.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 16, BYTES = COUNT * sizeof(float) };

static application app;
static float *a, *b, *c; // on the device
static float values[COUNT] = {1, 2, 3};
static ze_module_handle_t module;
static ze_kernel_handle_t kernel;

static void begin(void) {
  static uint8_t code[8192];
  FILE *file = fopen(TWICE, "rb");
  const ze_module_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                                 .inputSize = fread(code, 1, sizeof code, file),
                                 .pInputModule = code};
  (void)fclose(file);
  app = app_open(0);
  ZE(zeModuleCreate(app.context, app.device, &desc, &module, NULL));
  ZE(zeKernelCreate(module, &(ze_kernel_desc_t){ZE_STRUCTURE_TYPE_KERNEL_DESC, NULL, 0, "twice"},
                    &kernel));
  a = app_allocate(&app, ZE_MEMORY_TYPE_DEVICE, BYTES);
  b = app_allocate(&app, ZE_MEMORY_TYPE_DEVICE, BYTES);
  c = app_allocate(&app, ZE_MEMORY_TYPE_DEVICE, BYTES);
  app_copy(&app, a, values, BYTES);
}

static void end(void) {
  app_finish(&app);
  ZE(zeMemFree(app.context, a));
  ZE(zeMemFree(app.context, b));
  ZE(zeMemFree(app.context, c));
  ZE(zeKernelDestroy(kernel));
  ZE(zeModuleDestroy(module));
  app_close(&app);
}

static void twice(ze_command_list_handle_t list, float *x, float *y, ze_event_handle_t signal) {
  ZE(zeKernelSetGroupSize(kernel, COUNT, 1, 1));
  ZE(zeKernelSetArgumentValue(kernel, 0, sizeof x, &x));
  ZE(zeKernelSetArgumentValue(kernel, 1, sizeof y, &y));
  ZE(zeCommandListAppendLaunchKernel(list, kernel, &(ze_group_count_t){1, 1, 1}, signal, 0, NULL));
}

static void barrier(void) {
  ZE(zeCommandListAppendBarrier(app.list, NULL, 0, NULL));
}

static void timestamp(uint64_t *target) {
  ZE(zeCommandListAppendWriteGlobalTimestamp(app.list, target, NULL, 0, NULL));
}

// Runs a program in a process of its own, which the driver must end with that complaint.
static void assert_caught(void (*program)(void), const char *complaint) {
  FILE *errors = tmpfile();
  const pid_t child = fork();
  if (child == 0) {
    dup2(fileno(errors), STDERR_FILENO);
    begin();
    program();
    end();
    _exit(0);
  }
  int status = 0;
  char text[1024] = "";
  waitpid(child, &status, 0);
  rewind(errors);
  text[fread(text, 1, sizeof text - 1, errors)] = '\0';
  (void)fclose(errors);
  cr_assert(WIFEXITED(status) && WEXITSTATUS(status) == DRIVER_FAULT_STATUS, "status %#x: %s",
            status, text);
  cr_assert_not_null(strstr(text, complaint), "'%s' lacks '%s'", text, complaint);
}

#define CATCHES(name, complaint)                                                                   \
  static void name(void);                                                                          \
  Test(catches, name) {                                                                            \
    assert_caught(name, complaint);                                                                \
  }                                                                                                \
  static void name(void)

CATCHES(a_read_after_a_write_with_no_barrier, "twice reads memory that twice writes, with no") {
  twice(app.list, a, b, NULL);
  twice(app.list, b, c, NULL);
}

CATCHES(a_write_after_a_read_with_no_barrier, "a copy writes memory that twice reads, with no") {
  twice(app.list, a, b, NULL);
  ZE(zeCommandListAppendMemoryCopy(app.list, a, values, BYTES, NULL, 0, NULL));
}

CATCHES(a_barrier_that_waits_for_another_event_only, "with no barrier or event") {
  twice(app.list, a, b, NULL);
  ZE(zeEventHostSignal(app.events[0]));
  ZE(zeCommandListAppendBarrier(app.list, NULL, 1, app.events));
  twice(app.list, b, c, NULL);
}

CATCHES(two_queues_with_no_event_between_them, "with no barrier or event") {
  twice(app_immediate_list(&app), a, b, app.events[0]);
  twice(app.list, b, c, NULL);
  ZE(zeEventHostSynchronize(app.events[0], UINT64_MAX));
}

CATCHES(an_early_free, "is freed while work in flight still uses it") {
  twice(app.list, a, b, NULL);
  ZE(zeMemFree(app.context, a));
}

CATCHES(a_free_after_a_wait_for_other_work, "is freed while work in flight still uses it") {
  twice(app.list, a, b, NULL);
  twice(app.list, a, c, app.events[0]);
  ZE(zeEventHostSynchronize(app.events[0], UINT64_MAX));
  ZE(zeMemFree(app.context, b));
}

CATCHES(a_host_read_of_device_memory, "the host touched device memory") {
  values[0] = *(volatile float *)a;
}

CATCHES(a_use_after_free, "it was freed") {
  ZE(zeMemFree(app.context, b));
  twice(app.list, a, b, NULL);
}

CATCHES(a_kernel_that_overruns, "out of bounds") {
  twice(app.list, a, b + COUNT / 2, NULL);
}

CATCHES(a_foreign_pointer_in_a_kernel, "memory that Level Zero did not allocate") {
  twice(app.list, values, b, NULL);
}

CATCHES(a_timestamp_in_foreign_memory, "a timestamp goes to memory that Level Zero did not") {
  static uint64_t counter;
  timestamp(&counter);
}

CATCHES(a_timestamp_that_is_not_aligned, "not aligned to 8 bytes") {
  timestamp((uint64_t *)(b + 1));
}

CATCHES(a_read_of_a_timestamp_with_no_barrier, "twice reads memory that a timestamp writes") {
  timestamp((uint64_t *)b);
  twice(app.list, b, c, NULL);
}

CATCHES(memory_of_another_context, "belongs to another context") {
  const application other = app_open(0);
  twice(app.list, a, app_allocate(&other, ZE_MEMORY_TYPE_DEVICE, BYTES), NULL);
}

CATCHES(an_event_that_is_reused_without_a_reset, "signalled again") {
  twice(app.list, a, b, app.events[0]);
  twice(app.list, a, c, app.events[0]);
}

CATCHES(a_leak_in_a_context, "leak: allocation") {
  app_allocate(&app, ZE_MEMORY_TYPE_HOST, BYTES);
}

CATCHES(a_leak_at_exit, "alive at exit") {
  exit(0);
}

TestSuite(accepts, .init = begin, .fini = end);

Test(accepts, barriers_and_events_and_computes_the_result) {
  ze_command_list_handle_t other = app_immediate_list(&app);
  ZE(zeCommandListAppendWaitOnEvents(other, 1, app.events));
  twice(other, c, a, app.events[1]);
  twice(app.list, a, b, NULL);
  barrier();
  twice(app.list, b, c, app.events[0]);
  ZE(zeEventHostSynchronize(app.events[1], UINT64_MAX));
  app_copy(&app, values, a, BYTES);
  cr_assert(values[0] == 8 && values[2] == 24);
  ZE(zeCommandListDestroy(other));
}

Test(accepts, work_but_runs_it_only_when_something_waits) {
  float *shared = app_allocate(&app, ZE_MEMORY_TYPE_SHARED, BYTES);
  shared[1] = 0;
  twice(app.list, a, shared, app.events[0]);
  cr_assert_eq(zeEventQueryStatus(app.events[0]), ZE_RESULT_NOT_READY);
  cr_assert_eq(shared[1], 0);
  while (zeEventQueryStatus(app.events[0]) == ZE_RESULT_NOT_READY) {
  }
  cr_assert_eq(shared[1], 4);
  ZE(zeMemFree(app.context, shared));
}

Test(accepts, timestamps_which_wait_for_work_only_after_a_barrier_and_wrap_around) {
  const uint64_t mask = (UINT64_C(1) << driver()->clock_bits) - 1;
  uint64_t *counters = app_allocate(&app, ZE_MEMORY_TYPE_HOST, 2 * sizeof *counters);
  driver()->kernel_ns = 1000000000;
  driver()->clock_start = mask;
  twice(app.list, a, b, NULL);
  timestamp(&counters[0]);
  barrier();
  timestamp(&counters[1]);
  app_finish(&app);
  cr_assert_eq(counters[0] & mask, mask);
  cr_assert_eq(counters[1] & mask, driver()->clock_hz - 1);
  cr_assert_neq(counters[0] & ~mask, counters[1] & ~mask);
  ZE(zeMemFree(app.context, counters));
}

Test(accepts, either_stype_for_the_timers_resolution) {
  ze_device_properties_t in_ns = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
  ze_device_properties_t in_hz = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2};
  ZE(zeDeviceGetProperties(app.device, &in_ns));
  ZE(zeDeviceGetProperties(app.device, &in_hz));
  cr_assert_eq(in_ns.timerResolution, 52);
  cr_assert_eq(in_hz.timerResolution, 19200000);
}

Test(accepts, only_what_the_validation_layer_lets_through) {
  cr_assert_eq(zeMemFree(NULL, a), ZE_RESULT_ERROR_INVALID_NULL_HANDLE);
}
