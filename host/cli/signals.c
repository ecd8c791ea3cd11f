// Puts off the signals that end the command, while it has a partial file to clean up.
//
// A mask would not do: the signal would go to one of the backends' threads.
#include "signals.h"

#include "command.h"

#include <signal.h>
#include <stdatomic.h>

static const int ending_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                     SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};
static struct sigaction previous[COUNT(ending_signals)];
static atomic_int pending;

static void note(int number) {
  pending = number;
}

void signals_defer(void) {
  for (size_t i = 0; i < COUNT(ending_signals); i++) {
    sigaction(ending_signals[i], NULL, &previous[i]);
    if (previous[i].sa_handler == SIG_DFL) { // not under nohup, nor if a plugin handles it
      sigaction(ending_signals[i], &(struct sigaction){.sa_handler = note}, NULL);
    }
  }
}

bool signals_are_pending(void) {
  return pending != 0;
}

void signals_resume(void) {
  for (size_t i = 0; i < COUNT(ending_signals); i++) {
    sigaction(ending_signals[i], &previous[i], NULL);
  }
  if (pending) {
    raise(pending);
  }
}
