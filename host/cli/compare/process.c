// Forks, hears and reaps the processes in which plugins run.
#include "compare/process.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void become_child(pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) {
    _exit(EXIT_FAILURE);
  }
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  dup2(STDERR_FILENO, STDOUT_FILENO); // what a plugin prints is no part of the report
}

tn_status fork_start(forked *p, void (*body)(void *data, int pipe), void *data) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) {
    return tn_set_error(TN_IO_ERROR, "cannot make a pipe: %s", strerror(errno));
  }
  (void)fflush(NULL); // or a plugin that calls exit would write the caller's buffers again
  const pid_t parent = getpid();
  const pid_t child = fork();
  const int error = errno;
  if (child == 0) {
    close(ends[0]);
    become_child(parent);
    body(data, ends[1]);
    _exit(EXIT_SUCCESS);
  }
  close(ends[1]);
  if (child < 0) {
    close(ends[0]);
    return tn_set_error(TN_IO_ERROR, "cannot start a process: %s", strerror(error));
  }
  *p = (forked){child, ends[0]};
  return TN_OK;
}

void fork_send(int pipe, const void *record, size_t bytes) {
  for (size_t sent = 0; sent < bytes;) {
    const ssize_t count = write(pipe, (const char *)record + sent, bytes - sent);
    if (count < 0 && errno != EINTR) {
      _exit(EXIT_FAILURE);
    }
    sent += count > 0 ? (size_t)count : 0;
  }
}

// A child that has already ended keeps its own status.
static int reap(forked *p) {
  int status = 0;
  kill(p->id, SIGKILL);
  while (waitpid(p->id, &status, 0) < 0 && errno == EINTR) {
  }
  close(p->pipe);
  p->id = 0;
  return status;
}

void fork_stop(forked *p) {
  if (p->id != 0) {
    reap(p);
  }
}

static arrival read_record(const forked *p, char *record, size_t bytes, double deadline) {
  for (size_t got = 0; got < bytes;) {
    const double left = deadline - seconds_now();
    struct pollfd waiting = {.fd = p->pipe, .events = POLLIN};
    if (poll(&waiting, 1, (int)ceil(1000 * fmin(fmax(left, 0), 1))) <= 0) {
      if (left <= 0) {
        return TIMED_OUT;
      }
      continue;
    }
    const ssize_t count = read(p->pipe, record + got, bytes - got);
    if (count == 0 || (count < 0 && errno != EINTR)) {
      return ENDED;
    }
    got += count > 0 ? (size_t)count : 0;
  }
  return ARRIVED;
}

arrival fork_receive(forked *p, void *record, size_t bytes, double timeout,
                     check_message *out_fate) {
  const arrival result = read_record(p, record, bytes, seconds_now() + timeout);
  if (result == ARRIVED) {
    return result;
  }
  const int status = reap(p);
  message_add_fate(out_fate, result == TIMED_OUT ? timeout : 0,
                   WIFSIGNALED(status) ? WTERMSIG(status) : 0, WEXITSTATUS(status));
  return result;
}
