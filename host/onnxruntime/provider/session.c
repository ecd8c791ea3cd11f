// The provider of one session: it claims nodes, and compiles them into partitions.
#include "claim/claim.h"
#include "provider/provider.h"
#include "run/partition.h"

#include <tenon/tenon.h>

struct session {
  OrtEp base;
  const struct factory *factory;
  struct ort_log log;
  struct engine engine;
  struct arena arena; // holds the session
  bool takes_all;
  struct partition *offered; // those of the last graph, until ONNX Runtime has them compiled
  bool has_partitions;
  atomic_bool has_run;
};

static const char *get_name(const OrtEp *ep) {
  return ((const struct session *)ep)->factory->name;
}

static void withdraw_offers(struct session *session) {
  while (session->offered) {
    struct partition *partition = session->offered;
    session->offered = partition->next;
    partition_release(partition);
  }
}

static tn_status describe_backend(struct claim *claim) {
  const char *chosen = NULL;
  tn_list *backends = NULL;
  TN_TRY(tn_context_get_backend(claim->context, &chosen));
  claim->backend = arena_format(claim->model.arena, "%.*s", (int)strcspn(chosen, ":"), chosen);
  TN_TRY(tn_list_backends(tn_context_runtime(claim->context), &backends));
  for (size_t i = 0; i < tn_list_count(backends); i++) {
    const tn_backend_info *backend = tn_list_at(backends, i);
    if (strcmp(backend->name, claim->backend) == 0) {
      claim->has_device = backend->has_device;
    }
  }
  tn_list_release(backends);
  return arena_status(claim->model.arena);
}

static tn_status offer(struct session *session, const struct claim *claim, const struct part *part,
                       OrtEpGraphSupportInfo *support) {
  struct partition *partition = NULL;
  const OrtNode **nodes = ARENA_NEW(claim->model.arena, const OrtNode *, part->node_count);
  TN_TRY(arena_status(claim->model.arena));
  for (size_t i = 0; i < part->node_count; i++) {
    nodes[i] = part->nodes[i]->handle;
  }
  TN_TRY(partition_create(&session->engine, part, claim->has_device, &partition));
  partition->next = session->offered;
  session->offered = partition;
  ORT_TRY(claim->model.ort,
          EpGraphSupportInfo_AddNodesToFuse(support, nodes, part->node_count, NULL));
  return TN_OK;
}

// It numbers each graph's partitions from 0, and then finds their names taken. Subgraphs come
// first, and it does not always say which they are.
static void keep_to_one_graph_in_1_23(const struct session *session, struct model *model) {
  if (model->ort->version == 23 && (model->is_subgraph || session->has_partitions)) {
    EACH_NODE(node, model) {
      leave(node, "ONNX Runtime 1.23 allows partitions in only one of a model's graphs");
    }
  }
}

static tn_status claim_graph(struct session *session, struct claim *claim, const OrtGraph *graph,
                             OrtEpGraphSupportInfo *support) {
  TN_TRY(describe_backend(claim));
  TN_TRY(model_read(&claim->model, graph));
  keep_to_one_graph_in_1_23(session, &claim->model);
  if (!claim->model.is_subgraph) {
    return_free_heap();
  }
  TN_TRY(claim_decide(claim));
  for (size_t i = 0; i < claim->part_count; i++) {
    TN_TRY(offer(session, claim, &claim->parts[i], support));
  }
  return claim_report(claim, &session->log);
}

static OrtStatus *get_capability(OrtEp *ep, const OrtGraph *graph, OrtEpGraphSupportInfo *support) {
  struct session *session = (struct session *)ep;
  struct engine *engine = &session->engine;
  struct worker *worker = NULL;
  withdraw_offers(session);
  tn_status status = engine_take_worker(engine, &worker);
  if (status == TN_OK) {
    struct arena arena = arena_make(engine->arena.platform);
    struct claim claim = {.model = {.ort = engine->ort, .arena = &arena},
                          .context = worker->context,
                          .takes_all = session->takes_all};
    status = claim_graph(session, &claim, graph, support);
    arena_free(&arena);
    engine_return_worker(engine, worker);
  }
  return ort_status(engine->ort, status);
}

// Maps each name to its index.
static tn_status index_names(const struct ort *ort, struct arena *arena,
                             const OrtValueInfo *const *infos, size_t count, name_map *map) {
  size_t *indices = ARENA_NEW(arena, size_t, count);
  TN_TRY(arena_status(arena));
  for (size_t i = 0; i < count; i++) {
    const char *name = NULL;
    indices[i] = i;
    if (infos[i]) {
      ORT_TRY(ort, GetValueInfoName(infos[i], &name));
      TN_TRY(map_put(arena, map, name, &indices[i]));
    }
  }
  return TN_OK;
}

