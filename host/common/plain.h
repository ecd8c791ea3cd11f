// Keeps text from plugins, models and file names harmless in logs and reports.
#ifndef COMMON_PLAIN_H
#define COMMON_PLAIN_H

#include <stddef.h>

enum plain_style {
  // The bytes of broken UTF-8, and of characters that steer a terminal or that XML forbids, are
  // written as \xNN.
  PLAIN_ESCAPED,
  // Each byte of broken UTF-8 becomes U+FFFD. For a format that escapes characters itself.
  PLAIN_VALID_UTF8
};

// The most bytes that one byte becomes. A target of (length + 1) times this holds any text.
enum { PLAIN_GROWTH = 4 };

// Copies as many whole characters as fit. `size` is not 0.
void plain_copy(char *target, size_t size, const char *text, enum plain_style style);

#endif
