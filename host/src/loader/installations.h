// The installations of Tenon that the process's programs and libraries were linked with.
//
// A process has one libtenon, whichever was loaded first. A library that was linked with another
// installation, or Python's package with its own, must still find the plugins that lie there.
#ifndef LOADER_INSTALLATIONS_H
#define LOADER_INSTALLATIONS_H

#include "base/platform.h"

// Their folders of plugins, ended by null, in the arena. That of the code at `caller` comes first,
// and this library's own last. One may be there twice.
tn_status installations_list(const void *caller, struct arena *arena, const char ***out_folders);

enum { LOCAL_FOLDERS = 2 };

// For the folder of an installation in /usr, those under /usr/local where its plugins' own builds
// install by default. Only those that exist are listed, and then null.
tn_status installation_list_local(const char *bundled, struct arena *arena,
                                  const char *out_folders[LOCAL_FOLDERS + 1]);

#endif
