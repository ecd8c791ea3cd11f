// Judges a case in ONNX's test layout: model.onnx, and folders test_data_set_N that hold
// input_N.pb and output_N.pb. A data.json beside the model may state the tolerance, or that the
// run must fail.
#include "judge/compare.h"
#include "judge/inputs.h"
#include "judge/tested.h"
#include <jansson.h>
#include <port.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/onnx.h>
#include <unistd.h>

typedef struct folder_run {
  session *s;
  const group *g;
  tn_context *context;
  tn_graph *graph;
  stated_tolerance stated;
  bool must_fail;
  uint32_t set;
} folder_run;

static bool read_bound(const folder_run *t, const json_t *data, const char *key, double *out) {
  const json_t *value = json_object_get(data, key);
  if (!value) {
    return true;
  }
  *out = json_number_value(value);
  return (json_is_number(value) && *out >= 0) ||
         verdict_fail(t->s, "'%s' in its data.json must be a number that is not negative", key);
}

static bool read_settings(folder_run *t) {
  char path[PATH_MAX + sizeof "/data.json"];
  (void)snprintf(path, sizeof path, "%s/data.json", t->g->path);
  t->stated = NOTHING_STATED;
  if (access(path, F_OK) != 0) {
    return true;
  }
  json_error_t error;
  json_t *data = json_load_file(path, 0, &error);
  const bool is_read = json_is_object(data)
                           ? read_bound(t, data, "rtol", &t->stated.relative) &&
                                 read_bound(t, data, "atol", &t->stated.absolute)
                           : verdict_fail(t->s, "cannot read its data.json: %s",
                                          data ? "it is not an object" : error.text);
  t->must_fail = json_is_true(json_object_get(data, "fails"));
  json_decref(data);
  return is_read;
}

// A tensor may also be a .npy file, which is easier to write.
static bool find_tensor(const folder_run *t, const char *kind, uint32_t index, char *path) {
  static const char *const endings[] = {"pb", "npy"};
  for (uint32_t i = 0; i < COUNT(endings); i++) {
    if (snprintf(path, PATH_MAX, "%s/test_data_set_%u/%s_%u.%s", t->g->path, t->set, kind, index,
                 endings[i]) < PATH_MAX &&
        access(path, F_OK) == 0) {
      return true;
    }
  }
  return false;
}

// NumPy has no bfloat16, so older data holds its bits as uint16.
static tn_status read_tensor(const folder_run *t, const char *path, const tn_graph_port *port,
                             tn_tensor **out) {
  TN_TRY(tn_onnx_read_tensor(t->context, path, out));
  const tn_view *view = tn_tensor_describe(*out);
  if (view->dtype != TN_UINT16 || port->dtype != TN_BFLOAT16) {
    return TN_OK;
  }
  void *bits = NULL;
  TN_TRY(tn_tensor_map(*out, TN_ACCESS_READ, &bits));
  return tn_tensor_create(t->context, TN_BFLOAT16, view->rank, view->shape, bits, out);
}

static bool output_agrees(const folder_run *t, uint32_t index, tn_tensor *output) {
  char path[PATH_MAX];
  if (!find_tensor(t, "output", index, path)) {
    return verdict_fail(t->s, "test_data_set_%u has no output_%u.pb", t->set, index);
  }
  tn_tensor *expected = NULL;
  case_array got = {0};
  case_array wanted = {0};
  check_message why = {{0}};
  bool passed = succeeds(t->s, read_tensor(t, path, tn_graph_output(t->graph, index), &expected)) &&
                succeeds(t->s, array_read(expected, &wanted)) &&
                succeeds(t->s, array_read(output, &got));
  const tolerance allowed = {ONNX_SUITE, t->g->tolerance};
  if (passed && !arrays_agree_as_stated(&got, &wanted, allowed, t->stated, -1, &why)) {
    passed = verdict_fail(t->s, "test_data_set_%u, output %u: %s", t->set, index, why.chars);
  }
  array_free(&got);
  array_free(&wanted);
  return passed;
}

