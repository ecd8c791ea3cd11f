// The embedded model on the device.
#include "model.h"

TestSuite(embedded, .init = start_gpu, .fini = stop_gpu);

Test(embedded, shapes) {
  check_model(SOURCE_DIR "/examples/model/shapes.onnx",
              TENSORS(ranged(TN_FLOAT32, 0, 1, SHAPE(3, 3, 32, 32))));
}
