// Loads a model: the public functions, and the order of the passes.
#include "import/passes.h"

#include <tenon/onnx.h>

typedef struct load_job {
  tn_runtime *runtime;
  uint32_t flags;
  onnx_file file;
  tn_list *ops;
  tn_graph *graph;
} load_job;

static tn_status parse_model(arena *memory, byte_source *source,
                             const Onnx__ModelProto **out_proto) {
  void *message = NULL;
  const tn_status status = skeleton_parse(memory, source, &onnx__model_proto__descriptor, &message);
  *out_proto = message;
  if (status == TN_OK && (*out_proto)->graph) {
    return TN_OK;
  }
  const char *format = source_guess_format(source);
  if (format) {
    return INVALID("it is not an ONNX model: it is %s", format);
  }
  return status != TN_OK ? status
                         : INVALID("it is cut short, or not an ONNX model: it has no graph");
}

// From the end, so that each rewrite meets the longest form of its op first.
static void rewrite_decomposed_ops(model *m) {
  count_writes(m);
  for (size_t i = m->node_count; i-- > 0;) {
    if (!m->nodes[i]->is_dead && !rewrite_layer_norm(m, m->nodes[i])) {
      rewrite_gelu(m, m->nodes[i]);
    }
  }
}

static tn_status import_model(arena *memory, void *data) {
  load_job *job = data;
  const Onnx__ModelProto *proto = NULL;
  TN_TRY(onnx_file_open(memory, &job->file));
  TN_TRY(parse_model(memory, &job->file.source, &proto));
  external_report_files(memory, &job->file.external, &proto->base);
  TN_TRY(check_versions(job->runtime, proto));

  model m = {.memory = memory, .file = &job->file};
  TN_TRY(tn_list_ops(job->runtime, NULL, &job->ops));
  index_schemas(&m, job->ops);
  TN_TRY(decode_model(&m, proto));
  TN_TRY(order_nodes(&m));
  TN_TRY(adapt_nodes(&m));
  TN_TRY(order_nodes(&m));
  rewrite_decomposed_ops(&m);
  TN_TRY(order_nodes(&m));
  TN_TRY(check_schemas(&m, job->flags & TN_ONNX_ALLOW_MISSING_OPS));

  TN_TRY(tn_graph_create(job->runtime, &job->graph));
  return emit_graph(&m, job->graph);
}

static tn_status run_job(load_job *job, const tn_onnx_options *options, tn_graph **out_graph) {
  tn_context *context = NULL;
  TN_TRY(onnx_file_set_options(&job->file, options, &job->flags));
  TN_TRY(tn_context_create(job->runtime, &context));
  const tn_status status = arena_run(context, import_model, job);
  onnx_file_close(&job->file);
  tn_list_release(job->ops);
  if (status == TN_OK) {
    *out_graph = job->graph;
  } else {
    tn_graph_release(job->graph);
  }
  tn_context_release(context);
  return status;
}

tn_status tn_onnx_load(tn_runtime *runtime, const char *path, const tn_onnx_options *options,
                       tn_graph **out_graph) {
  if (!runtime || !path || !out_graph) {
    return INVALID("tn_onnx_load needs a runtime, a path and a place for the graph");
  }
  load_job job = {.runtime = runtime, .file.external.owner = path};
  return error_prefix(run_job(&job, options, out_graph), "cannot load %s", path);
}

tn_status tn_onnx_load_memory(tn_runtime *runtime, const void *data, size_t bytes,
                              const tn_onnx_options *options, tn_graph **out_graph) {
  if (!runtime || !data || bytes > PTRDIFF_MAX || !out_graph) {
    return INVALID("tn_onnx_load_memory needs a runtime, data, its size and a place for the graph");
  }
  load_job job = {.runtime = runtime};
  source_wrap(&job.file.source, data, bytes);
  return error_prefix(run_job(&job, options, out_graph), "cannot load the model");
}
