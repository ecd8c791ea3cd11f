// Judges a device's `upload` and `download` of a range within an allocation. Each is compared with
// transfers of the whole, so that two like mistakes cannot cancel.
#include "judge/direct.h"
#include <stdlib.h>

enum { MARGIN = 256, DEFAULT_ALIGNMENT = 64 };

typedef struct range_test {
  session *s;
  uint32_t index;
  uint64_t offset;
  uint64_t bytes;
  uint64_t total;
  uint8_t *whole; // what the allocation should hold
  uint8_t *part;
  uint8_t *seen;
  uint8_t *expected;
} range_test;

// The host keeps to the device's alignment, but imported memory may start wherever its format says.
static uint64_t finest_step(const tn_device_def *device) {
  uint64_t step = device->alignment ? device->alignment : DEFAULT_ALIGNMENT;
  for (uint32_t i = 0; i < device->format_count; i++) {
    const tn_format *format = TN_ARRAY_AT(tn_format, device->formats, i);
    const uint64_t of_element = format->dtype ? TN_DTYPE_SIZE(format->dtype) : 1;
    const uint64_t own = format->alignment ? format->alignment : of_element;
    step = !format->format && own < step ? own : step;
  }
  return step;
}

static bool is_as_expected(const range_test *t, const char *function, uint64_t bytes,
                           uint64_t start) {
  const size_t wrong = first_mismatch(t->seen, t->expected, bytes);
  if (wrong == bytes) {
    return true;
  }
  verdict_fail(t->s, "`%s` mishandles its offset or its length: given %llu bytes at offset %llu, ",
               function, (unsigned long long)t->bytes, (unsigned long long)t->offset);
  if (wrong >= start && wrong < start + t->bytes) {
    return verdict_fail(t->s, "it got byte %llu of them wrong",
                        (unsigned long long)(wrong - start));
  }
  return verdict_fail(t->s, "it wrote %s them, at byte %lld",
                      wrong < start ? "in front of" : "beyond",
                      (long long)wrong - (long long)start);
}

static tn_status move_range(direct *d, void *data) {
  static const uint64_t steps[] = {1, 3, 64, 1027};
  static const uint64_t lengths[] = {1, 7, 64, 4099, 256, 70001, 13, 1 << 20};
  range_test *t = data;
  t->offset = steps[t->index % COUNT(steps)] * finest_step(d->device);
  t->bytes = lengths[t->index % COUNT(lengths)];
  // There is room for an offset that is added twice.
  t->total = 2 * t->offset + t->bytes + 2 * (uint64_t)MARGIN;
  t->whole = patterned_bytes(t->total, 0);
  t->part = patterned_bytes(t->total, 1);
  t->seen = patterned_bytes(t->total, 3);
  t->expected = patterned_bytes(t->total, 3);
  message_add(&t->s->verdict->description, "%llu bytes at offset %llu of an allocation",
              (unsigned long long)t->bytes, (unsigned long long)t->offset);
  void *handle = NULL;
  TN_TRY(direct_place(d, t->whole, t->total, &handle));

  set_stage(t->s, "downloading from an offset");
  memcpy(t->expected + MARGIN, t->whole + t->offset, t->bytes);
  TN_TRY(direct_fetch(d, t->seen + MARGIN, handle, t->offset, t->bytes));
  if (!is_as_expected(t, "download", t->total, MARGIN)) {
    return TN_OK;
  }
  set_stage(t->s, "uploading to an offset");
  memcpy(t->expected, t->whole, t->total);
  memcpy(t->expected + t->offset, t->part, t->bytes);
  TN_TRY(d->device->upload(&d->call, handle, t->offset, t->part, t->bytes));
  TN_TRY(direct_fetch(d, t->seen, handle, 0, t->total));
  is_as_expected(t, "upload", t->total, t->offset);
  return TN_OK;
}

bool judge_offsets(session *s, const group *g, uint32_t index) {
  range_test t = {.s = s, .index = index};
  set_stage(s, "copying");
  succeeds(s, direct_run(s, g->backend, move_range, &t));
  free(t.whole);
  free(t.part);
  free(t.seen);
  free(t.expected);
  return s->verdict->outcome == TN_CHECK_PASSED;
}