// What Tenon leaves out, or the backend lacks, is no failure of a published case.
static bool is_in_scope(const folder_run *t, tn_status status) {
  if (status == TN_UNSUPPORTED && !t->g->shipped) {
    return verdict_skip(t->s, "%s", tn_last_error());
  }
  return succeeds(t->s, status);
}

// A published case that contradicts itself reaches no kernel, and so says nothing of the backend.
static bool is_consistent(const folder_run *t, const tn_graph_port *port, const tn_tensor *input) {
  if (t->g->shipped || has_declared_shape(port, tn_tensor_describe(input))) {
    return true;
  }
  return verdict_skip(t->s, "its input '%s' does not have the shape that its model declares",
                      port->name);
}

static bool subject_serves(const folder_run *t, tn_tensor *const *inputs, uint32_t count) {
  tn_list *plan = NULL;
  set_stage(t->s, "planning");
  const tn_status status = tn_graph_explain(t->context, t->graph, inputs, count, &plan);
  if (status == TN_UNSUPPORTED) {
    return verdict_skip(t->s, "%s", tn_last_error());
  }
  tn_list *pieces = NULL;
  const bool serves =
      succeeds(t->s, status) &&
      succeeds(t->s, tn_graph_explain_pieces(t->context, t->graph, inputs, count, &pieces)) &&
      plan_uses_subject(t->s, t->g, plan, pieces);
  tn_list_release(pieces);
  tn_list_release(plan);
  return serves;
}

// The tensor of a value that is one of the graph's inputs or constants.
static tn_tensor *tensor_of(const folder_run *t, tn_tensor *const *inputs, tn_value_id value) {
  for (uint32_t i = 0; i < tn_graph_input_count(t->graph); i++) {
    if (tn_graph_input_value(t->graph, i) == value) {
      return inputs[i] ? inputs[i] : tn_graph_input(t->graph, i)->preset;
    }
  }
  return tn_graph_constant(t->graph, value);
}

static tn_status run_node_as_pieces(const folder_run *t, const tn_graph_node *node,
                                    tn_tensor *const *inputs, tn_tensor **outputs) {
  tn_tensor **slots =
      worker_alloc(2 * ((size_t)node->input_count + node->output_count) * sizeof *slots);
  tn_tensor **given = slots + node->input_count;
  tn_tensor **results = given + node->input_count;
  uint32_t count = 0;
  for (uint32_t i = 0; i < node->input_count; i++) {
    slots[i] = given[count] = tensor_of(t, inputs, node->inputs[i]);
    count += slots[i] != NULL;
  }
  tested_add(&t->s->verdict->tested, "", node->op);
  tn_graph *pieces = NULL;
  tn_status status =
      tn_graph_from_decomposition(t->context, node->op, slots, node->input_count, node->attrs,
                                  node->attr_count, node->output_count, &pieces);
  if (status == TN_OK) {
    status = tn_graph_run(t->context, pieces, given, count, results, node->output_count);
  }
  for (uint32_t i = 0; i < tn_graph_output_count(t->graph); i++) {
    const tn_value_id value = tn_graph_output_value(t->graph, i);
    outputs[i] = value < node->first_output ? tensor_of(t, inputs, value)
                                            : results[value - node->first_output];
  }
  tn_graph_release(pieces);
  free(slots);
  return status;
}

// A decomposition may leave some calls out, but one that fails is a fault.
static bool run_as_pieces(const folder_run *t, tn_tensor *const *inputs, tn_tensor **outputs) {
  tn_list *nodes = NULL;
  if (!succeeds(t->s, tn_graph_list_nodes(t->graph, &nodes))) {
    return false;
  }
  set_stage(t->s, "running the decomposition");
  const tn_status status = tn_list_count(nodes) == 1
                               ? run_node_as_pieces(t, tn_list_at(nodes, 0), inputs, outputs)
                               : tn_set_error(TN_UNSUPPORTED, "the model is not one node");
  tn_list_release(nodes);
  return status == TN_UNSUPPORTED ? verdict_skip(t->s, "%s", tn_last_error())
                                  : succeeds(t->s, status);
}

