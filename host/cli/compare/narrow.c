// The child that takes a failing case down to the fewest nodes that still fail.
//
// It drops ever smaller runs of nodes, as delta debugging does, until no single one can go. What a
// dropped node gave becomes an input, with the reference's value. The kit itself judges each try,
// so the case that is left fails under `tenon check`.
#include "compare/narrow.h"

#include "compare/allowance.h"
#include "model.h"
#include "progress.h"
#include "report.h"

#include <capture/strides.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/check.h>
#include <trees.h>

typedef struct narrowing {
  const narrowing_request *request;
  const cli_session *session;
  oracle oracle;
  struct source_graph source;
  tn_check_options check;
  size_t node_count;
  bool *keeps;
  unsigned tries;
} narrowing;

static size_t count_kept(const narrowing *n) {
  size_t count = 0;
  for (size_t i = 0; i < n->node_count; i++) {
    count += n->keeps[i];
  }
  return count;
}

static bool kit_fails(narrowing *n, const char *folder) {
  progress_show("narrowing the case: try %u, with %zu of %zu nodes left", ++n->tries, count_kept(n),
                n->node_count);
  tn_check_report *report = NULL;
  n->check.onnx_folder = folder;
  const bool fails =
      tn_check_run(&n->check, &report) == TN_OK && report->counts[TN_CHECK_FAILED] != 0;
  tn_check_report_release(report);
  return fails;
}

// Given plugins, the kit tests only those; and the fault may be another's.
static bool kit_fails_some_way(narrowing *n, const char *folder) {
  const json_t *culprit = n->request->culprit;
  const bool is_fallback = json_is_true(json_object_get(culprit, "fallback"));
  n->check.plugins = args_all(n->session->args, &plugin_option);
  n->check.isolated = args_all(n->session->args, &isolate_option);
  n->check.backend = is_fallback ? text_at(culprit, "backend") : n->request->backend;
  if (kit_fails(n, folder)) {
    return true;
  }
  if (!n->check.plugins[0] && !n->check.isolated[0]) {
    return false;
  }
  n->check.plugins = n->check.isolated = NULL;
  n->check.backend = text_at(culprit, "backend");
  return kit_fails(n, folder);
}

// A kept node's value is an output if it was one, or if a dropped node read it. So a hook sees the
// same border as before.
static size_t mark_outputs(const narrowing *n, const bool *keeps, bool *is_output) {
  const struct source_graph *source = &n->source;
  bool *is_wanted = allocate(source->value_count, sizeof *is_wanted);
  for (uint32_t i = 0; i < tn_graph_output_count(source->graph); i++) {
    is_wanted[tn_graph_output_value(source->graph, i)] = true;
  }
  size_t count = 0;
  for (size_t i = n->node_count; i-- > 0;) {
    const tn_graph_node *node = source_node(source, i);
    for (uint32_t k = 0; k < node->input_count; k++) {
      if (!keeps[i] && node->inputs[k] >= 0) {
        is_wanted[node->inputs[k]] = true;
      }
    }
    for (tn_value_id value = node->first_output;
         value < node->first_output + (int32_t)node->output_count; value++) {
      is_output[value] = keeps[i] && is_wanted[value];
      count += is_output[value];
    }
  }
  free(is_wanted);
  return count;
}

static tn_status write_cut(const narrowing *n, const bool *keeps, const bool *is_output,
                           struct excerpt *cut) {
  struct source_graph foreign = n->source;
  foreign.runtime = NULL; // its values are of two runtimes, so all are copied
  tn_tensor **expected = ARENA_NEW(&cut->arena, tn_tensor *, foreign.value_count);
  TN_TRY(arena_status(&cut->arena));
  for (size_t value = 0, count = 0; value < foreign.value_count; value++) {
    if (is_output[value]) {
      expected[count++] = foreign.values[value];
    }
  }
  TN_TRY(excerpt_add_cut(cut, &foreign, keeps, is_output));
  return write_case(&n->oracle, cut, expected, 0, n->request->spare_folder);
}

// If these nodes fail, they become the case.
static bool try_nodes(narrowing *n, const bool *keeps,
                      bool (*fails)(narrowing *n, const char *folder)) {
  const narrowing_request *request = n->request;
  bool *is_output = allocate(n->source.value_count, sizeof *is_output);
  struct excerpt cut = {0};
  const bool is_written = mark_outputs(n, keeps, is_output) != 0 &&
                          excerpt_open(&cut, n->oracle.beside) == TN_OK &&
                          write_cut(n, keeps, is_output, &cut) == TN_OK;
  excerpt_close(&cut);
  free(is_output);
  bool is_taken = is_written && fails(n, request->spare_folder);
  if (is_taken) {
    remove_folder(request->case_folder);
    is_taken = rename(request->spare_folder, request->case_folder) == 0;
    memmove(n->keeps, keeps, n->node_count * sizeof *keeps);
  }
  remove_folder(request->spare_folder);
  return is_taken;
}

