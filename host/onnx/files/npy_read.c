// Reads .npy files of every version, memory order and byte order.
#include "files/npy.h"
#include "files/types.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_HEADER_BYTES = 1 << 20, MAX_WORD = 32 };

typedef struct npy_header {
  tn_dtype dtype;
  bool is_big_endian;
  bool is_fortran;
  uint32_t rank;
  int64_t shape[TN_MAX_RANK];
  uint64_t end; // where the values start
} npy_header;

static tn_status bad_header(const char *expected) {
  return invalid("its .npy header is damaged: expected %s", expected);
}

// Skips white space, and then the token if it is next.
static bool accept(const char **text, const char *token) {
  *text += strspn(*text, " \t\r\n");
  const bool found = strncmp(*text, token, strlen(token)) == 0;
  *text += found ? strlen(token) : 0;
  return found;
}

static bool accept_string(const char **text, char out_word[MAX_WORD]) {
  accept(text, "u"); // as Python 2 wrote it
  if (!accept(text, "'") && !accept(text, "\"")) {
    return false;
  }
  const char *end = strchr(*text, (*text)[-1]);
  if (!end || end - *text >= MAX_WORD) {
    return false;
  }
  memcpy(out_word, *text, end - *text);
  out_word[end - *text] = '\0';
  *text = end + 1;
  return true;
}

static const char *kind_name(char kind) {
  static const char kinds[] = "USOcMm";
  static const char *const names[] = {"strings",         "strings", "Python objects",
                                      "complex numbers", "dates",   "durations"};
  const char *found = kind ? strchr(kinds, kind) : NULL;
  return found ? names[found - kinds] : "values";
}

static tn_status parse_type(const char **text, npy_header *header) {
  if (accept(text, "[")) {
    return fail(TN_UNSUPPORTED, "structured arrays are not supported");
  }
  char word[MAX_WORD];
  if (!accept_string(text, word)) {
    return bad_header("a type");
  }
  const char *code = word + strspn(word, "<>|=");
  header->is_big_endian = word[0] == '>';
  header->dtype = type_from_npy(strcmp(code, "?") == 0 ? "b1" : code);
  if (!header->dtype) {
    return fail(TN_UNSUPPORTED, "%s of NumPy's type '%s' are not supported", kind_name(code[0]),
                word);
  }
  return TN_OK;
}

static tn_status parse_order(const char **text, npy_header *header) {
  header->is_fortran = accept(text, "True");
  return header->is_fortran || accept(text, "False") ? TN_OK : bad_header("True or False");
}

static tn_status parse_shape(const char **text, npy_header *header) {
  if (!accept(text, "(")) {
    return bad_header("a shape");
  }
  for (header->rank = 0; !accept(text, ")"); header->rank++) {
    if (header->rank == TN_MAX_RANK) {
      return fail(TN_UNSUPPORTED, "it has more axes than the limit of %d", TN_MAX_RANK);
    }
    if (!isdigit((unsigned char)**text)) {
      return bad_header("a size");
    }
    char *end = NULL;
    errno = 0;
    header->shape[header->rank] = strtoll(*text, &end, 10);
    if (errno != 0) {
      return invalid("its size overflows");
    }
    *text = end;
    accept(text, "L"); // as Python 2 wrote it
    if (!accept(text, ",") && **text != ')') {
      return bad_header("a comma");
    }
  }
  return TN_OK;
}

static tn_status parse_dictionary(const char *text, npy_header *header) {
  static const struct {
    const char *key;
    tn_status (*parse)(const char **text, npy_header *header);
  } entries[] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};
  static const char *const keys = "the keys 'descr', 'fortran_order' and 'shape'";
  if (!accept(&text, "{")) {
    return bad_header("a dictionary");
  }
  unsigned seen = 0;
  while (!accept(&text, "}")) {
    char key[MAX_WORD];
    if (!accept_string(&text, key) || !accept(&text, ":")) {
      return bad_header(keys);
    }
    size_t i = 0;
    while (i < COUNT(entries) && strcmp(entries[i].key, key) != 0) {
      i++;
    }
    if (i == COUNT(entries)) {
      return bad_header(keys);
    }
    TN_TRY(entries[i].parse(&text, header));
    seen |= 1U << i;
    accept(&text, ",");
  }
  return seen == (1U << COUNT(entries)) - 1 ? TN_OK : bad_header(keys);
}

