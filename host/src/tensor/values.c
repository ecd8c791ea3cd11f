// Reads, writes and freezes a tensor's values from the host, with or without a context.
#include "tensor/tensor.h"
#include <sized.h>

#include <inttypes.h>
#include <tenon/tensor.h>

// Weights this large go back to the system when they go: nothing of their size is likely to follow.
enum { LARGE_CONSTANT = 64 << 10 };

const tn_view *tn_tensor_describe(const tn_tensor *tensor) {
  return tensor ? &tensor->layout.view : NULL;
}

static tn_status exchange(struct workspace *workspace, tn_tensor *tensor, void *memory,
                          size_t bytes, enum access access) {
  if (bytes != dense_bytes(&tensor->layout.view)) {
    return invalid("the tensor's values take %" PRIu64 " bytes, not %zu",
                   dense_bytes(&tensor->layout.view), bytes);
  }
  struct layout outside;
  int64_t dims[2 * TN_MAX_RANK];
  layout_init_dense(&outside, dims, &tensor->layout.view);
  outside.view.data = memory;
  struct lease lease;
  TN_TRY(lease_take(&lease, workspace, NULL, tensor, access));
  lease_open(&lease);
  if (access == ACCESS_READ) {
    strided_copy(&outside.view, &lease.view);
  } else {
    strided_copy(&lease.view, &outside.view);
  }
  return lease_end(&lease, NULL);
}

tn_status tensor_read(struct workspace *workspace, tn_tensor *tensor, void *target, size_t bytes) {
  REQUIRE(tensor && (target || bytes == 0));
  return exchange(workspace, tensor, target, bytes, ACCESS_READ);
}

static tn_status collected(tn_tensor *tensor, tn_status status) {
  if (tensor) {
    reclaim_collect(runtime_of(tensor->storage));
  }
  return status;
}

tn_status tn_tensor_read(tn_tensor *tensor, void *target, size_t bytes) {
  return collected(tensor, tensor_read(NULL, tensor, target, bytes));
}

tn_status tn_tensor_write(tn_tensor *tensor, const void *source, size_t bytes) {
  REQUIRE(tensor && (source || bytes == 0));
  TN_TRY(require_assignable(tensor));
  return collected(tensor, exchange(NULL, tensor, (void *)source, bytes, ACCESS_OVERWRITE));
}

static bool has_home_on_device(tn_tensor *tensor) {
  if (!(tag_of(tensor) & TAG_INDIRECT)) {
    return false;
  }
  struct edit edit;
  edit_begin(&edit, tensor->storage);
  const bool there = edit.residency->home.buffer != NULL;
  edit_end(&edit);
  return there;
}

tn_status tn_tensor_map(tn_tensor *tensor, uint32_t access, void **out_data) {
  REQUIRE(tensor && out_data && access != 0 && access <= (TN_ACCESS_READ | TN_ACCESS_WRITE));
  const bool writes = access & TN_ACCESS_WRITE;
  if (writes && has_home_on_device(tensor)) {
    return fail(TN_UNSUPPORTED, "a tensor in a device's shared memory cannot be mapped for "
                                "writing; use tn_tensor_write");
  }
  struct lease lease;
  const enum access use = writes ? ACCESS_UPDATE : ACCESS_READ;
  TN_TRY(lease_take(&lease, NULL, NULL, tensor, use));
  lease_open(&lease);
  *out_data = lease.view.data;
  return collected(tensor, lease_end(&lease, NULL));
}

static void set_frozen(struct storage *storage) {
  uint64_t tag = atomic_load(&storage->tag);
  const uint64_t identity = storage->id << TAG_SHIFT | TAG_FROZEN;
  while (!atomic_compare_exchange_weak(&storage->tag, &tag,
                                       identity | (tag & ((1 << TAG_SHIFT) - 1)))) {
  }
  struct block *block = block_of(storage);
  if (!(tag & TAG_FROZEN) && !block->release && block->capacity >= LARGE_CONSTANT) {
    block->uncached = true;
  }
}

