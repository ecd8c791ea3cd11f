// Asks an op's kernels in turn until one takes the call, and says why the others did not.
#include "call/binding.h"

// One choice of a kernel. The candidates come in the order of choice (registry/choice.h), and each
// is asked to prepare the call until one does not decline.
//
// The op's decomposition is asked twice in between: before any other backend, to be served wholly
// by the chosen one; and before the last resorts, with its pieces placed one by one.
//
// Every candidate that is asked goes into the fingerprint. still_chosen repeats that walk in a
// newer registry, without asking anyone, so the two must pass by the same candidates.
struct search {
  tn_context *context;
  const struct request *request;
  struct binding *binding, *previous;
  struct target target;
  tn_list *explanation;
  uint64_t fingerprint;
  bool forbade_fallback;
  bool may_ask_whole_pieces, may_ask_any_pieces; // each until it has been asked
  const char *pieces_reason;                     // why the decomposition did not serve
  struct text reason;                            // of the candidate in hand
  struct text reasons;                           // of all so far
};

static bool is_allowed(const struct setting *setting, const struct candidate *candidate) {
  return setting->folding ? !candidate->backend->has_device
                          : setting->fallback || candidate->flags != TN_CANDIDATE_FALLBACK;
}

static bool may_ask(const struct request *request, const struct candidate *candidate) {
  return is_allowed(&request->setting, candidate) &&
         !(request->stays_own && !request->setting.folding &&
           candidate->flags == TN_CANDIDATE_FALLBACK);
}

// A matching fingerprint proves that the backend is the same one. Until then its space may be gone.
static bool still_chosen(tn_context *context, struct binding *binding) {
  const struct signature *signature = &binding->signature;
  const struct op_slot *op = snapshot_op(context->snapshot, signature->op);
  const uint64_t wanted = load_relaxed(&binding->choice.fingerprint);
  struct target target;
  if (!op->schema || context_target(context, &binding->setting, &target) != TN_OK) {
    return false;
  }
  if (signature->op_flags & TN_OP_VIEW) {
    return hash_mix(op->schema->serial, target.slot->chain_fingerprint) == wanted;
  }
  if (binding->choice.consulted.count != 0) {
    return !binding->choice.is_fleeting &&
           op_set_fingerprint(context->snapshot, target.slot, &binding->choice.consulted) ==
               load_relaxed(&binding->choice.consulted_fingerprint) &&
           !(binding->space && binding->space->lost);
  }
  struct choice choice = choice_begin_for(op, target.slot, binding->setting.folding);
  struct candidate candidate;
  uint64_t fingerprint = hash_mix(0, op->schema->serial); // a new `infer` must see the call again
  while (fingerprint != wanted && choice_next(&choice, &candidate)) {
    if (candidate_fits(&candidate, signature_type(signature), signature->revision) &&
        is_allowed(&binding->setting, &candidate)) {
      fingerprint = candidate_fingerprint(fingerprint, &candidate);
    }
  }
  return fingerprint == wanted && !(binding->space && binding->space->lost);
}

bool binding_is_current(tn_context *context, struct binding *binding) {
  assert(context_is_ours(context));
  if (load_acquire(&binding->version) >= context->snapshot->version) {
    return true;
  }
  if (!still_chosen(context, binding)) {
    return false;
  }
  store_release(&binding->version, context->snapshot->version);
  return true;
}

// Says why a kernel need not even be asked, if that is so.
static bool is_ruled_out(struct search *search, const struct candidate *candidate) {
  const struct signature *signature = &search->binding->signature;
  if (!kernel_takes_type(candidate->kernel, signature_type(signature))) {
    text_add(&search->reason, "does not take the type %s",
             tn_dtype_name(signature_type(signature)));
  } else if (signature->revision > candidate->revision) {
    text_add(&search->reason, "is for revision %u of the op, and the call needs %u",
             candidate->revision, signature->revision);
  } else if (!may_ask(search->request, candidate)) {
    text_add(&search->reason, "is on another backend");
    search->forbade_fallback = true;
  }
  return search->reason.length != 0;
}

