// A plugin from a later release that is linked in, and so has no note for the host to judge.
#define TN_STATIC_ENTRY later_entry
#define TN_NEEDS_ABI "1.999"
#include "support/support.h"

TN_PLUGIN("later", "1.0", .flags = 0)

Test(linked_in, is_refused_with_both_versions_named, .init = start_reference, .fini = stop) {
  assert_fails(tn_plugin_load_static(runtime, later_entry), TN_BAD_PLUGIN,
               "it needs ABI 1.999, and this host has 1." TNI_QUOTE(TN_ABI_MINOR));
}
