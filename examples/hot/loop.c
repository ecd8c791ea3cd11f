// Calls demo.Median again and again while it watches a folder, and says whenever things change. It
// knows nothing of the plugins that will arrive there.
//
//   loop FOLDER CHANGES            ends after that many changes in the folder
//   loop FOLDER CHANGES PLUGIN     starts with that plugin, and puts each file on trial
#include "../tour/tour.h"

#include <stdatomic.h>
#include <time.h>

enum { COUNT = 3001, TIMED_CALLS = 20, PATIENCE_SECONDS = 60 };

static atomic_int changes;

static void report_trial(const tn_watch_event *event) {
  if (event->outcome != TN_WATCH_EVENT_ON_TRIAL) {
    printf("  the trial of '%s' says %s: %s\n", event->plugin,
           event->trial ? event->trial->verdict : "refused",
           event->trial ? event->trial->reason : event->reason);
    changes++;
  }
}

static void report(const tn_watch_event *event) {
  static const char *const outcomes[] = {"", "loaded", "replaced", "unloaded", "refused"};
  printf("  the watcher has %s '%s'%s%s\n", outcomes[event->outcome], event->plugin,
         *event->reason ? ": " : "", event->reason);
  changes++;
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static tn_status time_calls(tn_context *context, tn_tensor *x, tn_tensor *y, double *out_least) {
  *out_least = PATIENCE_SECONDS;
  for (int i = 0; i < TIMED_CALLS; i++) {
    const double start = seconds();
    const tn_status status = tn_call_by_name(context, "demo.Median", &x, 1, NULL, 0, &y, 1);
    const double taken = seconds() - start;
    if (status != TN_OK) {
      return status;
    }
    *out_least = taken < *out_least ? taken : *out_least;
  }
  return TN_OK;
}

int main(int argc, char **argv) {
  if (argc != 3 && argc != 4) {
    fprintf(stderr, "Usage: %s FOLDER CHANGES [PLUGIN]\n", argv[0]);
    return 2;
  }
  setvbuf(stdout, NULL, _IOLBF, 0);
  tn_runtime *runtime = NULL;
  tn_watch *watch = NULL;
  tn_tensor *y = NULL;
  check(tn_runtime_create(NULL, &runtime));
  if (argc == 4) {
    const tn_trial_policy policy = {
        .size = sizeof policy, .sample_rate = 0.5, .speedup = 1.5, .case_folder = argv[1]};
    check(tn_plugin_load(runtime, argv[3]));
    check(tn_watch_create_with_trials(runtime, argv[1], TN_WATCH_THREAD, &policy, report_trial,
                                      NULL, &watch));
  } else {
    check(tn_watch_create(runtime, argv[1], TN_WATCH_THREAD, report, NULL, &watch));
  }
  tn_context *context = open_context(runtime, "reference");
  check(tn_scope_begin(context));
  float values[COUNT];
  for (int i = 0; i < COUNT; i++) {
    values[i] = (float)(i * 1009 % COUNT);
  }
  tn_tensor *x = matrix(context, 1, COUNT, values);
  check(tn_tensor_create(context, TN_FLOAT32, 0, NULL, NULL, &y));

  const long wanted = strtol(argv[2], NULL, 10);
  const double deadline = seconds() + PATIENCE_SECONDS;
  int told = -1;
  while (told < wanted && seconds() < deadline) {
    const int seen = changes;
    double least = 0;
    const tn_status status = time_calls(context, x, y, &least);
    if (seen != told && status == TN_OK) {
      printf("loop: the median is %g, in %.0f microseconds\n", first_value(y), least * 1e6);
    } else if (seen != told) {
      printf("loop: %s\n", tn_last_error());
    }
    told = seen;
  }
  tn_watch_release(watch);
  close_all(runtime, context);
  return told < wanted;
}
