// The imaginary accelerator itself: a table of allocations, and a thread for each queue.
#include "driver.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// No process has such an address.
#define HANDLE_MARK ((uintptr_t)0x70f0 << 48)

struct allocation {
  struct allocation *next;
  toy_memory *handle;
  size_t bytes;
  _Alignas(16) char data[];
};

enum { BUCKETS = 4096 };

// One lock and one condition serve all its queues and events.
struct toy_device {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  struct allocation *allocations[BUCKETS]; // by handle
  size_t capacity, used, serial;
  size_t objects, mistakes;
  long delay_us;
};

struct toy_event {
  toy_device *device;
  bool done;
  const char *fault;
};

struct command {
  struct command *next;
  toy_program *program;
  toy_event *signal, *wait;
  uint64_t *clock;
  _Alignas(16) char arguments[];
};

struct toy_queue {
  toy_device *device;
  pthread_t thread;
  struct command *first, *last;
  const char *fault;
  bool busy, closing;
};

enum { DEEPEST_BINDING = 8 };
static _Thread_local toy_device *bound[DEEPEST_BINDING];
static _Thread_local size_t bound_count;

void toy_bind(toy_device *device) {
  bound[bound_count++ % DEEPEST_BINDING] = device;
}

void toy_unbind(toy_device *device) {
  (void)device;
  bound_count--;
}

// Takes the lock, if the thread may call.
static bool enter(toy_device *device) {
  pthread_mutex_lock(&device->lock);
  if (bound_count != 0 && bound[(bound_count - 1) % DEEPEST_BINDING] == device) {
    return true;
  }
  device->mistakes++;
  pthread_mutex_unlock(&device->lock);
  return false;
}

static toy_result leave(toy_device *device, toy_result result) {
  pthread_mutex_unlock(&device->lock);
  return result;
}

toy_device *toy_open(size_t capacity, long delay_us) {
  toy_device *device = malloc(sizeof *device);
  if (device) {
    *device = (toy_device){.lock = PTHREAD_MUTEX_INITIALIZER,
                           .changed = PTHREAD_COND_INITIALIZER,
                           .capacity = capacity,
                           .delay_us = delay_us};
  }
  return device;
}

size_t toy_close(toy_device *device) {
  const size_t faults = device->objects + device->mistakes;
  pthread_cond_destroy(&device->changed);
  pthread_mutex_destroy(&device->lock);
  free(device);
  return faults;
}

static struct allocation **bucket_of(toy_device *device, const toy_memory *memory) {
  return &device->allocations[((uintptr_t)memory >> 4) % BUCKETS];
}

toy_result toy_allocate(toy_device *device, size_t bytes, toy_memory **out_memory) {
  if (!enter(device)) {
    return TOY_UNBOUND;
  }
  struct allocation *made =
      bytes <= device->capacity - device->used ? malloc(sizeof *made + bytes) : NULL;
  if (!made) {
    return leave(device, TOY_FULL);
  }
  made->handle = *out_memory = (toy_memory *)(HANDLE_MARK | ++device->serial << 4);
  made->bytes = bytes;
  memset(made->data, 0xcd, bytes);
  made->next = *bucket_of(device, made->handle);
  *bucket_of(device, made->handle) = made;
  device->used += bytes;
  device->objects++;
  return leave(device, TOY_OK);
}

static struct allocation **find(toy_device *device, const toy_memory *memory) {
  struct allocation **link = bucket_of(device, memory);
  while (*link && (*link)->handle != memory) {
    link = &(*link)->next;
  }
  return link;
}

void toy_free(toy_device *device, toy_memory *memory) {
  if (!enter(device)) {
    return;
  }
  struct allocation **link = find(device, memory);
  struct allocation *allocation = *link;
  if (allocation) {
    *link = allocation->next;
    device->used -= allocation->bytes;
    device->objects--;
    free(allocation);
  } else {
    device->mistakes++;
  }
  leave(device, TOY_OK);
}

size_t toy_size(toy_device *device, toy_memory *memory) {
  if (!enter(device)) {
    return 0;
  }
  const struct allocation *allocation = *find(device, memory);
  const size_t bytes = allocation ? allocation->bytes : 0;
  leave(device, TOY_OK);
  return bytes;
}

char *toy_address(toy_device *device, toy_memory *memory, size_t offset, size_t bytes) {
  pthread_mutex_lock(&device->lock);
  struct allocation *allocation = *find(device, memory);
  const bool inside =
      allocation && offset <= allocation->bytes && bytes <= allocation->bytes - offset;
  device->mistakes += !inside;
  pthread_mutex_unlock(&device->lock);
  return inside ? allocation->data + offset : NULL;
}

// Called with the lock, which it gives up while a program runs.
static void execute(toy_queue *queue, struct command *command) {
  toy_device *device = queue->device;
  while (command->wait && !command->wait->done) {
    pthread_cond_wait(&device->changed, &device->lock);
  }
  if (command->wait && !queue->fault) {
    queue->fault = command->wait->fault;
  }
  if (command->program && !queue->fault) {
    pthread_mutex_unlock(&device->lock);
    if (device->delay_us != 0) {
      nanosleep(&(struct timespec){device->delay_us / 1000000, device->delay_us % 1000000 * 1000},
                NULL);
    }
    const char *fault = command->program(device, command->arguments);
    pthread_mutex_lock(&device->lock);
    queue->fault = fault;
  }
  if (command->clock) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *command->clock = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
  }
  if (command->signal) {
    command->signal->done = true;
    command->signal->fault = queue->fault;
  }
}

