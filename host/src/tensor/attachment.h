// Private forms of a storage's values, such as packed weights, which go when those change or go.
#ifndef TENSOR_ATTACHMENT_H
#define TENSOR_ATTACHMENT_H

#include "tensor/tracker.h"

// Whose an attachment is. Both are null for the host's own.
struct attachment_key {
  struct module *module;
  struct instance *instance;
  const void *bytes;
  size_t size;
};

void *attachment_find(struct storage *storage, const struct attachment_key *key);
// As `attach` in tn_tensor_table.
tn_status attachment_add(struct storage *storage, const struct attachment_key *key,
                         void (*destroy)(const tn_host *host, void *data), void **inout_data);

// These only queue the attachments, for reclaim_collect to destroy.
void attachments_drop(struct storage *storage);
void attachments_drop_retired(tn_runtime *runtime);

#endif
