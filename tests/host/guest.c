// Tenon in a process that is limited, or set up in an unusual way. Each test spoils its own.
#include "host/helpers.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

static void start(void) {
  start_observed(STRINGS(BUNDLED("reference")), NULL);
}

TestSuite(guest, .init = start, .fini = stop_clean);

static void assert_loads_and_replaces(void) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("hot_1")));
  assert_ok(tn_plugin_replace(runtime, FIXTURE("hot_2")));
  assert_ok(tn_plugin_replace(runtime, FIXTURE("hot_2")));
  cr_assert_eq(version_of("hot.AddVersion"), 2);
  assert_ok(tn_plugin_replace(runtime, FIXTURE("hot_1")));
  assert_ok(tn_plugin_rollback(runtime, "hot"));
  assert_ok(tn_plugin_load(runtime, FIXTURE("first/private")));
  cr_assert(version_of("hot.AddVersion") == 2 && version_of("first.AddVersion") == 11);
}

static void limit_files_to(rlim_t bytes) {
  cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, RLIM_INFINITY}), 0);
}

Test(guest, plugins_load_under_a_file_size_limit_that_is_smaller_than_they_are) {
  limit_files_to(4096);
  assert_loads_and_replaces();
}

Test(guest, and_where_no_file_may_be_written_at_all) {
  limit_files_to(0);
  assert_loads_and_replaces();
}

Test(guest, writing_over_a_plugin_that_could_not_be_copied_harms_nobody) {
  (void)copy_file(FIXTURE("hot_1"), "hot.so", -1);
  limit_files_to(4096);
  assert_ok(tn_plugin_load(runtime, scratch_path("hot.so")));
  limit_files_to(RLIM_INFINITY);
  (void)copy_file(FIXTURE("hot_2"), "hot.so", -1);
  limit_files_to(4096);
  assert_fails(tn_plugin_replace(runtime, scratch_path("hot.so")), TN_CONFLICT,
               "rename the new file");
  cr_assert_eq(version_of("hot.AddVersion"), 1);
}

// The setting belongs to a whole namespace, so what it does to memfd_create is injected.
Test(guest, plugins_load_where_vm_memfd_noexec_is_2) {
  enum { MFD_EXECUTABLE = 0x10 };
  fail_system_call_with(SYS_memfd_create, 1, MFD_EXECUTABLE, EACCES);
  assert_loads_and_replaces();
  cr_assert_gt(count_lines_with("/proc/self/maps", "memfd:hot_2.so"), 0);
}

Test(guest, plugins_load_where_there_may_be_no_files_in_memory) {
  fail_system_call(SYS_memfd_create, EPERM);
  assert_loads_and_replaces();
}

Test(guest, a_private_library_is_protected_where_memory_may_not_become_executable) {
  (void)copy_file(FIXTURE("first/libhelper"), "libhelper.so", -1);
  fail_system_call_with(SYS_mprotect, 2, PROT_EXEC, EACCES);
  assert_ok(tn_plugin_load(runtime, copy_file(FIXTURE("first/private"), "private.so", -1)));
  (void)copy_file(FIXTURE("first/libhelper"), "libhelper.so", 0);
  cr_assert_eq(version_of("first.AddVersion"), 11);
}

Test(guest, a_replacement_goes_on_where_no_probe_can_be_started) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("hot_1")));
  fail_system_call(SYS_execve, EPERM);
  assert_ok(tn_plugin_replace(runtime, FIXTURE("hot_2")));
  assert_contains(logged, "is loaded untried");
}

static atomic_int signals;

static void count_signal(int number) {
  (void)number;
  signals++;
}

Test(guest, signals_do_not_spoil_a_copy) {
  const char *path = copy_file(FIXTURE("hot_1"), "large.so", -1);
  cr_assert_eq(truncate(path, 32 << 20), 0);
  cr_assert_eq(sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal}, NULL), 0);
  cr_assert_eq(setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL), 0);
  const tn_status status = tn_plugin_replace(runtime, path);
  cr_assert_eq(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL), 0);
  assert_ok(status);
  cr_assert(signals > 0 && count_lines_with("/proc/self/maps", "memfd:large.so") > 0);
}

