// A plugin of 1.0: new ops of each kind, a flag, and the host's further tables.
#include <tenon/plugin.h>

static void free_packed(const tn_host *host, void *packed) {
  tn_free(host, packed);
}

// Keeps `factor * W + offset` on the constant W.
static tn_status pack(tn_call *call) {
  const tn_view *w = call->inputs[1];
  const double factor = tn_attr_float(call, "factor");
  const tn_tensor_table *tensors = tn_tensors(call->host);
  if (!(w->flags & TN_VIEW_CONSTANT) || w->count != 1) {
    return tn_decline(call, "W is not one constant");
  }
  call->host->skip_input(call, 1);
  call->implementation = "packed";
  call->scratch_size = tn_view_bytes(call->inputs[0]);
  call->state = tensors->find_attachment(call, w->tensor, &factor, sizeof factor);
  if (call->state) {
    return TN_OK;
  }
  float *packed = call->state = tn_calloc(call->host, 1, sizeof *packed);
  if (!packed) {
    return tn_out_of_memory(call);
  }
  *packed = (float)factor * *tn_in(call, 1, float) + (float)*(const int64_t *)call->plugin_state;
  return tensors->attach(call, w->tensor, &factor, sizeof factor, free_packed, &call->state);
}

static void scale_range(void *data, int64_t begin, int64_t end, uint32_t worker) {
  const tn_call *call = data;
  (void)worker;
  for (int64_t i = begin; i < end; i++) {
    ((float *)call->scratch)[i] = tn_in(call, 0, float)[i] * *(const float *)call->state;
  }
}

static tn_status scale(const tn_call *call) {
  tn_parallel_for(call, call->inputs[0]->count, 1, scale_range, (void *)call);
  memcpy(call->outputs[0]->data, call->scratch, tn_view_bytes(call->outputs[0]));
  return TN_OK;
}

static tn_status infer_backwards(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  if (x->rank != 1) {
    return tn_invalid(call, "X is not a vector");
  }
  return call->host->set_view(call, 0, 1, x->shape, (const int64_t[]){-1}, x->count - 1);
}

static tn_status infer_positives(const tn_call *call) {
  return call->host->set_output(call, 0, TN_FLOAT32, 1, (const int64_t[]){-1});
}

static tn_status positives(const tn_call *call) {
  const float *x = tn_in(call, 0, float);
  const tn_view *y = NULL;
  int64_t count = 0;
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    count += x[i] > 0;
  }
  TN_TRY(call->host->allocate_output(call, 0, &count, &y));
  for (int64_t i = 0, kept = 0; kept < count; i++) {
    ((float *)y->data)[kept] = x[i];
    kept += x[i] > 0;
  }
  return TN_OK;
}

// Updates X in place, through a tensor of its own and a call of another op.
static tn_status increment(const tn_call *call) {
  const tn_tensor_table *tensors = tn_tensors(call->host);
  const tn_view *x = call->inputs[0];
  tn_tensor *inputs[] = {x->tensor, NULL};
  tn_tensor *sum = NULL;
  TN_TRY(tensors->create(call->host, call, TN_FLOAT32, 0, NULL, &(float){1}, &inputs[1]));
  TN_TRY(tensors->call(call, "reference", "Add", inputs, 2, NULL, 0, &sum, 1));
  const tn_status status = tensors->read(call, sum, x->data, tn_view_bytes(tensors->describe(sum)));
  tensors->release(sum);
  return status;
}

// An op of ONNX's that the standard set of 1.0 lacks. A release that adds it must let this one
// load.
static tn_status softsign(const tn_call *call) {
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    const float x = tn_in(call, 0, float)[i];
    tn_out(call, 0, float)[i] = x / (1 + __builtin_fabsf(x));
  }
  return TN_OK;
}

static tn_status learn(const tn_call *call) {
  const tn_kernel_def kernel =
      TN_KERNEL(.op = "frozen.Increment", .backend = "reference", .run = increment);
  return tn_registry(call->host)->register_kernel(call->host, &kernel, NULL);
}

#define VECTOR TN_PORT(.name = "X", .types = TN_TYPES(TN_FLOAT32), .group = 'T')
#define RESULT TN_OUTPUTS(TN_PORT(.name = "Y"))

static const tn_op_def ops[] = {
    TN_OP(.name = "Softsign", TN_INPUTS(VECTOR), RESULT),
    TN_OP(.name = "frozen.Scale", .revision = 1,
          TN_INPUTS(VECTOR, TN_PORT(.name = "W", .group = 'T')), RESULT,
          TN_ATTRS(TN_ATTR(.name = "mode", .type = TN_ATTR_STRING, .s = "a", .choices = "a|b"),
                   TN_ATTR(.name = "factor", .type = TN_ATTR_FLOAT, .f = 1, .revision = 1))),
    TN_OP(.name = "frozen.Backwards", .flags = TN_OP_VIEW, .infer = infer_backwards,
          TN_INPUTS(TN_PORT(.name = "X", .flags = TN_PORT_DENSE)), RESULT),
    TN_OP(.name = "frozen.Positives", .flags = TN_OP_DYNAMIC, .infer = infer_positives,
          TN_INPUTS(VECTOR), RESULT),
    TN_OP(.name = "frozen.Increment", TN_INPUTS(TN_PORT(.name = "X", .flags = TN_PORT_WRITE))),
    TN_OP(.name = "frozen.Learn", .flags = TN_OP_IMPURE)};

static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "Softsign", .backend = "reference", .run = softsign),
    TN_KERNEL(.op = "frozen.Scale", .revision = 1, .backend = "reference", .prepare = pack,
              .run = scale),
    TN_KERNEL(.op = "frozen.Positives", .backend = "reference", .run = positives),
    TN_KERNEL(.op = "frozen.Learn", .backend = "reference", .run = learn)};
static const tn_manifest kernel_part = TN_PART(TN_KERNELS(kernels));
static const tn_manifest *const parts[] = {&kernel_part, NULL};

static const tn_flag_def flags[] = {
    TN_FLAG(.name = "frozen_ops.quiet", .type = TN_FLAG_BOOL, .value = "true"),
    TN_FLAG(.name = "frozen_ops.offset", .type = TN_FLAG_INT, .value = "0", .max = 9)};

static tn_status start(tn_plugin_call *call) {
  int64_t offset = 0;
  TN_TRY(call->host->detect_flag(call->host, "frozen_ops.quiet", "false"));
  TN_TRY(tn_flag_int(call->host, "frozen_ops.offset", &offset));
  tn_log(call->host, TN_LOG_INFO, "frozen_ops meets ABI %d.%d", call->host->abi_major,
         call->host->abi_minor);
  call->plugin_state = tn_calloc(call->host, 1, sizeof offset);
  if (!call->plugin_state) {
    return tn_out_of_memory(call);
  }
  memcpy(call->plugin_state, &offset, sizeof offset);
  return TN_OK;
}

static void stop(const tn_plugin_call *call) {
  tn_free(call->host, call->plugin_state);
}

TN_PLUGIN("frozen_ops", "1.0", TN_OPS(ops), TN_FLAGS(flags), .parts = parts, .start = start,
          .stop = stop)
