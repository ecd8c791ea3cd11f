// Errors, names, and the lists that queries return.
#ifndef TENON_COMMON_H
#define TENON_COMMON_H

#include <tenon/abi.h>

#ifdef __cplusplus
#define TN_API extern "C" __attribute__((visibility("default")))
#else
#define TN_API __attribute__((visibility("default")))
#endif

typedef struct tn_runtime tn_runtime;

// The library's version, such as "1.0.0".
TN_API const char *tn_version(void);

// Why the calling thread's last failing call failed. Valid until its next call into Tenon.
TN_API const char *tn_last_error(void);

// Sets that message and returns `status`, for libraries that are built on this one.
TN_API tn_status tn_set_error(tn_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// Static strings; "unknown" for a value that this version has no name for.
TN_API const char *tn_status_name(tn_status status);
TN_API const char *tn_dtype_name(tn_dtype dtype);

// The type of that name, or 0.
TN_API tn_dtype tn_dtype_from_name(const char *name);

// The answer to a query: an immutable list of structs, which owns all that they point to and may
// outlive the runtime.
typedef struct tn_list tn_list;

TN_API size_t tn_list_count(const tn_list *list);
// An item, of the type that the query names; null past the end.
TN_API const void *tn_list_at(const tn_list *list, size_t index);
TN_API void tn_list_release(tn_list *list);

#endif
