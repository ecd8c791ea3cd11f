// A call, a region or a part of a model as data: a graph, with the inputs for one run.
#ifndef CAPTURE_EXCERPT_H
#define CAPTURE_EXCERPT_H

#include <arena.h>
#include <tenon/tenon.h>

// It has a scope of its context open, which owns its tensors and all others that the context makes
// meanwhile. So the excerpts of one context are closed in the reverse order of their opening.
struct excerpt {
  tn_context *context; // null unless it is open
  struct arena arena;
  tn_graph *graph;
  tn_tensor **inputs;
  size_t input_count, input_capacity;
};

// Makes an empty one. Close it after a failure too.
tn_status excerpt_open(struct excerpt *excerpt, tn_context *context);
// Accepts a zeroed one.
void excerpt_close(struct excerpt *excerpt);

// The tensor is of the excerpt's runtime, and lasts as long as the excerpt.
tn_status excerpt_add_tensor(struct excerpt *excerpt, tn_tensor *tensor, bool is_constant,
                             tn_value_id *out_value);
// An input that is made an output stands for what has been written to it.
tn_status excerpt_add_output(struct excerpt *excerpt, tn_value_id value);

// Runs it on copies of its inputs. The outputs and their array are the excerpt's.
tn_status excerpt_run(struct excerpt *excerpt, tn_tensor ***out_outputs);

// As a graph does that shows what is written to one.
bool gives_back_an_input(const tn_graph *graph);

// A dense copy in host memory of a tensor of any runtime.
tn_status tensor_duplicate(tn_context *context, tn_tensor *source, tn_tensor **out_copy);

static inline uint64_t tensor_bytes(const tn_tensor *tensor) {
  const tn_view *view = tn_tensor_describe(tensor);
  return (uint64_t)view->count * TN_DTYPE_SIZE(view->dtype);
}

#endif