static void *work(void *data) {
  toy_queue *queue = data;
  toy_device *device = queue->device;
  pthread_mutex_lock(&device->lock);
  while (queue->first || !queue->closing) {
    struct command *command = queue->first;
    if (command) {
      queue->first = command->next;
      queue->busy = true;
      execute(queue, command);
      queue->busy = false;
      pthread_cond_broadcast(&device->changed);
      free(command);
    } else {
      pthread_cond_wait(&device->changed, &device->lock);
    }
  }
  pthread_mutex_unlock(&device->lock);
  return NULL;
}

toy_result toy_create_queue(toy_device *device, toy_queue **out_queue) {
  if (!enter(device)) {
    return TOY_UNBOUND;
  }
  toy_queue *queue = calloc(1, sizeof *queue);
  if (queue) {
    queue->device = device;
  }
  if (!queue || pthread_create(&queue->thread, NULL, work, queue) != 0) {
    free(queue);
    return leave(device, TOY_FULL);
  }
  device->objects++;
  *out_queue = queue;
  return leave(device, TOY_OK);
}

void toy_destroy_queue(toy_queue *queue) {
  toy_device *device = queue->device;
  if (enter(device)) {
    queue->closing = true;
    device->objects--;
    pthread_cond_broadcast(&device->changed);
    leave(device, TOY_OK);
    pthread_join(queue->thread, NULL);
    free(queue);
  }
}

void toy_finish(toy_queue *queue) {
  toy_device *device = queue->device;
  if (enter(device)) {
    while (queue->first || queue->busy) {
      pthread_cond_wait(&device->changed, &device->lock);
    }
    leave(device, TOY_OK);
  }
}

// Queues a copy of `head`, with two pieces of arguments after it.
static toy_result submit(toy_queue *queue, const struct command *head, const void *arguments,
                         size_t size, const void *more, size_t more_size) {
  struct command *command = malloc(sizeof *command + size + more_size);
  if (!command || !enter(queue->device)) {
    const toy_result result = command ? TOY_UNBOUND : TOY_FULL;
    free(command);
    return result;
  }
  *command = *head;
  memcpy(command->arguments, arguments, size);
  memcpy(command->arguments + size, more, more_size);
  *(queue->first ? &queue->last->next : &queue->first) = command;
  queue->last = command;
  queue->device->objects += head->signal != NULL;
  pthread_cond_broadcast(&queue->device->changed);
  return leave(queue->device, TOY_OK);
}

toy_result toy_launch(toy_queue *queue, toy_program *program, const void *arguments, size_t size) {
  return submit(queue, &(struct command){.program = program}, arguments, size, "", 0);
}

// With no `target`, the bytes to write follow it.
struct transfer {
  toy_memory *memory;
  size_t offset, bytes;
  void *target;
};

static const char *run_transfer(toy_device *device, void *arguments) {
  const struct transfer *transfer = arguments;
  char *address = toy_address(device, transfer->memory, transfer->offset, transfer->bytes);
  if (!address) {
    return "a copy left its allocation";
  }
  if (transfer->target) {
    memcpy(transfer->target, address, transfer->bytes);
  } else {
    memcpy(address, transfer + 1, transfer->bytes);
  }
  return NULL;
}

toy_result toy_write(toy_queue *queue, toy_memory *memory, size_t offset, const void *source,
                     size_t bytes) {
  const struct transfer transfer = {memory, offset, bytes, NULL};
  return submit(queue, &(struct command){.program = run_transfer}, &transfer, sizeof transfer,
                source, bytes);
}

toy_result toy_read(toy_queue *queue, void *target, toy_memory *memory, size_t offset,
                    size_t bytes) {
  const struct transfer transfer = {memory, offset, bytes, target};
  return toy_launch(queue, run_transfer, &transfer, sizeof transfer);
}

toy_result toy_read_clock(toy_queue *queue, uint64_t *target) {
  return submit(queue, &(struct command){.clock = target}, "", 0, "", 0);
}

toy_result toy_record(toy_queue *queue, toy_event **out_event) {
  toy_event *event = calloc(1, sizeof *event);
  if (!event) {
    return TOY_FULL;
  }
  event->device = queue->device;
  const toy_result result = submit(queue, &(struct command){.signal = event}, "", 0, "", 0);
  if (result == TOY_OK) {
    *out_event = event;
  } else {
    free(event);
  }
  return result;
}

toy_result toy_queue_wait(toy_queue *queue, toy_event *event) {
  return submit(queue, &(struct command){.wait = event}, "", 0, "", 0);
}

bool toy_event_done(toy_event *event) {
  if (!enter(event->device)) {
    return true;
  }
  const bool done = event->done;
  leave(event->device, TOY_OK);
  return done;
}

const char *toy_event_wait(toy_event *event) {
  toy_device *device = event->device;
  if (!enter(device)) {
    return "the thread is not bound to the device";
  }
  while (!event->done) {
    pthread_cond_wait(&device->changed, &device->lock);
  }
  leave(device, TOY_OK);
  return event->fault;
}

void toy_destroy_event(toy_event *event) {
  toy_device *device = event->device;
  if (enter(device)) {
    device->objects--;
    device->mistakes += !event->done;
    leave(device, TOY_OK);
    free(event);
  }
}
