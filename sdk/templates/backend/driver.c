// The stand-in driver: its memory is the heap, and each queue is a thread.
#include "driver.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct drv_device {
  pthread_mutex_t lock; // of all its queues and events
  pthread_cond_t changed;
};

struct drv_event {
  drv_device *device;
  int done;
  int error;
};

// One of `program`, `target`, `awaited` and `recorded` is set.
typedef struct command {
  struct command *next;
  drv_program program;
  void *target;
  const void *source; // null: the payload
  size_t bytes;
  drv_event *awaited;
  drv_event *recorded;
  max_align_t payload[];
} command;

struct drv_queue {
  drv_device *device;
  pthread_t thread;
  command *first;
  command *last;
  int idle; // its thread waits for a command
  int closing;
};

int drv_open(unsigned index, drv_device **out_device) {
  if (index > 0) {
    return ENODEV;
  }
  drv_device *device = calloc(1, sizeof *device);
  if (!device) {
    return ENOMEM;
  }
  pthread_mutex_init(&device->lock, NULL);
  pthread_cond_init(&device->changed, NULL);
  *out_device = device;
  return 0;
}

void drv_close(drv_device *device) {
  pthread_cond_destroy(&device->changed);
  pthread_mutex_destroy(&device->lock);
  free(device);
}

char *drv_allocate(drv_device *device, size_t bytes) {
  (void)device;
  return malloc(bytes ? bytes : 1);
}

void drv_free(drv_device *device, char *address) {
  (void)device;
  free(address);
}

static void unlock_and_wake(drv_device *device) {
  pthread_cond_broadcast(&device->changed);
  pthread_mutex_unlock(&device->lock);
}

// Null once the queue is closed and empty.
static command *next_command(drv_queue *queue) {
  pthread_mutex_lock(&queue->device->lock);
  while (!queue->first && !queue->closing) {
    if (!queue->idle) {
      queue->idle = 1;
      pthread_cond_broadcast(&queue->device->changed);
    }
    pthread_cond_wait(&queue->device->changed, &queue->device->lock);
  }
  queue->idle = 0;
  command *c = queue->first;
  queue->first = c ? c->next : NULL;
  pthread_mutex_unlock(&queue->device->lock);
  return c;
}

// After a failure no more work is done, and every later event has that failure.
static int execute(const command *c, int error) {
  if (c->recorded) {
    drv_device *device = c->recorded->device;
    pthread_mutex_lock(&device->lock);
    c->recorded->done = 1;
    c->recorded->error = error;
    unlock_and_wake(device);
  }
  if (error || c->recorded) {
    return error;
  }
  if (c->awaited) {
    return drv_event_wait(c->awaited);
  }
  if (c->program) {
    return c->program(c->payload);
  }
  memcpy(c->target, c->source ? c->source : c->payload, c->bytes);
  return 0;
}

static void *serve(void *queue) {
  int error = 0;
  for (command *c; (c = next_command(queue)); free(c)) {
    error = execute(c, error);
  }
  return NULL;
}

int drv_queue_create(drv_device *device, drv_queue **out_queue) {
  drv_queue *queue = calloc(1, sizeof *queue);
  if (!queue) {
    return ENOMEM;
  }
  queue->device = device;
  const int error = pthread_create(&queue->thread, NULL, serve, queue);
  if (error) {
    free(queue);
    return error;
  }
  *out_queue = queue;
  return 0;
}

void drv_queue_finish(drv_queue *queue) {
  pthread_mutex_lock(&queue->device->lock);
  while (queue->first || !queue->idle) {
    pthread_cond_wait(&queue->device->changed, &queue->device->lock);
  }
  pthread_mutex_unlock(&queue->device->lock);
}

void drv_queue_destroy(drv_queue *queue) {
  pthread_mutex_lock(&queue->device->lock);
  queue->closing = 1;
  unlock_and_wake(queue->device);
  pthread_join(queue->thread, NULL);
  free(queue);
}

static int submit(drv_queue *queue, const command *fields, const void *payload, size_t bytes) {
  command *c = malloc(sizeof *c + bytes);
  if (!c) {
    return ENOMEM;
  }
  *c = *fields;
  if (payload) {
    memcpy(c->payload, payload, bytes);
  }
  pthread_mutex_lock(&queue->device->lock);
  *(queue->first ? &queue->last->next : &queue->first) = c;
  queue->last = c;
  unlock_and_wake(queue->device);
  return 0;
}

int drv_launch(drv_queue *queue, drv_program program, const void *arguments, size_t bytes) {
  return submit(queue, &(command){.program = program}, arguments, bytes);
}

int drv_upload(drv_queue *queue, char *address, const void *source, size_t bytes) {
  return submit(queue, &(command){.target = address, .bytes = bytes}, source, bytes);
}

int drv_download(drv_queue *queue, void *target, const char *address, size_t bytes) {
  return submit(queue, &(command){.target = target, .source = address, .bytes = bytes}, NULL, 0);
}

static int read_clock(const void *arguments) {
  struct timespec now;
  timespec_get(&now, TIME_UTC);
  **(uint64_t *const *)arguments = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
  return 0;
}

int drv_read_clock(drv_queue *queue, uint64_t *target) {
  return drv_launch(queue, read_clock, &target, sizeof target);
}

int drv_record(drv_queue *queue, drv_event **out_event) {
  drv_event *event = calloc(1, sizeof *event);
  if (!event) {
    return ENOMEM;
  }
  event->device = queue->device;
  const int error = submit(queue, &(command){.recorded = event}, NULL, 0);
  if (error) {
    free(event);
    return error;
  }
  *out_event = event;
  return 0;
}

int drv_queue_wait(drv_queue *queue, drv_event *event) {
  return submit(queue, &(command){.awaited = event}, NULL, 0);
}

int drv_event_wait(drv_event *event) {
  pthread_mutex_lock(&event->device->lock);
  while (!event->done) {
    pthread_cond_wait(&event->device->changed, &event->device->lock);
  }
  pthread_mutex_unlock(&event->device->lock);
  return event->error;
}

int drv_event_done(drv_event *event) {
  pthread_mutex_lock(&event->device->lock);
  const int done = event->done;
  pthread_mutex_unlock(&event->device->lock);
  return done;
}

void drv_event_destroy(drv_event *event) {
  free(event);
}
