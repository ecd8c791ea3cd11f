// Announces the plugins' own ops, since ONNX Runtime refuses a model with an op that it lacks.
//
// It takes an output's type from the variant whose input types match, so each op has a variant for
// each type of its first input, and of one more if its outputs follow that. They have no kernels:
// the provider claims their nodes.
#include "claim/claim.h"
#include "provider/provider.h"
#include "run/engine.h"

#include <files/types.h>
#include <stdlib.h>
#include <tenon/tenon.h>

// ONNX's numbers for the types that ONNX Runtime takes for such an op. 0 stands for any.
static const unsigned lead_types[] = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16};

struct side {
  unsigned *types, *characteristics;
  size_t count;
};

struct variant {
  OrtCustomOp base;
  const struct ort *ort;
  const char *name;
  struct side inputs, outputs;
};

#define VARIANT(op) ((const struct variant *)(op))

static const char *get_name(const OrtCustomOp *op) {
  return VARIANT(op)->name;
}

static const char *get_provider(const OrtCustomOp *op) {
  (void)op;
  return HOST_PROVIDER;
}

static size_t count_inputs(const OrtCustomOp *op) {
  return VARIANT(op)->inputs.count;
}

static size_t count_outputs(const OrtCustomOp *op) {
  return VARIANT(op)->outputs.count;
}

static unsigned input_type(const OrtCustomOp *op, size_t index) {
  return VARIANT(op)->inputs.types[index];
}

static unsigned output_type(const OrtCustomOp *op, size_t index) {
  return VARIANT(op)->outputs.types[index];
}

static unsigned input_characteristic(const OrtCustomOp *op, size_t index) {
  return VARIANT(op)->inputs.characteristics[index];
}

static unsigned output_characteristic(const OrtCustomOp *op, size_t index) {
  return VARIANT(op)->outputs.characteristics[index];
}

static int default_memory(const OrtCustomOp *op, size_t index) {
  (void)op;
  (void)index;
  return 0;
}

// As the least arity and the homogeneity of a variadic port: Tenon's schema checks those.
static int none(const OrtCustomOp *op) {
  (void)op;
  return 0;
}

static OrtStatus *refuse_kernel(const OrtCustomOp *op, const OrtApi *api, const OrtKernelInfo *info,
                                void **out_kernel) {
  (void)api;
  (void)info;
  (void)out_kernel;
  return ort_status(VARIANT(op)->ort,
                    fail(TN_UNSUPPORTED,
                         "it did not claim a node of %s; the log level INFO says why",
                         get_name(op)));
}

static const OrtCustomOp functions = {.GetName = get_name,
                                      .GetExecutionProviderType = get_provider,
                                      .GetInputType = input_type,
                                      .GetInputTypeCount = count_inputs,
                                      .GetOutputType = output_type,
                                      .GetOutputTypeCount = count_outputs,
                                      .GetInputCharacteristic = input_characteristic,
                                      .GetOutputCharacteristic = output_characteristic,
                                      .GetInputMemoryType = default_memory,
                                      .GetVariadicInputMinArity = none,
                                      .GetVariadicInputHomogeneity = none,
                                      .GetVariadicOutputMinArity = none,
                                      .GetVariadicOutputHomogeneity = none,
                                      .CreateKernelV2 = refuse_kernel};

static tn_dtype only_type(const tn_port *port) {
  return port->types && port->types[0] && !port->types[1] && port->addition_count == 0
             ? port->types[0]
             : 0;
}

// The types of a variant: of the first input, and of the next one whose type is free.
struct choice {
  tn_dtype lead, other; // `other` is 0 for any
};

static bool follows(const tn_op_def *schema, uint32_t index, uint32_t leader) {
  const uint32_t group = TN_ARRAY_AT(tn_port, schema->inputs, index)->group;
  return index == leader ||
         (group != 0 && group == TN_ARRAY_AT(tn_port, schema->inputs, leader)->group);
}

// 0 if there is none.
static uint32_t other_input(const tn_op_def *schema) {
  for (uint32_t i = 1; i < schema->input_count; i++) {
    if (!follows(schema, i, 0) && !only_type(TN_ARRAY_AT(tn_port, schema->inputs, i))) {
      return i;
    }
  }
  return 0;
}

// 0 if the choice does not settle it.
static tn_dtype input_dtype(const tn_op_def *schema, uint32_t index, struct choice choice) {
  if (follows(schema, index, 0)) {
    return choice.lead;
  }
  return follows(schema, index, other_input(schema))
             ? choice.other
             : only_type(TN_ARRAY_AT(tn_port, schema->inputs, index));
}

