// Reads the provider's options.
#include "provider/provider.h"

#include <string.h>
#include <strings.h>
#include <tenon/plugins.h>

static tn_status read_option(struct arena *arena, const char *key, const char *value,
                             struct options *options) {
  if (strcmp(key, "backend") == 0) {
    options->backend = *value ? arena_string(arena, value) : NULL;
  } else if (strcmp(key, "plugin") == 0) {
    options->plugin = *value ? arena_string(arena, value) : NULL;
  } else if (strcmp(key, "isolate") == 0) {
    options->isolate = *value ? arena_string(arena, value) : NULL;
  } else if (strcmp(key, "claim") == 0) {
    options->takes_all = strcmp(value, "all") == 0;
    if (!options->takes_all && strcmp(value, "best") != 0) {
      return invalid("the option 'claim' is 'best' or 'all', not '%s'", value);
    }
  } else {
    return invalid("the provider has no option '%s'; it has backend, claim, isolate and plugin",
                   key);
  }
  return arena_status(arena);
}

// ONNX Runtime files them among the session's settings, under the provider's name in lower case.
tn_status options_read(const struct factory *factory, const OrtSessionOptions *session,
                       struct arena *arena, struct options *out_options) {
  const struct ort *ort = &factory->library->ort;
  const char *prefix = arena_format(arena, "ep.%s.", factory->name);
  OrtKeyValuePairs *settings = NULL;
  const char *const *keys = NULL;
  const char *const *values = NULL;
  size_t count = 0;
  TN_TRY(arena_status(arena));
  ORT_TRY(ort, GetSessionOptionsConfigEntries(session, &settings));
  ort->GetKeyValuePairs(settings, &keys, &values, &count);
  tn_status status = TN_OK;
  for (size_t i = 0; status == TN_OK && i < count; i++) {
    if (strncasecmp(keys[i], prefix, strlen(prefix)) == 0) {
      status = read_option(arena, keys[i] + strlen(prefix), values[i], out_options);
    }
  }
  ort->ReleaseKeyValuePairs(settings);
  return status;
}

tn_status options_load_plugins(const struct options *options, tn_runtime *runtime) {
  TN_TRY(options->isolate ? tn_plugin_isolate(runtime, options->isolate) : TN_OK);
  return options->plugin ? tn_plugin_load(runtime, options->plugin) : TN_OK;
}
