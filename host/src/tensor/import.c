// Wraps memory that Tenon did not allocate.
#include "base/text.h"
#include "tensor/attachment.h"
#include "tensor/foreign.h"
#include <sized.h>

#include <descriptor.h>
#include <inttypes.h>

enum {
  KNOWN_FLAGS = TN_IMPORT_READ_ONLY | TN_IMPORT_FROZEN | TN_IMPORT_REPORTS_WRITES | TN_IMPORT_ADOPT
};

// An import that has been checked.
struct checked_import {
  const tn_import *source;
  struct space *space; // null for host memory
  tn_memory memory;
  tn_format format;
  struct layout layout;
  int64_t dims[2 * TN_MAX_RANK];
  // The part of the memory that becomes the storage.
  uint64_t start, bytes;
};

tn_status await_foreign(struct edit *edit, struct buffer *buffer, const tn_native *event,
                        bool writes) {
  tn_native native;
  if (!sized_read(&native, sizeof native, event) || !native.kind || native.flags != 0) {
    return invalid("the event has a wrong size, no kind, or unknown flags");
  }
  if (strcmp(native.kind, "fd") != 0) {
    return buffer ? buffer_mark_foreign(buffer, &native, writes)
                  : invalid("host memory takes events of the kind 'fd', not '%s'", native.kind);
  }
  TN_TRY(pending_wait(edit));
  edit->residency->pending_fd = descriptor_copy((int)(intptr_t)native.handle);
  if (edit->residency->pending_fd < 0) {
    return invalid("the event's descriptor cannot be used: %s", system_error());
  }
  storage_set_tag(edit->storage, TAG_PENDING, true);
  return TN_OK;
}

static tn_status find_format(struct checked_import *import) {
  const tn_memory *memory = &import->memory;
  const tn_device_def *device = import->space ? import->space->device : NULL;
  struct text known;
  text_clear(&known);
  text_add(&known, HOST_MEMORY_KIND);
  if (strcmp(memory->kind, HOST_MEMORY_KIND) == 0 && !memory->format) {
    import->space = NULL;
    return TN_OK;
  }
  const uint64_t format_count = device ? device->format_count : 0;
  for (uint64_t i = 0; i < format_count; i++) {
    const tn_format *format = &device->formats[i];
    if (strcmp(format->kind, memory->kind) == 0 &&
        strcmp(or_empty(format->format), or_empty(memory->format)) == 0 &&
        (format->dtype == 0 || format->dtype == import->source->dtype)) {
      import->format = *format;
      return TN_OK;
    }
    text_add(&known, ", %s%s%s", format->kind, format->format ? " " : "", or_empty(format->format));
    text_add(&known, format->dtype ? " as %s" : "%s",
             format->dtype ? tn_dtype_name(format->dtype) : "");
  }
  return fail(TN_UNSUPPORTED, "%s cannot import '%s%s%s' as %s; it takes: %s",
              space_name(import->space), memory->kind, memory->format ? " " : "",
              or_empty(memory->format), tn_dtype_name(import->source->dtype), known.data);
}

// The strides of the dense array that the tensor is a corner of, with rows `row_pitch` apart.
static tn_status physical_strides(const struct checked_import *import, int64_t *strides) {
  const tn_import *source = import->source;
  const int64_t element = (int64_t)TN_DTYPE_SIZE(source->dtype);
  const uint64_t pitch = import->memory.format ? 0 : import->memory.row_pitch;
  const uint32_t row_rank = source->row_rank ? source->row_rank : 1;
  if (pitch % (uint64_t)element != 0 || pitch > (uint64_t)MAX_TENSOR_BYTES) {
    return invalid("a row pitch of %" PRIu64 " bytes is not a whole number of elements", pitch);
  }
  int64_t stride = 1;
  for (uint32_t axis = source->rank; axis-- > 0;) {
    const int64_t size = (source->physical_shape ? source->physical_shape : source->shape)[axis];
    if (size < source->shape[axis]) {
      return invalid("axis %u has %" PRId64 " elements, but physically only %" PRId64, axis,
                     source->shape[axis], size);
    }
    strides[axis] = stride;
    if (__builtin_mul_overflow(stride, size, &stride)) {
      return invalid("the physical shape overflows");
    }
    if (pitch != 0 && source->rank - axis == row_rank) {
      if ((int64_t)pitch / element < stride) {
        return invalid("a row pitch of %" PRIu64 " bytes is less than a row of %" PRId64
                       " elements",
                       pitch, stride);
      }
      stride = (int64_t)pitch / element;
    }
  }
  return TN_OK;
}

