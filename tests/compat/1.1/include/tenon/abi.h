// Everything that crosses the boundary between the host and a plugin.
//
// Rules that hold for every struct here:
//  - It starts with its own size, which is a multiple of 8 and at most 4096. It has no implicit
//    padding, and only grows at the end. A field named `padding` is never read.
//  - A reader takes the fields that both sides know (TN_HAS_FIELD), and zero means "default". So an
//    older host ignores a newer field: if that will not do, state `needs_abi` in the note.
//  - It is never embedded in another struct. The stride of an array of structs is the `size` of its
//    first element, and all its elements have that size (TN_ARRAY_AT).
//  - The host refuses a flag bit that it does not know. The other side ignores such bits and such
//    kinds of event, and takes a status that it does not know for a failure.
//  - Whoever allocates, frees. A pointer passed to a callback is valid until the callback returns,
//    and so is what it points to. The host keeps no pointer unless a comment says that it does.
//  - Any callback may come on any thread, and on several at once, unless a comment says otherwise
//    or its backend asks to be serialised.
//
// Names that begin with tni_ or TNI_ are not for use.
#ifndef TENON_ABI_H
#define TENON_ABI_H

#include <tenon/abi/backend.h>
#include <tenon/abi/base.h>
#include <tenon/abi/claim.h>
#include <tenon/abi/device.h>
#include <tenon/abi/host.h>
#include <tenon/abi/kernel.h>
#include <tenon/abi/manifest.h>
#include <tenon/abi/op.h>
#include <tenon/abi/tracker.h>
#include <tenon/abi/view.h>

#endif