static bool run_model(const folder_run *t, tn_tensor *const *inputs, tn_tensor **outputs) {
  const uint32_t input_count = tn_graph_input_count(t->graph);
  if (!subject_serves(t, inputs, input_count)) {
    return false;
  }
  set_stage(t->s, "running");
  return is_in_scope(t, tn_graph_run(t->context, t->graph, inputs, input_count, outputs,
                                     tn_graph_output_count(t->graph)));
}

// Such a case computes nothing, so it does not show that its ops work. A decomposition need not
// check values.
static bool run_fails(const folder_run *t, tn_tensor *const *inputs, tn_tensor **outputs) {
  const uint32_t input_count = tn_graph_input_count(t->graph);
  t->s->verdict->is_moot = t->g->as_pieces;
  if (t->g->as_pieces || !subject_serves(t, inputs, input_count)) {
    return false;
  }
  t->s->verdict->tested.chars[0] = '\0';
  set_stage(t->s, "running");
  const tn_status status = tn_graph_run(t->context, t->graph, inputs, input_count, outputs,
                                        tn_graph_output_count(t->graph));
  return status != TN_OK || tn_context_wait(t->context) != TN_OK ||
         verdict_fail(t->s, "test_data_set_%u runs, but its data.json says that it fails", t->set);
}

static bool run_set(const folder_run *t, tn_tensor **inputs, tn_tensor **outputs) {
  const uint32_t input_count = tn_graph_input_count(t->graph);
  const uint32_t output_count = tn_graph_output_count(t->graph);
  char path[PATH_MAX];
  set_stage(t->s, "reading the inputs");
  for (uint32_t i = 0; i < input_count && find_tensor(t, "input", i, path); i++) {
    const tn_graph_port *port = tn_graph_input(t->graph, i);
    if (!is_in_scope(t, read_tensor(t, path, port, &inputs[i])) ||
        !is_consistent(t, port, inputs[i])) {
      return false;
    }
  }
  if (t->must_fail) {
    return run_fails(t, inputs, outputs);
  }
  kept_inputs kept;
  bool passed =
      succeeds(t->s, inputs_keep(t->s, t->graph, inputs, &kept)) &&
      (t->g->as_pieces ? run_as_pieces(t, inputs, outputs) : run_model(t, inputs, outputs));
  set_stage(t->s, "running");
  passed = passed && succeeds(t->s, tn_context_wait(t->context)) &&
           inputs_are_unchanged(t->s, t->g, t->context, &kept);
  inputs_release(&kept);
  for (uint32_t i = 0; passed && i < output_count; i++) {
    passed = output_agrees(t, i, outputs[i]);
  }
  return passed;
}

static bool run_sets(folder_run *t) {
  const uint32_t input_count = tn_graph_input_count(t->graph);
  const size_t slots = (size_t)input_count + tn_graph_output_count(t->graph);
  char path[PATH_MAX];
  bool passed = true;
  const char *side = t->must_fail ? "input" : "output";
  for (; passed && find_tensor(t, side, 0, path); t->set++) {
    tn_tensor **tensors = worker_alloc(slots * sizeof *tensors);
    passed = run_set(t, tensors, tensors + input_count);
    free(tensors);
  }
  return passed && (t->set > 0 || verdict_fail(t->s, "it has no test_data_set_0/%s_0.pb", side));
}

bool judge_folder(session *s, const group *g, uint32_t index) {
  (void)index;
  folder_run t = {.s = s, .g = g};
  char path[PATH_MAX + sizeof "/model.onnx"];
  (void)snprintf(path, sizeof path, "%s/model.onnx", g->path);
  message_add(&s->verdict->description, "%s", g->path);
  set_stage(s, "loading the model");
  const bool passed = read_settings(&t) &&
                      is_in_scope(&t, tn_onnx_load(s->runtime, path, NULL, &t.graph)) &&
                      succeeds(s, tn_context_create(s->runtime, &t.context)) &&
                      succeeds(s, tn_context_set_backend(t.context, g->backend)) &&
                      succeeds(s, tn_context_set_threads(t.context, s->options->threads)) &&
                      succeeds(s, tn_context_set_fallback(t.context, 0)) &&
                      succeeds(s, tn_scope_begin(t.context)) && run_sets(&t);
  tn_graph_release(t.graph);
  tn_context_release(t.context);
  return passed;
}
