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
// Ownership: a static string. Threads: any.
TN_API const char *tn_version(void);

// The TN_ABI_MINOR that the library was built with. A program that sets a newer field asks this,
// since an older library would ignore that field.
// Ownership: keeps nothing. Threads: any.
TN_API uint32_t tn_abi_minor(void);

// Why the calling thread's last failing call failed. The wording may change between releases.
// Names from plugins and models are in it as they came, so escape it before a terminal shows it.
// Ownership: the library's; valid until the thread's next call into Tenon.
// Threads: any; each has its own.
TN_API const char *tn_last_error(void);

// Sets that message and returns `status`, for libraries that are built on this one.
// Ownership: copies the text. Threads: any; each has its own.
TN_API tn_status tn_set_error(tn_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// The name of a status, or "unknown" for one that this version has no name for.
// Ownership: a static string. Threads: any.
TN_API const char *tn_status_name(tn_status status);

// The name of a type, or "unknown".
// Ownership: a static string. Threads: any.
TN_API const char *tn_dtype_name(tn_dtype dtype);

// The type of that name, or 0.
// Ownership: keeps nothing. Threads: any.
TN_API tn_dtype tn_dtype_from_name(const char *name);

// The answer to a query: an immutable list of structs, which owns all that they point to and may
// outlive the runtime.
typedef struct tn_list tn_list;

// The number of items; 0 for null.
// Ownership: keeps nothing. Threads: any.
TN_API size_t tn_list_count(const tn_list *list);

// An item, of the type that the query names; null past the end.
// Ownership: the list's, and valid as long as that. Threads: any.
TN_API const void *tn_list_at(const tn_list *list, size_t index);

// Frees a list and its items.
// Ownership: ends the caller's. Threads: any, once no other reads it.
TN_API void tn_list_release(tn_list *list);

#endif
