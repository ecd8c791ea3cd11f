// Filters system calls, and reads /proc.
#include "host/sandbox.h"

#include <criterion/criterion.h>
#include <glob.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

static void filter(long number, int argument, unsigned bits, unsigned action) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)number, 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
               offsetof(struct seccomp_data, args) + 8 * (size_t)argument),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, bits),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, bits, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, action),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog program = {sizeof steps / sizeof *steps, steps};
  cr_assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

void fail_system_call_with(long number, int argument, unsigned bits, int error) {
  filter(number, argument, bits, SECCOMP_RET_ERRNO | (unsigned)error);
}

void trap_system_call(long number) {
  filter(number, 0, 0, SECCOMP_RET_TRAP);
}

void fail_system_call(long number, int error) {
  fail_system_call_with(number, 0, 0, error);
}

bool take_own_mounts(void) {
  return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

size_t count_threads(void) {
  glob_t threads = {0};
  cr_assert_eq(glob("/proc/self/task/*", 0, NULL, &threads), 0);
  const size_t count = threads.gl_pathc;
  globfree(&threads);
  return count;
}

size_t count_lines_with(const char *path, const char *text) {
  FILE *file = fopen(path, "r");
  cr_assert_not_null(file, "cannot read %s", path);
  size_t count = 0;
  for (char line[1024]; fgets(line, sizeof line, file);) {
    count += strstr(line, text) != NULL;
  }
  (void)fclose(file);
  return count;
}

size_t resident_mib(void) {
  char line[256] = "";
  FILE *file = fopen("/proc/self/statm", "r");
  cr_assert(file && fgets(line, sizeof line, file));
  (void)fclose(file);
  return strtoul(strchr(line, ' '), NULL, 10) * (size_t)sysconf(_SC_PAGESIZE) >> 20;
}
