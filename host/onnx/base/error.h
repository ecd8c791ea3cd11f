// Passing failures up, and adding to their messages on the way.
#ifndef ONNX_BASE_ERROR_H
#define ONNX_BASE_ERROR_H

#include <tenon/common.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

// Sets the message. Unlike a bare tn_set_error, it lets compilers see which status comes back.
#define FAIL(status, ...) (tn_set_error(status, __VA_ARGS__), (status))
#define INVALID(...) FAIL(TN_INVALID_ARGUMENT, __VA_ARGS__)

enum { MAX_MESSAGE = 4096 };

// Unless `status` is TN_OK, puts this text and a colon before the last error. Returns `status`.
tn_status error_prefix(tn_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// Sets the message from errno, and returns the status that fits it.
tn_status error_from_errno(void);

#endif
