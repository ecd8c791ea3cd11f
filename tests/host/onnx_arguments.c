// Null and out-of-range arguments for each function of libtenon-onnx.
#include "host/helpers.h"
#include "support/spoil.h"

#include <sys/stat.h>
#include <tenon/capture.h>
#include <tenon/onnx.h>

#define MODEL SOURCE_DIR "/examples/model/shapes.onnx"
#define SAMPLE SOURCE_DIR "/examples/model/sample.npy"
#define OPTIONS                                                                                    \
  (&(tn_onnx_options){.size =                                                                      \
                          EITHER(EITHER(EITHER(sizeof(tn_onnx_options), 0), UINT32_MAX), 4104),    \
                      .flags = EITHER(0, 1 << 30)})

static size_t size_of(const char *path) {
  struct stat status;
  cr_assert_eq(stat(path, &status), 0);
  return (size_t)status.st_size;
}

Test(onnx_arguments, give_a_status, .init = start_reference, .fini = stop) {
  tn_graph *graph = NULL;
  tn_tensor *tensor = NULL;
  SPOIL_EACH(tn_onnx_load(NEEDED(runtime), NEEDED(MODEL), OPTIONS, NEEDED(&graph)));
  SPOIL_EACH(
      tn_onnx_save(NEEDED(context), NEEDED(graph), NEEDED(scratch_path("saved.onnx")), NULL));
  tn_graph_release(graph);
  SPOIL_EACH(tn_onnx_load_memory(NEEDED(runtime), NEEDED(read_file(MODEL)),
                                 EITHER(EITHER(size_of(MODEL), 0), SIZE_MAX), OPTIONS,
                                 NEEDED(&graph)));
  tn_graph_release(graph);
  SPOIL_EACH(tn_onnx_read_tensor(NEEDED(context), NEEDED(SAMPLE), NEEDED(&tensor)));
  SPOIL_EACH(tn_onnx_read_tensor_with(NEEDED(context), NEEDED(SAMPLE), OPTIONS, NEEDED(&tensor)));
  SPOIL_EACH(tn_onnx_read_tensor_memory(NEEDED(context), NEEDED(read_file(SAMPLE)),
                                        EITHER(EITHER(size_of(SAMPLE), 0), SIZE_MAX),
                                        NEEDED(&tensor)));
  SPOIL_EACH(tn_onnx_write_npy(NEEDED(tensor), NEEDED(scratch_path("tensor.npy"))));
  SPOIL_EACH(tn_capture_start(NEEDED(runtime), NEEDED(scratch_path("cases")), EITHER(1, 0), NULL));
  SPOIL_EACH(tn_onnx_write_tensor(NEEDED(tensor), "x", NEEDED(scratch_path("tensor.pb"))));
}
