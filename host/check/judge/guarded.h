// A tensor that lies between guard bytes, as a view into a larger one. That holds on a device too.
#ifndef CHECK_GUARDED_H
#define CHECK_GUARDED_H

#include "cases/case.h"

typedef struct guarded_tensor {
  tn_tensor *base;
  tn_tensor *view;
  uint8_t *image; // all that was last written to the base
  size_t bytes;
  size_t guard; // bytes at each end
} guarded_tensor;

// Returns how many elements the strides span, and where the first element is among them.
int64_t choose_strides(const shape *of, layout order, int64_t *strides, int64_t *out_first);

// With `unaligned`, the view is aligned to no more than its element's size.
tn_status guarded_create(tn_context *context, const case_array *like, layout order, bool unaligned,
                         guarded_tensor *out);
void guarded_release(guarded_tensor *p);

// Writes the values, unless they are null, and the byte `poison` everywhere else.
tn_status guarded_fill(guarded_tensor *p, const case_array *values, uint8_t poison);

// Whether `now`, the bytes of the base, are what was written. If not, `out_damage` says how they
// differ. With `writable`, only the guards count.
bool guarded_is_intact(const guarded_tensor *p, const uint8_t *now, bool writable,
                       check_message *out_damage);

#endif