static tn_status lay_out(struct checked_import *import) {
  const tn_import *source = import->source;
  int64_t strides[TN_MAX_RANK];
  TN_TRY(
      layout_init(&import->layout, import->dims, source->dtype, source->rank, source->shape, NULL));
  if (source->row_rank > source->rank) {
    return invalid("a row of %u axes does not fit a rank of %u", source->row_rank, source->rank);
  }
  if (source->strides && source->physical_shape) {
    return invalid("an import has strides or a physical shape, not both");
  }
  if (!source->strides) {
    TN_TRY(physical_strides(import, strides));
  }
  return layout_init(&import->layout, import->dims, source->dtype, source->rank, source->shape,
                     source->strides ? source->strides : strides);
}

static tn_status check_alignment(const struct checked_import *import) {
  const tn_memory *memory = &import->memory;
  const uint64_t element = TN_DTYPE_SIZE(import->source->dtype);
  const uint64_t step = import->format.alignment ? import->format.alignment : element & -element;
  const uint64_t first = (import->space ? 0 : (uintptr_t)memory->handle) + memory->offset;
  if (import->layout.view.count != 0 && (first % step != 0 || memory->row_pitch % step != 0)) {
    return invalid("the first element and the row pitch must be aligned to %" PRIu64 " bytes",
                   step);
  }
  if (!import->space && !memory->handle && memory->bytes != 0) {
    return invalid("the memory has no address");
  }
  return TN_OK;
}

static tn_status check_bounds(struct checked_import *import) {
  const tn_memory *memory = &import->memory;
  const struct layout *layout = &import->layout;
  uint64_t bytes = memory->bytes;
  if (memory->format &&
      (__builtin_mul_overflow(memory->width, memory->height, &bytes) ||
       __builtin_mul_overflow(bytes, import->format.channels * TN_DTYPE_SIZE(layout->view.dtype),
                              &bytes))) {
    bytes = UINT64_MAX;
  }
  if (bytes > (uint64_t)MAX_TENSOR_BYTES || memory->offset > bytes) {
    return invalid("an offset of %" PRIu64 " into %" PRIu64 " bytes cannot be right",
                   memory->offset, bytes);
  }
  const int64_t low = (int64_t)memory->offset + layout->low;
  const int64_t high = (int64_t)memory->offset + layout->high;
  if (low < 0 || high > (int64_t)bytes) {
    return invalid("the layout does not fit its buffer: it reaches from byte %" PRId64
                   " to %" PRId64 " of %" PRIu64,
                   low, high, bytes);
  }
  // What the tensor does not reach may be someone else's, so it is never copied or written back.
  import->start = memory->format ? 0 : (uint64_t)low;
  import->bytes = memory->format ? bytes : (uint64_t)(high - low);
  return TN_OK;
}

static tn_status check(struct checked_import *import) {
  const tn_import *source = import->source;
  if (source->flags & ~(uint32_t)KNOWN_FLAGS) {
    return invalid("the import has unknown flags");
  }
  if (!source->memory || !sized_read(&import->memory, sizeof import->memory, source->memory) ||
      !import->memory.kind) {
    return invalid("the import's memory is missing, or has a wrong size or no kind");
  }
  if ((source->flags & TN_IMPORT_ADOPT) &&
      (import->memory.format || (source->flags & TN_IMPORT_READ_ONLY))) {
    return invalid("only plain memory that may be written can be adopted");
  }
  TN_TRY(find_format(import));
  TN_TRY(lay_out(import));
  TN_TRY(check_alignment(import));
  return check_bounds(import);
}