// Tries to do without each run of `length` kept nodes in turn.
static bool drop_runs(narrowing *n, size_t length) {
  bool *fewer = allocate(n->node_count, sizeof *fewer);
  bool has_dropped = false;
  for (size_t next = 0; next < n->node_count;) {
    memcpy(fewer, n->keeps, n->node_count * sizeof *fewer);
    size_t dropped = 0;
    for (; next < n->node_count && dropped < length; next++) {
      dropped += fewer[next];
      fewer[next] = false;
    }
    if (dropped != 0 && dropped < count_kept(n)) {
      has_dropped |= try_nodes(n, fewer, kit_fails);
    }
  }
  free(fewer);
  return has_dropped;
}

static void minimize(narrowing *n) {
  for (size_t length = count_kept(n) / 2; length > 1; length /= 2) {
    (void)drop_runs(n, length);
  }
  while (drop_runs(n, 1)) {
  }
}

// What went wrong while a node was prepared is most likely that node's own fault.
static bool find_failing_start(narrowing *n) {
  if (n->request->has_case) {
    return kit_fails_some_way(n, n->request->case_folder);
  }
  const json_int_t index = json_integer_value(json_object_get(n->request->culprit, "index"));
  const json_int_t count = json_integer_value(json_object_get(n->request->culprit, "nodes"));
  bool *near = allocate(n->node_count, sizeof *near);
  for (json_int_t i = 0; i < (json_int_t)n->node_count; i++) {
    near[i] = index >= 0 && i >= index && i < index + count;
  }
  const bool fails =
      try_nodes(n, near, kit_fails_some_way) || try_nodes(n, n->keeps, kit_fails_some_way);
  free(near);
  return fails;
}

// A step's time includes the transfers of its tensors, so a faulty device looks like a faulty
// kernel.
static void tell_of_device(const narrowing *n) {
  tn_check_options options = n->check;
  tn_check_report *report = NULL;
  options.plugins = args_all(n->session->args, &plugin_option);
  options.isolated = args_all(n->session->args, &isolate_option);
  options.backend = text_at(n->request->culprit, "backend");
  options.onnx_folder = NULL;
  options.only = "device";
  options.seed = 1;
  const size_t count = tn_check_run(&options, &report) == TN_OK ? report->result_count : 0;
  for (size_t i = count; i-- > 0;) {
    const tn_check_result *result = &report->results[i];
    if (result->outcome == TN_CHECK_FAILED &&
        report->groups[result->group].kind == TN_CHECK_DEVICE) {
      child_tell(json_pack(
          "{so}", "device_problem",
          json_format("%s fails too, which may be the cause: %s", result->name, result->message)));
    }
  }
  tn_check_report_release(report);
}

static void tell_result(const narrowing *n, bool fails) {
  json_t *nodes = json_array();
  bool is_strided = n->source.shifts_inputs;
  for (size_t i = 0; i < n->node_count; i++) {
    const tn_graph_node *node = source_node(&n->source, i);
    if (n->keeps[i] && strcmp(node->name, STRIDES_NODE) == 0) {
      is_strided = true;
    } else if (n->keeps[i]) {
      json_array_append_new(
          nodes,
          json_pack("{so so sb}", "node",
                    node_label(node->name, n->request->has_case ? -1 : (int32_t)i), "op",
                    json_text(node->op), "is_view", is_view_op(n->session->runtime, node->op)));
    }
  }
  child_tell(json_pack("{sb so sb so sb}", "fails", fails, "backend", json_text(n->check.backend),
                       "with_plugins", n->check.plugins != NULL, "nodes", nodes, "strided",
                       is_strided));
}

static tn_status open_source(narrowing *n) {
  const cli_session *session = n->session;
  if (n->request->has_case) {
    static struct excerpt step; // these last as long as the process
    TN_TRY(case_read_question(&step, session->context, n->request->case_folder));
    return source_graph_open(&n->source, session->runtime, step.graph, step.inputs);
  }
  static cli_model model;
  TN_TRY(model_open(&model, session, session->args->operands[0], 0));
  TN_TRY(model_bind_inputs(&model));
  return source_graph_open(&n->source, session->runtime, model.graph, model.inputs);
}

tn_status narrow_case(const cli_session *session, const void *request) {
  static narrowing n;
  static struct excerpt values;
  n = (narrowing){.request = request, .session = session};
  n.check = (tn_check_options){.settings = session_settings(session->args),
                               .threads = args_count(session->args, &threads_option, 0),
                               .timeout = n.request->timeout};
  child_enter(NULL, false); // the kit has its own limit
  TN_TRY(open_source(&n));
  TN_TRY(oracle_open(&n.oracle, session));
  n.node_count = tn_list_count(n.source.nodes);
  n.keeps = memset(allocate(n.node_count, sizeof *n.keeps), true, n.node_count * sizeof *n.keeps);
  const bool can_cut = !n.request->has_case || !gives_back_an_input(n.source.graph);
  const bool needs_values = can_cut && (!n.request->has_case || n.node_count > 1);
  if (needs_values) {
    TN_TRY(oracle_evaluate(&n.oracle, &n.source, true, &values));
  }
  bool fails = find_failing_start(&n);
  if (!fails && can_cut &&
      (needs_values || oracle_evaluate(&n.oracle, &n.source, true, &values) == TN_OK)) {
    n.source.shifts_inputs = true; // in the model, its tensors lay within larger memory
    fails = try_nodes(&n, n.keeps, kit_fails_some_way);
  }
  if (fails && needs_values) {
    minimize(&n);
  }
  tell_of_device(&n);
  tell_result(&n, fails);
  return TN_OK;
}