static void forbid_writes(struct storage *storage, struct residency *residency, bool freezes) {
  if (!freezes) {
    storage_set_tag(storage, TAG_READ_ONLY, true);
    return;
  }
  if (residency) {
    residency->refills_unreported = false;
  }
  set_frozen(storage);
}

static tn_status seal(tn_tensor *tensor, bool freezes) {
  REQUIRE(tensor);
  struct storage *storage = tensor->storage;
  const char *wanted = freezes ? "frozen" : "made read-only";
  if (storage->base) {
    return fail(TN_WRONG_STATE, "a plan's intermediate value cannot be %s", wanted);
  }
  if (!load_acquire(&storage->residency)) {
    forbid_writes(storage, NULL, freezes);
    return TN_OK;
  }
  struct edit edit;
  edit_begin(&edit, storage);
  const bool lent = edit.residency->write_exports != 0;
  if (!lent) {
    forbid_writes(storage, edit.residency, freezes);
  }
  edit_end(&edit);
  if (lent) {
    return fail(TN_WRONG_STATE, "the tensor cannot be %s while it is exported for writing", wanted);
  }
  return TN_OK;
}

tn_status tensor_freeze(tn_tensor *tensor) {
  return seal(tensor, true);
}

tn_status tn_tensor_freeze(tn_tensor *tensor) {
  return seal(tensor, true);
}

tn_status tn_tensor_make_read_only(tn_tensor *tensor) {
  return seal(tensor, false);
}

tn_status tn_tensor_wait(tn_tensor *tensor) {
  REQUIRE(tensor);
  if (!load_acquire(&tensor->storage->residency)) {
    return TN_OK;
  }
  struct buffer *buffers[MAX_COPIES + 1];
  struct edit edit;
  edit_begin(&edit, tensor->storage);
  tn_status status = pending_wait(&edit);
  const uint32_t count = edit.residency->copy_count;
  const bool on_host = !(tag_of(tensor) & TAG_STALE);
  for (uint32_t i = 0; i < count; i++) {
    buffers[i] = buffer_retain(edit.residency->copies[i].buffer);
  }
  buffers[count] = buffer_retain(edit.residency->home.buffer);
  edit_end(&edit);
  for (uint32_t i = 0; i <= count; i++) {
    const tn_status waited = buffers[i] ? buffer_wait(buffers[i]) : TN_OK;
    // A spare copy that failed is no loss.
    status = waited != TN_OK && (!on_host || i == count) ? waited : status;
    buffer_release(buffers[i]);
  }
  return collected(tensor, status);
}

tn_status tn_tensor_get_state(tn_tensor *tensor, tn_tensor_state *state) {
  REQUIRE(tensor && state && sized_is_plausible(state));
  const uint64_t tag = tag_of(tensor);
  tn_tensor_state result = {.size = sizeof result,
                            .flags = (tag & TAG_FROZEN ? TN_TENSOR_FROZEN : 0U) |
                                     (tag & TAG_READ_ONLY ? TN_TENSOR_READ_ONLY : 0U) |
                                     (tag & TAG_IMPORTED ? TN_TENSOR_IMPORTED : 0U),
                            .storage = tensor->storage->id,
                            .references = atomic_load(&tensor->refs) - tensor->listed,
                            .copies = 1,
                            .space = space_name(NULL)};
  if (load_acquire(&tensor->storage->residency)) {
    struct edit edit;
    edit_begin(&edit, tensor->storage);
    const struct residency *residency = edit.residency;
    const bool stale = tag_of(tensor) & TAG_STALE;
    result.copies = residency->copy_count + !stale;
    if (stale) {
      result.space = space_name(space_of(result.copies ? residency->copies[0] : residency->home));
    }
    result.copies += result.copies == 0; // an image
    edit_end(&edit);
  }
  (void)sized_write(state, &result);
  return TN_OK;
}
