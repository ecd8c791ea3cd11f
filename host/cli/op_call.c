// The call that `call` and `bench` make, with its arguments from the command line.
#include "op_call.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OUTPUTS = 1 << 16 }; // of any call

const cli_option attr_option = {"attr", 'a', OPTION_PAIR, "NAME=VALUE",
                                "sets an attribute: 2, 0.5, text, a list 1,2 or a,b, or a file"};
const cli_option outputs_option = {"outputs", 0, OPTION_COUNT, "N",
                                   "asks for this many outputs, not just the required ones"};

// Reads numbers between commas or spaces, with or without brackets. Returns how many, or -1.
static int64_t parse_numbers(const char *text, bool is_whole, int64_t *ints, double *floats) {
  static const char *const separators = "[](), ";
  int64_t count = 0;
  for (text += strspn(text, separators); *text; text += strspn(text, separators), count++) {
    char *end = NULL;
    errno = 0;
    if (is_whole) {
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
  const int64_t count = parse_numbers(text, is_whole, ints, floats);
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
  return count >= 0 && count <= MOST_OUTPUTS ? (uint32_t)count : 1;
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
  if (call->output_count > MOST_OUTPUTS) {
    return tn_set_error(TN_INVALID_ARGUMENT, "a call has at most %d outputs", MOST_OUTPUTS);
  }
  call->outputs = allocate(call->output_count, sizeof *call->outputs);
  return TN_OK;
}

tn_status op_call_open(const cli_session *session, op_call *call) {
  *call = (op_call){.session = session};
  TN_TRY(tn_list_ops(session->runtime, session->args->operands[0], &call->ops));
  call->schema = ((const tn_op_info *)tn_list_at(call->ops, 0))->schema;
  return read_arguments(call);
}

void op_call_close(op_call *call) {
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
  tn_list_release(call->ops);
}

tn_status op_call_run(op_call *call) {
  tn_context *context = call->session->context;
  memset(call->outputs, 0, call->output_count * sizeof *call->outputs);
  TN_TRY(tn_call_by_name(context, call->schema->name, call->inputs, call->input_count, call->attrs,
                         call->attr_count, call->outputs, call->output_count));
  return tn_context_wait(context);
}

tn_status op_call_choice(const op_call *call, tn_list **out_list,
                         const tn_candidate_info **out_chosen) {
  TN_TRY(tn_call_explain(call->session->context, call->schema->name, call->inputs,
                         call->input_count, call->attrs, call->attr_count, call->output_count,
                         out_list));
  for (size_t i = 0; i < tn_list_count(*out_list); i++) {
    *out_chosen = tn_list_at(*out_list, i);
    if ((*out_chosen)->flags & TN_CANDIDATE_CHOSEN) {
      return TN_OK;
    }
  }
  tn_list_release(*out_list);
  tn_set_error(TN_UNSUPPORTED, "no kernel takes this call of %s any more", call->schema->name);
  return TN_UNSUPPORTED;
}
