// Situations that a test makes for its own process, which it cannot undo.
#ifndef TESTS_HOST_SANDBOX_H
#define TESTS_HOST_SANDBOX_H

#include <stdbool.h>
#include <stddef.h>

// Makes a system call fail with that error from now on, on this thread and those that it starts.
void fail_system_call(long number, int error);
// The same only where one of its arguments has all these bits.
void fail_system_call_with(long number, int argument, unsigned bits, int error);

// Makes it raise SIGSYS instead.
void trap_system_call(long number);

// Gives the process mounts of its own. False where it may not have them.
bool take_own_mounts(void);

size_t count_threads(void);
size_t count_lines_with(const char *path, const char *text);
size_t resident_mib(void);

#endif
