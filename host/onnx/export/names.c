// Gives values and nodes names that ONNX takes: distinct, not empty, and in UTF-8.
#include "base/text.h"
#include "export/saver.h"

const char *name_take(saver *s, name_map *taken, const char *wanted, const char *otherwise) {
  const bool is_usable = wanted && *wanted && text_is_utf8(wanted);
  const char *name = is_usable ? wanted : NULL;
  while (!name || (map_get(taken, name) && !s->arena->failed)) {
    name = arena_format(s->arena, "%s_%zu", is_usable ? wanted : otherwise, s->made_up_names++);
  }
  (void)map_put(s->arena, taken, name, taken); // the arena remembers a failure
  return name;
}

const char *name_of_value(saver *s, saved_value *value) {
  if (!value->name) {
    value->name = name_take(s, &s->value_names, NULL, value->tensor ? "constant" : "value");
  }
  return value->name;
}
