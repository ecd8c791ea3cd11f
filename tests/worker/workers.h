// What the tests of isolation and of trials share.
#ifndef TESTS_WORKER_WORKERS_H
#define TESTS_WORKER_WORKERS_H

#include "host/helpers.h"

#include <pthread.h>

// The live children of a process, which are its workers here.
size_t count_children(pid_t parent, pid_t *out_one);
size_t count_descriptors(pid_t process);
size_t resident_kib(pid_t process);
// It may be a zombie that nobody has reaped.
bool is_gone(pid_t process);

enum { LOAD_THREADS = 3, LOAD_LENGTH = 512 };

// Threads that run a graph of one vector again and again, and check each answer.
struct load {
  tn_graph *graph;
  const char *backend;
  float (*expected)(float x, int64_t index);
  const char *excuse; // a failure with TN_WORKER_LOST must say this; null if none may fail
  atomic_bool is_over;
  atomic_long right, wrong, excused, failed;
  pthread_t threads[LOAD_THREADS];
};

void load_start(struct load *load);
// No answer may have been wrong, and no run may have failed without its excuse.
void load_stop(struct load *load);

#endif
