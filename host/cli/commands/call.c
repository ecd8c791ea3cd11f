// tenon call: calls one op on tensors from files.
#include "outputs.h"
#include "report.h"
#include "session.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const cli_option attr_option = {
    "attr", 'a', OPTION_PAIR, "NAME=VALUE",
    "sets an attribute: 2, 0.5, text, a list 1,2 or a,b, or a file"};
static const cli_option outputs_option = {"outputs", 0, OPTION_COUNT, "N",
                                          "asks for this many outputs, not just the required ones"};

typedef struct op_call {
  const cli_session *session;
  const tn_op_def *schema;
  tn_tensor **inputs;
  tn_attr *attrs;
  tn_tensor **outputs;
  uint32_t input_count;
  uint32_t attr_count;
  uint32_t output_count;
} op_call;

// Reads numbers between commas or spaces, with or without brackets. Returns how many, or -1.
static int64_t parse_numbers(const char *text, int64_t *ints, double *floats) {
  static const char *const separators = "[](), ";
  int64_t count = 0;
  for (text += strspn(text, separators); *text; text += strspn(text, separators), count++) {
    char *end = NULL;
    errno = 0;
    if (ints) {
      ints[count] = strtoll(text, &end, 10);
    } else {
      floats[count] = strtod(text, &end);
    }
    if (end == text || errno != 0 || !strchr(separators, *end)) {
      return -1;
    }
    text = end;
  }
  return count;
}

static tn_status parse_numeric(const char *text, tn_attr *attr) {
  const bool is_whole = attr->type == TN_ATTR_INT || attr->type == TN_ATTR_INTS;
  const bool is_list = attr->type == TN_ATTR_INTS || attr->type == TN_ATTR_FLOATS;
  int64_t *ints = is_whole ? allocate(strlen(text), sizeof *ints) : NULL;
  double *floats = is_whole ? NULL : allocate(strlen(text), sizeof *floats);
  attr->ints = ints;
  attr->floats = floats;
  const int64_t count = parse_numbers(text, ints, floats);
  if (count < 0 || (!is_list && count != 1)) {
    return tn_set_error(TN_INVALID_ARGUMENT, "the attribute '%s' needs %s%snumber%s, not '%s'",
                        attr->name, is_list ? "" : "a ", is_whole ? "whole " : "",
                        is_list ? "s" : "", text);
  }
  attr->count = is_list ? count : 0;
  attr->i = ints && !is_list ? ints[0] : 0;
  attr->f = floats && !is_list ? floats[0] : 0;
  return TN_OK;
}

// Commas part the strings. An empty text has none.
static void parse_strings(const char *text, tn_attr *attr) {
  char *strings = memcpy(allocate(strlen(text) + 1, 1), text, strlen(text));
  attr->s = strings;
  attr->count = *text != '\0';
  for (char *comma = strchr(strings, ','); comma; comma = strchr(comma + 1, ',')) {
    *comma = '\0';
    attr->count++;
  }
}

static tn_status parse_tensor(const cli_session *session, const char *path, tn_attr *attr) {
  tn_tensor *tensor = NULL;
  TN_TRY(session_read_tensor(session, path, &tensor));
  tn_view *view = allocate(1, sizeof *view);
  *view = *tn_tensor_describe(tensor);
  attr->tensor = view;
  return tn_tensor_map(tensor, TN_ACCESS_READ, &view->data);
}

// The schema gives the type. An unknown name goes on as text, for the host to refuse.
static tn_status parse_attr(const op_call *call, const char *pair, tn_attr *attr) {
  const char *value = strchr(pair, '=') + 1;
  const size_t length = value - 1 - pair;
  *attr = (tn_attr){.size = sizeof *attr,
                    .type = TN_ATTR_STRING,
                    .name = memcpy(allocate(length + 1, 1), pair, length)};
  for (uint32_t i = 0; i < call->schema->attr_count; i++) {
    const tn_attr_def *definition = TN_ARRAY_AT(tn_attr_def, call->schema->attrs, i);
    attr->type = strcmp(definition->name, attr->name) == 0 ? definition->type : attr->type;
  }
  if (attr->type == TN_ATTR_STRING) {
    attr->s = value;
    return TN_OK;
  }
  if (attr->type == TN_ATTR_STRINGS) {
    parse_strings(value, attr);
    return TN_OK;
  }
  return attr->type == TN_ATTR_TENSOR ? parse_tensor(call->session, value, attr)
                                      : parse_numeric(value, attr);
}

// The required outputs; for Split, as many as its arguments say.
static uint32_t usual_output_count(const op_call *call) {
  int64_t count = 0;
  for (uint32_t i = 0; i < call->schema->output_count; i++) {
    const tn_port *port = TN_ARRAY_AT(tn_port, call->schema->outputs, i);
    count = i == 0 || !(port->flags & TN_PORT_OPTIONAL) ? i + 1 : count;
  }
  if (strcmp(call->schema->name, "Split") == 0) {
    count = call->inputs[1] ? tn_tensor_describe(call->inputs[1])->count : count;
    for (uint32_t i = 0; i < call->attr_count; i++) {
      count = strcmp(call->attrs[i].name, "num_outputs") == 0 ? call->attrs[i].i : count;
    }
  }
  return count >= 0 && count <= UINT16_MAX ? (uint32_t)count : 1;
}

