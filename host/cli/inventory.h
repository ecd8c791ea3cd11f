// What a runtime has, as members of a JSON report.
#ifndef CLI_INVENTORY_H
#define CLI_INVENTORY_H

#include <jansson.h>
#include <tenon/tenon.h>

// Adds "folders" and "plugins".
tn_status add_plugins(tn_runtime *runtime, json_t *report);
// Adds "backends". It starts each one, to learn whether it is available.
tn_status add_backends(tn_runtime *runtime, json_t *report);
// Adds "ops", and the "kernels" of one backend, or with null those of all.
tn_status add_kernels(tn_runtime *runtime, const char *backend, json_t *report);
// Adds "flags".
tn_status add_flags(tn_runtime *runtime, json_t *report);

// Says where plugins were looked for, and how to add a place. The caller frees it.
char *describe_search(const json_t *folders);

#endif
