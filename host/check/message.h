// Messages of a fixed size, which can pass between processes.
#ifndef CHECK_MESSAGE_H
#define CHECK_MESSAGE_H

#include <stdint.h>

enum { MESSAGE_SIZE = 1024 };

// What does not fit is dropped.
typedef struct check_message {
  char chars[MESSAGE_SIZE];
} check_message;

void message_add(check_message *to, const char *format, ...) __attribute__((format(printf, 2, 3)));
void message_add_list(check_message *to, const int64_t *values, int64_t count);
// What a process did: it hung for so long, if that is not 0, or else ended by a signal or a status.
void message_add_fate(check_message *to, double hung_for, int signal, int status);

#endif
