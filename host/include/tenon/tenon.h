// The application's API.
//
// A function that returns a status leaves its `out_` parameters alone when it fails, and
// tn_last_error then says why. A runtime, its tensors, prepared calls and finished graphs may be
// used from any thread; a context belongs to one thread at a time. Every release accepts null.
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <tenon/call.h>
#include <tenon/context.h>
#include <tenon/graph.h>
#include <tenon/interop.h>
#include <tenon/plugins.h>
#include <tenon/query.h>
#include <tenon/runtime.h>
#include <tenon/tensor.h>
#include <tenon/tracker.h>

#endif
