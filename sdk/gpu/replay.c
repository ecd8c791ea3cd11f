// A stream's tape: the sequences of launches that it has seen, and the one in hand.
#include "replay.h"

enum {
  SHORTEST = 16, // a replay is a submission of its own, which fewer launches would not repay
  LONGEST = 64,  // so that the device works while the host goes through the rest of a plan
  MOST_KEPT = 4096
};

// A launch that holds its arguments. It has no padding, so that bytes can be compared.
typedef struct command {
  gpu_kernel *kernel;
  gpu_address pointers[GPU_MAX_POINTERS];
  uint32_t group_size, groups, params_size;
  uint16_t pointer_count, takes_serial;
  unsigned char params[GPU_MAX_PARAMS];
} command;

typedef struct sequence {
  struct sequence *next;
  void *recording; // null until it has come twice
  bool is_refused; // the driver could not record it
  uint32_t count;
  command commands[];
} sequence;

// The lock is for gpu_forget_memory, which other threads call.
typedef struct gpu_tape {
  struct gpu_tape *next;
  pthread_mutex_t lock;
  gpu_device *device;
  void *stream;
  sequence *known;   // the latest used first
  sequence *dropped; // whose recordings were still in flight
  tn_status failure;
  uint32_t count;           // in `current`
  uint32_t queued;          // those of them that the driver has
  const sequence *followed; // one that begins with all of them, if they are held back; or null
  command current[LONGEST];
} gpu_tape;

static gpu_launch launch_of(const command *of) {
  static const uint64_t unarmed = 0;
  gpu_launch launch = {.group_size = of->group_size,
                       .groups = of->groups,
                       .params = of->params,
                       .params_size = of->params_size,
                       .pointer_count = of->pointer_count,
                       .serial = of->takes_serial ? &unarmed : NULL};
  memcpy(launch.pointers, of->pointers, sizeof launch.pointers);
  return launch;
}

static bool is_in_flight(const gpu_tape *tape, const sequence *of) {
  return of->recording && tape->device->recorder->is_in_flight(tape->device, of->recording);
}

static void free_first(gpu_tape *tape, sequence **link) {
  sequence *spent = *link;
  *link = spent->next;
  if (spent->recording) {
    tape->device->recorder->free(tape->device, spent->recording);
  }
  tn_free(tape->device->host, spent);
}

// It never waits: a replay may be behind an event that this very thread has yet to signal.
static void drop(gpu_tape *tape, sequence **link) {
  tape->followed = NULL;
  sequence *spent = *link;
  if (!is_in_flight(tape, spent)) {
    free_first(tape, link);
    return;
  }
  *link = spent->next;
  spent->next = tape->dropped;
  tape->dropped = spent;
}

static void free_landed(gpu_tape *tape) {
  for (sequence **link = &tape->dropped; *link;) {
    if (is_in_flight(tape, *link)) {
      link = &(*link)->next;
    } else {
      free_first(tape, link);
    }
  }
}

// Whether it agrees with the current launches from `first` on.
static bool agrees(const gpu_tape *tape, const sequence *with, uint32_t first) {
  return with->count >= tape->count && memcmp(with->commands + first, tape->current + first,
                                              (tape->count - first) * sizeof(command)) == 0;
}

// The link to a sequence that begins with the current launches, or is just those; or to null.
static sequence **find(gpu_tape *tape, bool is_whole) {
  sequence **link = &tape->known;
  while (*link && !((!is_whole || (*link)->count == tape->count) && agrees(tape, *link, 0))) {
    link = &(*link)->next;
  }
  return link;
}

// Without memory, it is only not remembered.
static void remember(gpu_tape *tape) {
  const size_t bytes = tape->count * sizeof(command);
  sequence *fresh = tn_calloc(tape->device->host, 1, sizeof *fresh + bytes);
  if (!fresh) {
    return;
  }
  *fresh = (sequence){.next = tape->known, .count = tape->count};
  memcpy(fresh->commands, tape->current, bytes);
  tape->known = fresh;
  sequence **link = &tape->known;
  for (uint32_t kept = 0; *link && kept + (*link)->count <= MOST_KEPT; link = &(*link)->next) {
    kept += (*link)->count;
  }
  while (*link) {
    drop(tape, link);
  }
}

static void record(gpu_tape *tape, sequence *repeated) {
  gpu_device *device = tape->device;
  void *recording = NULL;
  tn_status status = device->recorder->begin(device, tape->stream, &recording);
  for (uint32_t i = 0; status == TN_OK && i < repeated->count; i++) {
    const gpu_launch launch = launch_of(&repeated->commands[i]);
    status = gpu_kernel_record(device, recording, repeated->commands[i].kernel, &launch);
  }
  if (status == TN_OK && device->recorder->end(device, recording) == TN_OK) {
    repeated->recording = recording;
    return;
  }
  repeated->is_refused = true;
  if (recording) {
    device->recorder->free(device, recording);
  }
}

static tn_status replay(gpu_tape *tape, sequence **link) {
  sequence *repeated = *link;
  *link = repeated->next;
  repeated->next = tape->known;
  tape->known = repeated;
  if (!repeated->recording && !repeated->is_refused) {
    record(tape, repeated);
  }
  if (!repeated->recording || is_in_flight(tape, repeated)) {
    return TN_DECLINED;
  }
  TN_TRY(tape->device->recorder->replay(tape->device, tape->stream, repeated->recording));
  tape->device->replayed_launches += repeated->count;
  return TN_OK;
}

