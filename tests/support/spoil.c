// Tries a call with each of its marked arguments wrong in turn.
#include "support/spoil.h"

#define OLD_MESSAGE "an earlier failure"

static int asked, spoiled;

static void begin_try(void) {
  asked = 0;
  (void)tn_set_error(TN_FAILED, OLD_MESSAGE);
  (void)tn_last_error();
}

void begin_spoiling(void) {
  spoiled = 0;
  begin_try();
}

int is_spoiled(void) {
  return asked++ == spoiled;
}

int is_still_spoiling(tn_status status, const char *file, int line) {
  if (spoiled >= asked) {
    check_status(status, TN_OK, "", file, line);
    cr_assert_gt(spoiled, 0, "%s:%d: no argument is marked", file, line);
    return 0;
  }
  cr_assert_eq(status, TN_INVALID_ARGUMENT, "%s:%d: try %d gave '%s': %s", file, line, spoiled,
               tn_status_name(status), tn_last_error());
  cr_assert_null(strstr(tn_last_error(), OLD_MESSAGE), "%s:%d: try %d set no message", file, line,
                 spoiled);
  spoiled++;
  begin_try();
  return 1;
}
