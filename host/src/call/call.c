// Calls by name and by handle.
#include "call/cache.h"
#include "call/fast.h"

static tn_status call_cached(tn_context *context, const void *invocation) {
  return cache_call(context, invocation);
}

static NOINLINE tn_status call_generally(tn_context *context, const struct atom *op,
                                         const char *name, tn_tensor *const *inputs,
                                         uint32_t input_count, struct attrs attrs,
                                         tn_tensor **outputs, uint32_t output_count) {
  if (!context || (!op && !name)) {
    return invalid("a call needs a context and an op");
  }
  const struct invocation invocation = {op,      name,        context->setting, inputs,
                                        outputs, input_count, output_count,     attrs};
  return call_in_scope(context, outputs, output_count, call_cached, &invocation);
}

// Op names are short, and a call to strcmp costs more than the loop.
ALWAYS_INLINE bool same_name(const char *a, const char *b) {
  while (*a == *b && *a) {
    a++;
    b++;
  }
  return *a == *b;
}

ALWAYS_INLINE tn_status call_fast(tn_context *context, const struct atom *op, const char *name,
                                  tn_tensor *const *inputs, uint32_t input_count,
                                  struct attrs attrs, tn_tensor **outputs, uint32_t output_count) {
  const uint64_t hash =
      call_hash(name ? hash_string(name) : op->hash, &context->setting, inputs, input_count, attrs);
  struct binding *binding = *cache_bucket(&context->cache, hash);
  while (binding &&
         !(binding->cache.hash == hash && same_setting(&binding->setting, &context->setting) &&
           binding->signature.given_count == input_count &&
           binding->signature.output_count == output_count)) {
    binding = binding->cache.next;
  }
  if (UNLIKELY(
          !binding || !binding->fast.enabled ||
          !(name ? same_name(binding->signature.op->text, name) : binding->signature.op == op) ||
          ((attrs.count | binding->signature.given_attrs.count) &&
           !attrs_equal(binding->signature.given_attrs, attrs)))) {
    return FAST_MISS;
  }
  context_enter(context);
  tn_status status = FAST_MISS;
  if (LIKELY(load_relaxed(&binding->version) >= context->fast_version)) {
    binding->cache.referenced = true;
    status = fast_run(context, binding, inputs, input_count, outputs, output_count, true);
  }
  context_leave(context);
  return status;
}

ALWAYS_INLINE tn_status call(tn_context *context, const struct atom *op, const char *name,
                             tn_tensor *const *inputs, uint32_t input_count, struct attrs attrs,
                             tn_tensor **outputs, uint32_t output_count) {
  tn_status status = FAST_MISS;
  if (LIKELY(context && (op || name) && inputs && outputs && input_count <= FAST_INPUTS &&
             context_may_go_fast(context))) {
    status = input_count == 2 && output_count == 1
                 ? call_fast(context, op, name, inputs, 2, attrs, outputs, 1)
                 : call_fast(context, op, name, inputs, input_count, attrs, outputs, output_count);
  }
  return LIKELY(status != FAST_MISS)
             ? status
             : call_generally(context, op, name, inputs, input_count, attrs, outputs, output_count);
}

tn_status tn_call_by_name(tn_context *context, const char *op, tn_tensor *const *inputs,
                          uint32_t input_count, const tn_attr *attrs, uint32_t attr_count,
                          tn_tensor **outputs, uint32_t output_count) {
  return call(context, NULL, op, inputs, input_count, (struct attrs){attrs, attr_count}, outputs,
              output_count);
}

tn_status tn_call_by_handle(tn_context *context, const tn_op *op, tn_tensor *const *inputs,
                            uint32_t input_count, const tn_attr *attrs, uint32_t attr_count,
                            tn_tensor **outputs, uint32_t output_count) {
  return call(context, (const struct atom *)op, NULL, inputs, input_count,
              (struct attrs){attrs, attr_count}, outputs, output_count);
}

tn_status tn_call_explain(tn_context *context, const char *op, tn_tensor *const *inputs,
                          uint32_t input_count, const tn_attr *attrs, uint32_t attr_count,
                          uint32_t output_count, tn_list **out_list) {
  REQUIRE(context && op && out_list);
  const struct invocation invocation = {.name = op,
                                        .setting = context->setting,
                                        .inputs = inputs,
                                        .input_count = input_count,
                                        .attrs = {attrs, attr_count}};
  tn_list *list = NULL;
  TN_TRY(list_create(&context->runtime->platform, &list));
  tn_status status = context_begin(context);
  if (status == TN_OK) {
    struct request request;
    struct storage *memory = NULL;
    status = request_from(context, &invocation, &request, &memory);
    request.output_count = output_count;
    if (status == TN_OK) {
      status = binding_explain(context, &request, list);
    }
    storage_release(memory);
    (void)context_end(context, status);
  }
  return list_finish(list, status, out_list);
}
