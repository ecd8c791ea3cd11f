// The backend's own callbacks: a device's start and stop, and what the application may ask of it.
#ifndef LEVEL_ZERO_BACKEND_H
#define LEVEL_ZERO_BACKEND_H

#include <tenon/plugin.h>

tn_status lz_start(tn_backend_start_call *start);
void lz_stop(const tn_backend_call *call);
void *lz_get_native(const tn_backend_call *call, const char *kind);
const void *lz_get_table(const tn_backend_call *call, const char *name, uint32_t version);

#endif
