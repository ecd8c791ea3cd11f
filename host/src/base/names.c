// The library's version, and the names of statuses and types.
#include <string.h>
#include <tenon/common.h>

const char *tn_version(void) {
  return TENON_VERSION;
}

uint32_t tn_abi_minor(void) {
  return TN_ABI_MINOR;
}

struct name {
  uint32_t value;
  const char *text;
};

#define NAME(constant, value, text) {constant, text},
static const struct name statuses[] = {TN_STATUS_LIST(NAME){0, NULL}};
static const struct name dtypes[] = {TN_DTYPE_LIST(NAME) TN_NARROW_DTYPE_LIST(NAME){0, NULL}};

static const char *name_of(const struct name *names, uint32_t value) {
  while (names->text && names->value != value) {
    names++;
  }
  return names->text ? names->text : "unknown";
}

const char *tn_status_name(tn_status status) {
  return name_of(statuses, (uint32_t)status);
}

const char *tn_dtype_name(tn_dtype dtype) {
  return name_of(dtypes, dtype);
}

tn_dtype tn_dtype_from_name(const char *name) {
  const struct name *dtype = dtypes;
  while (dtype->text && (!name || strcmp(dtype->text, name) != 0)) {
    dtype++;
  }
  return dtype->value;
}