static void assert_ends_well(pid_t child) {
  int ending = 0;
  cr_assert(waitpid(child, &ending, 0) == child && ending == 0, "the child ended with %#x", ending);
}

static void do_nothing(void *data, uint32_t worker) {
  (void)data, (void)worker;
}

// The process must then end by itself, which a helper that slept for ever would prevent.
static void *load_after_main(void *main_thread) {
  if (pthread_join((pthread_t)main_thread, NULL) != 0 ||
      tn_plugin_load(runtime, FIXTURE("first/private")) != TN_OK ||
      tn_plugin_replace(runtime, FIXTURE("hot_2")) != TN_OK) {
    _exit(1);
  }
  tn_runtime_platform(runtime)->parallel_for(NULL, 2, do_nothing, NULL);
  return NULL;
}

Test(guest, plugins_load_once_the_main_thread_has_ended) {
  const pid_t child = fork();
  if (child == 0) {
    pthread_t thread;
    (void)pthread_create(&thread, NULL, load_after_main, (void *)pthread_self());
    (void)syscall(SYS_exit, 0); // as pthread_exit does, without unwinding the test framework
  }
  assert_ends_well(child);
}

static atomic_bool finished;
static atomic_long calls, wrong;

static void *call_until_finished(void *input) {
  tn_context *own = NULL;
  wrong += tn_context_create(runtime, &own) != TN_OK;
  for (float value = 0; !finished; calls++) {
    tn_tensor *y = NULL;
    wrong += tn_call_by_name(own, "hot.AddVersion", TENSORS(input), NO_ATTRS, &y, 1) != TN_OK ||
             tn_tensor_read(y, &value, sizeof value) != TN_OK || (value != 1 && value != 2);
    tn_tensor_release(y);
  }
  tn_context_release(own);
  return NULL;
}

static atomic_int barriers_tried;

static void count_barrier(int number) {
  (void)number;
  barriers_tried++;
}

// A lost barrier shows only by luck. That it is not asked for again shows that fences took over.
Test(guest, fences_take_over_once_membarrier_fails) {
  pthread_t thread;
  assert_ok(tn_plugin_load(runtime, FIXTURE("hot_1")));
  cr_assert_eq(pthread_create(&thread, NULL, call_until_finished, filled(1, 0)), 0);
  WAIT_UNTIL(calls > 100);
  fail_system_call(SYS_membarrier, EPERM);
  assert_ok(tn_plugin_replace(runtime, FIXTURE("hot_2")));
  (void)signal(SIGSYS, count_barrier);
  trap_system_call(SYS_membarrier);
  for (int round = 0; round < 200; round++) {
    assert_ok(tn_plugin_replace(runtime, round % 2 ? FIXTURE("hot_2") : FIXTURE("hot_1")));
  }
  finished = true;
  cr_assert(pthread_join(thread, NULL) == 0 && wrong == 0 && barriers_tried == 0);
}

static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_preparing;

static tn_status prepare_under_a_lock(tn_call *call) {
  (void)call;
  (void)pthread_mutex_lock(&library_lock);
  is_preparing = true;
  (void)usleep(100000);
  (void)pthread_mutex_unlock(&library_lock);
  return TN_OK;
}

static tn_graph *graph;

static void *run_on_own_context(void *input) {
  tn_context *own = NULL;
  tn_tensor *y = NULL;
  const bool ran = tn_context_create(runtime, &own) == TN_OK &&
                   tn_graph_run(own, graph, TENSORS(input), &y, 1) == TN_OK;
  tn_tensor_release(y);
  tn_context_release(own);
  return ran ? NULL : input;
}

