// Makes and releases partitions.
#include "run/partition.h"

// How many partitions read the value, if nothing else does. Each is one stage.
static uint32_t count_partitions_reading(const struct value *value) {
  uint32_t count = 0;
  if (value->is_output || !value->producer || value->producer->reason) {
    return 0;
  }
  for (size_t r = 0; r < value->reader_count; r++) {
    const struct node *reader = value->readers[r];
    bool is_new = reader->stage != value->producer->stage;
    if (reader->reason) {
      return 0;
    }
    for (size_t earlier = 0; earlier < r; earlier++) {
      is_new = is_new && value->readers[earlier]->stage != reader->stage;
    }
    count += is_new;
  }
  return count;
}

static struct ports copy_ports(struct partition *partition, const struct values *values,
                               bool hands_over) {
  const struct ports ports = {ARENA_NEW(&partition->arena, struct port, values->count),
                              (uint32_t)values->count};
  for (size_t i = 0; ports.items && i < values->count; i++) {
    const struct value *value = values->items[i];
    const uint32_t readers = hands_over ? count_partitions_reading(value) : 0;
    ports.items[i] =
        (struct port){.name = arena_string(&partition->arena, value->name),
                      .dtype = value->dtype,
                      .rank = value->declared.rank,
                      .is_captured = value->is_captured,

                      .stay = {readers, readers != 0 ? partition->engine : NULL, value->is_output}};
  }
  return ports;
}

static OrtStatus *create_state(OrtNodeComputeInfo *info, OrtNodeComputeContext *context,
                               void **out_state) {
  (void)context;
  *out_state = info;
  return NULL;
}

static void release_graphs(struct partition *partition) {
  tn_graph_release(atomic_exchange(&partition->usual.graph, NULL));
  tn_graph_release(atomic_exchange(&partition->cautious.graph, NULL));
}

// ONNX Runtime frees the weights after its kernels' states, and before the provider.
static void release_state(OrtNodeComputeInfo *info, void *state) {
  (void)state;
  if (!is_exiting()) {
    release_graphs((struct partition *)info);
  }
}

static ProtobufCBinaryData copy_file(struct arena *arena, ProtobufCBinaryData file) {
  return (ProtobufCBinaryData){file.len, arena_copy(arena, file.data, file.len, 1)};
}

static tn_status fill_in(struct partition *partition, const struct part *part, bool hands_over) {
  struct arena *arena = &partition->arena;
  partition->inputs = copy_ports(partition, &part->inputs, hands_over);
  partition->weights = copy_ports(partition, &part->weights, false);
  partition->outputs = copy_ports(partition, &part->outputs, hands_over);
  partition->usual.file = copy_file(arena, part->file);
  partition->cautious.file = copy_file(arena, part->without_ranks);
  TN_TRY(arena_status(arena));
  for (size_t i = 0; i < part->weights.count; i++) {
    const struct port *port = &partition->weights.items[i];
    if (!has_odd_4_bit_rows(part->weights.items[i])) {
      TN_TRY(map_put(arena, &partition->weights_by_name, port->name, port));
    }
  }
  return TN_OK;
}

tn_status partition_create(struct engine *engine, const struct part *part, bool hands_over,
                           struct partition **out_partition) {
  struct arena arena = arena_make(engine->arena.platform);
  struct partition *partition = ARENA_NEW(&arena, struct partition, 1);
  if (!partition) {
    return out_of_memory();
  }
  partition->info =
      (OrtNodeComputeInfo){engine->ort->version, create_state, partition_compute, release_state};
  partition->engine = engine;
  partition->arena = arena;
  pthread_mutex_init(&partition->loading, NULL);
  const tn_status status = fill_in(partition, part, hands_over);
  if (status != TN_OK) {
    partition_release(partition);
    return status;
  }
  *out_partition = partition;
  return TN_OK;
}

bool partition_is(const struct partition *partition, const name_map *outputs) {
  return map_get(outputs, partition->outputs.items[0].name) != NULL;
}

static tn_status connect_ports(struct ports ports, const name_map *indices) {
  for (struct port *port = ports.items; port < ports.items + ports.count; port++) {
    const size_t *index = map_get(indices, port->name);
    if (!index) {
      return fail(TN_FAILED, "ONNX Runtime's fused node lacks the value '%s'", port->name);
    }
    port->index = *index;
  }
  return TN_OK;
}

tn_status partition_connect(struct partition *partition, const name_map *inputs,
                            const name_map *outputs) {
  if (outputs->count != partition->outputs.count) {
    return fail(TN_FAILED, "ONNX Runtime's fused node has %zu outputs, not %u", outputs->count,
                partition->outputs.count);
  }
  TN_TRY(connect_ports(partition->inputs, inputs));
  TN_TRY(connect_ports(partition->weights, inputs));
  return connect_ports(partition->outputs, outputs);
}

void partition_release(struct partition *partition) {
  if (!is_exiting()) {
    release_graphs(partition);
    pthread_mutex_destroy(&partition->loading);
    arena_free(&partition->arena);
  }
}
