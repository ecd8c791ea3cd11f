// Errors, logging, memory and flags, over the host's table.
#ifndef TENON_SDK_SERVICES_H
#define TENON_SDK_SERVICES_H

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <tenon/abi.h>

enum { TNI_MESSAGE_SIZE = 1024 };

__attribute__((format(printf, 2, 3))) static inline void tn_set_message(const tn_host *host,
                                                                        const char *format, ...) {
  char message[TNI_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  host->fail(host, TN_FAILED, message);
}

__attribute__((format(printf, 3, 4))) static inline void tn_log(const tn_host *host, uint32_t level,
                                                                const char *format, ...) {
  char message[TNI_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  host->log(host, level, message);
}

// Each gives the host a printf-style reason, and is the status to return. `args` is the argument
// of any callback: return tn_decline(call, "groups > 1");
#define tn_fail(args, status, ...) (tn_set_message((args)->host, __VA_ARGS__), (tn_status)(status))
#define tn_invalid(args, ...) tn_fail(args, TN_INVALID_ARGUMENT, __VA_ARGS__)
#define tn_decline(args, ...) tn_fail(args, TN_DECLINED, __VA_ARGS__)
#define tn_out_of_memory(args) tn_fail(args, TN_OUT_OF_MEMORY, "out of memory")

// Zeroed memory from the host's allocator, or null. Give it back with tn_free.
static inline void *tn_calloc(const tn_host *host, size_t count, size_t size) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes)) {
    return NULL;
  }
  void *memory = host->allocate(host, bytes);
  return memory ? memset(memory, 0, bytes) : NULL;
}

static inline void tn_free(const tn_host *host, void *memory) {
  host->free(host, memory);
}

// A kernel's `destroy`, for a state that is one allocation.
static inline void tn_free_state(const tn_call *call) {
  tn_free(call->host, call->state);
}

// Reads a boolean or an integer flag.
static inline tn_status tn_flag_int(const tn_host *host, const char *name, int64_t *out_value) {
  tn_attr value;
  memset(&value, 0, sizeof value);
  value.size = sizeof value;
  TN_TRY(host->get_flag(host, name, &value));
  *out_value = value.i;
  return TN_OK;
}

// For a long `run` to ask every millisecond or so. If so, return: the outputs are discarded.
static inline int tn_is_cancelled(const tn_call *call) {
  return TN_HAS_FIELD(tn_host, call->host, is_cancelled) && call->host->is_cancelled &&
         call->host->is_cancelled(call);
}

// As `report_memory` in tn_host. It does nothing in a host that lacks that.
static inline void tn_report_memory(const tn_host *host, const char *op, const char *what,
                                    int64_t count, int64_t bytes) {
  if (TN_HAS_FIELD(tn_host, host, report_memory) && host->report_memory) {
    host->report_memory(host, op, what, count, bytes);
  }
}

// Every host has these two tables.
static inline const tn_tensor_table *tn_tensors(const tn_host *host) {
  return (const tn_tensor_table *)host->get_table(host, TN_TENSOR_TABLE, 1);
}

static inline const tn_registry_table *tn_registry(const tn_host *host) {
  return (const tn_registry_table *)host->get_table(host, TN_REGISTRY_TABLE, 1);
}

#endif
