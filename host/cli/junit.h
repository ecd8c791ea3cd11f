// The results of `check` as JUnit's XML, which CI services display.
#ifndef CLI_JUNIT_H
#define CLI_JUNIT_H

#include "report.h"

tn_status write_junit(const json_t *report, const char *path);

#endif
