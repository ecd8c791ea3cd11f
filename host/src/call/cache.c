// Finds a call's binding in its context's cache, or makes one and evicts another.
#include "call/cache.h"

// Stands in until the first insertion, so that a lookup need not ask whether there is a table.
static struct binding *const no_buckets[CACHE_BUCKETS];

void cache_init(struct cache *cache, size_t limit) {
  *cache = (struct cache){.buckets = (struct binding **)no_buckets, .limit = limit};
}

void cache_destroy(struct cache *cache, tn_runtime *runtime) {
  for (size_t i = 0; i < cache->ring.count; i++) {
    binding_release(cache->ring.items[i]);
  }
  DELETE(runtime, cache->ring.items);
  DELETE(runtime, cache->buckets == no_buckets ? NULL : cache->buckets);
}

static void evict(struct cache *cache, size_t position) {
  struct binding *binding = cache->ring.items[position];
  struct binding **link = cache_bucket(cache, binding->cache.hash);
  while (*link != binding) {
    link = &(*link)->cache.next;
  }
  *link = binding->cache.next;
  cache->ring.items[position] = cache->ring.items[--cache->ring.count];
  binding_release(binding);
}

static void evict_unused(struct cache *cache) {
  for (;; cache->hand++) {
    cache->hand %= cache->ring.count;
    struct binding *binding = cache->ring.items[cache->hand];
    if (!binding->cache.referenced) {
      evict(cache, cache->hand++);
      return;
    }
    binding->cache.referenced = false;
  }
}

static size_t position_of(const struct cache *cache, const struct binding *binding) {
  size_t position = 0;
  while (position < cache->ring.count && cache->ring.items[position] != binding) {
    position++;
  }
  return position;
}

// A stale binding, if there is one, gives up its place.
static tn_status make_room(tn_context *context, const struct binding *stale) {
  struct cache *cache = &context->cache;
  const tn_platform *platform = &context->runtime->platform;
  const size_t stale_at = stale ? position_of(cache, stale) : cache->ring.count;
  if (stale_at < cache->ring.count) {
    evict(cache, stale_at);
  }
  // A nested call evicts nothing, since the kernel above it may be the one to go.
  while (context->nesting == 0 && cache->ring.count >= cache->limit) {
    evict_unused(cache);
  }
  if (cache->buckets == no_buckets) {
    struct binding **buckets = memory_new(platform, CACHE_BUCKETS, sizeof *buckets);
    cache->buckets = buckets ? buckets : cache->buckets;
  }
  return cache->buckets != no_buckets && vector_room(platform, &cache->ring) ? TN_OK
                                                                             : out_of_memory();
}

// Takes over the caller's reference.
static void insert(struct cache *cache, struct binding *binding, uint64_t hash) {
  assert(cache->ring.count < cache->ring.capacity);
  struct binding **bucket = cache_bucket(cache, hash);
  binding->cache.hash = hash;
  binding->cache.next = *bucket;
  *bucket = binding;
  cache->ring.items[cache->ring.count++] = binding;
}

static tn_status hash_values(tn_context *context, const struct request *request, uint64_t *hash) {
  const struct schema *schema = snapshot_op(context->snapshot, request->op)->schema;
  if (!schema || !schema->reads_values) {
    return TN_OK;
  }
  for (uint32_t i = 0; i < request->input_count; i++) {
    const struct argument *input = &request->inputs[i];
    if (input->layout && !input->constant &&
        (port_at(schema->def.inputs, schema->def.input_count, i)->flags & TN_PORT_VALUE)) {
      tn_tensor *value = NULL;
      const void *data = NULL;
      TN_TRY(value_on_host(context, input->tensor, &value, &data));
      *hash = hash_bytes(*hash, data, dense_bytes(&value->layout.view));
      tensor_release(value);
    }
  }
  return TN_OK;
}

static tn_status find(tn_context *context, const struct request *request, uint64_t hash,
                      struct binding **out_binding) {
  struct binding *binding = *cache_bucket(&context->cache, hash);
  for (enum fit fit = FIT_NOT; binding; binding = binding->cache.next) {
    if (binding->cache.hash == hash && same_setting(&binding->setting, &request->setting) &&
        signature_answers(&binding->signature, request)) {
      TN_TRY(binding_fit(context, binding, request->inputs, &fit));
      if (fit == FIT_EXACTLY) {
        break;
      }
    }
  }
  *out_binding = binding;
  return TN_OK;
}

