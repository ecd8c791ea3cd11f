// Starts a thread of libtenon's own.
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>
#include <signal.h>

// As pthread_create. The application's signals are not for it.
static inline int thread_start(pthread_t *thread, void *(*run)(void *data), void *data) {
  sigset_t all;
  sigset_t before;
  (void)sigfillset(&all);
  (void)pthread_sigmask(SIG_SETMASK, &all, &before);
  const int error = pthread_create(thread, NULL, run, data);
  (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
  return error;
}

#endif
