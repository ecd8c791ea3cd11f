// Dense arrays in the kit's own memory, and text about them.
#ifndef CHECK_ARRAY_H
#define CHECK_ARRAY_H

#include "message.h"

#include <macros.h>
#include <stdbool.h>
#include <tenon/tenon.h>

typedef struct shape {
  uint32_t rank;
  int64_t sizes[TN_MAX_RANK];
} shape;

#define SHAPE(...) ((shape){COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SCALAR ((shape){0})

typedef struct case_array {
  tn_dtype dtype;
  shape shape;
  uint8_t *data;
} case_array;

// Zeroed memory, for a worker process only: without any, that process ends and its case fails.
void *worker_alloc(size_t bytes);

int64_t shape_count(const shape *of);
bool shape_equal(const shape *a, const shape *b);
bool is_float(tn_dtype dtype);
bool is_signed(tn_dtype dtype);

case_array array_create(tn_dtype dtype, shape of);
tn_status array_read(tn_tensor *tensor, case_array *out);
void array_free(case_array *a);
size_t array_bytes(const case_array *a);
double array_get(const case_array *a, int64_t position);
// A float is cut to what the type holds, and an integer wraps.
void array_set(case_array *a, int64_t position, double value);
void array_set_bits(case_array *a, int64_t position, uint64_t bits);

// As "float32[2, 3]".
void message_add_type(check_message *to, const case_array *a);
void message_add_element(check_message *to, const case_array *a, int64_t position);

#endif