static tn_status queue_held(gpu_tape *tape) {
  for (; tape->queued < tape->count; tape->queued++) {
    const command *next = &tape->current[tape->queued];
    const gpu_launch launch = launch_of(next);
    TN_TRY(gpu_kernel_launch(tape->device, tape->stream, next->kernel, &launch));
  }
  return TN_OK;
}

static tn_status start_afresh(gpu_tape *tape, tn_status status) {
  tape->count = tape->queued = 0;
  tape->followed = NULL;
  return status;
}

// Calls that have returned are owed what was held back. Without that, nothing may follow.
static tn_status cut(gpu_tape *tape) {
  if (tape->failure != TN_OK) {
    return tn_fail(tape->device, tape->failure, "earlier launches were refused");
  }
  free_landed(tape);
  if (tape->count >= SHORTEST) {
    sequence **link = find(tape, true);
    if (!*link) {
      remember(tape);
    } else if (tape->queued == 0 && replay(tape, link) == TN_OK) {
      tape->queued = tape->count;
    }
  }
  tape->failure = queue_held(tape);
  return start_afresh(tape, tape->failure);
}

static tn_status add(gpu_tape *tape, gpu_kernel *kernel, const gpu_launch *launch) {
  if (tape->count == LONGEST || tape->failure != TN_OK) {
    TN_TRY(cut(tape));
  }
  command *added = &tape->current[tape->count++];
  *added = (command){.kernel = kernel,
                     .pointer_count = (uint16_t)launch->pointer_count,
                     .takes_serial = launch->serial != NULL,
                     .group_size = launch->group_size,
                     .groups = launch->groups,
                     .params_size = (uint32_t)launch->params_size};
  memcpy(added->pointers, launch->pointers, sizeof added->pointers);
  memcpy(added->params, launch->params, launch->params_size);
  if (tape->queued == 0 && !(tape->followed && agrees(tape, tape->followed, tape->count - 1))) {
    tape->followed = *find(tape, false);
  }
  const tn_status status = tape->followed ? TN_OK : queue_held(tape);
  if (status == TN_OK) {
    return TN_OK;
  }
  tape->failure = tape->queued + 1 < tape->count ? status : TN_OK;
  return start_afresh(tape, status);
}

// Null if the stream is to have none.
static gpu_tape *tape_of(gpu_device *device, gpu_stream *stream) {
  if (stream->never_replays || !device->recorder) {
    return NULL;
  }
  if (!stream->tape && (stream->tape = tn_calloc(device->host, 1, sizeof(gpu_tape)))) {
    stream->tape->device = device;
    stream->tape->stream = stream;
    pthread_mutex_init(&stream->tape->lock, NULL);
    pthread_mutex_lock(&device->tapes_lock);
    stream->tape->next = device->tapes;
    device->tapes = stream->tape;
    pthread_mutex_unlock(&device->tapes_lock);
  }
  return stream->tape;
}

tn_status gpu_queue(gpu_device *device, void *stream, gpu_kernel *kernel,
                    const gpu_launch *launch) {
  gpu_launch resolved = *launch;
  for (uint32_t i = 0; i < launch->pointer_count; i++) {
    void *handle = launch->pointers[i].handle;
    resolved.pointers[i].handle = handle ? device->driver->object_of(handle) : NULL;
  }
  // An armed launch has a new serial each time.
  gpu_tape *tape = launch->serial && *launch->serial ? NULL : tape_of(device, stream);
  if (!tape) {
    TN_TRY(gpu_flush(stream));
    return gpu_kernel_launch(device, stream, kernel, &resolved);
  }
  pthread_mutex_lock(&tape->lock);
  const tn_status status = add(tape, kernel, &resolved);
  pthread_mutex_unlock(&tape->lock);
  return status;
}

tn_status gpu_flush(void *stream) {
  gpu_tape *tape = ((gpu_stream *)stream)->tape;
  if (!tape) {
    return TN_OK;
  }
  pthread_mutex_lock(&tape->lock);
  const tn_status status = cut(tape);
  pthread_mutex_unlock(&tape->lock);
  return status;
}

static bool uses(const sequence *of, const void *object) {
  for (const command *each = of->commands; each < of->commands + of->count; each++) {
    for (uint32_t i = 0; i < each->pointer_count; i++) {
      if (each->pointers[i].handle == object) {
        return true;
      }
    }
  }
  return false;
}

void gpu_forget_memory(gpu_device *device, const void *object) {
  pthread_mutex_lock(&device->tapes_lock);
  for (gpu_tape *tape = device->tapes; tape; tape = tape->next) {
    pthread_mutex_lock(&tape->lock);
    free_landed(tape);
    for (sequence **link = &tape->known; *link;) {
      if (uses(*link, object)) {
        drop(tape, link);
      } else {
        link = &(*link)->next;
      }
    }
    pthread_mutex_unlock(&tape->lock);
  }
  pthread_mutex_unlock(&device->tapes_lock);
}

void gpu_tape_end(gpu_device *device, void *stream) {
  gpu_tape *tape = ((gpu_stream *)stream)->tape;
  if (!tape) {
    return;
  }
  pthread_mutex_lock(&device->tapes_lock);
  gpu_tape **link = &device->tapes;
  while (*link != tape) {
    link = &(*link)->next;
  }
  *link = tape->next;
  pthread_mutex_unlock(&device->tapes_lock);
  while (tape->known || tape->dropped) {
    free_first(tape, tape->known ? &tape->known : &tape->dropped);
  }
  pthread_mutex_destroy(&tape->lock);
  tn_free(device->host, tape);
  ((gpu_stream *)stream)->tape = NULL;
}
