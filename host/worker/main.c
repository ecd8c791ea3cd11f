// tenon-worker: runs plugins in a process that nobody will miss. libtenon and the kit start it, as
// wire/process.h describes.
#include "roles.h"
#include "wire/process.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/membarrier.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, PARENT_CHECK_MS = 200 };

static pid_t parent;

// The system's own signal for a parent's death comes when the thread that started us ends. And the
// socket alone would not do, since a child that the application has forked holds it too.
static void *die_with_parent(void *unused) {
  (void)unused;
  struct pollfd hang_up = {.fd = WORKER_SOCKET};
  while (getppid() == parent && poll(&hang_up, 1, PARENT_CHECK_MS) <= 0) {
  }
  (void)kill(-getpid(), SIGKILL);
  _exit(EXIT_FAILURE);
}

// Those that the application left open. Linux has had close_range only since 5.9.
static void close_inherited_descriptors(void) {
  if (syscall(SYS_close_range, WORKER_SOCKET + 1, UINT_MAX, 0) == 0) {
    return;
  }
  DIR *folder = opendir("/proc/self/fd");
  if (!folder) {
    return;
  }
  for (const struct dirent *entry; (entry = readdir(folder));) {
    const long descriptor = strtol(entry->d_name, NULL, 10);
    if (descriptor > WORKER_SOCKET && descriptor != dirfd(folder)) {
      (void)close((int)descriptor);
    }
  }
  (void)closedir(folder);
}

static bool settle_in(void) {
  close_inherited_descriptors();
  (void)fcntl(WORKER_SOCKET, F_SETFD, FD_CLOEXEC);
  (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  (void)signal(SIGTTOU, SIG_IGN); // its group is never a terminal's foreground
  (void)signal(SIGXFSZ, SIG_IGN);
  // A runtime registers for this. With a second thread, that would wait 10 ms or more for RCU.
  (void)syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
  pthread_t thread;
  return pthread_create(&thread, NULL, die_with_parent, NULL) == 0;
}

static const struct judge *load_judge(void) {
  char path[PATH_MAX];
  void *module = worker_path(JUDGE_MODULE, path, sizeof path) ? dlopen(path, RTLD_NOW) : NULL;
  const struct judge *judge = module ? dlsym(module, JUDGE_SYMBOL) : NULL;
  if (!judge) {
    (void)fprintf(stderr, "tenon-worker: %s\n", dlerror());
    _exit(EXIT_FAILURE);
  }
  return judge;
}

static void play(const char *role) {
  if (strcmp(role, ROLE_PROBE) == 0) {
    probe();
  } else if (strcmp(role, ROLE_ISOLATE) == 0) {
    serve_channels(&isolated_role);
  } else if (strcmp(role, ROLE_TRIAL) == 0) {
    serve_channels(&load_judge()->trial);
  } else if (strcmp(role, ROLE_CHECK) == 0) {
    load_judge()->check(WORKER_SOCKET);
  }
}

int main(int count, char **arguments) {
  if (count != 4) {
    (void)fputs("tenon-worker is started by libtenon. To look at a plugin, use 'tenon inspect'.\n",
                stderr);
    return EXIT_USAGE;
  }
  if (strcmp(arguments[2], WORKER_PROTOCOL) != 0) {
    (void)fputs("tenon-worker is of another release than the application's libtenon\n", stderr);
    return EXIT_USAGE;
  }
  parent = (pid_t)strtol(arguments[3], NULL, 10);
  if (!settle_in()) {
    return EXIT_FAILURE;
  }
  play(arguments[1]);
  _exit(EXIT_SUCCESS); // a plugin that has gone wrong gets no further chance to crash or hang
}
