// Reads the CPU quota of the process's cgroup, in version 1 or 2.
#include "base/quota.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool read_text(const char *folder, const char *name, char *text, size_t size) {
  char path[PATH_MAX];
  const int length = snprintf(path, sizeof path, "%s/%s", folder, name);
  const int file = length < (int)sizeof path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  if (file < 0) {
    return false;
  }
  const ssize_t got = read(file, text, size - 1);
  (void)close(file);
  text[got > 0 ? got : 0] = '\0';
  return got > 0;
}

static uint32_t quota_in(const char *folder) {
  char text[64];
  char *rest = NULL;
  long long quota = 0;
  long long period = 0;
  if (read_text(folder, "cpu.max", text, sizeof text)) {
    quota = strtoll(text, &rest, 10);
    period = strtoll(rest, NULL, 10);
  } else if (read_text(folder, "cpu.cfs_quota_us", text, sizeof text)) {
    quota = strtoll(text, NULL, 10);
    period =
        read_text(folder, "cpu.cfs_period_us", text, sizeof text) ? strtoll(text, NULL, 10) : 0;
  }
  if (quota <= 0 || period <= 0) {
    return 0;
  }
  const long long cpus = (quota - 1) / period + 1;
  return cpus < UINT32_MAX ? (uint32_t)cpus : UINT32_MAX;
}

static uint32_t tighter(uint32_t a, uint32_t b) {
  return a == 0 || (b != 0 && b < a) ? b : a;
}

// Any group above ours may hold the limit, and in a container only the top one is mounted.
static uint32_t quota_along(const char *root, const char *mount, const char *group) {
  char folder[PATH_MAX];
  const int top = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s", root, mount);
  if (top >= (int)sizeof folder) {
    return 0;
  }
  (void)snprintf(folder + top, sizeof folder - (size_t)top, "%s", group);
  uint32_t quota = quota_in(folder);
  for (char *cut = NULL; (cut = strrchr(folder + top, '/'));) {
    *cut = '\0';
    quota = tighter(quota, quota_in(folder));
  }
  return quota;
}

uint32_t cpu_quota(const char *root) {
  char groups[4096];
  if (!read_text(root, "proc/self/cgroup", groups, sizeof groups)) {
    return 0;
  }
  uint32_t quota = 0;
  char *rest = NULL;
  // A line is "id:controllers:path", with no controllers in version 2.
  for (char *line = strtok_r(groups, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
    const char *controllers = strchr(line, ':');
    const char *group = controllers ? strchr(controllers + 1, ':') : NULL;
    if (group == NULL) {
      continue;
    }
    if (group == controllers + 1) {
      quota = tighter(quota, quota_along(root, "", group + 1));
    } else if (strstr(line, "cpu:") || strstr(line, "cpu,")) {
      quota = tighter(quota, quota_along(root, "/cpu", group + 1));
    }
  }
  return quota;
}
