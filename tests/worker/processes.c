// Workers and the application's own life as a process: forks, a sudden end, and what it has open.
#include "worker/moody.h"
#include "worker/workers.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static void start(void) {
  start_observed(STRINGS(BUNDLED("reference")), NULL);
}

TestSuite(processes, .init = start, .fini = stop_clean);

static bool negates(float value) {
  tn_tensor *y = NULL;
  return tn_call_by_name(context, "Neg", TENSORS(filled(1, value)), NO_ATTRS, &y, 1) == TN_OK &&
         first_float(y) == -value;
}

static pid_t worker(void) {
  return plugin_in(TN_PLUGIN_STATE_LOADED, "moody").worker;
}

Test(processes, a_forked_child_gets_a_worker_of_its_own) {
  assert_ok(tn_plugin_isolate(runtime, FIXTURE("moody")));
  cr_assert(negates(1));
  const pid_t parents = worker();
  const pid_t child = fork();
  if (child == 0) {
    const bool is_right = negates(2) && worker() != parents && worker() != 0;
    _exit(is_right && tn_plugin_unload(runtime, "moody") == TN_OK ? 0 : 1);
  }
  int status = -1;
  cr_assert(waitpid(child, &status, 0) == child && status == 0);
  cr_assert(negates(3) && worker() == parents);
}

static void *isolate(void *unused) {
  (void)unused;
  assert_ok(tn_plugin_isolate(runtime, FIXTURE("moody")));
  return NULL;
}

Test(processes, a_worker_outlives_the_thread_that_started_it) {
  pthread_t thread;
  cr_assert(pthread_create(&thread, NULL, isolate, NULL) == 0 && pthread_join(thread, NULL) == 0);
  cr_assert(negates(1));
  cr_assert_eq(counters().worker_restarts, 0);
}

Test(processes, a_worker_holds_none_of_the_applications_descriptors) {
  int ends[2];
  cr_assert_eq(pipe(ends), 0);
  assert_ok(tn_plugin_isolate(runtime, FIXTURE("moody")));
  (void)close(ends[1]);
  cr_assert_eq(poll(&(struct pollfd){.fd = ends[0]}, 1, 0), 1);
}

// Its own child keeps the workers' sockets open.
static void be_doomed_application(int ready) {
  if (tn_plugin_isolate(runtime, FIXTURE("moody")) != TN_OK ||
      tn_trial_start(runtime, FIXTURE("patch_right"), NULL, &(uint64_t){0}) != TN_OK) {
    _exit(1);
  }
  while (count_children(getpid(), &(pid_t){0}) < 2) {
    (void)usleep(1000);
  }
  const pid_t bystander = fork();
  if (bystander == 0) {
    (void)sleep(60);
  } else if (write(ready, &bystander, sizeof bystander) > 0) {
    (void)negates(MOOD_HANG);
  }
  _exit(1);
}

Test(processes, no_worker_outlives_an_application_that_is_killed) {
  int ends[2];
  cr_assert_eq(pipe(ends), 0);
  cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0); // so that its orphans can be counted
  const pid_t application = fork();
  if (application == 0) {
    be_doomed_application(ends[1]);
  }
  pid_t bystander = 0;
  cr_assert_eq(read(ends[0], &bystander, sizeof bystander), sizeof bystander);
  cr_assert_eq(count_children(application, &(pid_t){0}), 3);
  cr_assert_eq(kill(application, SIGKILL), 0);
  cr_assert_eq(waitpid(application, NULL, 0), application);
  // The trial's worker may have started the kit's by now, and those must end too.
  pid_t last = 0;
  WAIT_UNTIL(waitpid(-1, NULL, WNOHANG) == 0 && count_children(getpid(), &last) == 1);
  cr_assert_eq(last, bystander);
  cr_assert_eq(kill(bystander, SIGKILL), 0);
}
