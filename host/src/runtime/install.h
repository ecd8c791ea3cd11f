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
  const struct image *tried; // the very bytes that a trial has judged
  uint64_t incumbent;        // against the plugin of this load number, or 0 against none
  bool isolates;             // whatever the flag and the plugin in service say
  bool keeps_equal; // as a watch does, it leaves a plugin alone that has these bytes already
  bool is_bundled;  // it was found in an installation's own folder, whose permissions do not count
  bool watched;     // probed, and its permissions count, whatever the flags and the mode
  // With `watched`: the name of the only plugin that it may replace, besides one whose file is
  // gone. A trial's candidate may replace any.
  const char *owned;
  // Optional. It gets the file once that is vetted, and nothing is loaded.
  tn_status (*admit)(const struct image *image, struct install *request);
  void *admit_data;

  // What came of it.
  const char *name; // an atom's text; "" if the file does not say
  bool is_admitted;
  bool replaced, already_loaded, shadowed, foreign;
  uint64_t library_tls;   // bytes of initial-exec data in the libraries that it would load
  bool lacks_library;     // or the linker has refused it in some other way
  bool may_succeed_later; // as it is: what stood in its way was in use
  bool is_library;        // no plugin, and with a SONAME: most likely some plugin's own
};

// A failure's message names the file, and is kept for tn_list_plugins.
tn_status install(tn_runtime *runtime, struct install *request);

// Checks the libraries of a generation that is opened, and maps it. For close_first.c.
tn_status install_map(struct generation *generation, struct install *request);

// It changes when the file of one of the plugin's private libraries does.
uint64_t plugin_library_stamp(tn_runtime *runtime, const char *name);

// Searches the application's folders. With `caller`, an address in the code that asks, it searches
// the usual ones too.
tn_status discover(tn_runtime *runtime, const char *const *folders, const void *caller);

// These take the plugins' lock. A record replaces any of the same path.
void record_add(tn_runtime *runtime, uint32_t state, const struct image *image, const char *reason);
void record_remove(tn_runtime *runtime, const char *path);
void records_destroy(tn_runtime *runtime);

#endif
