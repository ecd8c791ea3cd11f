// A proxy stands in for a plugin that is loaded only in a worker process.
#ifndef ISOLATION_PROXY_H
#define ISOLATION_PROXY_H

#include "base/module.h"
#include "loader/image.h"

// To the rest of libtenon it is a plugin like any other, and it is its module's state. It has the
// plugin's ops, backends, kernels and flags, whose functions ask the worker. Each of its backends
// also has a claim hook, so that a graph crosses as whole regions.
struct proxy;

// Starts the worker, and has it load the image, which must outlast the proxy. Close the proxy after
// a failure too.
tn_status proxy_open(struct module *module, const struct image *image, struct proxy **out_proxy);
// Accepts null. Nothing may use it any more.
void proxy_close(struct proxy *proxy);

const tn_manifest *proxy_manifest(const struct proxy *proxy);
// The worker's process id, or 0 while there is none.
pid_t proxy_process(struct proxy *proxy);

#endif
