// A part that ONNX Runtime has fused into one node, and runs through Tenon.
#ifndef ONNXRUNTIME_RUN_PARTITION_H
#define ONNXRUNTIME_RUN_PARTITION_H

#include "model/part.h"
#include "run/engine.h"
#include "run/places.h"

#include <stdatomic.h>

// An input, a weight or an output of the partition's graph.
struct port {
  const char *name;
  size_t index; // among the fused node's inputs or outputs
  tn_dtype dtype;
  int32_t rank;     // as declared, to which ONNX Runtime holds few values
  struct stay stay; // with readers, it is handed over in places.h, whatever memory its buffer is
  // Of a weight from a graph around this one: where it was in the first run. If that graph has it
  // on another device, each run gets a copy that lasts only for that run.
  bool is_captured;
  const void *address;
};

struct ports {
  struct port *items;
  uint32_t count;
};

struct form {
  ProtobufCBinaryData file;
  _Atomic(tn_graph *) graph;
};

// Any number of threads may run it at once. Only the graphs change, and only once: they are loaded
// in a run, since the weights have no final addresses before that.
struct partition {
  OrtNodeComputeInfo info;
  struct engine *engine;
  struct arena arena; // holds all of it
  struct ports inputs, weights, outputs;
  name_map weights_by_name;
  pthread_mutex_t loading;
  struct form usual;
  // For runs in which an input has another rank or a captured weight has moved. It knows no ranks,
  // and has copies of those weights.
  struct form cautious;
  struct partition *next; // for its owner
};

// partition.c. With `hands_over`, what only partitions read stays in Tenon.
tn_status partition_create(struct engine *engine, const struct part *part, bool hands_over,
                           struct partition **out_partition);
// Whether the node, which has these outputs, is the one that was made of it.
bool partition_is(const struct partition *partition, const name_map *outputs);
// Finds its ports among the node's.
tn_status partition_connect(struct partition *partition, const name_map *inputs,
                            const name_map *outputs);
void partition_release(struct partition *partition);

// compute.c
OrtStatus *partition_compute(OrtNodeComputeInfo *info, void *state, OrtKernelContext *kernel);
// The flag that ends the runs of this engine on the calling thread; null for none.
void watch_terminate(const struct engine *engine, const volatile bool *flag);

#endif
