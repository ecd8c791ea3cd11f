// The application's API.
//
// A function that returns a status leaves its `out_` parameters alone when it fails, and
// tn_last_error then says why. A null or out-of-range argument, or an object of another runtime,
// gives TN_INVALID_ARGUMENT; a name or an id that the runtime does not have, TN_NOT_FOUND. The
// functions that release something accept null.
//
// Each function states who owns what, and which threads may call it. Arguments are borrowed for the
// call, unless it says more. "The context's" thread is the one that is using the context: one at a
// time, but not always the same. "As a reader" and "as the writer" are as in tensor.h.
//
// The structs follow the rules in <tenon/abi.h>: set `size` in each one that you fill in, and leave
// the fields that you do not use zero. Names that begin with tni_ or TNI_ are not for use.
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <tenon/call.h>
#include <tenon/cancel.h>
#include <tenon/context.h>
#include <tenon/graph.h>
#include <tenon/interop.h>
#include <tenon/observe.h>
#include <tenon/plugins.h>
#include <tenon/query.h>
#include <tenon/runtime.h>
#include <tenon/tensor.h>
#include <tenon/tracker.h>
#include <tenon/trial.h>
#include <tenon/variables.h>

#endif
