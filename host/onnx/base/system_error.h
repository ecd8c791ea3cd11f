// Turns a system call's failure into a status.
#ifndef ONNX_BASE_SYSTEM_ERROR_H
#define ONNX_BASE_SYSTEM_ERROR_H

#include <fail.h>

// Sets the message from errno, and returns the status that fits it.
tn_status error_from_errno(void);

#endif
