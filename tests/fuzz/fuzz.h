// What the fuzz targets share: libFuzzer's entry, checks, and a runtime on a small machine.
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>

// The build may name another backend for models to run on.
#ifndef BACKEND
#define BACKEND "reference"
#define BACKEND_PLUGIN NULL
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// A property that no input may break.
#define CHECK(condition) ((condition) ? (void)0 : report_broken(#condition, __FILE__, __LINE__))
_Noreturn void report_broken(const char *condition, const char *file, int line);

// Makes a call that may fail, but only with a known status and a message of its own.
#define SUCCEEDS(call) (forget_error(), has_succeeded(call))
void forget_error(void);
bool has_succeeded(tn_status status);

// It has one thread and little memory, so that an input which asks for much is refused quickly.
extern const tn_platform small_machine;

// Opens a scope in the process's one context, which has the reference plugin and the backend's.
tn_context *begin_input(tn_runtime **out_runtime);
// Ends that scope, after which no tensor may be left.
void end_input(void);

// A file of this process's own in the working directory, which it removes when it exits.
const char *scratch_path(void);
void write_scratch(const void *data, size_t size);

#endif
