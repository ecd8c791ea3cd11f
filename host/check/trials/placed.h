// A tensor that lies between guard bytes, as a view into a larger one. That holds on a device too.
#ifndef CHECK_PLACED_H
#define CHECK_PLACED_H

#include "cases/case.h"

typedef struct placed {
  tn_tensor *base;
  tn_tensor *view;
  uint8_t *image; // all that was last written to the base
  size_t bytes;
  size_t guard; // bytes at each end
} placed;

// With `unaligned`, the view is aligned to no more than its element's size.
tn_status placed_create(tn_context *context, const array *like, layout order, bool unaligned,
                        placed *out);
void placed_release(placed *p);

// Writes the values, unless they are null, and the byte `poison` everywhere else.
tn_status placed_fill(placed *p, const array *values, uint8_t poison);

// Says in `out_damage` how the memory differs from what was written. With `writable`, only the
// guards count.
tn_status placed_inspect(const placed *p, bool writable, text *out_damage);

#endif
