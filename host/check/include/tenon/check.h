// The conformance kit: tests a backend, or what a plugin provides, against the reference.
#ifndef TENON_CHECK_H
#define TENON_CHECK_H

#include <stdbool.h>
#include <tenon/common.h>

enum { TN_CHECK_NAME_SIZE = 256 };

typedef enum tn_check_outcome {
  TN_CHECK_PASSED,
  TN_CHECK_FAILED,
  TN_CHECK_SKIPPED,
  TN_CHECK_OUTCOMES
} tn_check_outcome;

typedef enum tn_check_kind {
  TN_CHECK_KERNEL,        // generated calls of one kernel
  TN_CHECK_NODE,          // the same calls, offered to a claim hook as graphs of one node
  TN_CHECK_GRAPH,         // generated graphs of one pattern, offered to a claim hook
  TN_CHECK_DECOMPOSITION, // generated calls of an op, which the backend runs as its pieces
  TN_CHECK_FOLDER,        // one case in ONNX's test layout
  TN_CHECK_DEVICE,        // one part of a device's contract
  // These two compute nothing, so they can fail a run but never count as passed.
  TN_CHECK_LIFECYCLE, // starting and stopping a backend
  TN_CHECK_FILE       // a plugin's file, as something to ship
} tn_check_kind;

// The cases that have one subject.
typedef struct tn_check_group {
  tn_check_kind kind;
  char name[TN_CHECK_NAME_SIZE]; // such as "onednn/Conv"
  char tolerance[64];            // the standard one's class, or what the backend declared
  char types[128];               // in which a case passed
  char
      outdated[TN_CHECK_NAME_SIZE]; // which calls pass its kernel by for its revision, and the cure
  uint32_t counts[TN_CHECK_OUTCOMES];
} tn_check_group;

typedef struct tn_check_result {
  size_t group;
  tn_check_outcome outcome;
  char *name;        // such as "onednn/Conv/7": as `only`, it repeats this case
  char *description; // the call or the graph
  char *message;     // why it failed or was skipped
  double seconds;
} tn_check_result;

typedef struct tn_check_options {
  // With plugins, only their own kernels, hooks and devices are tested, and with a backend only
  // that backend's. With neither, it is the default backend. The lists are optional, and end with
  // null.
  const char *backend;
  const char *const *plugins;
  const char *const *isolated; // further plugins, each of which runs in a worker of its own
  const char *const *settings; // flags, as "name=value"
  const char *onnx_folder;     // run these cases, and no others
  const char *only;            // run the cases whose names have these parts, such as "Conv"
  const char *glibc;           // fail a plugin that needs a newer version than this
  uint64_t seed;
  uint32_t cases;   // for each kernel; 0 for the default
  uint32_t threads; // 0 alternates between one and the default
  double timeout;   // seconds for one case; 0 for the default
  bool fails_fast;  // the run ends at its first failure
  // Optional: hears of each case when it ends. The result is null for one that did not apply.
  void (*progress)(const tn_check_result *result, size_t done, size_t total, void *data);
  void *progress_data;
  // Optional: hears all that the runtime under test logs.
  void (*log)(void *data, uint32_t level, const char *message);
} tn_check_options;

typedef struct tn_check_report {
  tn_check_group *groups;
  tn_check_result *results; // group by group
  size_t group_count;
  size_t result_count;
  size_t counts[TN_CHECK_OUTCOMES];
  char *problem; // why the run fails as a whole; null if it succeeds
} tn_check_report;

// Plugins are loaded only in worker processes. It fails only if the run cannot begin: cases that
// fail are in the report.
tn_status tn_check_run(const tn_check_options *options, tn_check_report **out_report);
void tn_check_report_release(tn_check_report *report);

#endif
