// Forked children that send records to their parent, which outlives their crashes and hangs. They
// run the command's own code, with its arguments in hand, so they are no workers.
#ifndef CLI_COMPARE_PROCESS_H
#define CLI_COMPARE_PROCESS_H

#include <check/message.h>
#include <sys/types.h>
#include <tenon/tenon.h>

typedef struct forked {
  pid_t id; // 0 if none runs
  int pipe;
} forked;

// Forks a child that runs `body`, which sends to `pipe`.
tn_status fork_start(forked *p, void (*body)(void *data, int pipe), void *data);
void fork_send(int pipe, const void *record, size_t bytes);

typedef enum arrival { ARRIVED, ENDED, TIMED_OUT } arrival;

// Waits for one record. If none comes, the child is stopped and `out_fate` says what it did.
arrival fork_receive(forked *p, void *record, size_t bytes, double timeout,
                     check_message *out_fate);
void fork_stop(forked *p);

double seconds_now(void);

#endif
