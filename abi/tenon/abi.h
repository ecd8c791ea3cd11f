// Everything that crosses the boundary between the host and a plugin.
//
// Rules that hold for every struct here:
//  - It starts with its own size and only grows at the end. A reader takes the fields that both
//    sides know, and zero means "default". An unknown flag bit is refused.
//  - It is never embedded in another struct. The stride of an array of structs is the `size` of
//    its first element, and all its elements have that size.
//  - Whoever allocates, frees. A pointer passed to a callback is valid until the callback returns.
//  - Any callback may come on any thread, unless its backend asks otherwise.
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
