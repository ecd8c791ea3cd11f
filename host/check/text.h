// Messages of a fixed size, which can pass between processes.
#ifndef CHECK_TEXT_H
#define CHECK_TEXT_H

#include <stdint.h>

enum { TEXT_SIZE = 1024 };

// What does not fit is dropped.
typedef struct text {
  char chars[TEXT_SIZE];
} text;

void text_add(text *to, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_add_list(text *to, const int64_t *values, int64_t count);

#endif
