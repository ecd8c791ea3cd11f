// A channel's shared file: making it, growing it, and passing messages through it.
#include "channel.h"

#include <descriptor.h>
#include <monotonic.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum { HEADER_BYTES = 1 << 16, FIRST_DATA_BYTES = 1 << 16, WORTH_TRIMMING = 1 << 22 };
#define MOST_DATA_BYTES (UINT64_C(1) << 46)

_Static_assert(sizeof(struct channel_header) <= HEADER_BYTES, "the data follows the header");

static tn_status cannot_share(void) {
  char cause[128];
  return fail(errno == ENOMEM || errno == EFBIG ? TN_OUT_OF_MEMORY : TN_IO_ERROR,
              "cannot share memory with a worker: %s", strerror_r(errno, cause, sizeof cause));
}

// Past the process's limit on a file's size, the system would end it with a signal.
static bool resize(int file, uint64_t bytes) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes) {
    errno = EFBIG;
    return false;
  }
  return ftruncate(file, (off_t)bytes) == 0;
}

int shared_file_create(uint64_t bytes) {
  int file = descriptor_lift(memfd_create("tenon-worker", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (file >= 0 &&
      (!resize(file, bytes) || fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0)) {
    const int cause = errno;
    descriptor_close(&file);
    errno = cause;
  }
  return file;
}

// A forked child gets workers of its own.
static void *map(int file, uint64_t offset, uint64_t bytes) {
  void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)offset);
  if (memory == MAP_FAILED) {
    return NULL;
  }
  (void)madvise(memory, bytes, MADV_DONTFORK);
  return memory;
}

static tn_status map_data(struct channel *channel, uint64_t bytes) {
  char *data = map(channel->file, HEADER_BYTES, bytes);
  if (!data) {
    return cannot_share();
  }
  if (channel->data) {
    (void)munmap(channel->data, channel->mapped);
  }
  channel->data = data;
  channel->mapped = bytes;
  return TN_OK;
}

tn_status channel_attach(struct channel *channel, int socket, int file) {
  *channel = (struct channel){.socket = socket, .file = file};
  channel->header = file >= 0 ? map(file, 0, HEADER_BYTES) : NULL;
  return channel->header ? map_data(channel, FIRST_DATA_BYTES) : cannot_share();
}

tn_status channel_create(struct channel *channel, int socket) {
  return channel_attach(channel, socket, shared_file_create(HEADER_BYTES + FIRST_DATA_BYTES));
}

void channel_close(struct channel *channel) {
  if (channel->header) {
    (void)munmap(channel->header, HEADER_BYTES);
  }
  if (channel->data) {
    (void)munmap(channel->data, channel->mapped);
  }
  descriptor_close(&channel->socket);
  descriptor_close(&channel->file);
  *channel = NO_CHANNEL;
}

static uint64_t data_bytes(const struct channel *channel) {
  struct stat status;
  return fstat(channel->file, &status) == 0 ? (uint64_t)status.st_size - HEADER_BYTES : 0;
}

static bool is_in_bounds(uint64_t offset, uint64_t bytes, uint64_t end) {
  return offset <= end && bytes <= end - offset;
}

tn_status channel_reserve(struct channel *channel, uint64_t bytes, uint64_t *out_offset) {
  const uint64_t offset = (channel->used + 63) / 64 * 64;
  if (!is_in_bounds(offset, bytes, MOST_DATA_BYTES)) {
    return out_of_memory();
  }
  if (offset + bytes > channel->mapped) {
    const uint64_t grown = offset + bytes + (offset + bytes) / 2;
    if (data_bytes(channel) < grown && !resize(channel->file, HEADER_BYTES + grown)) {
      return cannot_share();
    }
    TN_TRY(map_data(channel, grown));
  }
  channel->used = offset + bytes;
  *out_offset = offset;
  return TN_OK;
}

tn_status channel_reach(struct channel *channel, uint64_t offset, uint64_t bytes) {
  if (channel->data && is_in_bounds(offset, bytes, channel->mapped)) {
    return TN_OK;
  }
  const uint64_t size = data_bytes(channel);
  return size <= MOST_DATA_BYTES && is_in_bounds(offset, bytes, size)
             ? map_data(channel, size)
             : fail(TN_BAD_PLUGIN, "a worker names memory that it does not share");
}

void channel_trim(struct channel *channel) {
  if (channel->mapped >= WORTH_TRIMMING) {
    (void)fallocate(channel->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, HEADER_BYTES,
                    (off_t)channel->mapped);
  }
}

tn_status channel_post(struct channel *channel, struct channel_side *own, uint32_t number,
                       int32_t code, const struct wire *message) {
  struct channel_header *header = channel->header;
  const struct channel_side *other =
      own == &header->worker ? &header->application : &header->worker;
  uint64_t offset = 0;
  if (message->at != 0) {
    TN_TRY(channel_reserve(channel, message->at, &offset));
    memcpy(channel->data + offset, message->bytes, message->at);
  }
  atomic_store_explicit(&own->code, code, memory_order_relaxed);
  atomic_store_explicit(&own->offset, offset, memory_order_relaxed);
  atomic_store_explicit(&own->size, message->at, memory_order_relaxed);
  atomic_store(&own->number, number);
  if (atomic_load(&other->sleeps)) {
    (void)send(channel->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  }
  return TN_OK;
}

tn_status channel_fetch(struct channel *channel, const struct channel_side *other, uint64_t limit,
                        struct arena *arena, struct wire *out_message) {
  const uint64_t offset = atomic_load(&other->offset);
  const uint64_t size = atomic_load(&other->size);
  if (size > limit) {
    return fail(TN_BAD_PLUGIN, "a worker's reply is over the limit of %llu bytes",
                (unsigned long long)limit);
  }
  TN_TRY(channel_reach(channel, offset, size));
  *out_message = wire_for_reading(arena, arena_copy(arena, channel->data + offset, size, 1), size);
  channel->used = offset + size > channel->used ? offset + size : channel->used;
  return arena_status(arena);
}

// It yields as it spins, since the other side may need this very core.
bool channel_spin(const struct channel_side *other, uint32_t number, uint64_t patience_ns) {
  for (const uint64_t start = clock_ns(); atomic_load(&other->number) != number;) {
    if (clock_ns() - start > patience_ns) {
      return false;
    }
    (void)sched_yield();
  }
  return true;
}
