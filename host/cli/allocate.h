// The command's memory.
#ifndef CLI_ALLOCATE_H
#define CLI_ALLOCATE_H

#include <stddef.h>

// Zeroed memory. The command exits if there is none.
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));

#endif
