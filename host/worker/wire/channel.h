// A channel: memory that an application shares with a worker, for one request at a time.
#ifndef WIRE_CHANNEL_H
#define WIRE_CHANNEL_H

#include "codec.h"

#include <stdatomic.h>

enum { ACTIVITY_SIZE = 160, CHANNEL_LOG_SIZE = 16384 };

// One side's half of the conversation. It fills in its message, and then raises `number`.
struct channel_side {
  _Alignas(64) atomic_uint number; // of the last request that it has sent, or answered
  atomic_uint sleeps;              // it is waiting on the socket, so it needs a byte there
  _Atomic int32_t code;            // the request's kind, or the reply's status
  _Atomic uint64_t offset, size;   // of its message, which comes after its tensors
};

// The start of the shared file. The worker may write any of it at any time. So the application
// reads each field once, checks it, and copies a message out before it looks at it.
struct channel_header {
  struct channel_side application, worker;
  _Alignas(64) atomic_uint taken; // the number of the last request that the worker has begun
  atomic_uint is_cancelled;
  _Atomic uint64_t changes;  // how often the worker's registry has changed
  _Atomic uint64_t beats;    // rises with each stage of a long request,
  _Atomic uint64_t grace_ms; // which may take this much longer than the application would wait
  atomic_uint log_size;
  char activity[ACTIVITY_SIZE]; // what the worker is at, for the message of a crash
  char log[CHANNEL_LOG_SIZE];   // lines, each a level's digit, a text and a NUL
};

// One end. The file only grows, and is sealed so: neither side can make the other's mapping fault.
// Growing moves `data`, so keep offsets.
struct channel {
  int socket, file;
  struct channel_header *header;
  char *data;
  uint64_t mapped;
  uint64_t used; // by this request
};

#define NO_CHANNEL ((struct channel){.socket = -1, .file = -1})

// A file that can be shared so, or -1.
int shared_file_create(uint64_t bytes);

// Each takes the descriptors over. Close the channel after a failure too.
tn_status channel_create(struct channel *channel, int socket);
tn_status channel_attach(struct channel *channel, int socket, int file);
void channel_close(struct channel *channel);

// Takes the next bytes for this request, aligned to 64.
tn_status channel_reserve(struct channel *channel, uint64_t bytes, uint64_t *out_offset);
// Fails unless the file has those bytes. Afterwards they are mapped.
tn_status channel_reach(struct channel *channel, uint64_t offset, uint64_t bytes);
// Gives the memory of a large request back to the system.
void channel_trim(struct channel *channel);

// Puts the message after what is reserved, and lets the other side know.
tn_status channel_post(struct channel *channel, struct channel_side *own, uint32_t number,
                       int32_t code, const struct wire *message);
// Copies the other side's message into the arena.
tn_status channel_fetch(struct channel *channel, const struct channel_side *other, uint64_t limit,
                        struct arena *arena, struct wire *out_message);

// Spins for at most that long, until the other side has come to that number.
bool channel_spin(const struct channel_side *other, uint32_t number, uint64_t patience_ns);

#endif