static tn_status bind(tn_context *context, const struct request *request, tn_tensor *const *inputs,
                      struct binding **out_binding) {
  uint64_t hash =
      call_hash(request->op->hash, &request->setting, inputs, request->input_count, request->attrs);
  struct binding *found = NULL;
  TN_TRY(hash_values(context, request, &hash));
  TN_TRY(find(context, request, hash, &found));
  *out_binding = found;
  if (found && binding_is_current(context, found)) {
    return TN_OK;
  }
  TN_TRY(binding_create(context, request, found, out_binding));
  // Only now, since planning a decomposition may run kernels that make calls of their own.
  const tn_status status = make_room(context, found);
  if (status != TN_OK) {
    binding_release(*out_binding);
    return status;
  }
  insert(&context->cache, *out_binding, hash);
  return TN_OK;
}

tn_status request_from(tn_context *context, const struct invocation *invocation,
                       struct request *request, struct storage **out_memory) {
  const uint32_t count = invocation->input_count;
  if ((count && !invocation->inputs) || (invocation->output_count && !invocation->outputs) ||
      count > MAX_PORTS || invocation->output_count > MAX_PORTS) {
    return invalid("a call needs its arrays of inputs and outputs, of at most %d each", MAX_PORTS);
  }
  const struct atom *op = invocation->op;
  if (!op) {
    struct schema *schema = NULL;
    TN_TRY(snapshot_require_op(context->snapshot, invocation->name, &schema));
    op = schema->name;
  }
  if (op->runtime != context->runtime) {
    return invalid("the handle of op '%s' belongs to another runtime", op->text);
  }
  *out_memory = pool_memory(context->workspace.pool, count * sizeof(struct argument));
  if (!*out_memory) {
    return TN_OUT_OF_MEMORY;
  }
  struct argument *inputs = (struct argument *)(*out_memory)->host;
  for (uint32_t i = 0; i < count; i++) {
    tn_tensor *tensor = invocation->inputs[i];
    if (tensor && require_tensor_of(context->runtime, tensor) != TN_OK) {
      return fail_within(TN_INVALID_ARGUMENT, "%s: input %u", op->text, i);
    }
    inputs[i] = (struct argument){tensor ? &tensor->layout : NULL, tensor,
                                  tensor && (tag_of(tensor) & TAG_FROZEN)};
  }
  *request = (struct request){.op = op,
                              .setting = invocation->setting,
                              .inputs = inputs,
                              .input_count = count,
                              .output_count = invocation->output_count,
                              .attrs = invocation->attrs};
  return TN_OK;
}

tn_status cache_call(tn_context *context, const struct invocation *invocation) {
  struct request request;
  struct storage *memory = NULL;
  struct binding *binding = NULL;
  tn_status status = request_from(context, invocation, &request, &memory);
  if (status == TN_OK) {
    status = bind(context, &request, invocation->inputs, &binding);
  }
  storage_release(memory);
  TN_TRY(status);
  binding->cache.referenced = true;
  return binding_run(context, binding, invocation->inputs, invocation->outputs);
}

tn_status call_in_scope(tn_context *context, tn_tensor **outputs, uint32_t count,
                        tn_status (*call)(tn_context *context, const void *data),
                        const void *data) {
  TN_TRY(context_begin(context));
  if (UNLIKELY(stop_is_due(&context->workspace.stop, false))) {
    return context_end(context, stop_failure(&context->workspace.stop));
  }
  if (context->workspace.scope_depth == 0 || !outputs || count > MAX_PORTS) {
    return context_end(context, call(context, data));
  }
  struct storage *memory = pool_memory(context->workspace.pool, count * sizeof *outputs);
  if (!memory) {
    return context_end(context, TN_OUT_OF_MEMORY);
  }
  tn_tensor *const *supplied = memcpy(memory->host, outputs, memory->bytes);
  const tn_status status = call(context, data);
  for (uint32_t i = 0; i < count; i++) {
    if (status == TN_OK && !supplied[i]) {
      scope_adopt(&context->workspace, outputs[i]);
    }
  }
  storage_release(memory);
  return context_end(context, status);
}
