// What a kernel sees of a tensor, and the attributes that come with a call.
#ifndef TENON_ABI_VIEW_H
#define TENON_ABI_VIEW_H

#include <tenon/abi/base.h>

enum {
  TN_VIEW_DENSE = 1 << 0,    // row-major, with no gaps
  TN_VIEW_CONSTANT = 1 << 1, // set for `infer`, `prepare` and claims: every run has these values
  TN_VIEW_PACKED = 1 << 2    // set for a device's `copy` alone: `handle` is an imported image
};

// The host's, and read-only; only the values of an output or a TN_PORT_WRITE input may be written.
typedef struct tn_view {
  uint32_t size;
  uint32_t flags;
  tn_dtype dtype;
  uint32_t rank;
  const int64_t *shape;
  const int64_t *strides; // in elements; they may be zero or negative
  int64_t count;          // the product of the shape
  // The first element in host memory, aligned to the element's size. Null where the values are on
  // a device, or not known yet.
  void *data;
  void *handle;    // on a device: the allocation
  uint64_t offset; // on a device: bytes from the start of the allocation to the first element
  // Borrowed; null before a run, except for a constant. A plan's intermediate value that is
  // retained keeps its values, and with them the memory that it shares with that run's others.
  tn_tensor *tensor;
} tn_view;

enum {
  TN_ATTR_INT = 1,
  TN_ATTR_FLOAT = 2,
  TN_ATTR_STRING = 3,
  TN_ATTR_INTS = 4,
  TN_ATTR_FLOATS = 5,
  TN_ATTR_TENSOR = 6,
  TN_ATTR_STRINGS = 7 // since ABI 1.1: `s` has `count` of them in a row, each ended by a NUL
};

// A named value. `type` says which field holds it. The host copies what it keeps.
typedef struct tn_attr {
  uint32_t size;
  uint32_t type;
  const char *name;
  int64_t i;
  double f;
  const char *s;
  const int64_t *ints;
  const double *floats;
  int64_t count;         // of a list
  const tn_view *tensor; // dense, in host memory; `dtype`, `rank`, `shape` and `data` are read
} tn_attr;

// Initialisers, for C:
//   const tn_attr attrs[] = {TN_INT_ATTR("axis", 1), TN_INTS_ATTR("perm", 1, 0)};
// clang-format off
#define TN_INT_ATTR(key, value) {.size = sizeof(tn_attr), .type = TN_ATTR_INT, .name = (key), .i = (value)}
#define TN_FLOAT_ATTR(key, value) \
  {.size = sizeof(tn_attr), .type = TN_ATTR_FLOAT, .name = (key), .f = (value)}
#define TN_STRING_ATTR(key, value) \
  {.size = sizeof(tn_attr), .type = TN_ATTR_STRING, .name = (key), .s = (value)}
#define TN_INTS_ATTR(key, ...) \
  {.size = sizeof(tn_attr), .type = TN_ATTR_INTS, .name = (key), \
   .ints = (const int64_t[]){__VA_ARGS__}, \
   .count = sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)}
// TN_STRINGS_ATTR("activations", 2, "Relu\0Tanh")
#define TN_STRINGS_ATTR(key, number, strings) \
  {.size = sizeof(tn_attr), .type = TN_ATTR_STRINGS, .name = (key), .s = (strings), .count = (number)}
// clang-format on

#endif
