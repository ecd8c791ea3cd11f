// The card's memory and its manifest. An allocation lies HEADER bytes into what it exports.
#include "card.h"

enum { HEADER = 128 };

static tn_status allocate(const tn_backend_call *call, uint64_t bytes, void **out_handle) {
  char *block = tn_calloc(call->host, 1, HEADER + bytes + HEADER);
  *out_handle = block ? block + HEADER : NULL;
  return block ? TN_OK : tn_out_of_memory(call);
}

static void release(const tn_backend_call *call, void *handle, uint64_t bytes) {
  (void)bytes;
  tn_free(call->host, (char *)handle - HEADER);
}

static tn_status upload(const tn_backend_call *call, void *handle, uint64_t offset,
                        const void *source, uint64_t bytes) {
  (void)call;
  memcpy((char *)handle + (makes(upload_ignores_the_offset) ? 0 : offset), source, bytes);
  return TN_OK;
}

static tn_status download(const tn_backend_call *call, void *target, void *handle, uint64_t offset,
                          uint64_t bytes) {
  (void)call;
  memcpy(target, (char *)handle + (makes(download_ignores_the_offset) ? 0 : offset),
         makes(download_rounds_up) && offset > 0 ? (bytes + 3) / 4 * 4 : bytes);
  return TN_OK;
}

static char *element_of(const tn_view *view, int64_t position, int heeds_offset,
                        int heeds_strides) {
  int64_t at = 0;
  int64_t rest = position;
  for (uint32_t axis = view->rank; axis-- > 0; rest /= view->shape[axis]) {
    at += rest % view->shape[axis] * view->strides[axis];
  }
  return (char *)view->handle + (heeds_offset ? view->offset : 0) +
         (heeds_strides ? at : position) * (int64_t)TN_DTYPE_SIZE(view->dtype);
}

static tn_status copy(const tn_backend_call *call, const tn_view *target, const tn_view *source) {
  (void)call;
  for (int64_t i = 0; i < target->count; i++) {
    memcpy(element_of(target, i, !makes(copy_ignores_the_target_offset),
                      !makes(copy_ignores_the_target_strides)),
           element_of(source, i, !makes(copy_ignores_the_source_offset),
                      !makes(copy_ignores_the_source_strides)),
           TN_DTYPE_SIZE(target->dtype));
  }
  return TN_OK;
}

static tn_status import_memory(const tn_backend_call *call, const tn_memory *memory, tn_dtype dtype,
                               void **out_handle) {
  (void)call, (void)dtype;
  *out_handle = (char *)memory->handle + (makes(import_adds_the_offset) ? memory->offset : 0);
  return TN_OK;
}

static tn_status export_memory(const tn_backend_call *call, void *handle, tn_memory *memory) {
  (void)call;
  memory->kind = "card_block";
  memory->handle = (char *)handle - HEADER;
  if (makes(export_replaces_the_offset)) {
    memory->offset = HEADER;
  } else if (!makes(export_forgets_its_own_offset)) {
    memory->offset += HEADER;
  }
  return TN_OK;
}

static const tn_format formats[] = {{.size = sizeof(tn_format), .kind = "card_block"}};

static const tn_device_def device = {.size = sizeof device,
                                     .allocate = allocate,
                                     .free = release,
                                     .upload = upload,
                                     .download = download,
                                     .copy = copy,
                                     .formats = formats,
                                     .format_count = TN_COUNT(formats),
                                     .import_memory = import_memory,
                                     .export_memory = export_memory};

static const tn_backend_def backends[] = {TN_BACKEND(.name = "card", .device = &device)};
static const tn_manifest *const parts[] = {&card_kernels, &card_ops, NULL};

TN_PLUGIN("card", "1.0", TN_BACKENDS(backends), .parts = parts)
