// The model that `run` and `bench` work on, with its inputs bound from the command line.
#include "model.h"

#include "report.h"

#include <stdlib.h>
#include <string.h>
#include <tenon/onnx.h>
#include <time.h>
#include <unistd.h>

const cli_option input_option = {"input", 'i', OPTION_TEXT, "[NAME=]FILE",
                                 "gives an input as .npy or .pb; unnamed ones go in order"};

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static json_t *describe_port(const tn_graph_port *port) {
  json_t *sizes = json_array();
  for (int32_t i = 0; i < port->rank; i++) {
    const char *name = port->size_names ? port->size_names[i] : NULL;
    const char *label = name && *name ? name : "?";
    json_array_append_new(sizes,
                          port->shape[i] >= 0 ? json_integer(port->shape[i]) : json_text(label));
  }
  char *shape = cell_text(sizes);
  json_t *text =
      json_format("'%s' %s[%s]", port->name, port->dtype ? tn_dtype_name(port->dtype) : "any",
                  port->rank == TN_ANY_RANK ? "..." : shape);
  free(shape);
  json_decref(sizes);
  return text;
}

// Takes over `problem`, and adds to it what the model takes.
static tn_status fail_with_inputs(const cli_model *model, json_t *problem) {
  json_t *ports = json_array();
  for (uint32_t i = 0; i < model->input_count; i++) {
    const tn_graph_port *port = tn_graph_input(model->graph, i);
    if (!port->preset) {
      json_array_append_new(ports, describe_port(port));
    }
  }
  char *list = cell_text(ports);
  tn_set_error(TN_INVALID_ARGUMENT, "%s; the model needs %s", json_string_value(problem),
               *list ? list : "no input");
  free(list);
  json_decref(ports);
  json_decref(problem);
  return TN_INVALID_ARGUMENT;
}

// The input that an argument NAME=FILE names, else the count. Both may hold a '=' themselves.
static uint32_t named_input(const cli_model *model, const char *argument, const char **out_file) {
  for (uint32_t i = 0; i < model->input_count; i++) {
    const char *name = tn_graph_input(model->graph, i)->name;
    const size_t length = strlen(name);
    if (strncmp(argument, name, length) == 0 && argument[length] == '=') {
      *out_file = argument + length + 1;
      return i;
    }
  }
  return model->input_count;
}

static tn_status bind_by_name(cli_model *model, const char *argument) {
  const char *file = NULL;
  const uint32_t index = named_input(model, argument, &file);
  if (index == model->input_count) {
    return TN_OK;
  }
  if (model->inputs[index]) {
    return tn_set_error(TN_INVALID_ARGUMENT, "the input '%s' is given twice",
                        tn_graph_input(model->graph, index)->name);
  }
  return session_read_tensor(model->session, file, &model->inputs[index]);
}

static tn_status bind_by_position(cli_model *model, const char *argument) {
  const char *file = NULL;
  if (named_input(model, argument, &file) < model->input_count) {
    return TN_OK;
  }
  const char *equals = strchr(argument, '=');
  if (equals && access(argument, F_OK) != 0) {
    return fail_with_inputs(
        model, json_format("there is no input named '%.*s'", (int)(equals - argument), argument));
  }
  for (uint32_t i = 0; i < model->input_count; i++) {
    if (!model->inputs[i]) {
      return session_read_tensor(model->session, argument, &model->inputs[i]);
    }
  }
  return fail_with_inputs(model, json_format("%s is one input too many", argument));
}

static tn_status bind_inputs(cli_model *model) {
  const char *const *arguments = args_all(model->session->args, &input_option);
  for (size_t i = 0; arguments[i]; i++) {
    TN_TRY(bind_by_name(model, arguments[i]));
  }
  for (size_t i = 0; arguments[i]; i++) {
    TN_TRY(bind_by_position(model, arguments[i]));
  }
  return TN_OK;
}

tn_status model_require_inputs(const cli_model *model) {
  for (uint32_t i = 0; i < model->input_count; i++) {
    const tn_graph_port *port = tn_graph_input(model->graph, i);
    if (!model->inputs[i] && !port->preset) {
      return fail_with_inputs(
          model, json_format("the input '%s' is missing: give it with -i", port->name));
    }
  }
  return TN_OK;
}

tn_status model_use(const cli_session *session, tn_status (*work)(cli_model *model)) {
  cli_model model = {.session = session};
  TN_TRY(session_start_backend(session));
  const char *path = session->args->operands[0];
  const tn_onnx_options options = session_onnx_options(session);
  used_files_add(session->files, "the model", path);
  const double start = now_ms();
  TN_TRY(tn_onnx_load(session->runtime, path, &options, &model.graph));
  model.load_ms = now_ms() - start;
  model.input_count = tn_graph_input_count(model.graph);
  model.output_count = tn_graph_output_count(model.graph);
  model.inputs = allocate(model.input_count, sizeof *model.inputs);
  model.outputs = allocate(model.output_count, sizeof *model.outputs);
  tn_status status = bind_inputs(&model);
  status = status == TN_OK ? work(&model) : status;
  if (status != TN_OK) {
    print_error();
  }
  free(model.outputs);
  free(model.inputs);
  tn_graph_release(model.graph);
  return status;
}

tn_status model_run(cli_model *model) {
  memset(model->outputs, 0, model->output_count * sizeof *model->outputs);
  return tn_graph_run(model->session->context, model->graph, model->inputs, model->input_count,
                      model->outputs, model->output_count);
}

tn_status model_time(cli_model *model, double *out_ms) {
  const double start = now_ms();
  TN_TRY(model_run(model));
  TN_TRY(tn_context_wait(model->session->context));
  *out_ms = now_ms() - start;
  return TN_OK;
}