static tn_status read_header(struct arena *arena, byte_source *source, npy_header *header) {
  uint8_t version[2] = {0};
  const size_t version_at = strlen(NPY_MAGIC);
  TN_TRY(source_read(source, version_at, version, sizeof version));
  if (version[0] < 1 || version[0] > 3) {
    return fail(TN_UNSUPPORTED, ".npy version %d.%d is not supported", version[0], version[1]);
  }
  uint32_t length = 0;
  const size_t length_at = version_at + sizeof version;
  const size_t length_bytes = version[0] == 1 ? 2 : 4;
  TN_TRY(source_read(source, length_at, &length, length_bytes));
  if (length > MAX_HEADER_BYTES) {
    return fail(TN_UNSUPPORTED, "its .npy header is longer than the limit of 1 MiB");
  }
  char *text = ARENA_NEW(arena, char, length + 1);
  TN_TRY(arena_status(arena));
  TN_TRY(source_read(source, length_at + length_bytes, text, length));
  header->end = length_at + length_bytes + length;
  return parse_dictionary(text, header);
}

static void swap_bytes(uint8_t *data, size_t count, size_t size) {
  for (size_t i = 0; i < count; i++, data += size) {
    for (size_t low = 0, high = size - 1; low < high; low++, high--) {
      const uint8_t byte = data[low];
      data[low] = data[high];
      data[high] = byte;
    }
  }
}

static tn_status new_array(onnx_reader *reader, const npy_header *header, tn_tensor **out_tensor,
                           void **out_data) {
  TN_TRY(tn_tensor_create(reader->context, header->dtype, header->rank, header->shape, NULL,
                          out_tensor));
  return tn_tensor_map(*out_tensor, TN_ACCESS_WRITE, out_data);
}

static tn_status to_row_major(onnx_reader *reader, const npy_header *header, size_t bytes,
                              tn_tensor **tensor) {
  int64_t strides[TN_MAX_RANK] = {1};
  for (uint32_t i = 1; i < header->rank; i++) {
    strides[i] = strides[i - 1] * header->shape[i - 1];
  }
  tn_tensor *view = NULL;
  void *data = NULL;
  TN_TRY(tn_tensor_view(reader->context, *tensor, header->rank, header->shape, strides, 0, &view));
  TN_TRY(new_array(reader, header, tensor, &data));
  return tn_tensor_read(view, data, bytes);
}

tn_status npy_read(onnx_reader *reader, tn_tensor **out_tensor) {
  npy_header header = {0};
  size_t count = 0;
  byte_source *source = &reader->source;
  TN_TRY(read_header(&reader->arena, source, &header));
  TN_TRY(type_count_elements(header.dtype, header.rank, header.shape, &count));
  const size_t bytes = count * TN_DTYPE_SIZE(header.dtype);
  const uint64_t stored = source->size - header.end;
  if (stored != bytes) {
    return invalid("the file is %s: its shape needs %zu bytes of values, and it has %" PRIu64,
                   stored < bytes ? "cut short" : "longer than one array", bytes, stored);
  }
  void *data = NULL;
  TN_TRY(new_array(reader, &header, out_tensor, &data));
  TN_TRY(source_read(source, header.end, data, bytes));
  if (header.is_big_endian) {
    swap_bytes(data, count, TN_DTYPE_SIZE(header.dtype));
  }
  type_normalise(header.dtype, data, count);
  return header.is_fortran && count > 1 ? to_row_major(reader, &header, bytes, out_tensor) : TN_OK;
}
