// Files in memory, which nobody else can change, and which the dynamic linker can load.
#ifndef LOADER_MEMORY_FILE_H
#define LOADER_MEMORY_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// These two give a descriptor, or -1 if the process may not have such a file, or none so large.
int memory_file_of_bytes(const char *name, const void *bytes, size_t size);
// It is not yet sealed.
int memory_file_of_file(const char *name, int source);
bool memory_file_seal(int descriptor);

bool have_same_bytes(int first, int second);
// Of all a file's bytes; 0 if it cannot be read.
uint64_t hash_of_file(const char *path);

#endif
