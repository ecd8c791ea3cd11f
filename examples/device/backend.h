// What the toy plugin's files share.
#ifndef TOY_BACKEND_H
#define TOY_BACKEND_H

#include "driver.h"

#include <tenon/plugin.h>

// The tests build it under a second name, to have two vendors.
#ifndef TOY_NAME
#define TOY_NAME "toy"
#endif

// A queue or an event may be the application's, and must then not be destroyed.
struct stream {
  toy_queue *queue;
  bool borrowed;
};

struct event {
  toy_event *event;
  bool borrowed;
};

static inline toy_queue *queue_of(void *stream) {
  return ((struct stream *)stream)->queue;
}

// The driver's result as a status, with its message.
tn_status toy_status(const tn_host *host, toy_result result);
tn_status toy_copy(const tn_backend_call *call, const tn_view *target, const tn_view *source);

extern const tn_device_def toy_device_def;
extern const tn_manifest toy_kernels;

#endif
