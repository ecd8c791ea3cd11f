// Loads a plugin, beside the others or in place of one.
#ifndef RUNTIME_INSTALL_H
#define RUNTIME_INSTALL_H

#include "runtime/change.h"

enum install_mode {
  INSTALL_NEW,     // another plugin of its name is a conflict
  INSTALL_FOUND,   // the same, but that only shadows it, and its permissions count
  INSTALL_REPLACE, // it takes the place of the plugin of its name, if there is one
  INSTALL_ROLLBACK
};

// One attempt to load a plugin. The caller says where from and how, and install fills in the rest,
// on failure too.
struct install {
  enum install_mode mode;
  const char *path; // for a rollback, the plugin's name
  bool from_descriptor;
  int descriptor;
  tn_entry_fn entry;
  bool watched; // probed, and its permissions count, whatever the flags and the mode
  // With `watched`: the name of the only plugin that it may replace, besides one whose file is
  // gone.
  const char *owned;

  // What came of it.
  const char *name; // an atom's text; "" if the file does not say
  bool replaced, already_loaded, shadowed, foreign, lacks_library;
  bool is_library; // no plugin, and with a SONAME: most likely some plugin's own
};

// A failure's message names the file, and is kept for tn_list_plugins.
tn_status install(tn_runtime *runtime, struct install *request);

// Searches the application's folders and, if `by_default`, the usual ones.
tn_status discover(tn_runtime *runtime, const char *const *folders, bool by_default);

// These take the plugins' lock. A record replaces any of the same path.
void record_add(tn_runtime *runtime, uint32_t state, const struct image *image, const char *reason);
void record_remove(tn_runtime *runtime, const char *path);
void records_destroy(tn_runtime *runtime);

#endif
