// Binds and runs a call as its op's decomposition.
#include "graph/pieces.h"

#include "base/ledger.h"
#include "call/cache.h"
#include "graph/builder.h"
#include "graph/run.h"

// One attempt to plan a call's pieces.
struct attempt {
  tn_context *context;
  const struct request *request;
  struct signature *signature;
  bool wholly;
  struct arena *arena; // for what it consulted, and for the slots
  struct op_set *consulted;
};

static void release(struct binding_pieces *pieces) {
  plan_release(pieces->plan);
  graph_release(pieces->graph);
}

uint32_t plan_candidate_flags(const struct plan *plan) {
  uint32_t flags = 0;
  for (uint32_t i = 0; i < plan->step_count; i++) {
    flags |= plan->steps[i].binding ? plan->steps[i].binding->choice.candidate_flags : 0;
  }
  return flags & TN_CANDIDATE_FALLBACK;
}

// Pieces that would all run on the last resort are only a slower way to it.
static tn_status check_worth(const struct attempt *attempt, const struct recipe *recipe) {
  const struct signature *signature = attempt->signature;
  struct target target;
  struct service service = {0};
  struct candidate first;
  TN_TRY(context_target(attempt->context, &attempt->request->setting, &target));
  TN_TRY(recipe_survey(recipe, &target, &service));
  const bool is_pointless =
      !attempt->wholly && service.lacks && !service.gains && !attempt->request->setting.folding &&
      choice_first(snapshot_op(attempt->context->snapshot, signature->op), target.slot,
                   signature_type(signature), signature->revision, &first);
  return is_pointless ? fail(TN_DECLINED, "its pieces have no better kernels than it has") : TN_OK;
}

// The context's cache must not keep the application's weights alive, so only a plan's are constant.
static tn_status plan_recipe(const struct attempt *attempt, struct recipe *recipe,
                             struct plan **out_plan) {
  const struct request *request = attempt->request;
  const size_t count = recipe->graph->inputs.count;
  struct argument *inputs = ARENA_NEW(&recipe->arena, struct argument, count);
  TN_TRY(arena_status(&recipe->arena));
  for (size_t i = 0; i < count; i++) {
    if (recipe->sources[i] >= 0) {
      inputs[i] = request->inputs[recipe->sources[i]];
      inputs[i].constant = inputs[i].constant && request->is_planned && !request->setting.folding;
    }
  }
  const struct plan_request planning = {.setting = request->setting,
                                        .inputs = inputs,
                                        .stays_own = attempt->wholly,
                                        .consulted = attempt->consulted,
                                        .consulted_arena = attempt->arena};
  attempt->context->plan_depth++;
  const tn_status status = plan_create(attempt->context, recipe->graph, &planning, out_plan);
  attempt->context->plan_depth--;
  return status == TN_UNSUPPORTED ? TN_DECLINED : status;
}

static tn_status plan_pieces(const struct attempt *attempt, struct binding_pieces *out_pieces) {
  if (attempt->context->plan_depth >= MAX_BODY_DEPTH + MAX_REWRITE_DEPTH) {
    return fail(TN_BAD_PLUGIN, "its decompositions nest without end: do they go in a circle?");
  }
  op_set_add(attempt->arena, attempt->consulted, attempt->request->op);
  TN_TRY(arena_status(attempt->arena));
  struct recipe *recipe = NULL;
  TN_TRY(recipe_of_call(attempt->context, attempt->request, attempt->signature, attempt->arena,
                        attempt->consulted, &recipe));
  struct binding_pieces pieces = {.slots = arena_copy(attempt->arena, recipe->sources,
                                                      recipe->graph->inputs.count,
                                                      sizeof *recipe->sources)};
  tn_status status = arena_status(attempt->arena);
  if (status == TN_OK) {
    status = check_worth(attempt, recipe);
  }
  if (status == TN_OK) {
    status = plan_recipe(attempt, recipe, &pieces.plan);
  }
  if (status == TN_OK) {
    pieces.graph = graph_retain(recipe->graph);
    *out_pieces = pieces;
  }
  recipe_release(recipe);
  return status;
}

tn_status pieces_try_wholly(tn_context *context, const struct request *request,
                            struct signature *signature, struct arena *arena,
                            struct op_set *consulted) {
  struct binding_pieces pieces;
  TN_TRY(
      plan_pieces(&(struct attempt){context, request, signature, true, arena, consulted}, &pieces));
  release(&pieces);
  return TN_OK;
}

