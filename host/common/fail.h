// Fails with a status and a message, and adds to the message as the failure passes up.
#ifndef COMMON_FAIL_H
#define COMMON_FAIL_H

#include <macros.h>
#include <tenon/common.h>

enum { ERROR_SIZE = 4096 };

// Puts "<text>: " before the thread's error message.
void error_prefix(const char *format, ...) PRINTF(1);

// Macros, so that the compiler and the analyser see which status comes back.
#define fail(status, ...) ((void)tn_set_error(TN_FAILED, __VA_ARGS__), (tn_status)(status))
#define fail_within(status, ...) (error_prefix(__VA_ARGS__), (tn_status)(status))
#define invalid(...) fail(TN_INVALID_ARGUMENT, __VA_ARGS__)
#define out_of_memory() fail(TN_OUT_OF_MEMORY, "out of memory")

// As fail_within, but TN_OK passes through and leaves the message alone.
tn_status prefix_failure(tn_status status, const char *format, ...) PRINTF(2);

#endif
