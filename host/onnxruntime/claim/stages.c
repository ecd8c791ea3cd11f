// Sorts the nodes into as few stages as can be.
//
// In each stage ONNX Runtime's nodes run first, and then Tenon's. So no edge goes to an earlier
// stage, and one from a claimed node to a left one goes to a later stage. A path that leaves a
// stage's claimed nodes can then never come back to them: the partitions form no cycle.
#include "claim/claim.h"

static uint32_t gap(const struct node *producer, const struct node *reader) {
  return !producer->reason && reader->reason ? 1 : 0;
}

static uint32_t earliest(const struct node *node) {
  uint32_t stage = 0;
  for (size_t i = 0; i < node->input_count; i++) {
    const struct node *producer = node->inputs[i] ? node->inputs[i]->producer : NULL;
    if (producer && producer->stage + gap(producer, node) > stage) {
      stage = producer->stage + gap(producer, node);
    }
  }
  return stage;
}

static uint32_t latest(const struct node *node) {
  uint32_t stage = UINT32_MAX;
  for (size_t i = 0; i < node->output_count; i++) {
    const struct value *value = node->outputs[i];
    for (size_t r = 0; value && r < value->reader_count; r++) {
      const uint32_t limit = value->readers[r]->stage - gap(node, value->readers[r]);
      stage = limit < stage ? limit : stage;
    }
  }
  return stage == UINT32_MAX ? node->stage : stage;
}

void find_stages(struct model *model) {
  EACH_NODE(node, model) {
    node->stage = earliest(node);
  }
  // A node then sinks to its first reader, with which it may fuse or fold.
  for (size_t i = model->node_count; i-- > 0;) {
    model->nodes[i].stage = latest(&model->nodes[i]);
  }
}
