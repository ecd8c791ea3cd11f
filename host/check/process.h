// Child processes that send records to their parent, which outlives their crashes and hangs.
#ifndef CHECK_PROCESS_H
#define CHECK_PROCESS_H

#include "message.h"

#include <sys/types.h>
#include <tenon/tenon.h>

typedef struct process {
  pid_t id; // 0 if none runs
  int pipe;
} process;

// Forks a child that runs `body`, which sends to `pipe`.
tn_status process_start(process *p, void (*body)(void *data, int pipe), void *data);
void process_send(int pipe, const void *record, size_t bytes);

typedef enum arrival { ARRIVED, ENDED, TIMED_OUT } arrival;

// Waits for one record. If none comes, the child is stopped and `out_fate` says what it did.
arrival process_receive(process *p, void *record, size_t bytes, double timeout,
                        check_message *out_fate);
void process_stop(process *p);

double seconds_now(void);

#endif
