// The observer that takes samples.
#include "trial/sampler.h"

#include "call/observers.h"
#include "graph/graph.h"

#include <inttypes.h>
#include <sys/eventfd.h>

enum { FREE, FILLING, READY };
// A branch that no sample took may be taken by another.
enum { RETRY_UNREACHED_EVERY = 16 };

void sampler_init(struct sampler *sampler, tn_runtime *runtime, double rate, uint64_t most_bytes,
                  int wake) {
  sampler->runtime = runtime;
  sampler->threshold = rate >= 1 ? UINT64_MAX : (uint64_t)(rate * 0x1p64);
  sampler->most_bytes = most_bytes;
  sampler->wake = wake;
  sampler->sample.arena = arena_make(&runtime->platform);
  sampler_start_afresh(sampler);
}

void sampler_destroy(struct sampler *sampler) {
  arena_free(&sampler->sample.arena);
  DELETE(sampler->runtime, sampler->sample.memory);
  sampler->sample.memory = NULL;
}

static tn_status check_op(const tn_context *context, const struct target *target,
                          const struct atom *op) {
  const struct op_slot *slot = snapshot_op(context->snapshot, op);
  if (!slot->schema) {
    return TN_OK; // a branch or a loop
  }
  if (slot->schema->def.flags & TN_OP_IMPURE) {
    return fail(TN_DECLINED, "%s is impure, so it cannot be repeated", op->text);
  }
  struct choice choice = choice_begin(slot, target->slot);
  struct candidate first;
  const struct module *module = slot->schema->module;
  if (module_of(module->host)->image && choice_next(&choice, &first)) {
    module = first.kernel->module;
  }
  return module_of(module->host)->image
             ? TN_OK
             : fail(TN_DECLINED, "%s needs code of '%s', which cannot reach a worker", op->text,
                    module->name);
}

static tn_status check_ops(const struct observed *observed) {
  const tn_observation *work = &observed->observation;
  struct target target;
  TN_TRY(context_target(work->context, observed->setting, &target));
  if (!work->graph) {
    return check_op(work->context, &target, observed->binding->signature.op);
  }
  for (size_t i = 0; i < work->graph->ops.count; i++) {
    TN_TRY(check_op(work->context, &target, work->graph->ops.items[i]));
  }
  return TN_OK;
}

// Fetching one from a device would have the caller wait.
static tn_status describe_inputs(const struct sampler *sampler, const tn_observation *work,
                                 struct wire_tensors *inputs, uint64_t *out_bytes) {
  for (uint32_t i = 0; i < inputs->count; i++) {
    const tn_tensor *input = work->inputs[i];
    if (!input) {
      continue;
    }
    if (tag_of(input) & TAG_NOT_READY_ON_HOST) {
      return fail(TN_DECLINED, "input %u '%s' is not in host memory", i,
                  work->graph ? work->graph->inputs.items[i].port.name : work->op);
    }
    inputs->items[i] = wire_tensor_like(&input->layout.view, PLACE_CHANNEL);
    inputs->items[i].is_frozen = (tag_of(input) & TAG_FROZEN) != 0;
    *out_bytes += inputs->items[i].bytes;
  }
  return *out_bytes <= sampler->most_bytes
             ? TN_OK
             : fail(TN_DECLINED, "its inputs take %" PRIu64 " bytes, and the limit is %" PRIu64,
                    *out_bytes, sampler->most_bytes);
}

static tn_status copy_inputs(struct sampler *sampler, const tn_observation *work) {
  struct sample *sample = &sampler->sample;
  struct wire_tensors *inputs = &sample->sent.inputs;
  uint64_t bytes = 0;
  *inputs = (struct wire_tensors){ARENA_NEW(&sample->arena, struct wire_tensor, work->input_count),
                                  work->input_count};
  TN_TRY(arena_status(&sample->arena));
  TN_TRY(describe_inputs(sampler, work, inputs, &bytes));
  if (bytes > sample->room || !sample->memory) {
    DELETE(sampler->runtime, sample->memory);
    sample->memory = memory_aligned(&sampler->runtime->platform, round_up(bytes + 1, CACHE_LINE));
    sample->room = bytes;
  }
  char *next = sample->memory;
  for (struct wire_tensor *input = inputs->items; next && input < inputs->items + inputs->count;
       input++) {
    input->data = input->bytes != 0 ? memcpy(next, input->data, input->bytes) : NULL;
    next += input->bytes;
  }
  return next ? TN_OK : out_of_memory();
}

