// The judges: each runs one case in a worker process, and gives a verdict.
#ifndef CHECK_JUDGE_H
#define CHECK_JUDGE_H

#include "cases/recipes.h"
#include "judge/memory.h"
#include <limits.h>
#include <string.h>
#include <tenon/check.h>

enum { NAME_SIZE = 128, MAX_TYPES = 16 };

// What a group's cases need. It has no pointers, so that it can pass between processes.
typedef struct group {
  tn_check_group summary;
  uint32_t count;
  char backend[NAME_SIZE];
  char plugin[NAME_SIZE];
  char subject[NAME_SIZE]; // the op, the pattern, or the part of a contract
  char kernel[NAME_SIZE];
  char path[PATH_MAX];               // of a case's folder, or of a plugin
  char obstacle[TN_CHECK_NAME_SIZE]; // why its cases must be skipped

  case_mix mix;
  // For an op without a recipe, and what gives its expected results.
  bool is_from_schema;
  bool pieces_may_judge;
  char peer[NAME_SIZE]; // a backend in host memory with a kernel for it; may be empty

  bool must_be_tested; // the run fails unless some case passes on this backend, or any, for the op
  tn_dtype types[MAX_TYPES];
  uint32_t kernel_flags;
  bool updates;   // its op's first output may be the first input, updated in place
  bool as_pieces; // the decomposition runs even where there is a kernel
  bool on_device;
  bool shipped;     // its case came with the plugin
  double tolerance; // that the backend declares
} group;

typedef struct verdict {
  tn_check_outcome outcome;
  bool is_moot; // the case says nothing of the subject, and is left out of the report
  tn_dtype dtype;
  check_message description;
  check_message message;
  check_message tested; // besides its group's subject: see tested.h
  char stage[96];       // what is going on, for the report of a crash or a hang
} verdict;

// What a worker process keeps from one case to the next. The caller's own process never opens one,
// so a plugin that crashes takes only a worker with it.
typedef struct session {
  const tn_check_options *options;
  bool warns; // through the host's own logger
  watched_memory memory;
  tn_runtime *runtime;      // under test
  tn_runtime *oracle;       // has the reference plugin alone, so nothing under test can override it
  char equipped[NAME_SIZE]; // the backend that last got the kit's own kernels
  const group *exhausted_group; // the last one that ran with failing allocations
  const group *idle_group;      // the last one, and how many of its cases in a row were not served
  uint32_t idle_cases;
  verdict *verdict; // of the case in progress, in memory that the parent sees
} session;

tn_status session_open(session *s);
tn_status session_open_oracle(session *s);
void session_close(session *s);

void set_stage(session *s, const char *stage);

// These add to the verdict's message, and return false for the caller to pass on.
bool verdict_fail(session *s, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool verdict_skip(session *s, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Fails the case with the last error, unless the status is TN_OK.
bool succeeds(session *s, tn_status status);

// Repeats `step` for as long as that makes the memory in use grow, and fails if it never stops.
bool does_not_leak(session *s, bool (*step)(session *s, const void *data), const void *data,
                   const char *what);

// Whether a plan gives any node, or any piece of one, to the group's subject. If not, the case is
// skipped. `pieces` may be null.
bool plan_uses_subject(session *s, const group *g, const tn_list *plan, const tn_list *pieces);

// A part of a device's contract.
typedef struct device_part {
  const char *name; // null ends the list
  uint32_t cases;
  bool (*judge)(session *s, const group *g, uint32_t index);
} device_part;

extern const device_part device_parts[];
// The parts of a file's contract, ended by null.
extern const char *const file_parts[];

// Such as "onednn/Conv/7".
check_message name_of_case(const group *g, uint32_t index);
// Opens the session if need be, and leaves the outcome in its verdict.
void try_case(session *s, const group *g, uint32_t index);

// Each returns whether the case passed.
bool judge_generated(session *s, const group *g, uint32_t index);
bool judge_folder(session *s, const group *g, uint32_t index);
bool judge_device(session *s, const group *g, uint32_t index);
bool judge_offsets(session *s, const group *g, uint32_t index);
bool judge_copies(session *s, const group *g, uint32_t index);
bool judge_sharing(session *s, const group *g, uint32_t index);
bool judge_signals(session *s, const group *g, uint32_t index);
bool judge_lifecycle(session *s, const group *g, uint32_t index);
bool judge_file(session *s, const group *g, uint32_t index);

// Whether "name" or "name:N" names the backend.
static inline bool names(const char *chosen, const char *backend) {
  const size_t length = strcspn(chosen, ":");
  return strlen(backend) == length && strncmp(chosen, backend, length) == 0;
}

#endif
