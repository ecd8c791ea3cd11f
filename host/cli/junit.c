// Writes the JSON report of `check` as one JUnit test suite.
#include "junit.h"

#include "signals.h"

#include <draft.h>
#include <stdlib.h>
#include <string.h>

static void write_escaped(FILE *stream, const char *text) {
  char *plain = plain_text(text);
  for (const char *letter = plain; *letter; letter++) {
    if (strchr("<>&\"", *letter)) {
      fprintf(stream, "&#%d;", *letter);
    } else {
      fputc(*letter, stream);
    }
  }
  free(plain);
}

static void write_attribute(FILE *stream, const char *name, const char *value) {
  fprintf(stream, " %s=\"", name);
  write_escaped(stream, value);
  fputc('"', stream);
}

static bool ended_as(const json_t *item, const char *outcome) {
  return strcmp(text_at(item, "outcome"), outcome) == 0;
}

static void write_case(FILE *stream, const json_t *item) {
  fputs("  <testcase", stream);
  write_attribute(stream, "classname", text_at(item, "group"));
  write_attribute(stream, "name", text_at(item, "name"));
  fprintf(stream, " time=\"%.3f\">", json_real_value(json_object_get(item, "seconds")));
  if (ended_as(item, "failed")) {
    fputs("<failure", stream);
    write_attribute(stream, "message", text_at(item, "message"));
    fputc('>', stream);
    write_escaped(stream, text_at(item, "description"));
    fputc('\n', stream);
    write_escaped(stream, text_at(item, "repeat"));
    fputs("</failure>", stream);
  } else if (ended_as(item, "skipped")) {
    fputs("<skipped", stream);
    write_attribute(stream, "message", text_at(item, "message"));
    fputs("/>", stream);
  }
  fputs("</testcase>\n", stream);
}

static void write_suite(FILE *stream, const void *report) {
  const char *problem = text_at(report, "problem");
  const json_t *cases = json_object_get(report, "cases");
  const json_int_t failed = json_integer_value(json_object_get(report, "failed"));
  // A run in which nothing passed must show as a failure here too.
  const bool extra = *problem && failed == 0;
  fprintf(stream,
          "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"tenon check\" "
          "tests=\"%zu\" failures=\"%lld\" errors=\"0\" skipped=\"%lld\">\n",
          json_array_size(cases) + extra, (long long)failed + extra,
          (long long)json_integer_value(json_object_get(report, "skipped")));
  for (size_t i = 0; i < json_array_size(cases); i++) {
    write_case(stream, json_array_get(cases, i));
  }
  if (extra) {
    json_t *item = json_pack("{ss ss ss ss}", "group", "run", "name", "run", "outcome", "failed",
                             "message", problem);
    write_case(stream, item);
    json_decref(item);
  }
  fputs("</testsuite>\n", stream);
}

tn_status write_junit(const json_t *report, const char *path) {
  signals_defer();
  const bool is_written = draft_write_text(path, write_suite, report);
  signals_resume();
  return is_written ? TN_OK
                    : tn_set_error(TN_IO_ERROR, "cannot write %s: %s", path, strerror(errno));
}
