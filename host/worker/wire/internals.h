// What libtenon exports for its own worker alone, in the version node TENON_PRIVATE. None of it is
// part of the API, and any release may change it.
#ifndef WIRE_INTERNALS_H
#define WIRE_INTERNALS_H

#include "protocol.h"

// Loads a descriptor in place of the plugin of its name, if there is one.
TN_API tn_status tni_plugin_install(tn_runtime *runtime, int descriptor, const char *path,
                                    bool is_isolated);
// Writes its manifest, or else what it has registered since it started.
TN_API tn_status tni_plugin_describe(tn_runtime *runtime, const char *name, bool is_registered,
                                     struct wire *message);
// Each passes a wire_state.
TN_API tn_status tni_plugin_save_state(tn_runtime *runtime, const char *name, struct wire *message);
TN_API tn_status tni_plugin_restore_state(tn_runtime *runtime, const char *name,
                                          const struct wire_state *state);
TN_API tn_status tni_backend_self_test(tn_runtime *runtime, const char *backend);
// Writes the reply to ASK_INFER.
TN_API tn_status tni_infer(tn_context *context, const struct wire_call *call,
                           tn_tensor *const *inputs, struct wire *message);
// It rises with each change of the registry.
TN_API uint64_t tni_runtime_changes(tn_runtime *runtime);

#endif
