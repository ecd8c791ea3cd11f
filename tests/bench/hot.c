// bench_hot PLUGIN FOLDER: writes the plugin into a watched folder inside FOLDER. It times how soon
// after closing the file its op can be called, and the longest that another call takes meanwhile.
#include "bench.h"

#include <unistd.h>

static void write_copy(const char *source, const char *target) {
  FILE *from = fopen(source, "rb");
  FILE *to = fopen(target, "wb");
  for (int byte = 0; from && to && (byte = getc(from)) != EOF;) {
    (void)putc(byte, to);
  }
  if (!from || !to || fclose(from) != 0 || fclose(to) != 0) {
    give_up("cannot copy the plugin");
  }
}

int main(int count, char **arguments) {
  char folder[] = "watched-XXXXXX";
  char path[sizeof folder + sizeof "/hot.so"];
  if (count != 3 || chdir(arguments[2]) != 0 || !mkdtemp(folder)) {
    give_up("usage: bench_hot PLUGIN FOLDER");
  }
  (void)snprintf(path, sizeof path, "%s/hot.so", folder);
  tn_runtime *runtime = NULL;
  tn_watch *watch = NULL;
  must(tn_runtime_create(NULL, &runtime));
  must(tn_watch_create(runtime, folder, TN_WATCH_THREAD, NULL, NULL, &watch));
  tn_context *context = open_context(runtime, 1);
  must(tn_context_set_fallback(context, 1));
  tn_tensor *x[] = {make_floats(context, 0, NULL, NULL), make_floats(context, 0, NULL, NULL)};
  tn_tensor *y = make_floats(context, 0, NULL, NULL);
  must(tn_call_by_name(context, "Add", x, 2, NULL, 0, &y, 1));

  write_copy(arguments[1], path);
  const double closed = now_ns();
  double longest = 0;
  while (tn_call_by_name(context, "hot.AddVersion", x, 1, NULL, 0, &y, 1) != TN_OK) {
    for (int i = 0; i < 1000; i++) {
      const double start = now_ns();
      must(tn_call_by_name(context, "Add", x, 2, NULL, 0, &y, 1));
      const double taken = now_ns() - start;
      longest = taken > longest ? taken : longest;
    }
    if (now_ns() - closed > 20e9) {
      give_up("the plugin was never loaded");
    }
  }
  const double ms = (now_ns() - closed) / 1e6;
  float result = 0;
  must(tn_tensor_read(y, &result, sizeof result));
  tn_watch_release(watch);
  if (unlink(path) != 0 || rmdir(folder) != 0 || result != 1) {
    give_up("the plugin's result is wrong, or its folder cannot be removed");
  }
  printf("{\"ms\": %f, \"longest_ms\": %f}\n", ms, longest / 1e6);
  return 0;
}
