// What one side of a benchmark runs: a model, a case, or a call of an op.
#ifndef CLI_BENCH_WORKLOAD_H
#define CLI_BENCH_WORKLOAD_H

#include "model.h"
#include "op_call.h"

typedef enum workload_kind { WORKLOAD_MODEL, WORKLOAD_CASE, WORKLOAD_OP } workload_kind;

// It has either a call or a model.
typedef struct bench_workload {
  const cli_session *session;
  workload_kind kind;
  op_call call;
  cli_model model;
  tn_tensor **outputs; // of the last run
  uint32_t output_count;
} bench_workload;

// `path` is a model's file or a case's folder. Close it in either case.
tn_status workload_open(const cli_session *session, workload_kind kind, const char *path,
                        bench_workload *work);
void workload_close(bench_workload *work);

// Runs it into new outputs, which belong to the open scope, and waits until they are there.
tn_status workload_time(bench_workload *work, double *out_ms);

#endif
