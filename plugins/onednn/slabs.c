// Cuts pieces from the front of a slab, and frees the slab with the last of them.
#include "slabs.h"

#include <stdatomic.h>
#include <sys/mman.h>

enum { HEADER = 64, SMALL = 128 << 10, HUGE_PAGE = 2 << 20, SLAB = 32 << 20 };

typedef struct dnn_slab {
  atomic_size_t references; // its pieces, and one while it is current
  char *begin;
  char *next;
  char *end;
} dnn_slab;

static dnn_slab *create_slab(const tn_host *host, size_t bytes) {
  const size_t size = bytes > SLAB ? bytes : SLAB;
  dnn_slab *slab = host->allocate(host, sizeof *slab + HUGE_PAGE + size);
  if (!slab) {
    return NULL;
  }
  char *after = (char *)(slab + 1);
  slab->begin = slab->next = after + -(uintptr_t)after % HUGE_PAGE;
  slab->end = slab->begin + size;
  atomic_init(&slab->references, 1);
#ifdef MADV_HUGEPAGE
  (void)madvise(slab->begin, size - size % HUGE_PAGE, MADV_HUGEPAGE);
#endif
  return slab;
}

static void release_slab(const tn_host *host, dnn_slab *slab) {
  if (slab && atomic_fetch_sub(&slab->references, 1) == 1) {
    tn_free(host, slab);
  }
}

static char *cut_piece(const tn_host *host, dnn_slabs *slabs, size_t bytes, dnn_slab **out_slab) {
  dnn_slab *slab = slabs->current;
  if (slab && atomic_load(&slab->references) == 1) {
    slab->next = slab->begin;
  }
  if (!slab || (size_t)(slab->end - slab->next) < bytes) {
    slab = create_slab(host, bytes);
    if (!slab) {
      return NULL;
    }
    if (bytes < SLAB) {
      release_slab(host, slabs->current);
      slabs->current = slab;
    }
  }
  if (slab == slabs->current) {
    atomic_fetch_add(&slab->references, 1);
  }
  slab->next += bytes;
  *out_slab = slab;
  return slab->next - bytes;
}

void dnn_slabs_init(dnn_slabs *slabs) {
  *slabs = (dnn_slabs){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void dnn_slabs_deinit(const tn_host *host, dnn_slabs *slabs) {
  release_slab(host, slabs->current);
  pthread_mutex_destroy(&slabs->lock);
}

// A piece has a header that names its slab, if it has one.
void *dnn_slabs_allocate(const tn_host *host, dnn_slabs *slabs, size_t bytes) {
  if (bytes > SIZE_MAX / 2) {
    return NULL;
  }
  const size_t size = HEADER + bytes + -bytes % HEADER;
  dnn_slab *slab = NULL;
  char *header = NULL;
  if (size < SMALL) {
    header = host->allocate(host, size);
  } else {
    pthread_mutex_lock(&slabs->lock);
    header = cut_piece(host, slabs, size, &slab);
    pthread_mutex_unlock(&slabs->lock);
  }
  if (!header) {
    return NULL;
  }
  *(dnn_slab **)header = slab;
  return header + HEADER;
}

void dnn_slabs_free(const tn_host *host, void *piece) {
  dnn_slab **header = (dnn_slab **)((char *)piece - HEADER);
  if (*header) {
    release_slab(host, *header);
  } else {
    tn_free(host, header);
  }
}
