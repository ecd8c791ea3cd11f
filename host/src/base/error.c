// The calling thread's error message.
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local struct {
  bool unread;
  char message[ERROR_SIZE];
} last;

static void store(const char *message) {
  memcpy(last.message, message, strlen(message) + 1);
  last.unread = true;
}

// An argument may be the old message, so the new one is made apart.
#define FORMAT_INTO(buffer, format)                                                                \
  char buffer[ERROR_SIZE];                                                                         \
  va_list arguments;                                                                               \
  va_start(arguments, format);                                                                     \
  (void)vsnprintf(buffer, sizeof(buffer), format, arguments);                                      \
  va_end(arguments)

void error_set(const char *format, ...) {
  FORMAT_INTO(message, format);
  store(message);
}

void error_prefix(const char *format, ...) {
  FORMAT_INTO(prefix, format);
  error_set("%s: %s", prefix, last.message);
}

tn_status tn_set_error(tn_status status, const char *format, ...) {
  if (!format) {
    return fail(status, "%s", tn_status_name(status));
  }
  FORMAT_INTO(message, format);
  return fail(status, "%s", message);
}

void error_adopt(tn_status status) {
  if (!last.unread) {
    error_set("%s", tn_status_name(status));
  }
}

const char *tn_last_error(void) {
  last.unread = false;
  return last.message;
}

void error_save(struct saved_error *saved) {
  saved->unread = last.unread;
  memcpy(saved->message, last.message, strlen(last.message) + 1);
}

void error_restore(const struct saved_error *saved) {
  store(saved->message);
  last.unread = saved->unread;
}

const char *system_error(void) {
  return strerror(errno);
}
