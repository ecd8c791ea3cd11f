// Any processor but x86. oneDNN names only x86's instruction sets, so nothing more is assumed.
#include "processor/processor.h"

dnn_processor dnn_find_processor(void) {
  return (dnn_processor){.vector = &dnn_portable_vector};
}
