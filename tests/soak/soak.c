// soak COUNT REFERENCE FIRST SECOND [FIRST SECOND]...: replaces the plugin "hot" COUNT times, with
// the default flags, beneath threads that call it. Each pair is two builds, which add 1 and 2. It
// prints what the process holds as it goes, and exits with 1 if anything went wrong.
#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>
#include <time.h>
#include <unistd.h>

// The builds of a pair alternate for one turn. The next pair's are then new, and so are probed.
enum { WORKERS = 2, TURN = 1000, REPORTS = 10, STEPS = 5, FAULTS_SHOWN = 20 };

static tn_runtime *runtime;
static tn_graph *graph;
static tn_prepared *prepared;
static tn_tensor *zero;
// Odd while a replacement is under way. Otherwise half of it is the number of those that are done.
static atomic_long progress;
static atomic_long faults, calls, settled_calls;
static atomic_bool finished;

static void must(tn_status status) {
  if (status != TN_OK) {
    (void)fprintf(stderr, "soak: %s\n", tn_last_error());
    exit(2);
  }
}

static void count_fault(const char *what) {
  if (faults++ < FAULTS_SHOWN) {
    (void)fprintf(stderr, "soak: after %ld replacements: %s\n", progress / 2, what);
  }
}

// Releases the result of that many additions, which began when the progress was `before`.
static void judge(tn_status status, tn_tensor *result, float additions, long before) {
  float value = 0;
  if (status != TN_OK || tn_tensor_read(result, &value, sizeof value) != TN_OK) {
    count_fault(tn_last_error());
  } else if (value != additions && value != 2 * additions) {
    count_fault("a result mixes two builds");
  } else if (before % 2 == 0 && progress == before) {
    settled_calls++;
    if (value != additions * (float)(1 + before / 2 % 2)) {
      count_fault("a replaced build has served a call");
    }
  }
  calls++;
  tn_tensor_release(result);
}

static void *work(void *unused) {
  tn_context *context = NULL;
  must(tn_context_create(runtime, &context));
  while (!finished) {
    const long before = progress;
    tn_tensor *results[3] = {NULL};
    tn_status status = tn_call_by_name(context, "hot.AddVersion", &zero, 1, NULL, 0, results, 1);
    judge(status, results[0], 1, before);
    status = tn_prepared_run(context, prepared, &zero, &results[1]);
    judge(status, results[1], 1, before);
    status = tn_graph_run(context, graph, &zero, 1, &results[2], 1);
    judge(status, results[2], STEPS, before);
    (void)sched_yield();
  }
  tn_context_release(context);
  return unused;
}

static tn_value_id add_version(tn_value_id value) {
  must(tn_graph_add_node(graph, "hot.AddVersion", NULL, &value, 1, NULL, 0, &value, 1));
  return value;
}

// One of its additions is to a constant, and so is folded.
static void build_graph(tn_context *context) {
  const tn_graph_port port = {.size = sizeof port, .name = "x", .rank = TN_ANY_RANK};
  tn_tensor *constant = NULL;
  tn_value_id terms[2];
  tn_value_id value = TN_NO_VALUE;
  must(tn_tensor_create(context, TN_FLOAT32, 0, NULL, (float[]){0}, &constant));
  must(tn_graph_create(runtime, &graph));
  must(tn_graph_add_input(graph, &port, &terms[0]));
  must(tn_graph_add_constant(graph, constant, &terms[1]));
  tn_tensor_release(constant);
  terms[1] = add_version(terms[1]);
  must(tn_graph_add_node(graph, "Add", NULL, terms, 2, NULL, 0, &value, 1));
  for (int step = 1; step < STEPS; step++) {
    value = add_version(value);
  }
  must(tn_graph_add_output(graph, &port, value));
}

static tn_context *start(const char *reference, const char *first) {
  const tn_runtime_options options = {.size = sizeof options, .flags = TN_RUNTIME_NO_DISCOVERY};
  tn_context *context = NULL;
  const tn_op *op = NULL;
  must(tn_runtime_create(&options, &runtime));
  must(tn_plugin_load(runtime, reference));
  must(tn_plugin_load(runtime, first));
  must(tn_context_create(runtime, &context));
  must(tn_tensor_create(context, TN_FLOAT32, 0, NULL, (float[]){0}, &zero));
  must(tn_op_find(runtime, "hot.AddVersion", &op));
  must(tn_prepared_create(context, op, &zero, 1, NULL, 0, 1, &prepared));
  build_graph(context);
  return context;
}

static long resident_kib(void) {
  char line[128] = "";
  FILE *file = fopen("/proc/self/statm", "re");
  const char *second = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
  if (file) {
    (void)fclose(file);
  }
  return second ? strtol(second, NULL, 10) * (sysconf(_SC_PAGESIZE) / 1024) : -1;
}

static long count_mappings(void) {
  long count = 0;
  FILE *file = fopen("/proc/self/maps", "re");
  if (!file) {
    return -1;
  }
  for (int byte = 0; (byte = getc(file)) != EOF;) {
    count += byte == '\n';
  }
  (void)fclose(file);
  return count;
}

static long count_descriptors(void) {
  long count = 0;
  DIR *folder = opendir("/proc/self/fd");
  if (!folder) {
    return -1;
  }
  for (const struct dirent *entry = NULL; (entry = readdir(folder));) {
    count += entry->d_name[0] != '.';
  }
  (void)closedir(folder);
  return count - 1; // less the folder's own
}

static void report(time_t began) {
  printf("%12ld %7ld %12ld %12ld %6ld %12ld %8ld %11ld\n", progress / 2, (long)(time(NULL) - began),
         (long)calls, (long)settled_calls, (long)faults, resident_kib(), count_mappings(),
         count_descriptors());
  (void)fflush(stdout);
}

static void replace_all(long count, char **builds, long pairs) {
  const time_t began = time(NULL);
  puts("replacements seconds        calls      settled faults resident KiB mappings descriptors");
  for (long round = 1; round <= count; round++) {
    progress++;
    if (tn_plugin_replace(runtime, builds[round / TURN % pairs * 2 + round % 2]) != TN_OK) {
      count_fault(tn_last_error());
    }
    progress++;
    // Each build must really serve, and be the only one that may.
    for (const long seen = settled_calls; settled_calls == seen && faults == 0;) {
      (void)sched_yield();
    }
    if (round % ((count + REPORTS - 1) / REPORTS) == 0) {
      report(began);
    }
  }
}

int main(int argument_count, char **arguments) {
  const long count = argument_count >= 5 ? strtol(arguments[1], NULL, 10) : 0;
  if (count <= 0 || argument_count % 2 == 0) {
    (void)fputs("usage: soak COUNT REFERENCE FIRST SECOND [FIRST SECOND]...\n", stderr);
    return 2;
  }
  tn_context *context = start(arguments[2], arguments[3]);
  pthread_t workers[WORKERS];
  for (size_t i = 0; i < WORKERS; i++) {
    if (pthread_create(&workers[i], NULL, work, NULL) != 0) {
      must(tn_set_error(TN_FAILED, "cannot start a thread"));
    }
  }
  replace_all(count, arguments + 3, (argument_count - 3) / 2);
  finished = true;
  for (size_t i = 0; i < WORKERS; i++) {
    (void)pthread_join(workers[i], NULL);
  }
  tn_prepared_release(prepared);
  tn_graph_release(graph);
  tn_tensor_release(zero);
  tn_context_release(context);
  tn_runtime_release(runtime);
  return faults != 0;
}