static tn_status compile_node(struct session *session, struct arena *arena, const OrtNode *node,
                              OrtNodeComputeInfo **out_info) {
  const struct ort *ort = session->engine.ort;
  const OrtValueInfo **infos = NULL;
  size_t count = 0;
  name_map inputs = {0};
  name_map outputs = {0};
  TN_TRY(read_inputs(ort, arena, node, &infos, &count));
  TN_TRY(index_names(ort, arena, infos, count, &inputs));
  TN_TRY(read_outputs(ort, arena, node, &infos, &count));
  TN_TRY(index_names(ort, arena, infos, count, &outputs));
  struct partition **link = &session->offered;
  while (*link && !partition_is(*link, &outputs)) {
    link = &(*link)->next;
  }
  struct partition *partition = *link;
  if (!partition) {
    return fail(TN_FAILED, "it is to compile nodes that it did not claim");
  }
  TN_TRY(partition_connect(partition, &inputs, &outputs));
  *link = partition->next;
  *out_info = &partition->info;
  return TN_OK;
}

static void release_infos(OrtEp *ep, OrtNodeComputeInfo **infos, size_t count) {
  (void)ep;
  for (size_t i = 0; i < count; i++) {
    if (infos[i]) {
      partition_release((struct partition *)infos[i]);
      infos[i] = NULL;
    }
  }
}

static OrtStatus *compile(OrtEp *ep, const OrtGraph **graphs, const OrtNode **nodes, size_t count,
                          OrtNodeComputeInfo **out_infos, OrtNode **out_context_nodes) {
  (void)graphs;
  (void)out_context_nodes;
  struct session *session = (struct session *)ep;
  struct arena arena = arena_make(session->arena.platform);
  tn_status status = TN_OK;
  for (size_t i = 0; i < count; i++) {
    out_infos[i] = NULL;
    status = status == TN_OK ? compile_node(session, &arena, nodes[i], &out_infos[i]) : status;
  }
  OrtStatus *failure = ort_status(session->engine.ort, status);
  if (failure) {
    release_infos(ep, out_infos, count);
  }
  arena_free(&arena);
  session->has_partitions = true;
  return failure;
}

// Only now is it sure that no subgraph is still to come.
static void before_first_run(const struct session *session) {
  if (session->has_partitions) {
    return_free_heap();
  } else {
    ort_log(&session->log, ORT_LOGGING_LEVEL_WARNING,
            "Tenon runs no node of this model. The log level INFO says why.");
  }
}

static OrtStatus *on_run_start(OrtEp *ep, const OrtRunOptions *options) {
  struct session *session = (struct session *)ep;
  if (!session->has_run && !atomic_exchange(&session->has_run, true)) {
    before_first_run(session);
  }
  watch_terminate(&session->engine, fields_terminate(&session->factory->library->fields, options));
  return NULL;
}

static OrtStatus *on_run_end(OrtEp *ep, const OrtRunOptions *options, bool synchronises) {
  (void)ep;
  (void)options;
  (void)synchronises;
  watch_terminate(NULL, NULL);
  return NULL;
}

// A backend that cannot start fails the session, not its first run.
static tn_status configure(struct session *session, const OrtSessionOptions *given) {
  struct engine *engine = &session->engine;
  struct options options = {0};
  struct worker *worker = NULL;
  TN_TRY(options_read(session->factory, given, &session->arena, &options));
  TN_TRY(options_load_plugins(&options, engine->runtime));
  session->takes_all = options.takes_all;
  engine->backend = options.backend;
  engine->threads = fields_threads(&session->factory->library->fields, given);
  TN_TRY(engine_take_worker(engine, &worker));
  engine_return_worker(engine, worker);
  return TN_OK;
}

tn_status session_create(struct factory *factory, const OrtSessionOptions *options,
                         const OrtLogger *logger, OrtEp **out_ep) {
  const struct ort *ort = &factory->library->ort;
  const OrtMemoryDevice *device = ort->MemoryInfo_GetMemoryDevice(factory->library->device_memory);
  tn_runtime *runtime = NULL;
  TN_TRY(share_runtime(&runtime));
  struct arena arena = arena_make(tn_runtime_platform(runtime));
  struct session *session = ARENA_NEW(&arena, struct session, 1);
  if (!session) {
    tn_runtime_release(runtime);
    return out_of_memory();
  }
  *session =
      (struct session){.base = {.ort_version_supported = ort->version,
                                .GetName = get_name,
                                .GetCapability = get_capability,
                                .Compile = compile,
                                .ReleaseNodeComputeInfos = release_infos,
                                .OnRunStart = on_run_start,
                                .OnRunEnd = on_run_end},
                       .factory = factory,
                       .log = {ort, logger, fields_log_level(&factory->library->fields, options)},
                       .engine = {.ort = ort,
                                  .runtime = runtime,
                                  .device_memory = factory->has_device_memory ? device : NULL},
                       .arena = arena};
  engine_init(&session->engine);
  const tn_status status = configure(session, options);
  if (status != TN_OK) {
    session_release(&session->base);
    return status;
  }
  *out_ep = &session->base;
  return TN_OK;
}

// The runtime goes last, since the arena allocates through it.
void session_release(OrtEp *ep) {
  struct session *session = (struct session *)ep;
  if (is_exiting()) {
    return;
  }
  tn_runtime *runtime = session->engine.runtime;
  withdraw_offers(session);
  engine_end(&session->engine);
  arena_free(&session->arena);
  tn_runtime_release(runtime);
}
