// Turns a system call's failure into a status.
#include "base/system_error.h"

#include <errno.h>
#include <string.h>

tn_status error_from_errno(void) {
  const int number = errno;
  const tn_status status = number == ENOENT ? TN_NOT_FOUND : TN_IO_ERROR;
  char text[128];
  return fail(status, "%s", strerror_r(number, text, sizeof text));
}
