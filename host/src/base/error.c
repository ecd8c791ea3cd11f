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

static bool is_status(tn_status status) {
#define IS(constant, value, name) || status == (constant)
  return false TN_STATUS_LIST(IS);
#undef IS
}

tn_status error_adopt(tn_status status) {
  if (!is_status(status)) {
    return fail(TN_FAILED, "it returned %d, which is no status%s%s", status,
                last.unread ? ": " : "", last.unread ? last.message : "");
  }
  if (last.unread) {
    return status;
  }
  if (status == TN_DECLINED) {
    return fail(status, "it gave no reason");
  }
  return fail(status, "it returned the status '%s' without a message; the host's `fail` gives one",
              tn_status_name(status));
}

void error_deliver(void) {
  last.unread = false;
}

bool error_is_unread(void) {
  return last.unread;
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
