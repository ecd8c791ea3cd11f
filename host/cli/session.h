// The runtime and the context that a command works with, set up from the common options.
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "used_files.h"

#include <tenon/onnx.h>

extern const cli_option backend_option;
extern const cli_option plugin_option;
extern const cli_option isolate_option;
extern const cli_option flag_option;
extern const cli_option log_option;
extern const cli_option threads_option;
extern const cli_option no_fallback_option;

// For a command's OPTIONS: those that shape the runtime, and those and the ones that shape calls.
#define RUNTIME_OPTIONS &plugin_option, &isolate_option, &flag_option, &log_option
#define CALL_OPTIONS &backend_option, RUNTIME_OPTIONS, &threads_option, &no_fallback_option

typedef struct cli_session {
  const cli_args *args;
  tn_runtime *runtime;
  tn_context *context; // with an open scope, so its tensors need no release
  used_files *files;
} cli_session;

// The user's flags, and the probe unless the user has a view on it. The caller frees the array.
const char **session_settings(const cli_args *args);

// Those of --isolate and of --plugin, ended by null. The caller frees the array.
const char **session_plugin_files(const cli_args *args);

// The platform whose log shows what --log asks for.
tn_status session_platform(const cli_args *args, const tn_platform **out_platform);

// Runs `work` in a new session, and prints its failure, if any.
tn_status session_run(const cli_args *args, tn_status (*work)(const cli_session *session));

// The same in two steps, for a second session. Set `args` and `files`, and end it in either case.
tn_status session_begin(cli_session *session);
void session_end(cli_session *session);

// Chooses and starts the backend, and fails if there is no plugin at all, saying where it looked.
tn_status session_start_backend(const cli_session *session);

// Reads a .npy or .pb file, and notes it as in use. A type and a shape in its place are generated.
tn_status session_read_tensor(const cli_session *session, const char *path, tn_tensor **out_tensor);

// Options under which external data counts among the files that the command uses.
tn_onnx_options session_onnx_options(const cli_session *session);

#endif
