// What a kernel on another plugin's device needs: the objects of that device's own API.
#ifndef CALL_NATIVE_H
#define CALL_NATIVE_H

#include "call/execute.h"

// The host table's functions.
tn_status host_get_native_memory(const tn_call *call, const tn_view *view, tn_memory *out_memory);
tn_status host_get_native_queue(const tn_call *call, tn_native *out_queue);
void *host_report_host_access(const tn_call *call, const tn_view *view);

// What a kernel's `run` comes to, if it may have taken the device's memory for the host's.
tn_status host_access_status(struct execution *execution, tn_status status);

#endif
