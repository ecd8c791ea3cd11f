// An excerpt as a folder in ONNX's test layout.
#include "case.h"

#include <descriptor.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <tenon/onnx.h>

#define DATA_SET "test_data_set_0"

static tn_status cannot(const char *what, const char *path) {
  char cause[128];
  return fail(TN_IO_ERROR, "cannot %s %s: %s", what, path, strerror_r(errno, cause, sizeof cause));
}

static tn_status make_private(const char *path) {
  return chmod(path, 0600) == 0 ? TN_OK : cannot("protect", path);
}

static const char *tensor_path(struct excerpt *excerpt, const char *folder, const char *kind,
                               size_t index) {
  return arena_format(&excerpt->arena, "%s/" DATA_SET "/%s_%zu.pb", folder, kind, index);
}

static tn_status write_tensor(struct excerpt *excerpt, const char *path, tn_tensor *tensor,
                              const tn_graph_port *port) {
  TN_TRY(arena_status(&excerpt->arena));
  TN_TRY(tn_onnx_write_tensor(tensor, port->name, path));
  return make_private(path);
}

tn_status case_write_question(struct excerpt *excerpt, const char *folder) {
  const char *model = arena_format(&excerpt->arena, "%s/model.onnx", folder);
  const char *data_set = arena_format(&excerpt->arena, "%s/" DATA_SET, folder);
  TN_TRY(arena_status(&excerpt->arena));
  TN_TRY(tn_onnx_save(excerpt->context, excerpt->graph, model, NULL));
  TN_TRY(make_private(model));
  TN_TRY(make_private_folder(data_set));
  for (uint32_t i = 0; i < excerpt->input_count; i++) {
    TN_TRY(write_tensor(excerpt, tensor_path(excerpt, folder, "input", i), excerpt->inputs[i],
                        tn_graph_input(excerpt->graph, i)));
  }
  return TN_OK;
}

// To three digits, and with no point, which the application's locale might spell as a comma.
static const char *number_text(struct arena *arena, double number) {
  if (number < 1e-300) {
    return "0";
  }
  const int exponent = (int)floor(log10(number)) - 2;
  return arena_format(arena, "%.0fe%d", number / pow(10, exponent), exponent);
}

static tn_status write_tolerance(struct arena *arena, const char *folder,
                                 struct case_tolerance tolerance) {
  const char *path = arena_format(arena, "%s/data.json", folder);
  const char *text =
      arena_format(arena, "{\"rtol\": %s, \"atol\": %s}\n", number_text(arena, tolerance.relative),
                   number_text(arena, tolerance.absolute));
  TN_TRY(arena_status(arena));
  int descriptor = descriptor_lift(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  const bool is_written = descriptor >= 0 && dprintf(descriptor, "%s", text) >= 0;
  const tn_status status = is_written ? TN_OK : cannot("write", path);
  descriptor_close(&descriptor);
  return status;
}

tn_status case_write_answer(struct excerpt *excerpt, const char *folder, tn_tensor *const *outputs,
                            struct case_tolerance tolerance) {
  for (uint32_t i = 0; i < tn_graph_output_count(excerpt->graph); i++) {
    TN_TRY(write_tensor(excerpt, tensor_path(excerpt, folder, "output", i), outputs[i],
                        tn_graph_output(excerpt->graph, i)));
  }
  return write_tolerance(&excerpt->arena, folder, tolerance);
}

tn_status case_read_question(struct excerpt *excerpt, tn_context *context, const char *folder) {
  TN_TRY(excerpt_open(excerpt, context));
  tn_graph *graph = NULL;
  TN_TRY(tn_onnx_load(tn_context_runtime(context),
                      arena_format(&excerpt->arena, "%s/model.onnx", folder), NULL, &graph));
  tn_graph_release(excerpt->graph);
  excerpt->graph = graph;
  excerpt->input_count = excerpt->input_capacity = tn_graph_input_count(graph);
  excerpt->inputs = ARENA_NEW(&excerpt->arena, tn_tensor *, excerpt->input_count);
  TN_TRY(arena_status(&excerpt->arena));
  for (size_t i = 0; i < excerpt->input_count; i++) {
    TN_TRY(tn_onnx_read_tensor(context, tensor_path(excerpt, folder, "input", i),
                               &excerpt->inputs[i]));
  }
  return TN_OK;
}

tn_status make_private_folder(const char *path) {
  char part[PATH_MAX];
  if (!*path || snprintf(part, sizeof part, "%s", path) >= (int)sizeof part) {
    return invalid("the folder's name is empty, or too long");
  }
  for (char *slash = strchr(part + 1, '/'); slash && slash[strspn(slash, "/")];
       slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    (void)mkdir(part, 0777); // a failure shows in the last
    *slash = '/';
  }
  struct stat about;
  if (mkdir(path, 0700) == 0 ||
      (errno == EEXIST && stat(path, &about) == 0 && S_ISDIR(about.st_mode))) {
    return TN_OK;
  }
  return errno == EEXIST ? fail(TN_IO_ERROR, "%s is not a folder", path)
                         : cannot("make the folder", path);
}

void case_name(char *name, size_t size, const char *op) {
  static const char fit[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  (void)snprintf(name, size, "%s", *op ? op : "case");
  for (char *letter = name; *letter; letter++) {
    if (!strchr(fit, *letter)) {
      *letter = '_';
    }
  }
}
