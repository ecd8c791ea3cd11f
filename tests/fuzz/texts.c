// Fuzzes the parsers of short texts: an op's hint, a run path, a cgroup's files, and a list of
// a processor's features.
#include "fuzz.h"

#include "base/quota.h"
#include "cases/hint.h"
#include "cpuinfo.h"
#include "loader/run_path.h"

#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

static void check_term(const hint_term *term) {
  CHECK(isfinite(term->factor) && isfinite(term->offset));
  CHECK(memchr(term->name, 0, sizeof term->name));
}

static void read_hint(const char *text) {
  hint parsed;
  if (!hint_read(text, &parsed)) {
    return;
  }
  CHECK(parsed.rank <= TN_MAX_RANK && parsed.has_shape == (strchr(text, '[') != NULL));
  for (uint32_t axis = 0; axis < parsed.rank; axis++) {
    check_term(&parsed.sizes[axis]);
  }
  check_term(&parsed.low);
  check_term(&parsed.high);
}

static void read_run_path(const char *text) {
  struct arena arena = arena_make(&small_machine);
  const char *spelled = run_path_spell(&arena, text, (const char *[]){".", NULL}, true);
  CHECK(!*spelled || strstr(text, "ORIGIN"));
  const char *found = run_path_find(&arena, spelled, "log");
  CHECK(!found || strlen(found) >= strlen("/log"));
  (void)run_path_has(text, "./log");
  arena_free(&arena);
}

static void write_text(const char *path, const char *text) {
  FILE *file = fopen(path, "w");
  CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

// The lines are the quota, version 1's period, and then the groups.
static void read_quota(char *text) {
  static const char *const folders[] = {"proc",   "proc/self",     "sys",
                                        "sys/fs", "sys/fs/cgroup", "sys/fs/cgroup/cpu"};
  for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
    (void)mkdir(folders[i], 0700);
  }
  const char *limit = strsep(&text, "\n");
  const char *period = strsep(&text, "\n");
  write_text("sys/fs/cgroup/cpu.max", limit);
  write_text("sys/fs/cgroup/cpu/cpu.cfs_quota_us", limit);
  write_text("sys/fs/cgroup/cpu/cpu.cfs_period_us", period ? period : "");
  write_text("proc/self/cgroup", text ? text : "");
  CHECK(cpu_quota(".") == 0 || strpbrk(limit, "123456789"));
}

// A feature's name, a comma, and the list.
static void find_feature(char *text) {
  const char *name = strsep(&text, ",");
  if (text && cpuinfo_has_feature(text, name, strlen(name))) {
    CHECK(strstr(text, name) && !strpbrk(name, " \t"));
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *text = strndup((const char *)data, size);
  if (*text == 'h') {
    read_hint(text + 1);
  } else if (*text == 'r') {
    read_run_path(text + 1);
  } else if (*text == 'q') {
    read_quota(text + 1);
  } else if (*text == 'f') {
    find_feature(text + 1);
  }
  free(text);
  return 0;
}
