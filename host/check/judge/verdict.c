// Writes the verdict of the case in progress.
#include "judge/judge.h"

#include <stdarg.h>
#include <stdio.h>

void set_stage(session *s, const char *stage) {
  (void)snprintf(s->verdict->stage, sizeof s->verdict->stage, "%s", stage);
}

static void conclude(session *s, tn_check_outcome outcome, const char *format, va_list arguments) {
  check_message addition;
  (void)vsnprintf(addition.chars, sizeof addition.chars, format, arguments);
  message_add(&s->verdict->message, "%s", addition.chars);
  s->verdict->outcome = outcome;
}

bool verdict_fail(session *s, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  conclude(s, TN_CHECK_FAILED, format, arguments);
  va_end(arguments);
  return false;
}

bool verdict_skip(session *s, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  conclude(s, TN_CHECK_SKIPPED, format, arguments);
  va_end(arguments);
  return false;
}

bool succeeds(session *s, tn_status status) {
  return status == TN_OK ||
         verdict_fail(s, "failed while %s: %s", s->verdict->stage, tn_last_error());
}
