// tenon-probe: loads one plugin in a process that nobody will miss. libtenon starts it with the
// plugin open as descriptor 3, and reads one byte from descriptor 4 if it lives to write it.
// Its arguments are the plugin's path, and the backends to start.
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <tenon/tenon.h>
#include <unistd.h>

enum { PLUGIN_DESCRIPTOR = 3, REPORT_DESCRIPTOR = 4 };

int main(int count, char **arguments) {
  if (count != 3) {
    (void)fputs("tenon-probe is started by libtenon. To look at a plugin, use 'tenon inspect'.\n",
                stderr);
    return 2;
  }
  (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  const char *const settings[] = {"loader.probe=false", NULL};
  const tn_runtime_options options = {
      .size = sizeof options, .flags = TN_RUNTIME_NO_DISCOVERY, .settings = settings};
  tn_runtime *runtime = NULL;
  // A mere refusal is no concern here: the host will come to the same one, and can say why.
  if (tn_runtime_create(&options, &runtime) == TN_OK) {
    (void)tn_plugin_load_descriptor(runtime, PLUGIN_DESCRIPTOR, arguments[1]);
    for (const char *backend = strtok(arguments[2], " "); backend; backend = strtok(NULL, " ")) {
      (void)tn_backend_start(runtime, backend);
    }
  }
  _exit(write(REPORT_DESCRIPTOR, "", 1) == 1 ? 0 : 1);
}
