// Keeps text from plugins, models and file names harmless in logs and reports.
#ifndef BASE_PLAIN_H
#define BASE_PLAIN_H

#include <stddef.h>

// Copies as many whole characters as fit. The bytes of broken UTF-8, and of characters that steer a
// terminal or that XML forbids, are written as \xNN. `size` is not 0.
void plain_copy(char *target, size_t size, const char *text);

#endif
