// The probe: loads one plugin, and sends a byte if it lives through that.
//
// It gets one message, with the plugin's descriptor: its path, a NUL, and the backends to start,
// between spaces.
#include "roles.h"
#include "wire/process.h"

#include <limits.h>
#include <tenon/tenon.h>

void probe(void) {
  static char path[PATH_MAX + ERROR_SIZE];
  int plugin = -1;
  if (message_receive(WORKER_SOCKET, path, sizeof path - 2, 0, &plugin) <= 0) {
    return;
  }
  const char *const settings[] = {"loader.probe=false", "loader.isolate=", "call.capture=", NULL};
  const tn_runtime_options options = {
      .size = sizeof options, .flags = TN_RUNTIME_NO_DISCOVERY, .settings = settings};
  tn_runtime *runtime = NULL;
  // A mere refusal is no concern here: the host will come to the same one, and can say why.
  if (tn_runtime_create(&options, &runtime) == TN_OK) {
    (void)tn_plugin_load_descriptor(runtime, plugin, path);
    char *rest = NULL;
    for (const char *backend = strtok_r(path + strlen(path) + 1, " ", &rest); backend;
         backend = strtok_r(NULL, " ", &rest)) {
      (void)tn_backend_start(runtime, backend);
    }
  }
  (void)message_send(WORKER_SOCKET, "", 1, -1, -1);
}
