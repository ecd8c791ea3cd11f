// The calling thread's error message.
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// `unread` tells a message that a failing callback has just set from an old one.
static _Thread_local struct saved_error last;

static void store(const char *message) {
  memcpy(last.message, message, strlen(message) + 1);
  last.unread = true;
}

tn_status tn_set_error(tn_status status, const char *format, ...) {
  if (!format) {
    store(tn_status_name(status));
    return status;
  }
  char message[ERROR_SIZE]; // made apart, since an argument may be the old message
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  store(message);
  return status;
}

void error_adopt(tn_status status) {
  if (!last.unread) {
    store(tn_status_name(status));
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
