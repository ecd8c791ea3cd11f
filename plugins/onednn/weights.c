// Keeps packed weights as attachments on their tensor's storage.
#include "weights.h"

typedef struct packing_key {
  char name[16];
  int64_t words[DNN_LAYOUT_WORDS];
  uint64_t bytes;
  uint64_t first_element;
  uint64_t dtype;
  int64_t shape[TN_MAX_RANK];
  int64_t strides[TN_MAX_RANK];
} packing_key;

tn_status dnn_pack_once(const tn_call *call, const tn_view *constant, const dnn_packing *packing,
                        const void **out_packed) {
  packing_key key = {.bytes = packing->bytes,
                     .first_element = (uintptr_t)constant->data,
                     .dtype = constant->dtype};
  strncpy(key.name, packing->name, sizeof key.name - 1);
  memcpy(key.words, packing->words, sizeof key.words);
  for (uint32_t axis = 0; axis < constant->rank; axis++) {
    key.shape[axis] = constant->shape[axis];
    key.strides[axis] = constant->strides[axis];
  }
  const tn_tensor_table *tensors = tn_tensors(call->host);
  *out_packed = tensors->find_attachment(call, constant->tensor, &key, sizeof key);
  if (*out_packed) {
    return TN_OK;
  }
  void *packed = call->host->allocate(call->host, packing->bytes);
  if (!packed) {
    return tn_out_of_memory(call);
  }
  const tn_status status = packing->fill(call, packing->data, packed);
  if (status != TN_OK) {
    tn_free(call->host, packed);
    return status;
  }
  TN_TRY(tensors->attach(call, constant->tensor, &key, sizeof key, tn_free, &packed));
  *out_packed = packed;
  return TN_OK;
}
