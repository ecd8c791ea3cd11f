// Tries a plugin in tenon-probe, so that one which crashes or hangs as it loads costs only itself.
#include "base/clock.h"
#include "loader/folder.h"
#include "loader/image.h"

#include <descriptor.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

// The probe finds the plugin and the pipe at these numbers, and writes one byte if it survives.
enum { PLUGIN_DESCRIPTOR = 3, REPORT_DESCRIPTOR = 4, ABOVE_THOSE = 10 };

static int spawn(const char *program, const struct image *image, const char *backends, int plugin,
                 int report, pid_t *out_child) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  sigset_t none;
  (void)sigemptyset(&none);
  int error = posix_spawn_file_actions_init(&actions);
  if (error != 0) {
    return error;
  }
  (void)posix_spawnattr_init(&attributes);
  (void)posix_spawnattr_setsigmask(&attributes, &none);
  (void)posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  error = posix_spawn_file_actions_adddup2(&actions, plugin, PLUGIN_DESCRIPTOR);
  error = error ? error : posix_spawn_file_actions_adddup2(&actions, report, REPORT_DESCRIPTOR);
  // What the plugin prints, it prints again when it is really loaded.
  for (int stream = 0; !error && stream <= STDERR_FILENO; stream++) {
    error = posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  }
  char *const arguments[] = {(char *)program, (char *)image->full_path, (char *)backends, NULL};
  error =
      error ? error : posix_spawn(out_child, program, &actions, &attributes, arguments, environ);
  (void)posix_spawnattr_destroy(&attributes);
  (void)posix_spawn_file_actions_destroy(&actions);
  return error;
}

static int64_t milliseconds(void) {
  return (int64_t)(clock_ns() / MILLISECOND);
}

// The pipe tells the outcome, since an application may reap or ignore its children.
static tn_status await(pid_t child, int report, int64_t timeout_ms) {
  const int64_t deadline = milliseconds() + timeout_ms;
  struct pollfd readable = {.fd = report, .events = POLLIN};
  int ready = 0;
  do {
    const int64_t left = deadline - milliseconds();
    ready = poll(&readable, 1, left > 0 ? (int)left : 0);
  } while (ready < 0 && errno == EINTR);
  char byte = 0;
  const bool survived = ready > 0 && read(report, &byte, 1) == 1;
  if (!survived) {
    (void)kill(child, SIGKILL);
  }
  int ending = 0;
  while (waitpid(child, &ending, 0) < 0 && errno == EINTR) {
  }
  if (survived) {
    return TN_OK;
  }
  if (ready <= 0) {
    return fail(TN_BAD_PLUGIN, "it hung while loading: the probe gave up after %lld ms",
                (long long)timeout_ms);
  }
  return fail(TN_BAD_PLUGIN, "it crashed while loading in the probe (%s)",
              WIFSIGNALED(ending) ? strsignal(WTERMSIG(ending)) : "it ended the process");
}

tn_status image_probe(const struct image *image, const char *backends, int64_t timeout_ms) {
  char program[PATH_MAX];
  int ends[2];
  if (!bundled_path("tenon-probe", program, sizeof program) || pipe2(ends, O_CLOEXEC) != 0) {
    return fail(TN_IO_ERROR, "cannot start the probe: %s", system_error());
  }
  ends[0] = descriptor_lift(ends[0]);
  int plugin = fcntl(image->descriptor, F_DUPFD_CLOEXEC, ABOVE_THOSE);
  int report = fcntl(ends[1], F_DUPFD_CLOEXEC, ABOVE_THOSE);
  int error = ends[0] < 0 || plugin < 0 || report < 0 ? errno : 0;
  descriptor_close(&ends[1]);
  pid_t child = 0;
  error = error ? error : spawn(program, image, backends, plugin, report, &child);
  descriptor_close(&plugin);
  descriptor_close(&report);
  const tn_status status =
      error ? fail(TN_IO_ERROR, "cannot start the probe %s: %s", program, strerror(error))
            : await(child, ends[0], timeout_ms);
  descriptor_close(&ends[0]);
  return status;
}