// A binding's list of consulted ops never changes, since other threads may be reading it.
static bool same_consulted(const struct search *search) {
  const struct op_set *before = &search->previous->choice.consulted;
  const struct op_set *now = &search->binding->choice.consulted;
  return before->count == now->count &&
         same_bytes(before->items, now->items, before->count * sizeof *before->items);
}

// TN_DECLINED, with the reason noted, if the next one is to be asked.
static tn_status ask(struct search *search, const struct candidate *candidate) {
  if (is_ruled_out(search, candidate)) {
    return TN_DECLINED;
  }
  search->fingerprint = candidate_fingerprint(search->fingerprint, candidate);

  const bool is_fallback = candidate->flags == TN_CANDIDATE_FALLBACK;
  struct instance *instance = NULL;
  tn_status status =
      candidate->is_foreign
          ? backend_start_unnamed(candidate->backend, &instance)
          : backend_start(candidate->backend, search->target.instance->device, &instance);
  if (status != TN_OK && status != TN_OUT_OF_MEMORY) {
    text_add(&search->reason, "is unavailable (%s)", tn_last_error());
    return TN_DECLINED;
  }
  TN_TRY(status);
  const uint64_t winner_fingerprint = candidate_fingerprint(0, candidate);
  if (search->previous && search->previous->choice.winner_fingerprint == winner_fingerprint &&
      search->previous->choice.candidate_flags == candidate->flags && same_consulted(search)) {
    binding_release(search->binding);
    search->binding = binding_retain(search->previous);
    return TN_OK;
  }
  struct binding *binding = search->binding;
  binding->choice.winner_fingerprint = winner_fingerprint;
  binding->choice.candidate_flags = candidate->flags;
  binding->choice.is_fallback = is_fallback && !binding->setting.folding;
  binding->choice.rejections = arena_string(&binding->arena, search->reasons.data);
  status = binding_prepare(binding, search->context, candidate->kernel->module, instance,
                           &candidate->kernel->def, search->request, NULL);
  if (status == TN_DECLINED) {
    text_add(&search->reason, "declined (%s)", tn_last_error());
  }
  return status;
}

static void explain(struct search *search, const struct candidate *candidate, bool chosen) {
  tn_list *list = search->explanation;
  list_add(list,
           &(tn_candidate_info){.size = sizeof(tn_candidate_info),
                                .flags = candidate->flags | (chosen ? TN_CANDIDATE_CHOSEN : 0),
                                .backend = list_string(list, candidate->kernel->def.backend),
                                .plugin = list_string(list, candidate->kernel->module->name),
                                .kernel = list_string(list, candidate->kernel->def.name),
                                .implementation = list_string(
                                    list, chosen ? search->binding->choice.implementation : ""),
                                .reason = list_string(list, search->reason.data)});
}

static void mention_opt_in_kernels(struct search *search) {
  const struct op_slot *op = snapshot_op(search->context->snapshot, search->request->op);
  for (size_t i = 0; i < op->kernel_count; i++) {
    const struct backend_slot *slot = op->kernels[i].backend;
    if (slot && has_trait(slot, TN_BACKEND_TRAIT_OPT_IN) &&
        !is_in_chain(search->target.slot, slot)) {
      text_separate(&search->reasons, "; ");
      text_add(&search->reasons, "'%s' has one, but " ONLY_BY_NAME, slot->backend->name->text);
      return;
    }
  }
}

static tn_status none_fits(struct search *search) {
  struct text call;
  if (!search->forbade_fallback) {
    mention_opt_in_kernels(search);
  }
  describe_request(&call, search->request);
  if (search->reasons.length == 0) {
    text_add(&search->reasons, search->forbade_fallback ? NO_OWN_KERNEL : "no backend has one");
  }
  return fail(TN_UNSUPPORTED, "no kernel for %s on '%s': %s%s%s%s", call.data,
              search->target.slot->backend->name->text, search->reasons.data,
              search->forbade_fallback ? ", and fallback is forbidden" : "",
              search->pieces_reason ? "; its decomposition does not serve: " : "",
              or_empty(search->pieces_reason));
}

