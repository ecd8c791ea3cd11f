// A device whose work is done at once, with standard ops and ops of its own. The build names its
// one mistake in MISTAKE.
#ifndef TESTS_CHECK_CARD_H
#define TESTS_CHECK_CARD_H

#include <tenon/plugin.h>

enum {
  sound_card,
  // card_device.c
  upload_ignores_the_offset,
  download_ignores_the_offset,
  download_rounds_up,
  copy_ignores_the_source_offset,
  copy_ignores_the_target_offset,
  copy_ignores_the_source_strides,
  copy_ignores_the_target_strides,
  import_adds_the_offset,
  export_replaces_the_offset,
  export_forgets_its_own_offset,
  // card_kernels.c
  wrong_beyond_m,
  wrong_beyond_k,
  wrong_beyond_n,
  wrong_beyond_batch,
  wrong_when_all_are_large,
  clamps_indices,
  trusts_indices,
  narrows_indices,
  changes_an_operand,
  caches_by_a_prefix,
  // card_ops.c
  kernel_ignores_the_factor,
  kernel_differs_from_pieces,
  pieces_differ_from_kernel,
  writes_the_wrong_sum,
  misreads_hinted_indices,
  has_a_bad_hint,
  has_an_untested_op,
  has_a_kernel_that_always_declines
};

static inline int makes(int mistake) {
  return mistake == MISTAKE;
}

// The tensor's first element, on the card or in host memory.
static inline void *address_of(const tn_view *view) {
  return view->data ? view->data : (char *)view->handle + view->offset;
}

extern const tn_manifest card_kernels, card_ops;

#endif
