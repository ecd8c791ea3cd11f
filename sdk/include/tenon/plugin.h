// The one header that a plugin needs. All of it compiles into the plugin: there is nothing to link.
#ifndef TENON_PLUGIN_H
#define TENON_PLUGIN_H

#include <tenon/abi.h>
#include <tenon/sdk/access.h>
#include <tenon/sdk/axes.h>
#include <tenon/sdk/broadcast.h>
#include <tenon/sdk/define.h>
#include <tenon/sdk/dtype.h>
#include <tenon/sdk/half.h>
#include <tenon/sdk/parallel.h>
#include <tenon/sdk/services.h>
#include <tenon/sdk/sizes.h>
#include <tenon/sdk/window.h>

#endif
