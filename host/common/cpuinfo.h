// Reads the processor's features as the kernel lists them, without those that it has not enabled.
#ifndef COMMON_CPUINFO_H
#define COMMON_CPUINFO_H

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { CPUINFO_LINE_SIZE = 8192 };

// The names stand between blanks, after the line's title. It is empty if it cannot be read.
static inline void cpuinfo_read_features(char line[static CPUINFO_LINE_SIZE]) {
  FILE *file = fopen("/proc/cpuinfo", "re");
  bool found = false;
  while (file && !found && fgets(line, CPUINFO_LINE_SIZE, file)) {
    found = strncmp(line, "flags", strlen("flags")) == 0 ||
            strncmp(line, "Features", strlen("Features")) == 0;
  }
  if (file) {
    (void)fclose(file);
  }
  line[found ? strcspn(line, "\n") : 0] = '\0';
}

// Whether a list of that form has the first `length` bytes of `name` as a whole word.
static inline bool cpuinfo_has_feature(const char *list, const char *name, size_t length) {
  for (const char *at = list; *at; at += strspn(at, " \t")) {
    const size_t span = strcspn(at, " \t");
    if (span == length && strncmp(at, name, length) == 0) {
      return true;
    }
    at += span;
  }
  return false;
}

#endif