static tn_status build_probe(const tn_op_def *schema, struct choice choice, int32_t rank,
                             tn_graph *graph, tn_value_id *values) {
  static const int64_t open[] = {-1, -1, -1, -1};
  tn_value_id *outputs = values + schema->input_count;
  for (uint32_t i = 0; i < schema->input_count; i++) {
    const tn_port *port = TN_ARRAY_AT(tn_port, schema->inputs, i);
    tn_graph_port input = {.size = sizeof input, .name = port->name, .rank = rank, .shape = open};
    input.dtype = input_dtype(schema, i, choice);
    if (!input.dtype) {
      input.dtype = port_takes(port, choice.lead) ? choice.lead : port->types[0];
    }
    values[i] = TN_NO_VALUE;
    if (i == 0 || !(port->flags & TN_PORT_OPTIONAL)) {
      TN_TRY(tn_graph_add_input(graph, &input, &values[i]));
    }
  }
  TN_TRY(tn_graph_add_node(graph, schema->name, NULL, values, schema->input_count, NULL, 0, outputs,
                           schema->output_count));
  for (uint32_t i = 0; i < schema->output_count; i++) {
    const char *name = TN_ARRAY_AT(tn_port, schema->outputs, i)->name;
    const tn_graph_port output = {.size = sizeof output, .name = name, .rank = TN_ANY_RANK};
    TN_TRY(tn_graph_add_output(graph, &output, outputs[i]));
  }
  return TN_OK;
}

// Asks the op's own inference, on small tensors of one rank. False if it refuses those.
static bool probe_outputs(struct arena *arena, tn_context *context, const tn_op_def *schema,
                          struct choice choice, int32_t rank, unsigned *types) {
  tn_value_id *values = ARENA_NEW(arena, tn_value_id, schema->input_count + schema->output_count);
  tn_graph *graph = NULL;
  tn_list *views = NULL;
  const bool is_known = values && tn_graph_create(tn_context_runtime(context), &graph) == TN_OK &&
                        build_probe(schema, choice, rank, graph, values) == TN_OK &&
                        tn_graph_infer(context, graph, NULL, 0, 2, &views) == TN_OK;
  for (uint32_t i = 0; is_known && i < schema->output_count; i++) {
    const tn_view *view = tn_list_at(views, (size_t)tn_graph_output_value(graph, i));
    types[i] = view->dtype ? (unsigned)type_to_onnx(view->dtype) : types[i];
  }
  tn_list_release(views);
  tn_graph_release(graph);
  return is_known;
}

static struct side new_side(struct arena *arena, const tn_port *ports, uint32_t count) {
  const struct side side = {ARENA_NEW(arena, unsigned, count), ARENA_NEW(arena, unsigned, count),
                            count};
  for (uint32_t i = 0; side.characteristics && i < count; i++) {
    const uint32_t flags = TN_ARRAY_AT(tn_port, ports, i)->flags;
    side.characteristics[i] =
        flags & TN_PORT_OPTIONAL ? INPUT_OUTPUT_OPTIONAL : INPUT_OUTPUT_REQUIRED;
    if (flags & TN_PORT_VARIADIC) {
      side.characteristics[i] = INPUT_OUTPUT_VARIADIC;
    }
  }
  return side;
}

struct announcer {
  const struct ort *ort;
  struct announcement *announcement;
  tn_context *context;
  name_map domains;
};

static struct side outputs_for(const struct announcer *announcer, const tn_op_def *schema,
                               struct choice choice) {
  struct arena *arena = &announcer->announcement->arena;
  const struct side outputs = new_side(arena, schema->outputs, schema->output_count);
  for (uint32_t i = 0; outputs.types && i < schema->output_count; i++) {
    const tn_port *port = TN_ARRAY_AT(tn_port, schema->outputs, i);
    const tn_dtype dtype = port_takes(port, choice.lead) ? choice.lead : port->types[0];
    outputs.types[i] = (unsigned)type_to_onnx(dtype);
  }
  for (int32_t rank = 1; outputs.types && rank <= 4; rank++) {
    if (probe_outputs(arena, announcer->context, schema, choice, rank, outputs.types)) {
      break;
    }
  }
  return outputs;
}

static tn_status add_variant(const struct announcer *announcer, OrtCustomOpDomain *domain,
                             const tn_op_def *schema, struct choice choice) {
  struct arena *arena = &announcer->announcement->arena;
  const struct variant blank = {
      functions, announcer->ort, arena_string(arena, strrchr(schema->name, '.') + 1),
      new_side(arena, schema->inputs, schema->input_count), outputs_for(announcer, schema, choice)};
  struct variant *variant = arena_copy(arena, &blank, 1, sizeof blank);
  TN_TRY(arena_status(arena));
  variant->base.version = announcer->ort->version;
  for (uint32_t i = 0; i < schema->input_count; i++) {
    variant->inputs.types[i] = (unsigned)type_to_onnx(input_dtype(schema, i, choice));
  }
  return ort_check(announcer->ort, announcer->ort->CustomOpDomain_Add(domain, &variant->base));
}

// Ended by 0.
static void list_types(const tn_op_def *schema, uint32_t input, tn_dtype *types) {
  for (size_t i = 0; i < COUNT(lead_types); i++) {
    *types = type_from_onnx(lead_types[i])->dtype;
    types += port_takes(TN_ARRAY_AT(tn_port, schema->inputs, input), *types);
  }
  *types = 0;
}

