// Wraps memory that Tenon did not allocate.
#include "base/text.h"
#include "tensor/attachment.h"
#include "tensor/foreign.h"
#include <sized.h>

#include <fcntl.h>
#include <inttypes.h>

enum {
  KNOWN_FLAGS = TN_IMPORT_READ_ONLY | TN_IMPORT_FROZEN | TN_IMPORT_REPORTS_WRITES | TN_IMPORT_ADOPT
};

// An import that has been checked.
struct parcel {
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
  edit->residency->pending_fd = fcntl((int)(intptr_t)native.handle, F_DUPFD_CLOEXEC, 0);
  if (edit->residency->pending_fd < 0) {
    return invalid("the event's descriptor cannot be used: %s", system_error());
  }
  storage_set_tag(edit->storage, TAG_PENDING, true);
  return TN_OK;
}

static tn_status find_format(struct parcel *parcel) {
  const tn_memory *memory = &parcel->memory;
  const tn_device_def *device = parcel->space ? parcel->space->device : NULL;
  struct text known;
  text_clear(&known);
  text_add(&known, HOST_MEMORY_KIND);
  if (strcmp(memory->kind, HOST_MEMORY_KIND) == 0 && !memory->format) {
    parcel->space = NULL;
    return TN_OK;
  }
  for (uint64_t i = 0; device && i < device->format_count; i++) {
    const tn_format *format = &device->formats[i];
    if (strcmp(format->kind, memory->kind) == 0 &&
        strcmp(or_empty(format->format), or_empty(memory->format)) == 0 &&
        (format->dtype == 0 || format->dtype == parcel->source->dtype)) {
      parcel->format = *format;
      return TN_OK;
    }
    text_add(&known, ", %s%s%s", format->kind, format->format ? " " : "", or_empty(format->format));
    text_add(&known, format->dtype ? " as %s" : "%s",
             format->dtype ? tn_dtype_name(format->dtype) : "");
  }
  return fail(TN_UNSUPPORTED, "%s cannot import '%s%s%s' as %s; it takes: %s",
              space_name(parcel->space), memory->kind, memory->format ? " " : "",
              or_empty(memory->format), tn_dtype_name(parcel->source->dtype), known.data);
}

