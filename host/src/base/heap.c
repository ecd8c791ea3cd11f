// Cuts large buffers from the front of a region, so that neighbours share huge pages. Each is
// unmapped as it is freed, and its place is never reused, so no region can be left half empty.
#include "base/heap.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

pthread_mutex_t heap_lock = PTHREAD_MUTEX_INITIALIZER;

#ifdef __SANITIZE_ADDRESS__ // it must see each allocation, with its exact bounds

void *heap_allocate(void *data, size_t bytes, size_t alignment) {
  (void)data;
  void *memory = NULL;
  const size_t least = sizeof(void *);
  return posix_memalign(&memory, alignment < least ? least : alignment, bytes) == 0 ? memory : NULL;
}

void heap_free(void *data, void *memory) {
  (void)data;
  free(memory);
}

#else

enum { HUGE_PAGE = 2 << 20, REGION = 32 << 20 };

// It lies just before each allocation.
struct header {
  size_t offset; // of the allocation, from the start of its memory
  size_t mapped; // the size of that memory; 0 if it came from malloc
};

// What is left of the region.
static char *next, *end;

static void unmap(char *start, size_t size) {
  // Unmapping the middle of a region fails once the process has all the mappings that it may.
  if (size != 0 && munmap(start, size) != 0) {
    (void)madvise(start, size, MADV_DONTNEED);
  }
}

static char *map_aligned(size_t size) {
  char *start =
      mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    return NULL;
  }
  const size_t skip = round_up((uintptr_t)start, HUGE_PAGE) - (uintptr_t)start;
  unmap(start, skip);
  unmap(start + skip + size, HUGE_PAGE - skip);
  (void)madvise(start + skip, size, MADV_HUGEPAGE);
  return start + skip;
}

static char *cut_from_region(size_t size) {
  lock(&heap_lock);
  if ((size_t)(end - next) < size) {
    unmap(next, (size_t)(end - next));
    next = map_aligned(REGION);
    end = next ? next + REGION : NULL;
  }
  char *start = next;
  if (start) {
    next += size;
  }
  unlock(&heap_lock);
  return start;
}

static char *take(size_t bytes, size_t alignment, size_t *out_mapped) {
  if (alignment <= _Alignof(max_align_t)) {
    return malloc(bytes);
  }
  if (bytes < LARGE_BUFFER) {
    return aligned_alloc(alignment, round_up(bytes, alignment));
  }
  *out_mapped = round_up(bytes, (uint64_t)sysconf(_SC_PAGESIZE));
  char *start = *out_mapped <= REGION / 2 ? cut_from_region(*out_mapped) : NULL;
  return start ? start : map_aligned(*out_mapped);
}

void *heap_allocate(void *data, size_t bytes, size_t alignment) {
  (void)data;
  struct header header = {.offset = alignment > sizeof header ? alignment : sizeof header};
  char *start =
      bytes <= SIZE_MAX / 2 ? take(bytes + header.offset, alignment, &header.mapped) : NULL;
  if (!start) {
    return NULL;
  }
  memcpy(start + header.offset - sizeof header, &header, sizeof header);
  return start + header.offset;
}

void heap_free(void *data, void *memory) {
  (void)data;
  if (!memory) {
    return;
  }
  const struct header header = ((const struct header *)memory)[-1];
  char *start = (char *)memory - header.offset;
  if (header.mapped != 0) {
    unmap(start, header.mapped);
  } else {
    free(start);
  }
}

#endif
