// Replaces a plugin that cannot be loaded beside its old build, by closing that first while calls
// wait.
//
// One such has initial-exec thread-local data. That comes from a reserve of about 1.6 KiB for the
// whole process, of which the linker takes back only the part that it gave out last. So plugins
// that took theirs later are closed and opened again too. Another has a private library that calls
// into it.
#ifndef RUNTIME_CLOSE_FIRST_H
#define RUNTIME_CLOSE_FIRST_H

#include "runtime/succession.h"

// Whether a generation, which is opened and checked, must replace the plugin of its name in this
// way.
bool must_close_first(const struct generation *generation, const struct install *request);

// Maps, starts and publishes it. On failure the old build serves again, as a new generation.
// TN_DECLINED if it is to be loaded beside the old build after all.
tn_status replace_closing_first(struct generation *generation, struct install *request);

// Refuses an image that is to be loaded beside all that there is, if the reserve is running out.
tn_status check_static_tls(const struct image *image, const struct install *request);

#endif