static tn_status describe_call(struct sample *sample, const tn_observation *call) {
  struct arena *arena = &sample->arena;
  const uint32_t count = call->input_count + call->output_count;
  struct wire_source *sources = ARENA_NEW(arena, struct wire_source, call->input_count);
  struct wire_tensor *presets = ARENA_NEW(arena, struct wire_tensor, call->input_count);
  struct wire_node *node = ARENA_NEW(arena, struct wire_node, 1);
  tn_value_id *values = ARENA_NEW(arena, tn_value_id, count);
  struct attrs attrs;
  TN_TRY(attrs_copy(arena, (struct attrs){call->attrs, call->attr_count}, &attrs));
  TN_TRY(arena_status(arena));
  for (uint32_t i = 0; i < count; i++) {
    values[i] = i < call->input_count && !call->inputs[i] ? TN_NO_VALUE : (tn_value_id)i;
  }
  for (uint32_t i = 0; i < call->input_count; i++) {
    sources[i] = (struct wire_source){.value = (tn_value_id)i, .is_input = true, .tie = -1};
  }
  *node = (struct wire_node){.op = call->op,
                             .inputs = values,
                             .attrs = attrs.items,
                             .input_count = call->input_count,
                             .attr_count = attrs.count,
                             .output_count = call->output_count,
                             .first_output = (tn_value_id)call->input_count};
  sample->call = (struct wire_graph){.tensors = {presets, call->input_count},
                                     .sources = sources,
                                     .nodes = node,
                                     .outputs = values + call->input_count,
                                     .source_count = call->input_count,
                                     .node_count = 1,
                                     .output_count = call->output_count,
                                     .value_count = count};
  return TN_OK;
}

static tn_status fill(struct sampler *sampler, const struct observed *observed) {
  const tn_observation *work = &observed->observation;
  const struct setting *setting = observed->setting;
  struct sample *sample = &sampler->sample;
  sample->graph = work->graph ? work->graph->serial : 0;
  sample->sent = (struct wire_sample){.setting = {setting->backend ? setting->backend->text : NULL,
                                                  setting->threads, setting->fallback}};
  TN_TRY(check_ops(observed));
  TN_TRY(copy_inputs(sampler, work));
  return work->graph ? TN_OK : describe_call(sample, work);
}

static bool is_due(struct sampler *sampler, uint32_t kind) {
  const unsigned state = load_relaxed(&sampler->census.kinds[kind].state);
  if (state == KIND_NEW || load_relaxed(&sampler->wants_only_new)) {
    return state == KIND_NEW;
  }
  // Not every so-manyth: an application's calls have periods of their own.
  const uint64_t draw = hash_mix(hash_mix(0, atomic_fetch_add(&sampler->calls, 1)), 0);
  return state == KIND_SCARCE || (draw <= sampler->threshold &&
                                  (state != KIND_UNREACHED || draw % RETRY_UNREACHED_EVERY == 0));
}

static void begin(tn_observation *work) {
  struct sampler *sampler = work->data;
  const struct observed *observed = work->frame;
  const uint32_t kind = census_count(&sampler->census, observed);
  if (!is_due(sampler, kind)) {
    return;
  }
  if (!atomic_compare_exchange_strong(&sampler->state, &(unsigned){FREE}, FILLING)) {
    atomic_fetch_add(&sampler->dropped, 1);
    return;
  }
  struct sample *sample = work->state = &sampler->sample;
  sample->kind = kind;
  sample->left_out =
      fill(sampler, observed) == TN_OK ? NULL : arena_string(&sample->arena, tn_last_error());
}

static void end(const tn_observation *work) {
  struct sampler *sampler = work->data;
  if (!work->state) {
    return;
  }
  if (work->status != TN_OK) {
    sampler_give_back(sampler);
    return;
  }
  atomic_store(&sampler->state, READY);
  (void)eventfd_write(sampler->wake, 1);
}

tn_observer sampler_observer(struct sampler *sampler) {
  return (tn_observer){.size = sizeof(tn_observer),
                       .kinds = TN_OBSERVE_CALL | TN_OBSERVE_RUN,
                       .begin = begin,
                       .end = end,
                       .data = sampler};
}

struct sample *sampler_take(struct sampler *sampler) {
  return atomic_load(&sampler->state) == READY ? &sampler->sample : NULL;
}

void sampler_give_back(struct sampler *sampler) {
  arena_free(&sampler->sample.arena);
  atomic_store(&sampler->state, FREE);
}

bool sampler_is_empty(const struct sampler *sampler) {
  return atomic_load(&sampler->state) == FREE;
}

void sampler_start_afresh(struct sampler *sampler) {
  census_start_afresh(&sampler->census);
  atomic_store(&sampler->wants_only_new, false);
  atomic_store(&sampler->dropped, 0);
}
