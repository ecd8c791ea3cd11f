// Saves a graph: the public function, and the model's message around the graph's.
#include "export/files.h"
#include "export/saver.h"

#include <sized.h>
#include <tenon/context.h>
#include <tenon/onnx.h>
#include <tenon/runtime.h>

// The version of the format that came with an opset.
static int64_t ir_version_of(int64_t opset) {
  if (opset == WRITTEN_OPSET) {
    return 12;
  }
  return opset <= 27 ? 13 : 14;
}

static tn_status import_opsets(saver *s, Onnx__ModelProto *model) {
  suit_opset(s);
  model->n_opset_import = 1 + s->domain_count;
  model->opset_import = ARENA_NEW(s->arena, Onnx__OperatorSetIdProto *, model->n_opset_import);
  for (size_t i = 0; i < model->n_opset_import; i++) {
    Onnx__OperatorSetIdProto *import = NEW_MESSAGE(s->arena, operator_set_id_proto);
    TN_TRY(arena_status(s->arena));
    import->domain = i == 0 ? "" : (char *)s->domains[i - 1];
    import->has_version = true;
    import->version = i == 0 ? s->opset : 1;
    model->opset_import[i] = import;
  }
  model->has_ir_version = true;
  model->ir_version = ir_version_of(s->opset);
  return TN_OK;
}

static tn_status encode_initialisers(saver *s, tensor_message **out_messages) {
  tensor_message *messages = ARENA_NEW(s->arena, tensor_message, s->initialiser_count);
  TN_TRY(arena_status(s->arena));
  for (size_t i = 0; i < s->initialiser_count; i++) {
    saved_value *value = s->initialisers[i];
    const tn_view *view = tn_tensor_describe(value->tensor);
    const bool has_odd_rows = type_is_4_bit(value->dtype) && pairs_parity(value) == ROWS_ODD;
    messages[i].tensor = value->tensor;
    TN_TRY(tensor_message_init(&messages[i], view, name_of_value(s, value), has_odd_rows));
  }
  *out_messages = messages;
  return arena_status(s->arena);
}

static tn_status save(saver *s, const tn_graph *source, const char *path) {
  saved_graph *graph = NULL;
  Onnx__GraphProto *proto = NULL;
  tensor_message *initialisers = NULL;
  Onnx__ModelProto model = ONNX__MODEL_PROTO__INIT;
  TN_TRY(survey_graph(s, source, &graph));
  TN_TRY(encode_graph(s, graph, &proto));
  TN_TRY(encode_initialisers(s, &initialisers));
  TN_TRY(import_opsets(s, &model));
  proto->name = "main";
  model.producer_name = "Tenon";
  return write_model_files(path, &model, proto, initialisers, s->initialiser_count);
}

static tn_status check_options(const tn_onnx_save_options *given) {
  tn_onnx_save_options options = {0};
  if (given && !sized_read(&options, sizeof options, given)) {
    return invalid("the options do not state their size");
  }
  return options.flags != 0 ? invalid("the options have an unknown flag") : TN_OK;
}

tn_status tn_onnx_save(tn_context *context, const tn_graph *graph, const char *path,
                       const tn_onnx_save_options *options) {
  if (!context || !graph || !path) {
    return invalid("tn_onnx_save needs a context, a graph and a path");
  }
  TN_TRY(check_options(options));
  struct arena arena = arena_make(tn_runtime_platform(tn_context_runtime(context)));
  saver s = {.arena = &arena, .context = context, .opset = WRITTEN_OPSET};
  const tn_status status = save(&s, graph, path);
  survey_end(&s);
  arena_free(&arena);
  return prefix_failure(status, "cannot save %s", path);
}
