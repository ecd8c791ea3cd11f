// Runs the tenon command in a test's scratch directory.
#ifndef TESTS_CLI_COMMAND_H
#define TESTS_CLI_COMMAND_H

#include "onnx/builder.h"

#include <jansson.h>

// The embedded model and its input, quoted for the shell.
#define MODEL "'" SOURCE_DIR "/examples/model/shapes.onnx'"
#define SAMPLE "'" SOURCE_DIR "/examples/model/sample.npy'"

// What the last command printed.
extern const char *out;
extern const char *err;
// What stands before the arguments: the built command, unless a test changes it.
extern const char *program;

// Runs it with these arguments, as a shell reads them. It must exit with that status.
void tenon(int status, const char *arguments);
// It must exit with 1, print no result, and say `cause`.
void tenon_fails(const char *arguments, const char *cause);
// Runs it with --json added. The result lasts until the next one, or leave_command.
const json_t *tenon_json(const char *arguments);
// The same for a command that must exit with that status.
const json_t *tenon_json_with(int status, const char *arguments);
// A suite's `.fini`.
void leave_command(void);

// The item of the array `list` whose member `key` is that text. There must be one.
const json_t *item_with(const json_t *report, const char *list, const char *key, const char *text);
const char *text_of(const json_t *object, const char *key);
double number_of(const json_t *object, const char *key);

void save_npy(const char *path, tn_tensor *tensor);
tn_tensor *load_npy(const char *path);

#endif
