// Reads the versions that a model states, and refuses those that the importer was not written for.
#include "import/passes.h"

#include <inttypes.h>

#define ALLOWING_FLAG "graph.allow_newer_onnx"

enum { NEWEST_IR_VERSION = 14, NEWEST_KNOWN_OPSET = 29 };

bool domain_is_standard(const char *domain) {
  return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

// ONNX binds a node to the highest version that is imported for its domain.
int64_t standard_opset(Onnx__OperatorSetIdProto *const *imports, size_t count, int64_t otherwise) {
  const Onnx__OperatorSetIdProto *highest = NULL;
  for (size_t i = 0; i < count; i++) {
    if (domain_is_standard(imports[i]->domain) &&
        (!highest || imports[i]->version > highest->version)) {
      highest = imports[i];
    }
  }
  return highest ? highest->version : otherwise;
}

static int64_t highest_opset(const Onnx__ModelProto *proto) {
  int64_t highest = standard_opset(proto->opset_import, proto->n_opset_import, 0);
  for (size_t i = 0; i < proto->n_functions; i++) {
    const Onnx__FunctionProto *function = proto->functions[i];
    const int64_t opset = standard_opset(function->opset_import, function->n_opset_import, 0);
    highest = opset > highest ? opset : highest;
  }
  return highest;
}

static tn_status read_flag(tn_runtime *runtime, bool *out_allowed) {
  tn_list *flags = NULL;
  TN_TRY(tn_list_flags(runtime, &flags));
  for (size_t i = 0; i < tn_list_count(flags); i++) {
    const tn_flag_info *flag = tn_list_at(flags, i);
    if (strcmp(flag->name, ALLOWING_FLAG) == 0) {
      *out_allowed = flag->number != 0;
    }
  }
  tn_list_release(flags);
  return TN_OK;
}

static tn_status check_version(tn_runtime *runtime, const char *what, int64_t version, int newest) {
  if (version <= newest) {
    return TN_OK;
  }
  bool is_allowed = false;
  TN_TRY(read_flag(runtime, &is_allowed));
  if (is_allowed) {
    return TN_OK;
  }
  return fail(TN_UNSUPPORTED,
              "its %s is %" PRId64 ", and the newest that Tenon knows is %d, so its meaning may "
              "differ; to read it as %d, set the flag " ALLOWING_FLAG "=true",
              what, version, newest, newest);
}

tn_status check_versions(tn_runtime *runtime, const Onnx__ModelProto *proto) {
  TN_TRY(check_version(runtime, "IR version", proto->ir_version, NEWEST_IR_VERSION));
  return check_version(runtime, "opset", highest_opset(proto), NEWEST_KNOWN_OPSET);
}