// The origin of what runs with no kernel: a view, or a decomposition.
static void set_kernelless(struct search *search, const struct schema *schema, const char *name) {
  struct binding *binding = search->binding;
  binding->space = search->request->setting.folding && binding->pieces.plan
                       ? NULL
                       : search->target.instance->space;
  binding->origin = (struct origin){schema->name->text, search->target.slot->backend->name->text,
                                    schema->module->name};
  binding->choice.plugin = schema->module->name;
  binding->choice.kernel = name;
  if (search->explanation) {
    const struct kernel none = {.def = {.backend = binding->origin.backend, .name = name},
                                .module = schema->module};
    text_clear(&search->reason);
    explain(search, &(struct candidate){.kernel = &none, .flags = binding->choice.candidate_flags},
            true);
  }
}

static tn_status ask_pieces(struct search *search, const struct schema *schema, bool wholly) {
  struct binding *binding = search->binding;
  const tn_status status =
      binding->runtime->decomposer->bind(search->context, search->request, wholly, binding);
  if (status == TN_DECLINED) {
    search->pieces_reason = arena_string(&binding->arena, tn_last_error());
    return TN_DECLINED;
  }
  if (status != TN_OK) {
    return fail_within(status, "decomposing %s", schema->name->text);
  }
  binding->choice.is_fallback = false; // its pieces count for themselves
  binding->choice.rejections =
      arena_string(&binding->arena, search->reasons.length ? search->reasons.data : NO_OWN_KERNEL);
  binding->choice.winner_fingerprint = op_set_fingerprint(
      search->context->snapshot, search->target.slot, &binding->choice.consulted);
  set_kernelless(search, schema, "decomposition");
  return TN_OK;
}

// Asks the decomposition, if its turn comes before `next`, which is null at the end.
static tn_status ask_pieces_before(struct search *search, const struct schema *schema,
                                   const struct candidate *next) {
  tn_status status = TN_DECLINED;
  if (search->may_ask_whole_pieces && (!next || next->is_foreign)) {
    search->may_ask_whole_pieces = false;
    status = ask_pieces(search, schema, true);
  }
  const bool is_due = !next || (next->is_last_resort && !search->request->setting.folding);
  if (status == TN_DECLINED && search->may_ask_any_pieces && is_due) {
    search->may_ask_any_pieces = false;
    status = ask_pieces(search, schema, false);
  }
  return status;
}

static tn_status ask_kernel(struct search *search, const struct candidate *candidate) {
  const struct kernel *kernel = candidate->kernel;
  if (candidate->flags == TN_CANDIDATE_FALLBACK && search->reasons.length == 0) {
    text_add(&search->reasons, NO_OWN_KERNEL);
  }
  text_clear(&search->reason);
  const tn_status status = ask(search, candidate);
  if (status != TN_OK && status != TN_DECLINED) {
    struct text call;
    describe_request(&call, search->request);
    return fail_within(status, "preparing %s on '%s' (%s/%s)", call.data, kernel->def.backend,
                       kernel->module->name, kernel->def.name);
  }
  if (status == TN_DECLINED && may_ask(search->request, candidate)) {
    text_separate(&search->reasons, "; ");
    text_add(&search->reasons, "%s/%s %s", kernel->module->name, kernel->def.name,
             search->reason.data);
  }
  if (search->explanation) {
    explain(search, candidate, status == TN_OK);
  }
  return status;
}

static tn_status choose_kernel(struct search *search, const struct schema *schema) {
  const struct request *request = search->request;
  const bool decomposes = schema->def.decompose != NULL;
  search->may_ask_whole_pieces = decomposes && !request->setting.folding;
  search->may_ask_any_pieces = decomposes && (request->setting.folding ||
                                              (request->setting.fallback && !request->stays_own));
  struct choice choice = choice_begin_for(snapshot_op(search->context->snapshot, request->op),
                                          search->target.slot, request->setting.folding);
  struct candidate next;
  bool has_next = choice_next(&choice, &next);
  tn_status status = ask_pieces_before(search, schema, has_next ? &next : NULL);
  while (status == TN_DECLINED && has_next) {
    status = ask_kernel(search, &next);
    has_next = choice_next(&choice, &next);
    if (status == TN_DECLINED) {
      status = ask_pieces_before(search, schema, has_next ? &next : NULL);
    }
  }
  if (status != TN_OK && status != TN_DECLINED) {
    return status;
  }
  if (!search->explanation) {
    return status == TN_OK ? TN_OK : none_fits(search);
  }
  for (; has_next; has_next = choice_next(&choice, &next)) {
    text_clear(&search->reason);
    text_add(&search->reason, "comes after the chosen one");
    explain(search, &next, false);
  }
  return TN_OK;
}

