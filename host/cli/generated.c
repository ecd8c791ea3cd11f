// Tensors that an argument describes instead of naming a file.
#include "generated.h"

#include <ctype.h>
#include <errno.h>
#include <fail.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/sdk/half.h>
#include <tenon/sdk/narrow.h>
#include <unistd.h>

enum { MAX_TYPE_NAME = 32, LARGEST_DRAWN_INTEGER = 4 };

static uint64_t random_state;

void generated_restart(void) {
  random_state = 0;
}

// Knuth's 64-bit linear congruential generator, whose high bits are the good ones.
static uint32_t next_random(void) {
  random_state = random_state * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(random_state >> 32);
}

static tn_dtype type_of(const char *argument) {
  const int length = (int)strcspn(argument, ":");
  char name[MAX_TYPE_NAME];
  snprintf(name, sizeof name, "%.*s", length, argument);
  return argument[length] ? tn_dtype_from_name(name) : 0;
}

bool is_generated(const char *argument) {
  return type_of(argument) && access(argument, F_OK) != 0;
}

static bool is_whole(tn_dtype dtype) {
  return dtype == TN_BOOL || TN_DTYPE_CODE(dtype) == TN_CODE_INT ||
         TN_DTYPE_CODE(dtype) == TN_CODE_UINT;
}

static uint64_t bits_of_real(tn_dtype dtype, double real) {
  uint64_t bits = 0;
  switch (dtype) {
  case TN_FLOAT64:
    memcpy(&bits, &real, sizeof real);
    return bits;
  case TN_FLOAT32:
    memcpy(&bits, &(float){(float)real}, sizeof(float));
    return bits;
  case TN_FLOAT16:
    return tn_float16_from_double(real);
  case TN_BFLOAT16:
    return tn_bfloat16_from_double(real);
  default:
    return tn_float8_from_double(dtype, real);
  }
}

// Integers are small enough for indices, and are no zero divisors.
static uint64_t draw(tn_dtype dtype) {
  const uint32_t random = next_random();
  if (dtype == TN_BOOL) {
    return random >> 31;
  }
  if (dtype == TN_FLOAT8_E8M0FNU) {
    return 126 + (random >> 31); // it has only powers of two: a half, or one
  }
  return is_whole(dtype) ? 1 + (random >> 16) % LARGEST_DRAWN_INTEGER
                         : bits_of_real(dtype, random * 0x1p-31 - 1);
}

static bool parse_whole(tn_dtype dtype, const char *text, char **out_end, uint64_t *out_bits) {
  const uint32_t width = dtype == TN_BOOL ? 1 : TN_DTYPE_BITS(dtype);
  const bool is_signed = TN_DTYPE_CODE(dtype) == TN_CODE_INT;
  errno = 0;
  *out_bits = is_signed ? (uint64_t)strtoll(text, out_end, 10) : strtoull(text, out_end, 10);
  const uint64_t from_lowest = *out_bits + ((uint64_t)is_signed << (width - 1));
  return errno == 0 && (is_signed || *text != '-') && from_lowest >> (width - 1) <= 1;
}

// Moves past one value of a list and its comma.
static bool parse_value(tn_dtype dtype, const char **text, uint64_t *out_bits) {
  char *end = NULL;
  if (!is_whole(dtype)) {
    *out_bits = bits_of_real(dtype, strtod(*text, &end));
  } else if (!parse_whole(dtype, *text, &end, out_bits)) {
    return false;
  }
  const bool is_value = end != *text && (*end == ',' || !*end);
  *text = end + (*end == ',');
  return is_value;
}

static void store(tn_dtype dtype, uint8_t *data, int64_t index, uint64_t bits) {
  if (tn_is_4_bit(dtype)) {
    data[index / 2] |= (uint8_t)((bits & 15) << (index % 2 * 4));
  } else {
    memcpy(data + (size_t)index * TN_DTYPE_SIZE(dtype), &bits, TN_DTYPE_SIZE(dtype));
  }
}

// `list` is null for drawn values.
static tn_status fill(tn_tensor *tensor, const char *list) {
  const tn_view *view = tn_tensor_describe(tensor);
  void *data = NULL;
  TN_TRY(tn_tensor_map(tensor, TN_ACCESS_WRITE, &data));
  const char *next = list;
  bool has_used_all = !list;
  for (int64_t i = 0; i < view->count * TN_DTYPE_LANES(view->dtype); i++) {
    uint64_t bits = list ? 0 : draw(view->dtype);
    if (list && !parse_value(view->dtype, &next, &bits)) {
      return invalid("'%s' is no list of %s values", list, tn_dtype_name(view->dtype));
    }
    if (list && !*next) {
      has_used_all = true;
      next = list;
    }
    store(view->dtype, data, i, bits);
  }
  return has_used_all ? TN_OK : invalid("'%s' has more values than its shape holds", list);
}

// Returns where the shape ends, or null.
static const char *parse_shape(const char *text, int64_t *shape, uint32_t *out_rank) {
  for (*out_rank = 0; *text && *text != '='; ++*out_rank) {
    if (*out_rank > 0 && *text++ != 'x') {
      return NULL;
    }
    if (*out_rank == TN_MAX_RANK || !isdigit((unsigned char)*text)) {
      return NULL;
    }
    char *end = NULL;
    shape[*out_rank] = strtoll(text, &end, 10);
    text = end;
  }
  return text;
}

tn_status generate_tensor(tn_context *context, const char *argument, tn_tensor **out_tensor) {
  int64_t shape[TN_MAX_RANK];
  uint32_t rank = 0;
  const char *rest = parse_shape(strchr(argument, ':') + 1, shape, &rank);
  if (!rest) {
    return invalid("'%s' is no shape such as float32:64x128, with at most %d axes", argument,
                   TN_MAX_RANK);
  }
  TN_TRY(prefix_failure(tn_tensor_create(context, type_of(argument), rank, shape, NULL, out_tensor),
                        "%s", argument));
  return fill(*out_tensor, *rest ? rest + 1 : NULL);
}
