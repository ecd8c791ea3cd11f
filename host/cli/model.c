// The model that a command works on, with its inputs bound from the command line.
#include "model.h"

#include "clock.h"
#include "generated.h"
#include "npz.h"
#include "report.h"

#include <port.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/onnx.h>
#include <unistd.h>

enum { MOST_LISTED_INPUTS = 6 };

const cli_option input_option = {
    "input", 'i', OPTION_TEXT, "[NAME=]FILE",
    "gives an input as .npy or .pb, by name or in order, or many as .npz"};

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
  uint32_t count = 0;
  for (uint32_t i = 0; i < model->input_count; i++) {
    const tn_graph_port *port = tn_graph_input(model->graph, i);
    if (!port->preset && count++ < MOST_LISTED_INPUTS) {
      json_array_append_new(ports, describe_port(port));
    }
  }
  if (count > MOST_LISTED_INPUTS) {
    json_array_append_new(ports, json_format("and %u more", count - MOST_LISTED_INPUTS));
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

static bool fits(const cli_model *model, uint32_t index, const tn_tensor *tensor) {
  const tn_graph_port *port = tn_graph_input(model->graph, index);
  const tn_view *view = tn_tensor_describe(tensor);
  return !model->inputs[index] && (!port->dtype || port->dtype == view->dtype) &&
         has_declared_shape(port, view);
}

static tn_status require_unbound(const cli_model *model, uint32_t index) {
  return model->inputs[index] ? tn_set_error(TN_INVALID_ARGUMENT, "the input '%s' is given twice",
                                             tn_graph_input(model->graph, index)->name)
                              : TN_OK;
}

// What becomes of an archive's arrays.
typedef struct unpacking {
  cli_model *model;
  bool *is_taken; // null if all must be
  uint32_t only;  // the input that is to get the one array; else the count
} unpacking;

// numpy.savez calls its unnamed arrays arr_0, arr_1 and so on.
static uint32_t input_for_array(const cli_model *model, const char *name) {
  uint32_t numbered = model->input_count;
  for (uint32_t i = 0; i < model->input_count; i++) {
    char unnamed[sizeof "arr_4294967295"];
    sprintf(unnamed, "arr_%u", i);
    numbered = strcmp(name, unnamed) == 0 ? i : numbered;
    if (strcmp(name, tn_graph_input(model->graph, i)->name) == 0) {
      return i;
    }
  }
  return numbered;
}

static tn_status take_array(void *data, const char *name, tn_tensor *tensor) {
  const unpacking *to = data;
  cli_model *model = to->model;
  const uint32_t index = to->only < model->input_count ? to->only : input_for_array(model, name);
  if (to->is_taken && (index == model->input_count || !fits(model, index, tensor))) {
    return TN_OK;
  }
  if (index == model->input_count) {
    return fail_with_inputs(model, json_format("the archive's array '%s' names no input", name));
  }
  TN_TRY(require_unbound(model, index));
  model->inputs[index] = tensor;
  if (to->is_taken) {
    *to->is_taken = true;
  }
  return TN_OK;
}

static tn_status bind_archive(cli_model *model, const char *argument, bool *is_taken) {
  const char *file = argument;
  unpacking to = {.model = model, .only = named_input(model, argument, &file)};
  to.is_taken = is_taken;
  return npz_read(model->session, file, take_array, &to);
}

static tn_status bind_by_name(cli_model *model, const char *argument) {
  if (is_npz(argument)) {
    return bind_archive(model, argument, NULL);
  }
  const char *file = NULL;
  const uint32_t index = named_input(model, argument, &file);
  if (index == model->input_count) {
    return TN_OK;
  }
  TN_TRY(require_unbound(model, index));
  return session_read_tensor(model->session, file, &model->inputs[index]);
}

static tn_status bind_by_position(cli_model *model, const char *argument) {
  const char *file = NULL;
  if (is_npz(argument) || named_input(model, argument, &file) < model->input_count) {
    return TN_OK;
  }
  const char *equals = strchr(argument, '=');
  if (equals && access(argument, F_OK) != 0 && !is_generated(argument)) {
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

tn_status model_bind_inputs(cli_model *model) {
  const char *const *arguments = args_all(model->session->args, &input_option);
  for (size_t i = 0; arguments[i]; i++) {
    TN_TRY(bind_by_name(model, arguments[i]));
  }
  for (size_t i = 0; arguments[i]; i++) {
    TN_TRY(bind_by_position(model, arguments[i]));
  }
  return TN_OK;
}

static tn_status bind_if_fitting(cli_model *model, const char *argument, bool by_name,
                                 bool *is_taken) {
  if (is_npz(argument)) {
    return by_name ? bind_archive(model, argument, is_taken) : TN_OK;
  }
  const char *file = argument;
  const uint32_t named = named_input(model, argument, &file);
  if ((named < model->input_count) != by_name ||
      (!by_name && strchr(file, '=') && access(file, F_OK) != 0 && !is_generated(file))) {
    return TN_OK;
  }
  tn_tensor *tensor = NULL;
  TN_TRY(session_read_tensor(model->session, file, &tensor));
  for (uint32_t i = 0; i < model->input_count; i++) {
    if ((by_name ? i == named : !tn_graph_input(model->graph, i)->preset) &&
        fits(model, i, tensor)) {
      model->inputs[i] = tensor;
      *is_taken = true;
      break;
    }
  }
  return TN_OK;
}

tn_status model_bind_fitting_inputs(cli_model *model, bool *is_taken) {
  const char *const *arguments = args_all(model->session->args, &input_option);
  for (size_t i = 0; arguments[i]; i++) {
    TN_TRY(bind_if_fitting(model, arguments[i], true, &is_taken[i]));
  }
  for (size_t i = 0; arguments[i]; i++) {
    TN_TRY(bind_if_fitting(model, arguments[i], false, &is_taken[i]));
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

tn_status model_make_up_inputs(cli_model *model) {
  for (uint32_t i = 0; i < model->input_count; i++) {
    const tn_graph_port *port = tn_graph_input(model->graph, i);
    if (model->inputs[i] || port->preset || !port->dtype || port->rank == TN_ANY_RANK) {
      continue;
    }
    int64_t shape[TN_MAX_RANK];
    for (int32_t axis = 0; axis < port->rank; axis++) {
      shape[axis] = port->shape[axis] < 0 ? 1 : port->shape[axis];
    }
    print_line(stderr, "tenon: the input '%s' is not given: using zeros, with free sizes of 1",
               port->name);
    TN_TRY(tn_tensor_create(model->session->context, port->dtype, port->rank, shape, NULL,
                            &model->inputs[i]));
  }
  return model_require_inputs(model);
}

static tn_status load(cli_model *model, const cli_session *session, const char *path,
                      tn_onnx_options options) {
  *model = (cli_model){.session = session};
  used_files_add(session->files, "the model", path);
  const double start = now_ms();
  TN_TRY(tn_onnx_load(session->runtime, path, &options, &model->graph));
  model->load_ms = now_ms() - start;
  model->input_count = tn_graph_input_count(model->graph);
  model->output_count = tn_graph_output_count(model->graph);
  model->inputs = allocate(model->input_count, sizeof *model->inputs);
  model->outputs = allocate(model->output_count, sizeof *model->outputs);
  return TN_OK;
}

tn_status model_open(cli_model *model, const cli_session *session, const char *path,
                     uint32_t onnx_flags) {
  tn_onnx_options options = session_onnx_options(session);
  options.flags = onnx_flags;
  return load(model, session, path, options);
}

tn_status model_open_decoder(cli_model *model, const cli_session *session, const char *path,
                             uint32_t capacity) {
  tn_onnx_options options = session_onnx_options(session);
  options.cache_capacity = capacity;
  return load(model, session, path, options);
}

void model_close(cli_model *model) {
  free(model->outputs);
  free(model->inputs);
  tn_graph_release(model->graph);
}

tn_status model_use(const cli_session *session, tn_status (*work)(cli_model *model)) {
  TN_TRY(session_start_backend(session));
  cli_model model;
  tn_status status = model_open(&model, session, session->args->operands[0], 0);
  status = status == TN_OK ? model_bind_inputs(&model) : status;
  status = status == TN_OK ? work(&model) : status;
  if (status != TN_OK) {
    print_error();
  }
  model_close(&model);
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
