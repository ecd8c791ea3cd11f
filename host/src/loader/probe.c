// Tries a plugin in a worker, so that one which crashes or hangs as it loads costs only itself.
#include "base/clock.h"
#include "loader/image.h"

#include <descriptor.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <wire/process.h>

static int64_t milliseconds(void) {
  return (int64_t)(clock_ns() / MILLISECOND);
}

// The socket tells the outcome, since an application may reap or ignore its children.
static tn_status await(struct process *probe, int64_t timeout_ms) {
  const int64_t deadline = milliseconds() + timeout_ms;
  struct pollfd readable = {.fd = probe->socket, .events = POLLIN};
  int ready = 0;
  do {
    const int64_t left = deadline - milliseconds();
    ready = poll(&readable, 1, left > 0 ? (int)left : 0);
  } while (ready < 0 && errno == EINTR);
  const bool survived = ready > 0 && recv(probe->socket, &(char){0}, 1, MSG_DONTWAIT) == 1;
  const struct ending ending = process_reap(probe);
  if (survived) {
    return TN_OK;
  }
  if (ready <= 0) {
    return fail(TN_BAD_PLUGIN, "it hung while loading: the probe gave up after %lld ms",
                (long long)timeout_ms);
  }
  return fail(TN_BAD_PLUGIN, "it crashed while loading in the probe (%s)",
              ending.signal > 0 ? strsignal(ending.signal) : "it ended the process");
}

tn_status image_probe(const struct image *image, const char *backends, int64_t timeout_ms) {
  char request[PATH_MAX + ERROR_SIZE / 2];
  const int size = snprintf(request, sizeof request, "%s%c%s", image->full_path, '\0', backends);
  // What the plugin prints, it prints again when it is really loaded.
  struct process probe = NO_PROCESS;
  TN_TRY(prefix_failure(process_start(ROLE_PROBE, true, &probe), "cannot start the probe"));
  const tn_status status = message_send(probe.socket, request, (size_t)size, image->descriptor, 0)
                               ? await(&probe, timeout_ms)
                               : fail(TN_IO_ERROR, "cannot start the probe: %s", system_error());
  (void)process_reap(&probe);
  descriptor_close(&probe.socket);
  return status;
}
