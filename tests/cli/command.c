// Runs the tenon command in a test's scratch directory.
#include "cli/command.h"

#include <stdio.h>

const char *out;
const char *err;
const char *program = "'" BUILD_DIR "/bin/tenon'";

static json_t *last_report;

void tenon(int status, const char *arguments) {
  const int got = shell("%s >stdout 2>stderr %s", program, arguments);
  out = read_file("stdout", NULL);
  err = read_file("stderr", NULL);
  cr_assert_eq(got, status, "tenon %s: the status is %d, not %d: %s", arguments, got, status, err);
  cr_assert_null(strstr(err, "Sanitizer"), "%s", err); // which also exits with 1
}

void tenon_fails(const char *arguments, const char *cause) {
  tenon(1, arguments);
  assert_contains(err, cause);
  cr_assert_str_empty(out);
}

const json_t *tenon_json(const char *arguments) {
  return tenon_json_with(0, arguments);
}

const json_t *tenon_json_with(int status, const char *arguments) {
  char extended[2048];
  snprintf(extended, sizeof extended, "%s --json", arguments);
  tenon(status, extended);
  json_decref(last_report);
  last_report = json_loads(out, 0, NULL);
  cr_assert_not_null(last_report, "this is not JSON: %s", out);
  return last_report;
}

void leave_command(void) {
  json_decref(last_report);
  leave_model();
}

const json_t *item_with(const json_t *report, const char *list, const char *key, const char *text) {
  const json_t *items = json_object_get(report, list);
  for (size_t i = 0; i < json_array_size(items); i++) {
    if (strcmp(text_of(json_array_get(items, i), key), text) == 0) {
      return json_array_get(items, i);
    }
  }
  cr_assert_fail("none of the %s has the %s '%s': %.2000s", list, key, text, out);
  return NULL;
}

const char *text_of(const json_t *object, const char *key) {
  cr_assert(json_is_string(json_object_get(object, key)), "'%s' is no string: %.2000s", key, out);
  return json_string_value(json_object_get(object, key));
}

double number_of(const json_t *object, const char *key) {
  cr_assert(json_is_number(json_object_get(object, key)), "'%s' is no number: %.2000s", key, out);
  return json_number_value(json_object_get(object, key));
}

void save_npy(const char *path, tn_tensor *tensor) {
  assert_ok(tn_onnx_write_npy(tensor, path));
}

tn_tensor *load_npy(const char *path) {
  tn_tensor *tensor = NULL;
  assert_ok(tn_onnx_read_tensor(context, path, &tensor));
  return tensor;
}
