// seed_models FOLDER CASE...: copies each of ONNX's test cases into the folder as one model, whose
// inputs have the case's values as presets. It leaves out those that are large.
#include "wire.h"

#include <limits.h>
#include <stdio.h>

enum { GRAPH = 7 << 3 | DELIMITED, INITIALISER = 5 << 3 | DELIMITED, LARGEST_SEED = 4096 };

static bool read_file(const char *path, message *content) {
  FILE *file = fopen(path, "rb");
  if (!file) {
    return false;
  }
  content->size = fread(content->data, 1, sizeof content->data, file);
  return fclose(file) == 0;
}

static void add_presets(const char *folder, message *graph) {
  message tensor;
  char path[PATH_MAX];
  for (int i = 0;; i++) {
    snprintf(path, sizeof path, "%s/test_data_set_0/input_%d.pb", folder, i);
    if (!read_file(path, &tensor)) {
      return;
    }
    put_field(graph, (field){INITIALISER, {tensor.data, tensor.size}});
  }
}

static bool make_seed(const char *folder, message *seed) {
  message model;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/model.onnx", folder);
  if (!read_file(path, &model)) {
    return false;
  }
  span rest = {model.data, model.size};
  for (field next; next_field(&rest, &next);) {
    message content = {0};
    put_bytes(&content, next.content);
    if (next.tag == GRAPH) {
      add_presets(folder, &content);
    }
    seed->full |= content.full;
    put_field(seed, (field){next.tag, {content.data, content.size}});
  }
  return rest.size == 0 && !seed->full && seed->size <= LARGEST_SEED;
}

int main(int count, char **arguments) {
  for (int i = 2; i < count; i++) {
    message seed = {0};
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/case-%d", arguments[1], i);
    if (!make_seed(arguments[i], &seed)) {
      continue;
    }
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(seed.data, 1, seed.size, file) != seed.size || fclose(file) != 0) {
      perror(path);
      return 1;
    }
  }
  return 0;
}
