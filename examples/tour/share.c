// A camera's padded frame goes in, and the result lands in the application's own memory, with no
// copy of either.
#include "tour.h"

static void give_back(void *name) {
  printf("%s is the application's again\n", (const char *)name);
}

static tn_tensor *borrow(tn_context *context, const tn_memory *memory, uint32_t flags, char *name) {
  const tn_import source = {.size = sizeof source,
                            .flags = flags,
                            .memory = memory,
                            .dtype = TN_FLOAT32,
                            .rank = 2,
                            .shape = (int64_t[]){2, 3},
                            .release = give_back,
                            .release_data = name};
  tn_tensor *tensor = NULL;
  check(tn_tensor_import(context, &source, &tensor));
  return tensor;
}

int main(int argc, char **argv) {
  (void)argc;
  float camera[2][4] = {{1, 2, 3}, {4, 5, 6}}; // each row is padded to four
  float screen[2][3];
  tn_runtime *runtime = open_runtime(argv);
  tn_context *context = open_context(runtime, "reference");

  tn_memory memory = {
      .size = sizeof memory, .kind = "host", .handle = screen, .bytes = sizeof screen};
  tn_tensor *result = borrow(context, &memory, 0, "the screen");
  memory.handle = camera;
  memory.bytes = sizeof camera;
  memory.row_pitch = sizeof camera[0];
  tn_tensor *frame = borrow(context, &memory, TN_IMPORT_READ_ONLY, "the frame");

  for (int shot = 0; shot < 2; shot++) {
    check(tn_call_by_name(context, "Neg", &frame, 1, NULL, 0, &result, 1));
    printf("the last pixel is %g\n", screen[1][2]);
    camera[1][2] = 9; // its owner may refill it between calls
  }

  tn_export *exported = NULL;
  check(tn_tensor_export(context, frame, NULL, TN_ACCESS_READ, &exported));
  printf("the export is %s, with rows %llu bytes apart\n",
         exported->memory->handle == camera ? "the frame itself" : "a copy",
         (unsigned long long)exported->memory->row_pitch);
  tn_tensor_release(frame);
  tn_tensor_release(result);
  check(tn_export_release(exported, NULL)); // it held the frame
  close_all(runtime, context);
  return 0;
}
