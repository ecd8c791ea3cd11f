// Memory for one piece of work, freed all at once.
#include "base/arena.h"

#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { BLOCK_BYTES = 64 << 10, WORD = sizeof(uint64_t) };

static tn_status run_guarded(arena *memory, tn_status (*work)(arena *, void *), void *data) {
  if (setjmp(memory->out_of_memory) != 0) {
    return FAIL(TN_OUT_OF_MEMORY, "out of memory");
  }
  return work(memory, data);
}

tn_status arena_run(tn_context *context, tn_status (*work)(arena *memory, void *data), void *data) {
  TN_TRY(tn_scope_begin(context));
  arena memory = {.context = context};
  const tn_status status = run_guarded(&memory, work, data);
  tn_scope_end(context);
  return status;
}

tn_tensor *arena_tensor(arena *memory, tn_dtype dtype, uint32_t rank, const int64_t *shape,
                        const void *data) {
  tn_tensor *tensor = NULL;
  if (tn_tensor_create(memory->context, dtype, rank, shape, data, &tensor) != TN_OK) {
    longjmp(memory->out_of_memory, 1);
  }
  return tensor;
}

static uint8_t *new_block(arena *memory, size_t bytes) {
  const int64_t words = (int64_t)(bytes / WORD);
  void *block = NULL;
  if (tn_tensor_map(arena_tensor(memory, TN_UINT64, 1, &words, NULL), TN_ACCESS_WRITE, &block) !=
      TN_OK) {
    longjmp(memory->out_of_memory, 1);
  }
  return block;
}

void *arena_allocate(arena *memory, size_t count, size_t size) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) {
    longjmp(memory->out_of_memory, 1);
  }
  bytes = bytes == 0 ? WORD : (bytes + WORD - 1) / WORD * WORD;
  if (bytes > BLOCK_BYTES / 4) {
    return new_block(memory, bytes);
  }
  if (bytes > memory->left) {
    memory->next = new_block(memory, BLOCK_BYTES);
    memory->left = BLOCK_BYTES;
  }
  void *result = memory->next;
  memory->next += bytes;
  memory->left -= bytes;
  return result;
}

void *arena_grow(arena *memory, void *items, size_t size, size_t used, size_t needed,
                 size_t *capacity) {
  if (items && needed <= *capacity) {
    return items;
  }
  *capacity = needed > 2 * *capacity ? needed : 2 * *capacity;
  void *larger = arena_allocate(memory, *capacity, size);
  if (items) {
    memcpy(larger, items, used * size);
  }
  return larger;
}

char *arena_format(arena *memory, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  const size_t bytes = length < 0 ? 1 : (size_t)length + 1;
  char *text = NEW(memory, char, bytes);
  va_start(arguments, format);
  vsnprintf(text, bytes, format, arguments);
  va_end(arguments);
  return text;
}
