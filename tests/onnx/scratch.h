// A working directory of a test's own, and files in it.
#ifndef TESTS_ONNX_SCRATCH_H
#define TESTS_ONNX_SCRATCH_H

#include "support/support.h"

// A suite's `.init` and `.fini`: start_reference and stop, in a new, empty working directory.
void enter_scratch(void);
void leave_scratch(void);

void write_file(const char *path, const void *data, size_t bytes);
// The contents, with a NUL after them, until leave_scratch. `out_bytes` may be null.
char *read_file(const char *path, size_t *out_bytes);
int count_files(const char *folder);

// Runs a shell command, and returns its exit status. It must not die of a signal.
int shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
