// Looks at processes, and keeps a runtime busy.
#include "worker/workers.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

// The state and the parent. The name, which comes before them, may have spaces.
static bool read_status(pid_t process, char *out_state, long *out_parent) {
  char line[512];
  (void)snprintf(line, sizeof line, "/proc/%d/stat", process);
  FILE *file = fopen(line, "re");
  const char *rest = file && fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
  if (rest) {
    *out_state = rest[2];
    *out_parent = strtol(rest + 3, NULL, 10);
  }
  if (file) {
    (void)fclose(file);
  }
  return rest != NULL;
}

bool is_gone(pid_t process) {
  char state = 0;
  return !read_status(process, &state, &(long){0}) || state == 'Z';
}

size_t count_children(pid_t parent, pid_t *out_one) {
  size_t count = 0;
  DIR *all = opendir("/proc");
  cr_assert_not_null(all);
  for (const struct dirent *entry = NULL; (entry = readdir(all));) {
    const pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);
    long its_parent = 0;
    if (process > 0 && read_status(process, &(char){0}, &its_parent) && its_parent == parent) {
      *out_one = process;
      count++;
    }
  }
  (void)closedir(all);
  return count;
}

size_t count_descriptors(pid_t process) {
  char path[64];
  (void)snprintf(path, sizeof path, "/proc/%d/fd", process);
  DIR *all = opendir(path);
  cr_assert_not_null(all);
  size_t count = 0;
  while (readdir(all)) {
    count++;
  }
  (void)closedir(all);
  return count;
}

size_t resident_kib(pid_t process) {
  char line[256];
  (void)snprintf(line, sizeof line, "/proc/%d/statm", process);
  FILE *file = fopen(line, "re");
  cr_assert(file && fgets(line, sizeof line, file));
  (void)fclose(file);
  return strtoul(strchr(line, ' '), NULL, 10) * (size_t)getpagesize() / 1024;
}

static void run_once(struct load *load, tn_context *own, uint32_t turn) {
  float values[LOAD_LENGTH];
  float got[LOAD_LENGTH];
  for (uint32_t i = 0; i < LOAD_LENGTH; i++) {
    values[i] = (float)((turn + 7 * i) % 61) - 20;
  }
  tn_tensor *x = NULL;
  tn_tensor *y = NULL;
  tn_status status = tn_tensor_create(own, TN_FLOAT32, SHAPE(LOAD_LENGTH), values, &x);
  status = status == TN_OK ? tn_graph_run(own, load->graph, &x, 1, &y, 1) : status;
  status = status == TN_OK ? tn_tensor_read(y, got, sizeof got) : status;
  bool is_right = status == TN_OK;
  for (int64_t i = 0; is_right && i < LOAD_LENGTH; i++) {
    is_right = got[i] == load->expected(values[i], i);
  }
  if (status == TN_OK) {
    ++*(is_right ? &load->right : &load->wrong);
  } else if (status == TN_WORKER_LOST && load->excuse && strstr(tn_last_error(), load->excuse)) {
    load->excused++;
  } else if (load->failed++ == 0) {
    (void)fprintf(stderr, "%s\n", tn_last_error());
  }
  tn_tensor_release(x);
  tn_tensor_release(y);
}

static void *serve(void *data) {
  struct load *load = data;
  tn_context *own = NULL;
  if (tn_context_create(runtime, &own) != TN_OK ||
      tn_context_set_backend(own, load->backend) != TN_OK) {
    load->failed++;
  }
  for (uint32_t turn = 0; !load->is_over && load->failed == 0; turn++) {
    run_once(load, own, turn);
    (void)usleep(100); // a server leaves its workers some of the machine
  }
  tn_context_release(own);
  return NULL;
}

void load_start(struct load *load) {
  for (int i = 0; i < LOAD_THREADS; i++) {
    cr_assert_eq(pthread_create(&load->threads[i], NULL, serve, load), 0);
  }
}

void load_stop(struct load *load) {
  load->is_over = true;
  for (int i = 0; i < LOAD_THREADS; i++) {
    (void)pthread_join(load->threads[i], NULL);
  }
  cr_assert_eq(load->wrong, 0);
  cr_assert_eq(load->failed, 0);
  cr_assert_gt(load->right, 0);
}