static tn_status read_arguments(op_call *call) {
  const cli_args *args = call->session->args;
  call->input_count = args->operand_count - 1;
  call->inputs = allocate(call->input_count + 2, sizeof *call->inputs);
  for (uint32_t i = 0; i < call->input_count; i++) {
    const char *path = args->operands[i + 1];
    if (*path) {
      TN_TRY(session_read_tensor(call->session, path, &call->inputs[i]));
    }
  }
  const char *const *pairs = args_all(args, &attr_option);
  while (pairs[call->attr_count]) {
    call->attr_count++;
  }
  call->attrs = allocate(call->attr_count, sizeof *call->attrs);
  for (uint32_t i = 0; i < call->attr_count; i++) {
    TN_TRY(parse_attr(call, pairs[i], &call->attrs[i]));
  }
  call->output_count = args_count(args, &outputs_option, usual_output_count(call));
  call->outputs = allocate(call->output_count, sizeof *call->outputs);
  return TN_OK;
}

static tn_status add_choice(const op_call *call, json_t *report) {
  tn_list *list = NULL;
  TN_TRY(tn_call_explain(call->session->context, call->schema->name, call->inputs,
                         call->input_count, call->attrs, call->attr_count, call->output_count,
                         &list));
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_candidate_info *chosen = tn_list_at(list, i);
    if (chosen->flags & TN_CANDIDATE_CHOSEN) {
      json_object_update_new(
          report, json_pack("{so so so so sb sb}", "backend", json_text(chosen->backend), "plugin",
                            json_text(chosen->plugin), "kernel", json_text(chosen->kernel),
                            "implementation", json_text(chosen->implementation), "decomposed",
                            (chosen->flags & TN_CANDIDATE_DECOMPOSED) != 0, "fallback",
                            (chosen->flags & TN_CANDIDATE_FALLBACK) != 0));
    }
  }
  tn_list_release(list);
  return TN_OK;
}

static tn_status deliver(const op_call *call, json_t *outputs) {
  const tn_op_def *schema = call->schema;
  for (uint32_t i = 0; i < call->output_count; i++) {
    const tn_port *port = TN_ARRAY_AT(tn_port, schema->outputs,
                                      i < schema->output_count ? i : schema->output_count - 1);
    TN_TRY(describe_output(port->name, call->outputs[i], outputs));
  }
  return save_outputs(call->session, call->outputs, outputs);
}

static tn_status make_call(op_call *call, json_t *report) {
  tn_context *context = call->session->context;
  TN_TRY(read_arguments(call));
  TN_TRY(check_output_folder(call->session));
  TN_TRY(tn_call_by_name(context, call->schema->name, call->inputs, call->input_count, call->attrs,
                         call->attr_count, call->outputs, call->output_count));
  TN_TRY(tn_context_wait(context));
  json_object_set_new(report, "op", json_text(call->schema->name));
  TN_TRY(add_choice(call, report));
  json_object_set_new(report, "outputs", json_array());
  return deliver(call, json_object_get(report, "outputs"));
}

static void release_call(op_call *call) {
  for (uint32_t i = 0; i < call->attr_count; i++) {
    free((void *)call->attrs[i].name);
    free((void *)call->attrs[i].ints);
    free((void *)call->attrs[i].floats);
    free((void *)call->attrs[i].tensor);
    if (call->attrs[i].type == TN_ATTR_STRINGS) {
      free((void *)call->attrs[i].s);
    }
  }
  free(call->attrs);
  free(call->inputs);
  free(call->outputs);
}

static void print_call(const json_t *report) {
  const bool is_decomposed = json_is_true(json_object_get(report, "decomposed"));
  const bool has_fallback = is_decomposed && json_is_true(json_object_get(report, "fallback"));
  print_line(stdout, "%s on %s, %s the plugin %s%s", text_at(report, "op"),
             text_at(report, "backend"), is_decomposed ? "decomposed by" : "from",
             text_at(report, "plugin"), has_fallback ? ", with pieces on another backend" : "");
  print_outputs(json_object_get(report, "outputs"));
}

static tn_status report_call(const cli_session *session) {
  tn_list *ops = NULL;
  TN_TRY(session_start_backend(session));
  TN_TRY(tn_list_ops(session->runtime, session->args->operands[0], &ops));
  op_call call = {.session = session, .schema = ((const tn_op_info *)tn_list_at(ops, 0))->schema};
  json_t *report = json_object();
  const tn_status status =
      report_finish(session->args, make_call(&call, report), report, print_call);
  release_call(&call);
  tn_list_release(ops);
  return status;
}

static tn_status run(const cli_args *args) {
  return session_run(args, report_call);
}

const cli_command call_command = {
    .name = "call",
    .operands = "OP IN...",
    .summary = "calls one op on .npy or .pb files; '' leaves an input out",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .options = OPTIONS(&attr_option, &output_option, &outputs_option, CALL_OPTIONS, &json_option),
    .run = run};
