// Short ways to run `tenon check` and judge its report.
#ifndef TESTS_CHECK_CHECKING_H
#define TESTS_CHECK_CHECKING_H

#include "cli/command.h"

#define PLUGIN(name) "check --plugin '" FIXTURE("check_" name) "'"

#define assert_says(text)                                                                          \
  cr_assert(strstr(out, text) || strstr(err, text), "no '%s' in: %.4000s%s", text, out, err)

// A count of the JSON report that the last command printed, whatever its status.
static inline long count_of(const char *outcome) {
  json_t *report = json_loads(out, 0, NULL);
  const long count = (long)number_of(report, outcome);
  json_decref(report);
  return count;
}

#endif
