// The published models on the device.
#include "model.h"

#include <stdlib.h>

TestSuite(published, .init = start_gpu, .fini = stop_gpu);

static const char *published(const char *name) {
  static char path[4096];
  cr_assert_not_null(getenv("MODEL_FOLDER"), "start this suite through published_test.sh");
  (void)snprintf(path, sizeof path, "%s/%s.onnx", getenv("MODEL_FOLDER"), name);
  return path;
}

Test(published, minilm) {
  int64_t mask[2][21];
  for (int i = 0; i < 21; i++) {
    mask[0][i] = 1;
    mask[1][i] = i < 13;
  }
  check_model(published("minilm"), TENSORS(ranged(TN_INT64, 1000, 30000, SHAPE(2, 21)),
                                           tensor_of(TN_INT64, SHAPE(2, 21), mask),
                                           ranged(TN_INT64, 0, 2, SHAPE(2, 21))));
}

Test(published, resnet18) {
  check_model(published("resnet18"), TENSORS(noise(TN_FLOAT32, 1, 3, 224, 224)));
}
