// Writes a report file wholly or not at all.
#ifndef BASE_REPORT_H
#define BASE_REPORT_H

#include "base/error.h"

#include <stdio.h>

tn_status report_write(const char *path, void (*write)(FILE *file, const void *data),
                       const void *data);

// Writes text for the inside of a quoted string of JSON or Graphviz. Control characters and broken
// UTF-8 become '?'.
void report_text(FILE *file, const char *text);

#endif
