// A plugin that says when it is stopped.
#include <tenon/plugin.h>
#include <unistd.h>

static void stop(const tn_plugin_call *call) {
  (void)call;
  (void)!write(STDOUT_FILENO, "stopped", 7);
}

TN_PLUGIN("farewell", "1", .stop = stop)
