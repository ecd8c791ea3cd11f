// The kit's side of its worker process, and the worker's.
#ifndef CHECK_CHILD_H
#define CHECK_CHILD_H

#include "records.h"

#include <wire/process.h>

// The page outlasts each process, so it tells where one has crashed or hung.
typedef struct check_child {
  const tn_check_options *options;
  struct process process;
  int page_file;
  verdict *page;
} check_child;

// Close it after a failure too.
tn_status child_open(check_child *child, const tn_check_options *options);
void child_close(check_child *child);

// Starts a process if there is none.
tn_status child_order(check_child *child, const order *given);

typedef enum child_news { CHILD_ANSWERED, CHILD_ENDED, CHILD_HUNG } child_news;

// Waits for a record that is no log. If none comes, the process is stopped, and `out_fate` says
// what it did.
child_news child_await(check_child *child, double timeout, record *out_record,
                       check_message *out_fate);
void child_stop(check_child *child);

double check_seconds(void);

// serve.c: the worker's role.
void check_serve(int socket);

#endif
