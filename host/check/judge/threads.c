// Tests that a prepared kernel or region is re-entrant.
//
// One thread runs it without pause, and another in short bursts. On several cores they overlap. On
// one, or on a busy machine, each burst finds the first thread stopped in the middle of a run.
#include "judge/runner.h"
#include <stdatomic.h>
#include <time.h>

enum { BURSTS = 24, PAUSE_NS = 50000 };

typedef struct racer {
  runner runner;
  results alone;
  tolerance allowed;
  atomic_bool *over;
  check_message problem;
} racer;

static void race_once(racer *r) {
  results got = {0};
  if (runner_run(&r->runner, &got) != TN_OK) {
    message_add(&r->problem, "%s", tn_last_error());
  } else {
    results_agree(&got, &r->alone, r->allowed, -1, &r->problem);
  }
  results_free(&got);
  if (r->problem.chars[0]) {
    atomic_store(r->over, true);
  }
}

static void *run_in_bursts(void *data) {
  racer *r = data;
  for (int burst = 0; burst < BURSTS && !atomic_load(r->over); burst++) {
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    race_once(r);
  }
  atomic_store(r->over, true);
  return NULL;
}

static bool race(session *s, racer *steady, racer *bursty) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, run_in_bursts, bursty) != 0) {
    return verdict_fail(s, "cannot start a thread");
  }
  while (!atomic_load(steady->over)) {
    race_once(steady);
  }
  pthread_join(thread, NULL);
  const check_message *problem = steady->problem.chars[0] ? &steady->problem : &bursty->problem;
  return !problem->chars[0] ||
         verdict_fail(
             s,
             "is right alone, but wrong when two threads run it at once: %s. `run` must not write "
             "to its prepared state or to a static; ask for scratch memory instead",
             problem->chars);
}

static bool warm_up(session *s, racer *r) {
  return succeeds(s, runner_open(&r->runner)) && succeeds(s, runner_run(&r->runner, &r->alone));
}

bool agrees_across_threads(session *s, const runner *setup, test_case *c, tolerance allowed) {
  set_stage(s, "running in two threads at once");
  atomic_bool over = false;
  racer steady = {.runner = *setup, .allowed = allowed, .over = &over};
  steady.runner.threads = 1;
  racer bursty = steady;
  bursty.runner.original = &steady.runner;
  bool passed = warm_up(s, &steady);
  case_vary(c);
  passed = passed && warm_up(s, &bursty) && race(s, &steady, &bursty);
  results_free(&bursty.alone);
  results_free(&steady.alone);
  runner_close(&bursty.runner);
  runner_close(&steady.runner);
  return passed;
}
