// Starts and ends tenon-worker, and passes descriptors to it.
#include "process.h"

#include <descriptor.h>
#include <dlfcn.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

bool worker_path(const char *name, char *path, size_t size) {
  char library[PATH_MAX];
  Dl_info info;
  // The version's text lies in libtenon.
  if (!dladdr(tn_version(), &info) || !info.dli_fname || !realpath(info.dli_fname, library)) {
    return false;
  }
  *strrchr(library, '/') = '\0';
  return (size_t)snprintf(path, size, "%s/tenon/%s", library, name) < size;
}

bool socket_pair(int out_ends[2]) {
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, out_ends) != 0) {
    out_ends[0] = out_ends[1] = -1;
    return false;
  }
  out_ends[0] = descriptor_lift(out_ends[0]);
  out_ends[1] = descriptor_lift(out_ends[1]);
  if (out_ends[0] < 0 || out_ends[1] < 0) {
    descriptor_close(&out_ends[0]);
    descriptor_close(&out_ends[1]);
  }
  return out_ends[0] >= 0;
}

static int plan_descriptors(posix_spawn_file_actions_t *actions, int socket, bool is_quiet) {
  int error = posix_spawn_file_actions_adddup2(actions, socket, WORKER_SOCKET);
  for (int stream = 0; !error && stream <= STDERR_FILENO; stream++) {
    if (is_quiet || stream == STDIN_FILENO || fcntl(stream, F_GETFD) != 0) {
      error = posix_spawn_file_actions_addopen(actions, stream, "/dev/null", O_RDWR, 0);
    }
  }
  return error;
}

static int spawn(const char *program, const char *role, int socket, bool is_quiet, pid_t *out_id) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  sigset_t none;
  sigset_t all;
  (void)sigemptyset(&none);
  (void)sigfillset(&all);
  int error = posix_spawn_file_actions_init(&actions);
  if (error != 0) {
    return error;
  }
  (void)posix_spawnattr_init(&attributes);
  (void)posix_spawnattr_setsigmask(&attributes, &none);
  (void)posix_spawnattr_setsigdefault(&attributes, &all);
  (void)posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                  POSIX_SPAWN_SETPGROUP);
  char parent[32];
  (void)snprintf(parent, sizeof parent, "%ld", (long)getpid());
  char *const arguments[] = {(char *)program, (char *)role, WORKER_PROTOCOL, parent, NULL};
  error = plan_descriptors(&actions, socket, is_quiet);
  error = error ? error : posix_spawn(out_id, program, &actions, &attributes, arguments, environ);
  (void)posix_spawnattr_destroy(&attributes);
  (void)posix_spawn_file_actions_destroy(&actions);
  return error;
}

tn_status process_start(const char *role, bool is_quiet, struct process *out_process) {
  char program[PATH_MAX] = "tenon-worker";
  char cause[128];
  int ends[2] = {-1, -1};
  pid_t id = 0;
  const bool is_ready = worker_path("tenon-worker", program, sizeof program) && socket_pair(ends);
  const int error = is_ready ? spawn(program, role, ends[1], is_quiet, &id) : errno;
  descriptor_close(&ends[1]);
  if (!is_ready || error != 0) {
    descriptor_close(&ends[0]);
    return fail(TN_IO_ERROR, "cannot start %s: %s", program,
                strerror_r(error, cause, sizeof cause));
  }
  *out_process = (struct process){id, ends[0]};
  return TN_OK;
}

// Until it is reaped, its id can be no other process's.
static bool is_still_ours(const struct process *process, bool *out_has_ended) {
  siginfo_t info = {0};
  const bool is_ours =
      process->id != 0 && waitid(P_PID, (id_t)process->id, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
  *out_has_ended = !is_ours || info.si_pid != 0;
  return is_ours;
}

bool process_has_ended(const struct process *process) {
  bool has_ended = false;
  (void)is_still_ours(process, &has_ended);
  return has_ended;
}

struct ending process_reap(struct process *process) {
  struct ending ending = {-1, -1};
  int status = 0;
  pid_t reaped = -1;
  if (is_still_ours(process, &(bool){false})) {
    (void)kill(process->id, SIGKILL);
    (void)kill(-process->id, SIGKILL);
    while ((reaped = waitpid(process->id, &status, 0)) < 0 && errno == EINTR) {
    }
  }
  if (reaped > 0) {
    ending.signal = WIFSIGNALED(status) ? WTERMSIG(status) : -1;
    ending.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }
  process->id = 0;
  return ending;
}

union rights {
  struct cmsghdr header;
  char room[CMSG_SPACE(sizeof(int))];
};

bool message_send(int socket, const void *bytes, size_t size, int descriptor, int timeout_ms) {
  union rights rights = {.room = {0}};
  struct iovec part = {(void *)bytes, size};
  struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
  if (descriptor >= 0) {
    message.msg_control = &rights;
    message.msg_controllen = sizeof rights;
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    rights.header.cmsg_len = CMSG_LEN(sizeof descriptor);
    memcpy(CMSG_DATA(&rights.header), &descriptor, sizeof descriptor);
  }
  while (sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
    struct pollfd room = {.fd = socket, .events = POLLOUT};
    if ((errno != EAGAIN && errno != EINTR) || poll(&room, 1, timeout_ms) == 0) {
      return false;
    }
  }
  return true;
}

ssize_t message_receive(int socket, void *bytes, size_t size, int flags, int *out_descriptor) {
  union rights rights;
  struct iovec part = {bytes, size};
  struct msghdr message = {
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
  ssize_t received = 0;
  while ((received = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC)) < 0 && errno == EINTR) {
  }
  if (received > 0 && CMSG_FIRSTHDR(&message)) {
    memcpy(out_descriptor, CMSG_DATA(&rights.header), sizeof *out_descriptor);
  }
  return received;
}
