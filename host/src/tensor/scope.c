// Scopes. A context lists its scoped tensors, and the list has a reference of its own to each, so
// that one which its maker released early, or kept, is still there when the scope looks at it.
#include "tensor/tensor.h"

enum { MAX_SCOPE_DEPTH = 1 << 16 };

tn_status scope_begin(struct workspace *workspace) {
  if (workspace->scope_depth == MAX_SCOPE_DEPTH) {
    return fail(TN_WRONG_STATE, "scopes nest at most %d deep", MAX_SCOPE_DEPTH);
  }
  if (!vector_push(&workspace->runtime->platform, &workspace->scope_marks, workspace->scoped)) {
    return out_of_memory();
  }
  workspace->scope_depth++;
  return TN_OK;
}

tn_status scope_keep(struct workspace *workspace, tn_tensor *tensor) {
  const bool ours = CONTAINER_OF(tensor, struct block, tensor)->pool == workspace->pool;
  if (workspace->scope_depth == 0) {
    return fail(TN_WRONG_STATE, "no scope is open");
  }
  if (!ours || tensor->scope_depth != workspace->scope_depth) {
    return invalid("the tensor to keep does not belong to the innermost scope");
  }
  tensor->scope_depth--;
  return TN_OK;
}

tn_status scope_end(struct workspace *workspace) {
  if (workspace->scope_depth == 0) {
    return fail(TN_WRONG_STATE, "no scope is open");
  }
  const uint32_t depth = workspace->scope_depth--;
  tn_tensor *mark = workspace->scope_marks.items[--workspace->scope_marks.count];
  tn_tensor *tensor = workspace->scoped;
  workspace->scoped = mark;
  for (tn_tensor *next = NULL; tensor != mark; tensor = next) {
    next = tensor->scope_next;
    if (tensor->scope_depth != 0 && tensor->scope_depth != depth) {
      tensor->scope_next = workspace->scoped;
      workspace->scoped = tensor;
      continue;
    }
    if (tensor->scope_depth == depth && load_acquire(&tensor->refs) > 1) {
      tensor_release(tensor);
    }
    tensor->scope_depth = 0;
    tensor->listed = false;
    tensor_release(tensor);
  }
  return TN_OK;
}
