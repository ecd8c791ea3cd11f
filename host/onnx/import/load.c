// Loads a model: the public functions, and the order of the passes.
#include "import/passes.h"

#include <tenon/onnx.h>

static tn_status parse_model(struct arena *arena, byte_source *source,
                             const Onnx__ModelProto **out_proto) {
  void *message = NULL;
  const tn_status status = skeleton_parse(arena, source, &onnx__model_proto__descriptor, &message);
  *out_proto = message;
  if (status == TN_OK && (*out_proto)->graph) {
    return TN_OK;
  }
  const char *format = source_guess_format(source);
  if (format) {
    return invalid("it is not an ONNX model: it is %s", format);
  }
  return status != TN_OK ? status
                         : invalid("it is cut short, or not an ONNX model: it has no graph");
}

// From the end, so that each rewrite meets the longest form of its op first.
static tn_status rewrite_decomposed_ops(model *m) {
  count_writes(m);
  for (size_t i = m->graph->node_count; i-- > 0;) {
    model_node *node = m->graph->nodes[i];
    if (!node->is_dead && !node->is_verbatim) {
      (void)(rewrite_layer_norm(m, node) || rewrite_rms_norm(m, node) || rewrite_gelu(m, node) ||
             rewrite_rotary(m, node));
    }
    TN_TRY(model_status(m));
  }
  return TN_OK;
}

static tn_status in_every_graph(model *m, tn_status (*pass)(model *m)) {
  for (m->graph = &m->main; m->graph; m->graph = m->graph->next) {
    TN_TRY(pass(m));
  }
  m->graph = &m->main;
  return TN_OK;
}

static tn_status rewrite_graph(model *m) {
  TN_TRY(order_nodes(m));
  TN_TRY(lower_4_bit_values(m));
  TN_TRY(order_nodes(m));
  TN_TRY(rewrite_decomposed_ops(m));
  return order_nodes(m);
}

static tn_status run_passes(model *m, const Onnx__ModelProto *proto, bool has_fixed_cache) {
  TN_TRY(decode_model(m, proto));
  TN_TRY(in_every_graph(m, order_nodes));
  TN_TRY(adapt_nodes(m));
  TN_TRY(in_every_graph(m, rewrite_graph));
  TN_TRY(check_schemas(m, m->reader->flags & TN_ONNX_ALLOW_MISSING_OPS));
  if (m->reader->cache_capacity == 0) {
    return TN_OK;
  }
  TN_TRY(open_cache(m, m->reader->cache_capacity, has_fixed_cache));
  return in_every_graph(m, order_nodes);
}

// The graph gets nothing before all the passes have succeeded.
static tn_status translate(onnx_reader *reader, const Onnx__ModelProto *proto, const tn_list *ops,
                           bool has_fixed_cache, tn_graph *graph) {
  model m = {.arena = &reader->arena, .reader = reader, .graph = &m.main, .last_graph = &m.main};
  TN_TRY(index_schemas(&m, ops));
  TN_TRY(run_passes(&m, proto, has_fixed_cache));
  if (reader->flags & TN_ONNX_FIND_SIZES) {
    find_size_inputs(&m);
  }
  return emit_graph(&m, graph);
}

static tn_status import_model(onnx_reader *reader, const tn_list *ops, tn_graph *graph) {
  const Onnx__ModelProto *proto = NULL;
  TN_TRY(parse_model(&reader->arena, &reader->source, &proto));
  external_report_files(&reader->arena, &reader->external, &proto->base);
  TN_TRY(check_versions(tn_context_runtime(reader->context), proto));
  report_metadata(reader, proto);
  const tn_status status = translate(reader, proto, ops, true, graph);
  return status == TN_DECLINED ? translate(reader, proto, ops, false, graph) : status;
}

static tn_status fill_graph(onnx_reader *reader, tn_context *context,
                            const tn_onnx_options *options, tn_graph *graph) {
  tn_list *ops = NULL;
  TN_TRY(tn_list_ops(tn_context_runtime(context), NULL, &ops));
  tn_status status = reader_begin(reader, context, options);
  if (status == TN_OK) {
    status = import_model(reader, ops, graph);
  }
  tn_list_release(ops);
  return reader_end(reader, status);
}

static tn_status load(onnx_reader *reader, tn_runtime *runtime, const tn_onnx_options *options,
                      tn_graph **out_graph) {
  tn_context *context = NULL;
  tn_graph *graph = NULL;
  TN_TRY(tn_context_create(runtime, &context));
  tn_status status = tn_graph_create(runtime, &graph);
  if (status == TN_OK) {
    status = fill_graph(reader, context, options, graph);
  }
  if (status == TN_OK) {
    *out_graph = graph;
  } else {
    tn_graph_release(graph);
  }
  tn_context_release(context);
  return status;
}

tn_status tn_onnx_load(tn_runtime *runtime, const char *path, const tn_onnx_options *options,
                       tn_graph **out_graph) {
  if (!runtime || !path || !out_graph) {
    return invalid("tn_onnx_load needs a runtime, a path and a place for the graph");
  }
  onnx_reader reader = {.external.owner = path};
  return prefix_failure(load(&reader, runtime, options, out_graph), "cannot load %s", path);
}

tn_status tn_onnx_load_memory(tn_runtime *runtime, const void *data, size_t bytes,
                              const tn_onnx_options *options, tn_graph **out_graph) {
  if (!runtime || !data || bytes > PTRDIFF_MAX || !out_graph) {
    return invalid("tn_onnx_load_memory needs a runtime, data, its size and a place for the graph");
  }
  onnx_reader reader = {0};
  source_wrap(&reader.source, data, bytes);
  return prefix_failure(load(&reader, runtime, options, out_graph), "cannot load the model");
}
