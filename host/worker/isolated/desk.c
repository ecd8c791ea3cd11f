// Makes tensors of what a request names.
#include "isolated/desk.h"

#include "wire/build.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

// The desk has a reference until it gives the loan up, and so has each tensor.
struct loan {
  atomic_uint refs;
  char *data; // once it is a private copy
  uint64_t bytes;
};

static void return_loan(void *data) {
  struct loan *loan = data;
  if (atomic_fetch_sub(&loan->refs, 1) == 1) {
    (void)munmap(loan->data, loan->bytes);
    free(loan);
  }
}

void desk_recall_channel(struct desk *desk) {
  struct channel *channel = &desk->served->channel;
  struct loan *loan = desk->loan;
  if (!loan || loan->refs == 1) {
    return;
  }
  char *copy = mmap(NULL, channel->mapped, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (copy == MAP_FAILED ||
      mremap(memcpy(copy, channel->data, channel->used), channel->mapped, channel->mapped,
             MREMAP_MAYMOVE | MREMAP_FIXED, channel->data) == MAP_FAILED) {
    _Exit(EXIT_FAILURE);
  }
  loan->data = channel->data;
  loan->bytes = channel->mapped;
  channel->data = NULL;
  channel->mapped = 0;
  desk->loan = NULL;
  return_loan(loan);
}

tn_status desk_use(struct desk *desk, const struct wire_setting *setting) {
  if (strcmp(desk->backend, setting->backend) != 0) {
    TN_TRY(tn_context_set_backend(desk->context, setting->backend));
    (void)snprintf(desk->backend, sizeof desk->backend, "%s", setting->backend);
  }
  TN_TRY(tn_context_set_threads(desk->context, setting->threads));
  return tn_context_set_fallback(desk->context, setting->fallback);
}

tn_status keep_setting(struct kept *kept, const struct wire_setting *setting) {
  kept->backend = strdup(setting->backend);
  kept->threads = setting->threads;
  kept->fallback = setting->fallback;
  return kept->backend ? TN_OK : out_of_memory();
}

static tn_status import(tn_context *context, const struct wire_tensor *tensor, void *run,
                        void (*release)(void *data), void *data, tn_tensor **out_tensor) {
  const tn_memory memory = {.size = sizeof memory,
                            .kind = "host",
                            .handle = run,
                            .bytes = tensor->bytes,
                            .offset = tensor->first};
  const tn_import source = {.size = sizeof source,
                            .memory = &memory,
                            .dtype = tensor->dtype,
                            .rank = tensor->rank,
                            .shape = tensor->shape,
                            .strides = tensor->strides,
                            .release = release,
                            .release_data = data};
  const tn_status status = tn_tensor_import(context, &source, out_tensor);
  if (status != TN_OK) {
    release(data);
  }
  return status;
}

static tn_status borrow(struct desk *desk, const struct wire_tensor *tensor,
                        tn_tensor **out_tensor) {
  if (!desk->loan) {
    desk->loan = calloc(1, sizeof *desk->loan);
    if (!desk->loan) {
      return out_of_memory();
    }
    desk->loan->refs = 1;
  }
  desk->loan->refs++;
  return import(desk->context, tensor, desk->served->channel.data + tensor->where, return_loan,
                desk->loan, out_tensor);
}

// Nothing reads it, so a large one takes no memory.
static tn_status stand_in(struct desk *desk, const struct wire_tensor *tensor,
                          tn_tensor **out_tensor) {
  void *zeros = calloc(tensor->bytes, 1);
  return zeros ? import(desk->context, tensor, zeros, free, zeros, out_tensor) : out_of_memory();
}

tn_status desk_tensor(void *data, const struct wire_tensor *tensor, tn_tensor **out_tensor) {
  struct desk *desk = data;
  const struct kept *constant = NULL;
  *out_tensor = NULL;
  switch (tensor->bytes == 0 && tensor->place != PLACE_ABSENT ? PLACE_INLINE : tensor->place) {
  case PLACE_UNKNOWN:
    return stand_in(desk, tensor, out_tensor);
  case PLACE_INLINE:
    return copy_tensor(desk->context, tensor, tensor->data, out_tensor);
  case PLACE_CHANNEL:
    return borrow(desk, tensor, out_tensor);
  case PLACE_CONSTANT:
    TN_TRY(kept_find(tensor->where, &constant));
    return view_of_run(desk->context, tensor, constant->tensors[0], out_tensor);
  default:
    return TN_OK;
  }
}

tn_status desk_tensors(struct desk *desk, const struct wire_tensors *tensors,
                       tn_tensor ***out_tensors) {
  *out_tensors = ARENA_NEW(&desk->served->arena, tn_tensor *, tensors->count);
  TN_TRY(wire_status(&desk->served->in));
  for (uint32_t i = 0; i < tensors->count; i++) {
    TN_TRY(desk_tensor(desk, &tensors->items[i], &(*out_tensors)[i]));
  }
  return TN_OK;
}

tn_status without_preamble(tn_status status, const char *preamble) {
  const char *found = status != TN_OK && preamble ? strstr(tn_last_error(), preamble) : NULL;
  return found ? fail(status, "%s", found + strlen(preamble)) : status;
}
