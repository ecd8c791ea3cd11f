// Queues: run commands as late as possible, and work out which are ordered after which.
#include "driver.h"

queue *queue_create(void *context, device *owner, const ze_command_queue_desc_t *desc) {
  check_type(desc, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
  if (desc->ordinal >= GROUP_COUNT ||
      desc->index >= (desc->ordinal == COMPUTE_GROUP ? control.engines : 1)) {
    fault("there is no queue %u in group %u", desc->index, desc->ordinal);
  }
  control.counted.engines_used |= 1U << desc->index;
  queue *created = object_create(OBJECT_QUEUE, sizeof *created, context, NULL);
  created->device = owner;
  created->ordinal = desc->ordinal;
  created->synchronous = desc->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
  created->id = order_open_queue();
  return created;
}

static void use_place(place where, stamp by) {
  if (where.memory) {
    object_use(&where.memory->base, by);
  }
}

static void count_copy(const command *copy) {
  const memory *target = copy->target.memory;
  const memory *source = copy->source.memory;
  const bool to_device = target && target->type != ZE_MEMORY_TYPE_HOST;
  const bool from_device = source && source->type != ZE_MEMORY_TYPE_HOST;
  driver_counters *counted = &control.counted;
  if (to_device && from_device) {
    counted->device_copies++;
  } else if (to_device) {
    counted->uploads++;
    counted->upload_bytes += copy->row_size * copy->rows;
  } else {
    counted->downloads++;
    counted->download_bytes += copy->row_size * copy->rows;
  }
}

void queue_submit(queue *to, const command *original) {
  command *added = copy_of(original, sizeof *added);
  added->waits = copy_of(original->waits, original->wait_count * sizeof *added->waits);
  added->launch = copy_of(original->launch, original->launch ? sizeof *added->launch : 0);
  added->stamp = (stamp){to->id, to->submitted++};
  added->next = NULL;
  order_merge(&added->host_knew, &host_knows);
  *(to->first ? &to->last->next : &to->first) = added;
  to->last = added;

  object_use(&to->base, added->stamp);
  use_place(added->target, added->stamp);
  use_place(added->source, added->stamp);
  for (size_t i = 0; i < added->wait_count; i++) {
    object_use(&added->waits[i]->base, added->stamp);
  }
  if (added->signal) {
    object_use(&added->signal->base, added->stamp);
  }
  if (added->kind == COPY) {
    count_copy(added);
  }
  control.counted.timestamps += added->kind == TIMESTAMP;
  if (added->launch) {
    control.counted.launches++;
    object_use(&added->kernel->base, added->stamp);
    for (uint32_t i = 0; i < added->launch->argument_count; i++) {
      use_place(added->launch->arguments[i].target, added->stamp);
    }
  }
}

// All that the device's queues hold is dropped, and so is no longer in flight.
static void lose(device *lost) {
  lost->lost = true;
  for (object *each = living_objects; each; each = each->next) {
    queue *emptied = (queue *)each;
    if (each->kind != OBJECT_QUEUE || emptied->device != lost) {
      continue;
    }
    while (emptied->first) {
      command *dropped = emptied->first;
      emptied->first = dropped->next;
      if (dropped->signal) {
        dropped->signal->lost = true;
      }
      command_free(dropped);
    }
    order_add_span(&host_knows, (span){emptied->id, 0, UINT64_MAX});
  }
}

static void run_copy(const command *copy, const order *complete) {
  const size_t gaps = copy->rows - 1;
  memory_access(copy->source, gaps * copy->source.pitch + copy->row_size, false, "a copy",
                copy->stamp, complete);
  memory_access(copy->target, gaps * copy->target.pitch + copy->row_size, true, "a copy",
                copy->stamp, complete);
  for (size_t row = 0; row < copy->rows; row++) {
    memmove(copy->target.bytes + row * copy->target.pitch,
            copy->source.bytes + row * copy->source.pitch, copy->row_size);
  }
}

static void run_fill(const command *fill, const order *complete) {
  memory_access(fill->target, fill->row_size, true, "a fill", fill->stamp, complete);
  for (size_t i = 0; i < fill->row_size; i++) {
    fill->target.bytes[i] = fill->pattern[i % fill->pattern_size];
  }
}

// A kernel counts as using all from each pointer to its allocation's end, and as writing it unless
// the pointer is to const.
static void run_kernel(const command *launch, const order *complete) {
  for (uint32_t i = 0; i < launch->launch->argument_count; i++) {
    const argument *passed = &launch->launch->arguments[i];
    const memory *used = passed->target.memory;
    if (used) {
      memory_access(passed->target, (size_t)(used->bytes + used->size - passed->target.bytes),
                    passed->kind == WRITES, launch->kernel->name, launch->stamp, complete);
    }
  }
  if (!control.kernels_idle) {
    opencl_run(launch->launch, launch->groups);
  }
}

// With nothing to order it after the work before it, it is taken as that work begins.
static void run_timestamp(const queue *on, const command *write) {
  const bool is_ordered = order_has(&on->before_next, on->last_work);
  const uint64_t counter = clock_counter(is_ordered ? clock_ns() : on->last_work_began_ns);
  memory_access(write->target, sizeof counter, true, "a timestamp", write->stamp, &on->before_next);
  memcpy(write->target.bytes, &counter, sizeof counter);
}

// Commands only start in order. One is after an earlier one's end only through a barrier that has
// no events to wait for, through an event, or because the host had seen that end when it submitted.
static void run(queue *on, const command *next) {
  order_merge(&on->before_next, &next->host_knew);
  for (size_t i = 0; i < next->wait_count; i++) {
    order_merge(&on->before_next, &next->waits[i]->implies);
  }
  if (next->kind == COPY || next->kind == FILL || next->kind == LAUNCH) {
    on->last_work = next->stamp;
    on->last_work_began_ns = clock_ns();
  }
  clock_advance(next->simulated_ns);
  if (next->kind == BARRIER && next->wait_count == 0) {
    order_merge(&on->before_next, &on->all);
  } else if (next->kind == COPY) {
    run_copy(next, &on->before_next);
  } else if (next->kind == FILL) {
    run_fill(next, &on->before_next);
  } else if (next->kind == LAUNCH) {
    run_kernel(next, &on->before_next);
  } else if (next->kind == TIMESTAMP) {
    run_timestamp(on, next);
  }
  if (next->kind == BARRIER || next->kind == WAIT) {
    order_add(&on->before_next, next->stamp); // these end before the next command starts
  }
  order_merge(&on->all, &on->before_next);
  order_add(&on->all, next->stamp);
  if (next->kind == RESET) {
    event_reset(next->signal);
  } else if (next->signal) {
    event_signal(next->signal, next->kind == FENCE ? &on->all : &on->before_next);
    order_add(&next->signal->implies, next->stamp);
  }
}

static bool may_start(queue *on) {
  // Completing an event may lose the device, and the command with it.
  for (size_t i = 0; on->first && i < on->first->wait_count; i++) {
    if (!event_complete(on->first->waits[i])) {
      return false;
    }
  }
  if (on->first && on->first->kind == LAUNCH && control.lose_at && --control.lose_at == 0) {
    lose(on->device);
  }
  return on->first != NULL;
}

static void run_through(queue *on, uint64_t index) {
  if (on->running) {
    return; // queues that wait for each other
  }
  on->running = true;
  while (on->first && (on->first->stamp.index <= index || on->first->kind == FENCE) &&
         may_start(on)) {
    command *next = on->first;
    on->first = next->next;
    run(on, next);
    command_free(next);
  }
  on->running = false;
}

bool event_complete(event *awaited) {
  for (object *each = living_objects; each && !awaited->signalled; each = each->next) {
    const command *pending = each->kind == OBJECT_QUEUE ? ((queue *)each)->first : NULL;
    while (pending && (pending->signal != awaited || pending->kind == RESET)) {
      pending = pending->next;
    }
    if (pending) {
      run_through((queue *)each, pending->stamp.index);
    }
  }
  return awaited->signalled;
}

static ze_result_t finish(void *data) {
  queue *waited = data;
  run_through(waited, UINT64_MAX);
  if (waited->device->lost) {
    return lost_result();
  }
  if (waited->first) {
    return ZE_RESULT_NOT_READY;
  }
  order_merge(&host_knows, &waited->all);
  return ZE_RESULT_SUCCESS;
}

ze_result_t queue_wait(queue *waited, uint64_t timeout) {
  return host_wait(finish, waited, timeout);
}
