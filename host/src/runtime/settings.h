// The flags that take effect as soon as they are set.
#ifndef RUNTIME_SETTINGS_H
#define RUNTIME_SETTINGS_H

#include "base/core.h"

// For a new runtime. It only logs a failure, since the application itself can do without.
void settings_apply(tn_runtime *runtime);

#endif