static bool outputs_follow(const struct announcer *announcer, const tn_op_def *schema,
                           tn_dtype lead, const tn_dtype *others) {
  if (!other_input(schema) || !others[0] || !others[1]) {
    return false;
  }
  const struct side a = outputs_for(announcer, schema, (struct choice){lead, others[0]});
  const struct side b = outputs_for(announcer, schema, (struct choice){lead, others[1]});
  return a.types && b.types && memcmp(a.types, b.types, a.count * sizeof *a.types) != 0;
}

static tn_status add_variants(const struct announcer *announcer, OrtCustomOpDomain *domain,
                              const tn_op_def *schema) {
  tn_dtype leads[COUNT(lead_types) + 1];
  tn_dtype others[COUNT(lead_types) + 1];
  if (schema->input_count == 0) {
    return add_variant(announcer, domain, schema, (struct choice){TN_FLOAT32, 0});
  }
  list_types(schema, 0, leads);
  list_types(schema, other_input(schema), others);
  for (const tn_dtype *lead = leads; *lead; lead++) {
    if (!outputs_follow(announcer, schema, *lead, others)) {
      TN_TRY(add_variant(announcer, domain, schema, (struct choice){*lead, 0}));
      continue;
    }
    for (const tn_dtype *other = others; *other; other++) {
      TN_TRY(add_variant(announcer, domain, schema, (struct choice){*lead, *other}));
    }
  }
  return TN_OK;
}

static tn_status add_op(struct announcer *announcer, const tn_op_def *schema) {
  struct announcement *announcement = announcer->announcement;
  const int length = (int)(strrchr(schema->name, '.') - schema->name);
  const char *name = arena_format(&announcement->arena, "%.*s", length, schema->name);
  OrtCustomOpDomain *domain = map_get(&announcer->domains, name);
  if (!domain) {
    ORT_TRY(announcer->ort, CreateCustomOpDomain(name, &domain));
    announcement->marks[announcement->count] =
        arena_format(&announcement->arena, "tenon.has_domain.%s", name);
    announcement->domains[announcement->count++] = domain;
    TN_TRY(map_put(&announcement->arena, &announcer->domains, name, domain));
  }
  return add_variants(announcer, domain, schema);
}

static const tn_op_info *plugins_op_at(const tn_list *ops, size_t index) {
  const tn_op_info *op = tn_list_at(ops, index);
  return is_plugins_op(op->schema->name) ? op : NULL;
}

static uint64_t fingerprint_of(const tn_list *ops) {
  static const uint64_t prime = 0x100000001b3;
  uint64_t hash = 1;
  for (size_t i = 0; i < tn_list_count(ops); i++) {
    const tn_op_info *op = plugins_op_at(ops, i);
    for (const char *at = op ? op->schema->name : ""; *at; at++) {
      hash = (hash ^ (uint64_t)*at ^ (op->generation << 8)) * prime;
    }
  }
  return hash;
}

static void *allocate(void *data, size_t bytes, size_t alignment) {
  (void)data;
  return aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
}

static tn_status renew(struct library *library, tn_runtime *runtime, const tn_list *ops) {
  // It outlives any runtime, and so cannot use one's allocator.
  static const tn_platform lasting = {.size = sizeof lasting, .allocate = allocate};
  struct arena arena = arena_make(&lasting);
  struct announcement *announcement = ARENA_NEW(&arena, struct announcement, 1);
  OrtCustomOpDomain **domains = ARENA_NEW(&arena, OrtCustomOpDomain *, tn_list_count(ops));
  const char **marks = ARENA_NEW(&arena, const char *, tn_list_count(ops));
  TN_TRY(arena_status(&arena));
  *announcement = (struct announcement){domains, marks, 0, 0, library->announcement, arena};
  library->announcement = announcement;
  struct announcer announcer = {.ort = &library->ort, .announcement = announcement};
  tn_status status = tn_context_create(runtime, &announcer.context);
  for (size_t i = 0; status == TN_OK && i < tn_list_count(ops); i++) {
    status = plugins_op_at(ops, i) ? add_op(&announcer, plugins_op_at(ops, i)->schema) : TN_OK;
  }
  tn_context_release(announcer.context);
  announcement->fingerprint = status == TN_OK ? fingerprint_of(ops) : 0;
  return status;
}

tn_status announce_ops(struct library *library, const struct announcement **out_announcement) {
  tn_runtime *runtime = NULL;
  tn_list *ops = NULL;
  TN_TRY(share_runtime(&runtime));
  tn_status status = tn_list_ops(runtime, NULL, &ops);
  pthread_mutex_lock(&library->lock);
  if (status == TN_OK &&
      (!library->announcement || library->announcement->fingerprint != fingerprint_of(ops))) {
    status = renew(library, runtime, ops);
  }
  *out_announcement = library->announcement;
  pthread_mutex_unlock(&library->lock);
  tn_list_release(ops);
  tn_runtime_release(runtime);
  return status;
}
