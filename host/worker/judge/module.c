// The module with tenon-worker's roles that judge: the kit's, and a trial's.
#include "judge/replay.h"
#include "wire/build.h"
#include "wire/internals.h"

#include <child.h>
#include <descriptor.h>
#include <heap.h>

void begin_stage(const struct bench *bench, const char *activity, uint64_t grace_ms) {
  struct channel_header *header = bench->served->channel.header;
  note_activity(header, activity);
  header->beats++;
  header->grace_ms = grace_ms;
}

tn_status load_side(const struct plugin_file *file, tn_runtime *runtime, int side) {
  const struct wire_load *load = &file->load;
  if (load->flags & (side == CANDIDATE ? LOAD_FOR_INCUMBENT : LOAD_SUBJECT)) {
    return TN_OK;
  }
  return tni_plugin_install(runtime, file->descriptor, load->path, load->flags & LOAD_ISOLATED);
}

static tn_status open_sides(struct bench *bench) {
  bench->arena = arena_make(plain_heap());
  for (int side = 0; side < SIDES; side++) {
    tn_runtime *runtime = NULL;
    TN_TRY(tn_runtime_create(bench->served->options, &runtime));
    TN_TRY(tn_context_create(runtime, &bench->contexts[side]));
  }
  return tn_context_create(runtime_at(bench, CANDIDATE), &bench->contexts[RIVAL]);
}

static tn_status serve_load(struct bench *bench) {
  struct served *served = bench->served;
  TN_TRY(bench->contexts[CANDIDATE] ? TN_OK : open_sides(bench));
  struct plugin_file *file = ARENA_NEW(&bench->arena, struct plugin_file, 1);
  TN_TRY(arena_status(&bench->arena));
  wire_load(&served->in, &file->load);
  file->load.path = arena_string(&bench->arena, file->load.path);
  file->load.name = arena_string(&bench->arena, file->load.name);
  file->descriptor = descriptor_copy(served->descriptor);
  struct plugin_file **end = &bench->files;
  while (*end) {
    end = &(*end)->next;
  }
  *end = file;
  bench->candidate = file->load.flags & LOAD_SUBJECT ? file : bench->candidate;
  begin_stage(bench, "its loading", 0);
  TN_TRY(load_side(file, runtime_at(bench, INCUMBENT), INCUMBENT));
  return load_side(file, runtime_at(bench, CANDIDATE), CANDIDATE);
}

struct copying {
  tn_context *context;
  const struct channel *channel;
};

static tn_status copy_constant(void *data, const struct wire_tensor *tensor,
                               tn_tensor **out_tensor) {
  const struct copying *copying = data;
  return copy_tensor(copying->context, tensor, copying->channel->data + tensor->where, out_tensor);
}

// Each side has weights of its own, so a candidate that spoils its own shows it.
static tn_status serve_keep_model(struct bench *bench) {
  struct served *served = bench->served;
  uint32_t slot = 0;
  struct wire_graph described = {0};
  WIRE(&served->in, slot);
  wire_graph(&served->in, &described);
  TN_TRY(wire_status(&served->in));
  begin_stage(bench, "the copying of a model", INCUMBENT_GRACE_MS);
  for (int side = 0; side < SIDES; side++) {
    struct copying copying = {bench->contexts[side], &served->channel};
    tn_graph_release(bench->models[slot][side]);
    bench->models[slot][side] = NULL;
    TN_TRY(tn_scope_begin(copying.context));
    const tn_status status = build_graph(
        &(struct graph_builder){copying.context, &served->arena, copy_constant, &copying},
        &described, &bench->models[slot][side]);
    (void)tn_scope_end(copying.context);
    TN_TRY(status);
  }
  return TN_OK;
}

static tn_status serve_write_case(struct bench *bench) {
  struct wire *in = &bench->served->in;
  struct wire_sample sample = {0};
  uint32_t output = 0;
  const char *folder = NULL;
  wire_sample(in, &sample);
  WIRE(in, output);
  wire_string(in, &folder);
  TN_TRY(wire_status(in));
  return write_sample(bench, &sample, output, folder);
}

static tn_status serve_judging(struct bench *bench) {
  struct served *served = bench->served;
  struct wire_finding finding = {0};
  if (served->kind == ASK_JUDGE_NEW_OPS) {
    TN_TRY(judge_new_ops(bench, &finding));
  } else {
    struct wire_sample sample = {0};
    wire_sample(&served->in, &sample);
    TN_TRY(wire_status(&served->in));
    TN_TRY(judge_sample(bench, &sample, &finding));
  }
  wire_finding(&served->out, &finding);
  return TN_OK;
}

// A trial has one channel.
static tn_status serve(struct served *served) {
  static struct bench bench;
  bench.served = served;
  switch (served->kind) {
  case ASK_LOAD:
    return serve_load(&bench);
  case ASK_KEEP_MODEL:
    return serve_keep_model(&bench);
  case ASK_WRITE_CASE:
    return serve_write_case(&bench);
  default:
    return serve_judging(&bench);
  }
}

__attribute__((visibility("default")))
const struct judge tenon_judge = {check_serve, {serve, NULL}};
