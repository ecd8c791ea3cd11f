// The OpenMP threads that oneDNN works on. They belong to the application's process, whose settings
// can shrink the team, make arithmetic trap or round otherwise, and send signals.
#ifndef ONEDNN_LIBRARY_TEAM_H
#define ONEDNN_LIBRARY_TEAM_H

#include "backend.h"

// While it runs, oneDNN plans for `threads` and is granted exactly those.
typedef tn_status (*dnn_team_work)(void *data, int threads);

// Runs `work` with as many of `threads` as OpenMP grants, each in the default floating-point mode.
// With `holds_signals`, a signal that is sent to one of them waits until the end. All is restored.
tn_status dnn_with_team(int threads, int holds_signals, dnn_team_work work, void *data);

#endif
