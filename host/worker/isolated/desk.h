// What the thread of one channel works with, and how a request's tensors get there.
#ifndef ISOLATED_DESK_H
#define ISOLATED_DESK_H

#include "isolated/kept.h"
#include "roles.h"

enum { BACKEND_NAME_SIZE = 160 };

struct desk {
  struct served *served;
  const char *plugin;  // the isolated one's name
  tn_context *context; // it has a scope open for each request
  char backend[BACKEND_NAME_SIZE];
  struct loan *loan; // of the channel's memory, to the tensors that lie in it
};

tn_status desk_use(struct desk *desk, const struct wire_setting *setting);

// A tensor in the request's scope, or null for an absent one. It is a tensor_maker.
tn_status desk_tensor(void *data, const struct wire_tensor *tensor, tn_tensor **out_tensor);
// The array is in the request's arena.
tn_status desk_tensors(struct desk *desk, const struct wire_tensors *tensors,
                       tn_tensor ***out_tensors);

// Once the scope has ended, and before the channel is written or grown. A tensor that the plugin
// has retained keeps its values and its address.
void desk_recall_channel(struct desk *desk);

// Takes from the thread's error what comes up to the end of `preamble`. The application says that.
tn_status without_preamble(tn_status status, const char *preamble);

// calls.c
tn_status serve_infer(struct desk *desk);
tn_status serve_decompose(struct desk *desk);
tn_status serve_prepare_kernel(struct desk *desk);
tn_status serve_run(struct desk *desk);
// regions.c
tn_status serve_advice(struct desk *desk);
tn_status serve_prepare_region(struct desk *desk);

tn_status keep_setting(struct kept *kept, const struct wire_setting *setting);

#endif
