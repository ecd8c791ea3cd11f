// The one header that a plugin needs. All of it compiles into the plugin: there is nothing to link.
//
// Unless a helper says otherwise, it keeps nothing of its arguments, returns pointers that are
// borrowed from them, and may be called from any thread. Names that begin with tni_ or TNI_ are not
// for use, and may go.
#ifndef TENON_PLUGIN_H
#define TENON_PLUGIN_H

#include <tenon/abi.h>
#include <tenon/sdk/access.h>
#include <tenon/sdk/axes.h>
#include <tenon/sdk/broadcast.h>
#include <tenon/sdk/builder.h>
#include <tenon/sdk/define.h>
#include <tenon/sdk/dtype.h>
#include <tenon/sdk/half.h>
#include <tenon/sdk/indices.h>
#include <tenon/sdk/narrow.h>
#include <tenon/sdk/order.h>
#include <tenon/sdk/parallel.h>
#include <tenon/sdk/services.h>
#include <tenon/sdk/sizes.h>
#include <tenon/sdk/window.h>

#endif
