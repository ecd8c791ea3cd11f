// A library that links whichever Tenon lies beside it, and looks for a plugin there.
#include <string.h>
#include <tenon/tenon.h>

__attribute__((visibility("default"))) int has_plugin(const char *name);

int has_plugin(const char *name) {
  tn_runtime *runtime = NULL;
  tn_list *plugins = NULL;
  int found = 0;
  if (tn_runtime_create(NULL, &runtime) == TN_OK && tn_list_plugins(runtime, &plugins) == TN_OK) {
    for (size_t i = 0; i < tn_list_count(plugins); i++) {
      const tn_plugin_info *plugin = tn_list_at(plugins, i);
      found |= plugin->state == TN_PLUGIN_STATE_LOADED && strcmp(plugin->name, name) == 0;
    }
  }
  tn_list_release(plugins);
  tn_runtime_release(runtime);
  return found;
}
