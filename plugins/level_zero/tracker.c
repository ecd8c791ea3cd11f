// The tracker hook. It notes each resident storage, since a copy may be refreshed many times.
#include "tracker.h"

#include "device.h"

enum { BUCKETS = 1024 };

typedef struct resident {
  struct resident *next;
  uint64_t storage;
  uint64_t bytes;
  uint32_t device;
} resident;

struct lz_tracker {
  pthread_mutex_t lock;
  lz_account accounts[LZ_MAX_DEVICES];
  resident *buckets[BUCKETS];
  resident *spare;
};

static void arrive(lz_tracker *tracker, resident **link, const tn_tracker_event *event,
                   uint32_t device) {
  resident *added = tracker->spare ? tracker->spare : tn_calloc(event->host, 1, sizeof *added);
  if (!added) {
    return;
  }
  tracker->spare = added->next;
  *added = (resident){NULL, event->storage, event->bytes, device};
  *link = added;
  tracker->accounts[device].tensors++;
  tracker->accounts[device].bytes += added->bytes;
}

static void leave(lz_tracker *tracker, resident **link) {
  resident *gone = *link;
  tracker->accounts[gone->device].tensors--;
  tracker->accounts[gone->device].bytes -= gone->bytes;
  *link = gone->next;
  gone->next = tracker->spare;
  tracker->spare = gone;
}

static void notify(const tn_tracker_event *event) {
  static const char prefix[] = GPU_BACKEND ":";
  if (!event->space || strncmp(event->space, prefix, strlen(prefix)) != 0) {
    return;
  }
  const uint32_t device = (uint32_t)strtoul(event->space + strlen(prefix), NULL, 10);
  const bool stays =
      event->kind != TN_TRACKER_EVENT_DROP && event->kind != TN_TRACKER_EVENT_DISPOSE;
  lz_tracker *tracker = event->plugin_state;
  pthread_mutex_lock(&tracker->lock);
  resident **link = &tracker->buckets[event->storage % BUCKETS];
  while (*link && ((*link)->storage != event->storage || (*link)->device != device)) {
    link = &(*link)->next;
  }
  if (stays && !*link) {
    arrive(tracker, link, event, device);
  } else if (!stays && *link) {
    leave(tracker, link);
  }
  pthread_mutex_unlock(&tracker->lock);
}

const tn_tracker_hook lz_tracker_hook = {.size = sizeof(tn_tracker_hook), .notify = notify};

lz_account lz_tracker_account(lz_tracker *tracker, uint32_t device) {
  pthread_mutex_lock(&tracker->lock);
  const lz_account account = tracker->accounts[device];
  pthread_mutex_unlock(&tracker->lock);
  return account;
}

tn_status lz_tracker_start(tn_plugin_call *call) {
  lz_tracker *tracker = tn_calloc(call->host, 1, sizeof *tracker);
  if (!tracker) {
    return tn_out_of_memory(call);
  }
  pthread_mutex_init(&tracker->lock, NULL);
  call->plugin_state = tracker;
  return TN_OK;
}

void lz_tracker_stop(const tn_plugin_call *call) {
  lz_tracker *tracker = call->plugin_state;
  for (uint32_t i = 0; i < BUCKETS; i++) {
    while (tracker->buckets[i]) {
      leave(tracker, &tracker->buckets[i]);
    }
  }
  while (tracker->spare) {
    resident *freed = tracker->spare;
    tracker->spare = freed->next;
    tn_free(call->host, freed);
  }
  pthread_mutex_destroy(&tracker->lock);
  tn_free(call->host, tracker);
}