static tn_status attach_home(struct edit *edit, const struct checked_import *import) {
  const tn_import *source = import->source;
  struct residency *residency = edit->residency;
  residency->imported = true;
  residency->refills_unreported = !(source->flags & (TN_IMPORT_REPORTS_WRITES | TN_IMPORT_ADOPT));
  if (import->memory.format) {
    tn_runtime *runtime = import->space->runtime;
    residency->image = import->memory;
    residency->channels = import->format.channels;
    TN_TRY(atom_intern_text(runtime, import->memory.kind, &residency->image.kind));
    TN_TRY(atom_intern_text(runtime, import->memory.format, &residency->image.format));
  }
  if (import->space) {
    const uint64_t bytes = import->memory.format ? import->bytes : import->memory.bytes;
    TN_TRY(buffer_import(import->space, &import->memory, source->dtype, bytes,
                         &residency->home.buffer));
    residency->home.offset = import->start;
    copies_return_home(edit);
  }
  return source->ready ? await_foreign(edit, residency->home.buffer, source->ready, true) : TN_OK;
}

// The pool reuses adopted host memory from its first cache line, as it aligns its own.
static void adopt_host(struct block *block, const struct checked_import *import) {
  char *memory = import->memory.handle;
  const uint64_t skip = round_up((uintptr_t)memory, CACHE_LINE) - (uintptr_t)memory;
  const bool usable = import->memory.bytes > skip;
  block->data = usable ? memory + skip : memory;
  block->capacity = usable ? import->memory.bytes - skip : 0;
  block->size_class = size_class_of(block->capacity);
  block->uncached = !usable || block->capacity > block->pool->limit;
  block->release = import->source->release;
  block->release_data = import->source->release_data;
}

// Nothing can fail from here on, so the memory is ours.
static void take_ownership(struct block *block, const struct checked_import *import) {
  const tn_import *source = import->source;
  struct residency *residency = load_relaxed(&block->storage.residency);
  struct buffer *buffer = residency->home.buffer;
  if (buffer) {
    buffer->adopted = source->flags & TN_IMPORT_ADOPT;
    buffer->release = source->release;
    buffer->release_data = source->release_data;
    return;
  }
  pool_charge(block, import->bytes);
  if (source->flags & TN_IMPORT_ADOPT) {
    adopt_host(block, import);
  } else {
    residency->release = source->release;
    residency->release_data = source->release_data;
  }
}

tn_status tensor_import(struct workspace *workspace, struct space *space, const tn_import *source,
                        tn_tensor **out_tensor) {
  struct checked_import import = {.source = source, .space = space};
  TN_TRY(check(&import));
  struct block *block = pool_take_bare(workspace->pool);
  if (!block) {
    return TN_OUT_OF_MEMORY;
  }
  char *address = import.memory.handle ? (char *)import.memory.handle + import.start : block->data;
  tn_tensor *tensor =
      tensor_in_block(block, import.space ? NULL : address, import.bytes, &import.layout,
                      (int64_t)(import.memory.offset - import.start));
  struct storage *storage = tensor->storage;
  struct residency *residency = NULL;
  tn_status status = residency_ensure(storage, &residency);
  if (status == TN_OK) {
    struct edit edit;
    edit_begin(&edit, storage);
    status = attach_home(&edit, &import);
    edit_end(&edit);
  }
  if (status != TN_OK) {
    storage->id = 0; // no hook has heard of it
    tensor_release(tensor);
    return status;
  }
  take_ownership(block, &import);
  storage_set_tag(storage, TAG_IMPORTED, true);
  storage_set_tag(storage, TAG_READ_ONLY, source->flags & TN_IMPORT_READ_ONLY);
  if (source->flags & TN_IMPORT_FROZEN) {
    (void)tensor_freeze(tensor);
  }
  hooks_notify(storage, TN_TRACKER_EVENT_CREATE, space_name(import.space), NULL);
  *out_tensor = tensor;
  return TN_OK;
}

tn_status tn_tensor_mark_written(tn_tensor *tensor, const tn_native *ready) {
  REQUIRE(tensor);
  if ((tag_of(tensor) & (TAG_IMPORTED | TAG_FROZEN)) != TAG_IMPORTED) {
    return fail(TN_WRONG_STATE, "only imported memory that is not frozen can be refilled");
  }
  struct edit edit;
  edit_begin(&edit, tensor->storage);
  const struct place home = edit.residency->home;
  const tn_status status = ready ? await_foreign(&edit, home.buffer, ready, true) : TN_OK;
  if (status == TN_OK) {
    copies_return_home(&edit);
    edit_note(&edit, TN_TRACKER_EVENT_WRITE, space_name(space_of(home)), NULL);
    attachments_drop(tensor->storage);
  }
  edit_end(&edit);
  reclaim_collect(runtime_of(tensor->storage));
  return status;
}
