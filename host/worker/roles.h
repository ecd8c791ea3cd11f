// The uses of tenon-worker.
#ifndef WORKER_ROLES_H
#define WORKER_ROLES_H

#include "wire/channel.h"
#include "wire/protocol.h"

#include <string.h>

// A request in hand. Each channel has a thread, which keeps this for as long as the channel lasts.
struct served {
  struct channel channel;
  const tn_runtime_options *options; // for a runtime that has the application's flags and log
  int descriptor;                    // that came with the request, or -1
  struct arena arena;
  enum request_kind kind;
  struct wire in, out;
  void *state; // the role's
};

// A role that answers requests. Several threads call these at once.
struct role {
  tn_status (*serve)(struct served *served);
  void (*forget)(uint64_t id); // for a role that keeps things under ids
};

// Until the application has gone.
void serve_channels(const struct role *chosen);

static inline void note_activity(struct channel_header *header, const char *activity) {
  const size_t length = strnlen(activity, ACTIVITY_SIZE - 1);
  memcpy(header->activity, activity, length);
  header->activity[length] = '\0';
}

extern const struct role isolated_role;
void probe(void);

// The roles that judge a plugin are in a module of their own. It needs the ONNX library and a JSON
// one, which a plugin that is probed or isolated must not meet: it may have its own.
#define JUDGE_MODULE "tenon-judge.so"
#define JUDGE_SYMBOL "tenon_judge"

struct judge {
  void (*check)(int socket);
  struct role trial;
};

#endif
