// Keeps oneDNN within what the process allows: one thread, perhaps no generated code, and only so
// much memory.
#ifndef ONEDNN_LIBRARY_PROCESS_H
#define ONEDNN_LIBRARY_PROCESS_H

#include <stdint.h>

// What the thread had before.
typedef struct dnn_alone {
  int threads;
  int holds_signals;
  uint64_t signal_mask;
} dnn_alone;

// Bracket calls of oneDNN, which then plans for the calling thread alone, and starts no other. With
// `holds_signals`, a signal that is sent to that thread waits until the end.
dnn_alone dnn_begin_alone(int holds_signals);
void dnn_end_alone(const dnn_alone *alone);

// Whether the process may make writable memory executable, as oneDNN's code generator does.
int dnn_may_generate_code(void);

// oneDNN crashes if one of its own allocations fails. So it is called only while the process can
// get more memory than it will ask for. Returns how many threads may call it now: from 0 to `most`.
int64_t dnn_threads_with_headroom(int64_t most);

// Bytes of new memory that the calling thread has touched so far.
int64_t dnn_memory_touched(void);

#endif
