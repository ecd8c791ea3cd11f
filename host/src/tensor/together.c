// Brings several tensors to host memory with one wait.
#include "tensor/together.h"

#include "tensor/lease.h"

static tn_status edit_each(struct workspace *workspace, tn_tensor *const *tensors, uint32_t count,
                           tn_status (*action)(struct edit *edit)) {
  tn_status status = TN_OK;
  struct saved_error first;
  for (uint32_t i = 0; i < count; i++) {
    if (!tensors[i] || !load_acquire(&tensors[i]->storage->residency)) {
      continue;
    }
    struct edit edit;
    edit_begin(&edit, tensors[i]->storage);
    edit.workspace = workspace;
    const tn_status result = action(&edit);
    edit_end(&edit);
    if (status == TN_OK && result != TN_OK) {
      status = result;
      error_save(&first);
    }
  }
  if (status != TN_OK) {
    error_restore(&first);
  }
  return status;
}

// What is not begun here, or fails to be, is fetched by itself afterwards.
static tn_status begin(struct edit *edit) {
  const bool is_pending = load_relaxed(&edit->storage->tag) & TAG_PENDING;
  return is_pending ? TN_OK : begin_fetch_to_host(edit);
}

static tn_status end(struct edit *edit) {
  return edit->residency->arriving ? fetch_to_host(edit) : TN_OK;
}

tn_status tensors_to_host(struct workspace *workspace, tn_tensor *const *tensors, uint32_t count) {
  (void)edit_each(workspace, tensors, count, begin);
  TN_TRY(edit_each(workspace, tensors, count, end));
  for (uint32_t i = 0; i < count; i++) {
    void *data = NULL;
    TN_TRY(tensors[i] ? tensor_host_data(workspace, tensors[i], &data) : TN_OK);
  }
  return TN_OK;
}

// A part of a storage is left out: another import of that memory may be waiting for the rest.
void tensor_put_off_home(tn_tensor *tensor) {
  const tn_view *view = &tensor->layout.view;
  struct residency *residency = load_acquire(&tensor->storage->residency);
  if (!residency || !is_dense(view) || dense_bytes(view) != tensor->storage->bytes) {
    return;
  }
  struct edit edit;
  edit_begin(&edit, tensor->storage);
  residency->is_home_later = has_home(residency) && !residency->home.buffer;
  edit_end(&edit);
}

static tn_status begin_if_put_off(struct edit *edit) {
  return edit->residency->is_home_later ? begin(edit) : TN_OK;
}

static tn_status end_if_put_off(struct edit *edit) {
  const bool is_due = edit->residency->is_home_later;
  edit->residency->is_home_later = false;
  return is_due ? fetch_to_host(edit) : TN_OK;
}

tn_status tensors_write_home(struct workspace *workspace, tn_tensor *const *tensors,
                             uint32_t count) {
  (void)edit_each(workspace, tensors, count, begin_if_put_off);
  return edit_each(workspace, tensors, count, end_if_put_off);
}