// The strides of the dense array that the tensor is a corner of, with rows `row_pitch` apart.
static tn_status physical_strides(const struct parcel *parcel, int64_t *strides) {
  const tn_import *source = parcel->source;
  const int64_t element = (int64_t)TN_DTYPE_SIZE(source->dtype);
  const uint64_t pitch = parcel->memory.format ? 0 : parcel->memory.row_pitch;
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

static tn_status lay_out(struct parcel *parcel) {
  const tn_import *source = parcel->source;
  int64_t strides[TN_MAX_RANK];
  TN_TRY(
      layout_init(&parcel->layout, parcel->dims, source->dtype, source->rank, source->shape, NULL));
  if (source->row_rank > source->rank) {
    return invalid("a row of %u axes does not fit a rank of %u", source->row_rank, source->rank);
  }
  if (source->strides && source->physical_shape) {
    return invalid("an import has strides or a physical shape, not both");
  }
  TN_TRY(source->strides ? TN_OK : physical_strides(parcel, strides));
  return layout_init(&parcel->layout, parcel->dims, source->dtype, source->rank, source->shape,
                     source->strides ? source->strides : strides);
}

static tn_status check_alignment(const struct parcel *parcel) {
  const tn_memory *memory = &parcel->memory;
  const uint64_t element = TN_DTYPE_SIZE(parcel->source->dtype);
  const uint64_t step = parcel->format.alignment ? parcel->format.alignment : element & -element;
  const uint64_t first = (parcel->space ? 0 : (uintptr_t)memory->handle) + memory->offset;
  if (parcel->layout.view.count != 0 && (first % step != 0 || memory->row_pitch % step != 0)) {
    return invalid("the first element and the row pitch must be aligned to %" PRIu64 " bytes",
                   step);
  }
  if (!parcel->space && !memory->handle && memory->bytes != 0) {
    return invalid("the memory has no address");
  }
  return TN_OK;
}

static tn_status check_bounds(struct parcel *parcel) {
  const tn_memory *memory = &parcel->memory;
  const struct layout *layout = &parcel->layout;
  uint64_t bytes = memory->bytes;
  if (memory->format &&
      (__builtin_mul_overflow(memory->width, memory->height, &bytes) ||
       __builtin_mul_overflow(bytes, parcel->format.channels * TN_DTYPE_SIZE(layout->view.dtype),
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
  parcel->start = memory->format ? 0 : (uint64_t)low;
  parcel->bytes = memory->format ? bytes : (uint64_t)(high - low);
  return TN_OK;
}

static tn_status check(struct parcel *parcel) {
  const tn_import *source = parcel->source;
  if (source->flags & ~(uint32_t)KNOWN_FLAGS) {
    return invalid("the import has unknown flags");
  }
  if (!source->memory || !sized_read(&parcel->memory, sizeof parcel->memory, source->memory) ||
      !parcel->memory.kind) {
    return invalid("the import's memory is missing, or has a wrong size or no kind");
  }
  if ((source->flags & TN_IMPORT_ADOPT) &&
      (parcel->memory.format || (source->flags & TN_IMPORT_READ_ONLY))) {
    return invalid("only plain memory that may be written can be adopted");
  }
  TN_TRY(find_format(parcel));
  TN_TRY(lay_out(parcel));
  TN_TRY(check_alignment(parcel));
  return check_bounds(parcel);
}

static tn_status settle_in(struct edit *edit, const struct parcel *parcel) {
  const tn_import *source = parcel->source;
  struct residency *residency = edit->residency;
  residency->imported = true;
  residency->unreported = !(source->flags & (TN_IMPORT_REPORTS_WRITES | TN_IMPORT_ADOPT));
  if (parcel->memory.format) {
    tn_runtime *runtime = parcel->space->runtime;
    residency->image = parcel->memory;
    residency->channels = parcel->format.channels;
    TN_TRY(atom_intern_text(runtime, parcel->memory.kind, &residency->image.kind));
    TN_TRY(atom_intern_text(runtime, parcel->memory.format, &residency->image.format));
  }
  if (parcel->space) {
    TN_TRY(buffer_import(parcel->space, &parcel->memory, source->dtype,
                         parcel->memory.format ? parcel->bytes : parcel->memory.bytes,
                         &residency->home.buffer));
    residency->home.offset = parcel->start;
    copies_return_home(edit);
  }
  return source->ready ? await_foreign(edit, residency->home.buffer, source->ready, true) : TN_OK;
}

// The pool reuses adopted host memory from its first cache line, as it aligns its own.
static void adopt_host(struct block *block, const struct parcel *parcel) {
  char *memory = parcel->memory.handle;
  const uint64_t skip = round_up((uintptr_t)memory, CACHE_LINE) - (uintptr_t)memory;
  const bool usable = parcel->memory.bytes > skip;
  block->data = usable ? memory + skip : memory;
  block->capacity = usable ? parcel->memory.bytes - skip : 0;
  block->size_class = size_class_of(block->capacity);
  block->direct = !usable || block->capacity > block->pool->limit;
  block->release = parcel->source->release;
  block->release_data = parcel->source->release_data;
}

// Nothing can fail from here on, so the memory is ours.
static void take_ownership(struct block *block, const struct parcel *parcel) {
  const tn_import *source = parcel->source;
  struct residency *residency = load_relaxed(&block->storage.residency);
  struct buffer *buffer = residency->home.buffer;
  if (buffer) {
    buffer->adopted = source->flags & TN_IMPORT_ADOPT;
    buffer->release = source->release;
    buffer->release_data = source->release_data;
    return;
  }
  pool_charge(block, parcel->bytes);
  if (source->flags & TN_IMPORT_ADOPT) {
    adopt_host(block, parcel);
  } else {
    residency->release = source->release;
    residency->release_data = source->release_data;
  }
}

static struct block *take_block(struct pool *pool) {
  struct block *block = pool_take(pool, 0);
  // One that is itself a scrap of adopted memory goes back to its owner.
  while (block && block->data != (char *)(block + 1)) {
    block->direct = true;
    pool_give(block);
    block = pool_take(pool, 0);
  }
  return block;
}

tn_status tensor_import(struct workspace *workspace, struct space *space, const tn_import *source,
                        tn_tensor **out_tensor) {
  struct parcel parcel = {.source = source, .space = space};
  TN_TRY(check(&parcel));
  struct block *block = take_block(workspace->pool);
  if (!block) {
    return TN_OUT_OF_MEMORY;
  }
  char *address = parcel.memory.handle ? (char *)parcel.memory.handle + parcel.start : block->data;
  tn_tensor *tensor =
      tensor_in_block(block, parcel.space ? NULL : address, parcel.bytes, &parcel.layout,
                      (int64_t)(parcel.memory.offset - parcel.start));
  struct storage *storage = tensor->storage;
  struct residency *residency = NULL;
  tn_status status = residency_ensure(storage, &residency);
  if (status == TN_OK) {
    struct edit edit;
    edit_begin(&edit, storage);
    status = settle_in(&edit, &parcel);
    edit_end(&edit);
  }
  if (status != TN_OK) {
    storage->id = 0; // no hook has heard of it
    tensor_release(tensor);
    return status;
  }
  take_ownership(block, &parcel);
  storage_set_tag(storage, TAG_IMPORTED, true);
  storage_set_tag(storage, TAG_READ_ONLY, source->flags & TN_IMPORT_READ_ONLY);
  if (source->flags & TN_IMPORT_FROZEN) {
    (void)tensor_freeze(tensor);
  }
  hooks_notify(storage, TN_TRACKER_EVENT_CREATE, space_name(parcel.space), NULL);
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
