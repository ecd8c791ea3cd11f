// Starts and ends tenon-worker, and passes descriptors to it.
#ifndef WIRE_PROCESS_H
#define WIRE_PROCESS_H

#include <fail.h>
#include <stdbool.h>
#include <sys/types.h>

// Its arguments are its role, the protocol, and its parent's process id. It finds its end of a
// socket pair at this descriptor.
enum { WORKER_SOCKET = 3 };

// It changes with any message, since an installation may be upgraded under a running application.
#define WORKER_PROTOCOL (WORKER_RELEASE "-1")

#define ROLE_PROBE "probe"
#define ROLE_CHECK "check"
#define ROLE_ISOLATE "isolate"
#define ROLE_TRIAL "trial"

// A worker leads a process group, so a terminal's signals reach only its parent, and what it starts
// ends with it.
struct process {
  pid_t id; // 0 once it is reaped
  int socket;
};

#define NO_PROCESS ((struct process){.socket = -1})

// How a process ended. Both are -1 if the application has reaped it first.
struct ending {
  int signal, status;
};

// A path in the folder "tenon" beside libtenon.
bool worker_path(const char *name, char *path, size_t size);

// TN_IO_ERROR if it cannot be started. A quiet one prints nothing.
tn_status process_start(const char *role, bool is_quiet, struct process *out_process);
bool process_has_ended(const struct process *process);
// Kills it unless it has ended, and leaves the socket open.
struct ending process_reap(struct process *process);

// Sends the bytes as one message, with a descriptor unless that is -1. It waits for room for at
// most `timeout_ms`, or with -1 without limit.
bool message_send(int socket, const void *bytes, size_t size, int descriptor, int timeout_ms);
// As recv. `*out_descriptor` is set only if one came.
ssize_t message_receive(int socket, void *bytes, size_t size, int flags, int *out_descriptor);

// A pair of sockets that keep messages apart. They are -1 after a failure.
bool socket_pair(int out_ends[2]);

#endif
