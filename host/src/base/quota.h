// The CPU quota of the process's cgroup.
#ifndef BASE_QUOTA_H
#define BASE_QUOTA_H

#include <stdint.h>

// The CPUs that the tightest quota allows, rounded up; 0 without one. `root` is the file system's,
// and is empty outside tests.
uint32_t cpu_quota(const char *root);

#endif