// Between CPU backends fallback costs nothing but speed, and is too common to warn of.
void warn_of_fallback(const tn_context *context, const struct binding *binding,
                      const struct target *target) {
  struct atom *op = (struct atom *)binding->signature.op;
  if (!context->only_asks && binding->choice.is_fallback &&
      binding->space != target->instance->space && !atomic_exchange(&op->warned, true)) {
    log_message(binding->runtime, TN_LOG_WARNING,
                "%s falls back from '%s' to '%s', so its tensors cross memory spaces: %s", op->text,
                target->slot->backend->name->text, binding->origin.backend,
                binding->choice.rejections);
  }
}

static bool same_results(const struct signature *a, const struct signature *b) {
  bool same = a->compatibility_id == b->compatibility_id && a->input_count == b->input_count &&
              a->attr_count == b->attr_count;
  for (uint32_t i = 0; same && i < a->output_count; i++) {
    same = same_layout(&a->outputs[i].layout, &b->outputs[i].layout);
  }
  return same;
}

bool bindings_agree(const struct binding *a, const struct binding *b) {
  return a->choice.winner_fingerprint == b->choice.winner_fingerprint &&
         same_results(&a->signature, &b->signature);
}

static tn_status search_for(struct search *search) {
  tn_context *context = search->context;
  const struct request *request = search->request;
  struct schema *schema = NULL;
  text_clear(&search->reason);
  text_clear(&search->reasons);
  TN_TRY(snapshot_require_op(context->snapshot, request->op->text, &schema));
  TN_TRY(binding_new(context, &request->setting, &search->binding));
  TN_TRY(signature_build(&search->binding->signature, &search->binding->arena, context, schema,
                         request));
  TN_TRY(context_target(context, &request->setting, &search->target));
  search->fingerprint = hash_mix(0, schema->serial);
  if (search->previous &&
      !same_results(&search->previous->signature, &search->binding->signature)) {
    search->previous = NULL;
  }
  if (schema->def.flags & TN_OP_VIEW) {
    search->fingerprint = hash_mix(schema->serial, search->target.slot->chain_fingerprint);
    set_kernelless(search, schema, "view");
    return TN_OK;
  }
  return choose_kernel(search, schema);
}

// Not an initialiser, which would clear its texts byte by byte.
static void search_init(struct search *search, tn_context *context, const struct request *request) {
  memset(search, 0, offsetof(struct search, reason));
  search->context = context;
  search->request = request;
}

tn_status binding_create(tn_context *context, const struct request *request,
                         struct binding *previous, struct binding **out_binding) {
  struct search search;
  search_init(&search, context, request);
  search.previous = previous;
  const tn_status status = search_for(&search);
  if (status != TN_OK) {
    binding_release(search.binding);
    return status;
  }
  store_relaxed(&search.binding->choice.fingerprint, search.fingerprint);
  if (search.binding->choice.consulted.count != 0) {
    store_relaxed(&search.binding->choice.consulted_fingerprint,
                  op_set_fingerprint(context->snapshot, search.target.slot,
                                     &search.binding->choice.consulted));
  }
  store_release(&search.binding->version, context->snapshot->version);
  warn_of_fallback(context, search.binding, &search.target);
  *out_binding = search.binding;
  return TN_OK;
}

tn_status binding_explain(tn_context *context, const struct request *request, tn_list *list) {
  struct search search;
  search_init(&search, context, request);
  search.explanation = list;
  const tn_status status = search_for(&search);
  binding_release(search.binding);
  return status;
}
