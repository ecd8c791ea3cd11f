// What the kit and its worker say to each other. Each record is one message on their socket.
//
// The kit first sends its options, with the descriptor of a page for the verdict in progress. Then
// come orders: one to plan, or any number to try a case.
#ifndef CHECK_RECORDS_H
#define CHECK_RECORDS_H

#include "judge/judge.h"

#include <wire/codec.h>

enum { LONGEST_OPTIONS = 1 << 17 };

typedef struct order {
  bool is_to_plan;
  size_t group_number;
  uint32_t index;
  group group;
} order;

typedef enum record_kind { RECORD_LOG, RECORD_GROUP, RECORD_END } record_kind;

// A plan is a record for each group, and then an end. A case is just an end, after which its
// verdict is in the page. What the runtime logs comes in between.
typedef struct record {
  record_kind kind;
  int32_t code; // the level of what is logged, or the status of a plan
  union {
    char text[ERROR_SIZE];
    group group;
  };
} record;

// All but its functions. `hears_log` stands for `log`.
void wire_options(struct wire *wire, tn_check_options *options, uint32_t *hears_log);

#endif
