// Judges a device's `export_memory`, and its `import_memory` on what that gives.
#include "judge/direct.h"
#include <stdlib.h>

enum { BYTES_SHARED = 1024, TOTAL = 32768 };

typedef struct sharing_test {
  session *s;
  uint64_t offset; // of the tensor within its allocation
  void *handle;
  tn_memory exported;
  uint64_t base; // of the allocation within what is exported
  uint8_t *contents;
  uint8_t *seen;
} sharing_test;

static tn_status export_at(const direct *d, void *handle, uint64_t offset, tn_memory *out) {
  *out = (tn_memory){.size = sizeof *out, .offset = offset};
  return d->device->export_memory(&d->call, handle, out);
}

static bool exports_rightly(direct *d, sharing_test *t) {
  void *second = NULL;
  tn_memory start;
  tn_memory other;
  set_stage(t->s, "exporting memory");
  if (!succeeds(t->s, direct_place(d, t->contents, TOTAL, &second)) ||
      !succeeds(t->s, export_at(d, t->handle, 0, &start)) ||
      !succeeds(t->s, export_at(d, t->handle, t->offset, &t->exported)) ||
      !succeeds(t->s, export_at(d, second, 0, &other))) {
    return false;
  }
  t->base = start.offset;
  t->exported.bytes = t->base + TOTAL;
  if (!start.kind) {
    return verdict_fail(t->s, "`export_memory` does not set the memory's `kind`");
  }
  if (other.handle == start.handle && other.offset == start.offset) {
    return verdict_fail(t->s, "`export_memory` gives two allocations one `handle` and offset");
  }
  if (t->exported.handle != start.handle || t->exported.offset != start.offset + t->offset) {
    return verdict_fail(t->s,
                        "`export_memory` mishandles the offset: it may only add the allocation's "
                        "own, but made %llu of 0 and %llu of %llu%s",
                        (unsigned long long)start.offset, (unsigned long long)t->exported.offset,
                        (unsigned long long)t->offset,
                        t->exported.handle != start.handle ? ", with another handle" : "");
  }
  return true;
}

static bool can_import(const tn_device_def *device, const char *kind) {
  for (uint32_t i = 0; i < device->format_count; i++) {
    const tn_format *format = TN_ARRAY_AT(tn_format, device->formats, i);
    if (!format->format && strcmp(format->kind, kind) == 0 &&
        (!format->dtype || format->dtype == TN_FLOAT32)) {
      return true;
    }
  }
  return false;
}

// Reads the tensor through an import, then writes it through that and reads the allocation itself.
static tn_status use_import(const direct *d, sharing_test *t, void *imported, bool *out_is_same) {
  uint8_t *tensor = t->contents + t->offset;
  TN_TRY(direct_fetch(d, t->seen, imported, t->exported.offset, BYTES_SHARED));
  *out_is_same = memcmp(t->seen, tensor, BYTES_SHARED) == 0;
  if (!*out_is_same) {
    return TN_OK;
  }
  for (size_t i = 0; i < BYTES_SHARED; i++) {
    tensor[i]++;
  }
  TN_TRY(d->device->upload(&d->call, imported, t->exported.offset, tensor, BYTES_SHARED));
  TN_TRY(direct_finish(d));
  TN_TRY(direct_fetch(d, t->seen, t->handle, 0, TOTAL));
  *out_is_same = memcmp(t->seen, t->contents, TOTAL) == 0;
  return TN_OK;
}

static bool imports_rightly(const direct *d, sharing_test *t, tn_memory memory,
                            const char *mistake) {
  void *imported = NULL;
  bool is_same = false;
  set_stage(t->s, "importing the memory that it exported");
  if (!succeeds(t->s, d->device->import_memory(&d->call, &memory, TN_FLOAT32, &imported))) {
    return false;
  }
  const bool is_used = succeeds(t->s, use_import(d, t, imported, &is_same));
  if (d->device->release_import) {
    d->device->release_import(&d->call, imported);
  }
  return is_used && (is_same || verdict_fail(t->s, "%s", mistake));
}

static tn_status share(direct *d, void *data) {
  sharing_test *t = data;
  if (!d->device->export_memory) {
    t->s->verdict->is_moot = d->device->format_count == 0;
    verdict_skip(t->s, "without `export_memory`, the kit has no memory to import");
    return TN_OK;
  }
  TN_TRY(direct_place(d, t->contents, TOTAL, &t->handle));
  TN_TRY(direct_finish(d));
  if (!exports_rightly(d, t) || !can_import(d->device, t->exported.kind)) {
    return TN_OK;
  }
  tn_memory whole = t->exported;
  tn_memory pitched = t->exported;
  whole.offset = 0;
  pitched.bytes = t->exported.offset + BYTES_SHARED; // it may be a part of an allocation
  pitched.row_pitch = BYTES_SHARED / 4;
  if (imports_rightly(d, t, whole,
                      "what `export_memory` describes is other memory once imported: either it "
                      "mishandles the allocation's own offset, or `import_memory` is wrong") &&
      imports_rightly(d, t, t->exported,
                      "`import_memory` mishandles the offset: its handle must be that of the "
                      "memory's start, since the host adds the offset")) {
    imports_rightly(d, t, pitched,
                    "`import_memory` mishandles the row pitch, of which the host makes strides");
  }
  return TN_OK;
}

bool judge_sharing(session *s, const group *g, uint32_t index) {
  static const uint64_t offsets[] = {256, 4096, 768, 12288};
  sharing_test t = {.s = s,
                    .offset = offsets[index % COUNT(offsets)],
                    .contents = patterned_bytes(TOTAL, index),
                    .seen = worker_alloc(TOTAL)};
  message_add(&s->verdict->description, "a tensor at offset %llu of an allocation",
              (unsigned long long)t.offset);
  set_stage(s, "copying");
  succeeds(s, direct_run(s, g->backend, share, &t));
  free(t.contents);
  free(t.seen);
  return s->verdict->outcome == TN_CHECK_PASSED;
}
