// What one side of a benchmark runs: a model, a case, or a call of an op.
#include "bench/workload.h"

#include "clock.h"
#include "generated.h"

#include <fail.h>
#include <limits.h>
#include <unistd.h>

static bool find_case_input(const char *folder, uint32_t index, char path[PATH_MAX]) {
  static const char *const endings[] = {"pb", "npy"};
  for (size_t i = 0; i < COUNT(endings); i++) {
    const int length =
        snprintf(path, PATH_MAX, "%s/test_data_set_0/input_%u.%s", folder, index, endings[i]);
    if (length < PATH_MAX && access(path, F_OK) == 0) {
      return true;
    }
  }
  return false;
}

static tn_status open_case(const cli_session *session, const char *folder, cli_model *model) {
  char path[PATH_MAX + sizeof "/model.onnx"];
  snprintf(path, sizeof path, "%s/model.onnx", folder);
  TN_TRY(model_open(model, session, path, 0));
  for (uint32_t i = 0; i < model->input_count; i++) {
    if (find_case_input(folder, i, path)) {
      TN_TRY(session_read_tensor(session, path, &model->inputs[i]));
    } else if (!tn_graph_input(model->graph, i)->preset) {
      return fail(TN_NOT_FOUND, "it has no test_data_set_0/input_%u.pb", i);
    }
  }
  return TN_OK;
}

tn_status workload_open(const cli_session *session, workload_kind kind, const char *path,
                        bench_workload *work) {
  *work = (bench_workload){.session = session, .kind = kind};
  generated_restart(); // both sides get the same values
  if (kind == WORKLOAD_OP) {
    TN_TRY(op_call_open(session, &work->call));
    work->outputs = work->call.outputs;
    work->output_count = work->call.output_count;
    return TN_OK;
  }
  if (kind == WORKLOAD_CASE) {
    TN_TRY(open_case(session, path, &work->model));
  } else {
    TN_TRY(model_open(&work->model, session, path, 0));
    TN_TRY(model_bind_inputs(&work->model));
    TN_TRY(model_make_up_inputs(&work->model));
  }
  work->outputs = work->model.outputs;
  work->output_count = work->model.output_count;
  return TN_OK;
}

void workload_close(bench_workload *work) {
  op_call_close(&work->call);
  model_close(&work->model);
}

tn_status workload_time(bench_workload *work, double *out_ms) {
  if (work->kind != WORKLOAD_OP) {
    return model_time(&work->model, out_ms);
  }
  const double start = now_ms();
  TN_TRY(op_call_run(&work->call));
  *out_ms = now_ms() - start;
  return TN_OK;
}