static tn_status bind(tn_context *context, const struct request *request, bool wholly,
                      struct binding *binding) {
  const struct attempt attempt = {context, request,         &binding->signature,
                                  wholly,  &binding->arena, &binding->choice.consulted};
  // A kernel that declined may have had its inputs made dense.
  TN_TRY(signature_set_kernel_views(&binding->signature, context, request->inputs, true));
  TN_TRY(plan_pieces(&attempt, &binding->pieces));
  binding->choice.candidate_flags =
      TN_CANDIDATE_DECOMPOSED | plan_candidate_flags(binding->pieces.plan);
  binding->choice.is_fleeting = binding->pieces.plan->is_fleeting;
  for (uint32_t i = 0; i < binding->signature.output_count; i++) {
    binding->signature.outputs[i].updates = 0;
  }
  binding->charged = (int64_t)binding->arena.total;
  account_add(&context->runtime->ledger->bindings, 1, binding->charged);
  return TN_OK;
}

static tn_status run_with(tn_context *context, const struct binding *binding,
                          tn_tensor *const *inputs, tn_tensor **outputs) {
  const struct signature *signature = &binding->signature;
  const tn_graph *graph = binding->pieces.graph;
  for (uint32_t i = 0; i < signature->output_count; i++) {
    if (outputs[i] && !(signature->op_flags & TN_OP_DYNAMIC)) {
      TN_TRY(check_supplied(context, outputs[i], signature->output_views[i], i));
    }
  }
  return plan_run(&(struct run_request){
      .context = context,
      .graph = graph,
      .plan = binding->pieces.plan,
      .inputs = inputs,
      .outputs = outputs,
      .is_nested = true,
      .promised = signature->op_flags & TN_OP_DYNAMIC ? NULL : signature->output_views});
}

static tn_status run(tn_context *context, struct binding *binding, tn_tensor *const *inputs,
                     tn_tensor **outputs) {
  const struct binding_pieces *pieces = &binding->pieces;
  const size_t count = pieces->graph->inputs.count;
  struct storage *memory = pool_memory(context->workspace.pool, count * sizeof(tn_tensor *));
  if (!memory) {
    return TN_OUT_OF_MEMORY;
  }
  tn_tensor **ports = (tn_tensor **)memory->host;
  for (size_t i = 0; i < count; i++) {
    ports[i] = pieces->slots[i] < 0 ? NULL : inputs[pieces->slots[i]];
  }
  binding_retain(binding); // a piece whose shapes come late may push it out of the context's cache
  const tn_status status = run_with(context, binding, ports, outputs);
  const tn_status result = status == TN_OK ? TN_OK : binding_failure(binding, status);
  binding_release(binding);
  storage_release(memory);
  return result;
}

const struct decomposer graph_decomposer = {bind, run, release};

static tn_status graph_of_request(tn_context *context, const struct request *request,
                                  struct arena *arena, tn_graph **out_graph) {
  struct schema *schema = snapshot_op(context->snapshot, request->op)->schema;
  struct signature signature;
  struct op_set consulted = {0};
  struct recipe *recipe = NULL;
  TN_TRY(signature_build(&signature, arena, context, schema, request));
  assert(schema);
  if (!schema->def.decompose) {
    return fail(TN_UNSUPPORTED, "%s has no decomposition", request->op->text);
  }
  const tn_status status = recipe_of_call(context, request, &signature, arena, &consulted, &recipe);
  if (status != TN_OK) {
    return fail_within(status == TN_DECLINED ? TN_UNSUPPORTED : status, "decomposing %s",
                       request->op->text);
  }
  *out_graph = graph_retain(recipe->graph);
  recipe_release(recipe);
  return TN_OK;
}

tn_status tn_graph_from_decomposition(tn_context *context, const char *op, tn_tensor *const *inputs,
                                      uint32_t input_count, const tn_attr *attrs,
                                      uint32_t attr_count, uint32_t output_count,
                                      tn_graph **out_graph) {
  REQUIRE(context && op && out_graph);
  const struct invocation invocation = {.name = op,
                                        .setting = context->setting,
                                        .inputs = inputs,
                                        .input_count = input_count,
                                        .attrs = {attrs, attr_count}};
  TN_TRY(context_begin(context));
  struct request request;
  struct storage *memory = NULL;
  struct arena arena = arena_make(&context->runtime->platform);
  tn_status status = request_from(context, &invocation, &request, &memory);
  request.output_count = output_count;
  if (status == TN_OK) {
    status = graph_of_request(context, &request, &arena, out_graph);
  }
  arena_free(&arena);
  storage_release(memory);
  return context_end(context, status);
}