Test(guest, a_child_that_is_forked_while_another_thread_plans_computes) {
  static float one = 1;
  const tn_kernel_def kernel = TN_KERNEL(.op = "Abs", .backend = "reference", .data = &one,
                                         .prepare = prepare_under_a_lock, .run = fill_with_data);
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
  graph = new_graph();
  add_output(graph,
             add_node(graph, "Abs", IDS(add_node(graph, "Abs", IDS(add_input(graph, "x"))))));
  tn_tensor *x = filled(1, 0);
  pthread_t thread;
  cr_assert_eq(pthread_create(&thread, NULL, run_on_own_context, x), 0);
  WAIT_UNTIL(is_preparing);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(run_on_own_context(x) != NULL);
  }
  assert_ends_well(child);
  cr_assert_eq(pthread_join(thread, NULL), 0);
  tn_graph_release(graph);
}

Test(guest, flags_are_read_in_a_turkish_locale) {
  char command[2048];
  (void)snprintf(command, sizeof command, "localedef -i tr_TR -f ISO-8859-9 '%s'",
                 scratch_path("tr_TR"));
  cr_assert(system(command) == 0 &&
            setenv("LOCPATH", scratch_folder(), 1) == 0); // NOLINT(cert-env33-c)
  cr_assert_not_null(setlocale(LC_ALL, "tr_TR"));
  cr_assert_eq(setenv("TENON_LOADER_PRIVATE_COPY", "false", 1), 0);
  assert_ok(tn_plugin_load(runtime, FIXTURE("hot_1")));
  cr_assert_eq(count_lines_with("/proc/self/maps", "memfd:hot_1.so"), 0);
  assert_fails(tn_op_find(runtime, "SIN", &(const tn_op *){NULL}), TN_NOT_FOUND, "'Sin'");
}

Test(guest, closed_standard_descriptors_stay_closed) {
  (void)copy_file(FIXTURE("beside"), "hot.so", -1);
  const pid_t child = fork();
  if (child == 0) {
    tn_watch *watch = NULL;
    const bool works = close(0) == 0 && close(1) == 0 && close(2) == 0 &&
                       tn_watch_create(runtime, scratch_folder(), 0, NULL, NULL, &watch) == TN_OK &&
                       tn_plugin_replace(runtime, FIXTURE("beside")) == TN_OK &&
                       tn_plugin_load(runtime, FIXTURE("first/private")) == TN_OK;
    _exit(!works || fcntl(0, F_GETFD) >= 0 || fcntl(1, F_GETFD) >= 0 || fcntl(2, F_GETFD) >= 0);
  }
  assert_ends_well(child);
}

Test(guest, a_topology_from_the_environment_gives_no_more_threads_than_are_allowed) {
  cpu_set_t one;
  uint32_t threads = 0;
  CPU_ZERO(&one);
  CPU_SET((size_t)sched_getcpu(), &one);
  cr_assert(sched_setaffinity(getpid(), sizeof one, &one) == 0 && unsetenv("OMP_NUM_THREADS") == 0);
  cr_assert_eq(setenv("HWLOC_SYNTHETIC", "core:16 pu:1", 1), 0); // as HWLOC_XMLFILE does
  stop();
  start_reference();
  assert_ok(tn_context_get_threads(context, &threads));
  cr_assert_eq(threads, 1);
}

static void *kept[64];

static tn_status allocate_all(tn_plugin_call *call) {
  for (size_t i = 0; i < TN_COUNT(kept); i++) {
    kept[i] = tn_calloc(call->host, 1, 2 << 20);
  }
  for (size_t i = 0; i < TN_COUNT(kept); i++) {
    tn_free(call->host, i % 8 ? kept[i] : NULL);
  }
  return TN_OK;
}

static void free_the_rest(const tn_plugin_call *call) {
  for (size_t i = 0; i < TN_COUNT(kept); i += 8) {
    tn_free(call->host, kept[i]);
  }
}

Test(guest, large_allocations_go_back_to_the_system_though_their_neighbours_stay) {
  stop();
  start_reference();
  const size_t before = resident_mib();
  assert_ok(LOAD_INLINE("packer", .start = allocate_all, .stop = free_the_rest));
  cr_assert_leq(resident_mib(), before + 16 + 8);
  cr_assert_eq(held_by("packer", "allocations").bytes, 16 << 20);
}
