// Borrows a tensor's memory, in the space where a kernel or a copy is about to use it.
//
// Take all the leases of a piece of work, then open those that write, do the work, and end each.
// Only opening loses anything, so work that cannot get its memory leaves every tensor as it was.
#ifndef TENSOR_LEASE_H
#define TENSOR_LEASE_H

#include "tensor/residency.h"

enum access {
  ACCESS_READ,
  ACCESS_UPDATE,
  ACCESS_OVERWRITE // the tensor's old values are not needed
};

// One use of a tensor by one piece of work. From lease_take to lease_end, `view` is valid in the
// chosen space, and its buffer cannot be evicted.
struct lease {
  tn_view view; // with its address, or its handle and offset
  struct place place;
  struct workspace *workspace; // null without a context
  struct stream *stream;
  enum access access;
  bool opened;
  bool had_host_values; // when it was opened
  bool failed;          // set by the caller before it ends: the work did not happen
  bool visiting;        // there is no context to end its visit
};

// `stream` is the caller's on the device, and null for host memory. `workspace` may be null then.
// After a failure, and on a zeroed lease, lease_end does nothing.
tn_status lease_take(struct lease *lease, struct workspace *workspace, struct stream *stream,
                     tn_tensor *tensor, enum access access);
void lease_open(struct lease *lease);
// `fence` is that of the work, if any was queued.
tn_status lease_end(struct lease *lease, struct fence *fence);

// If the storage may be refilled, drops its copies and attachments when the outermost call ends.
tn_status storage_visit(struct storage *storage, struct workspace *workspace);

tn_status require_writable(const tn_tensor *tensor);
// Refuses a view in which two elements are the same memory, since one would overwrite the other.
tn_status require_distinct_elements(const tn_tensor *tensor);

// For a tensor that is to take a value for each element.
static inline tn_status require_assignable(const tn_tensor *tensor) {
  TN_TRY(require_writable(tensor));
  return require_distinct_elements(tensor);
}

// The address of a tensor's first element, with the current values in host memory.
tn_status tensor_host_data(struct workspace *workspace, tn_tensor *tensor, void **out_data);
// Copies between tensors of one type and shape, on the stream's device if that can, else on the
// host.
tn_status tensor_copy(struct workspace *workspace, struct stream *stream, tn_tensor *target,
                      tn_tensor *source);
// The device that holds the tensor's values while the host does not, if it is `space`; else null.
struct space *only_on(tn_tensor *tensor, struct space *space);

// Counts a copy that the device cannot make, if the host must fetch its source for it.
void note_host_detour(struct space *space, const tn_tensor *source);

#endif
