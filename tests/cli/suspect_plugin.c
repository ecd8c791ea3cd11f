// A backend in host memory with one planted mistake, which the flag suspect.fault names. It has a
// few kernels, two ops of its own, and a claim hook for chains of rounding ops.
#include <math.h>
#include <signal.h>
#include <tenon/plugin.h>
#include <tenon/sdk/builder.h>
#include <unistd.h>

enum { LONGEST_CHAIN = 32 };

static int has_fault(const tn_host *host, const char *fault) {
  tn_attr flag = {.size = sizeof flag};
  return host->get_flag(host, "suspect.fault", &flag) == TN_OK && strcmp(flag.s, fault) == 0;
}

static float element(const tn_call *call, int64_t position) {
  const tn_view *view = call->inputs[0];
  int64_t offset = 0;
  for (uint32_t axis = view->rank; axis-- > 0; position /= view->shape[axis]) {
    offset += position % view->shape[axis] * view->strides[axis];
  }
  return tn_in(call, 0, float)[offset];
}

static tn_status neg(const tn_call *call) {
  const int ignores_strides = has_fault(call->host, "strides");
  // A tensor that begins an allocation is aligned, so this goes back to where a small one's begins.
  const size_t lost =
      has_fault(call->host, "offset") ? (uintptr_t)call->inputs[0]->data % 64 / sizeof(float) : 0;
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    tn_out(call, 0, float)[i] =
        ignores_strides || lost ? -(tn_in(call, 0, float) - lost)[i] : -element(call, i);
  }
  return TN_OK;
}

// With the fault it gives zeros.
static tn_status multiply(const tn_call *call) {
  const int64_t depth = call->inputs[0]->shape[1];
  const int64_t columns = call->outputs[0]->shape[1];
  const int64_t terms = has_fault(call->host, "zeros") ? 0 : depth;
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    float sum = 0;
    for (int64_t k = 0; k < terms; k++) {
      sum += tn_in(call, 0, float)[i / columns * depth + k] *
             tn_in(call, 1, float)[k * columns + i % columns];
    }
    tn_out(call, 0, float)[i] = sum;
  }
  return TN_OK;
}

static tn_status prepare_exp(tn_call *call) {
  if (has_fault(call->host, "prepare_crashes")) {
    (void)raise(SIGKILL);
  }
  return has_fault(call->host, "prepare_fails") ? tn_fail(call, TN_FAILED, "no compiler") : TN_OK;
}

static tn_status exponential(const tn_call *call) {
  if (has_fault(call->host, "crashes")) {
    (void)raise(SIGKILL);
  }
  while (has_fault(call->host, "hangs")) {
    (void)sleep(1);
  }
  if (has_fault(call->host, "sleeps")) {
    (void)usleep(200000);
  }
  const float factor = has_fault(call->host, "imprecise") ? 1.0002F : 1;
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    tn_out(call, 0, float)[i] = factor * expf(element(call, i));
  }
  if (has_fault(call->host, "scribbles")) {
    *(float *)call->inputs[0]->data = 42;
  }
  return has_fault(call->host, "fails") ? tn_fail(call, TN_FAILED, "out of registers") : TN_OK;
}

static tn_status twice(const tn_call *call) {
  if (has_fault(call->host, "host_crashes") && strcmp(call->data, "host_kernel") == 0) {
    (void)raise(SIGKILL);
  }
  const float size = has_fault(call->host, "tiny") ? 1e-7F : 1;
  const int errs =
      has_fault(call->host, call->data) || (size < 1 && strcmp(call->data, "own_kernel") == 0);
  const float factor = size * (errs ? 3.0F : 2.0F);
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    tn_out(call, 0, float)[i] = factor * element(call, i);
  }
  return TN_OK;
}

static tn_status twice_as_sum(const tn_call *call) {
  return tn_build_result(call, 0, tn_build(call, "Add", 0, 0));
}

// Adds one to its input, and gives what that was.
static tn_status bump(const tn_call *call) {
  float *state = call->inputs[0]->data;
  const float amount = has_fault(call->host, call->data) ? 2 : 1;
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    tn_out(call, 0, float)[i] = state[i];
    state[i] += amount;
  }
  return TN_OK;
}

typedef float rounding(float);

static rounding *rounding_of(const tn_node *node) {
  static const struct {
    const char *op;
    rounding *function;
  } table[] = {{"Abs", fabsf}, {"Floor", floorf}, {"Ceil", ceilf}, {"Round", nearbyintf}};
  for (uint32_t i = 0; i < TN_COUNT(table); i++) {
    if (strcmp(node->op, table[i].op) == 0) {
      return table[i].function;
    }
  }
  return NULL;
}

static tn_status claim(const tn_offer *offer) {
  const tn_graph_view *graph = offer->graph;
  for (uint32_t first = 0; first < graph->node_count; first++) {
    uint32_t chain[LONGEST_CHAIN];
    uint32_t length = 0;
    for (uint32_t at = first; length < LONGEST_CHAIN &&
                              (graph->nodes[at]->flags & TN_NODE_OFFERED) &&
                              rounding_of(graph->nodes[at]);) {
      if (has_fault(offer->host, "claim_crashes") && rounding_of(graph->nodes[at]) == ceilf) {
        (void)raise(SIGKILL);
      }
      if (has_fault(offer->host, "claim_fails") && rounding_of(graph->nodes[at]) == ceilf) {
        return tn_fail(offer, TN_FAILED, "no such pattern");
      }
      chain[length++] = at;
      const tn_value *result = graph->values[graph->nodes[at]->outputs[0]];
      if (result->user_count != 1 || (result->flags & TN_VALUE_OUTPUT)) {
        break;
      }
      at = result->users[0];
    }
    if (length != 0) {
      TN_TRY(offer->host->claim_region(offer, chain, length, 0));
    }
  }
  return TN_OK;
}

// One planted mistake takes Floor after Abs for Ceil, and another skips a Ceil that is not last.
static tn_status prepare_chain(tn_call *call) {
  rounding **chain = call->state = tn_calloc(call->host, LONGEST_CHAIN + 1, sizeof *chain);
  if (!chain) {
    return tn_out_of_memory(call);
  }
  for (uint32_t i = 0; i < call->region->node_count; i++) {
    chain[i] = rounding_of(call->region->graph->nodes[call->region->nodes[i]]);
    if (i > 0 && chain[i] == floorf && chain[i - 1] == fabsf && has_fault(call->host, "fuses")) {
      chain[i] = ceilf;
    }
    if (i > 0 && chain[i - 1] == ceilf && has_fault(call->host, "skips")) {
      chain[i - 1] = chain[i];
    }
  }
  return TN_OK;
}

static tn_status run_chain(const tn_call *call) {
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    float value = element(call, i);
    for (rounding **step = call->state; *step; step++) {
      value = (*step)(value);
    }
    tn_out(call, 0, float)[i] = value;
  }
  return TN_OK;
}

static void destroy_chain(const tn_call *call) {
  tn_free(call->host, call->state);
}

static const tn_op_def ops[] = {
    TN_OP(.name = "suspect.Twice", .decompose = twice_as_sum, TN_INPUTS(TN_PORT(.name = "X")),
          TN_OUTPUTS(TN_PORT(.name = "Y"))),
    TN_OP(.name = "suspect.Bump", TN_INPUTS(TN_PORT(.name = "X", .flags = TN_PORT_WRITE)),
          TN_OUTPUTS(TN_PORT(.name = "Y"))),
};
static const tn_claim_def hook = {.size = sizeof hook,
                                  .claim = claim,
                                  .prepare = prepare_chain,
                                  .run = run_chain,
                                  .destroy = destroy_chain};
static const tn_backend_def backends[] = {
    TN_BACKEND(.name = "suspect", .priority = -100, .claim = &hook)};

#define KERNEL(name, on, ...)                                                                      \
  TN_KERNEL(.op = (name), .backend = (on), .types = TN_TYPES(TN_FLOAT32), __VA_ARGS__)

static const tn_kernel_def kernels[] = {
    KERNEL("Neg", "suspect", .flags = TN_KERNEL_STRIDED, .run = neg),
    KERNEL("MatMul", "suspect", .run = multiply),
    KERNEL("Exp", "suspect", .prepare = prepare_exp, .run = exponential),
    KERNEL("suspect.Twice", "suspect", .run = twice, .data = "own_kernel"),
    KERNEL("suspect.Twice", "reference", .run = twice, .data = "host_kernel"),
    KERNEL("suspect.Bump", "suspect", .run = bump, .data = "bumps"),
    KERNEL("suspect.Bump", "reference", .run = bump, .data = "host_bumps"),
};
static const tn_flag_def flags[] = {TN_FLAG(.name = "suspect.fault", .type = TN_FLAG_STRING,
                                            .doc = "The mistake to make.", .value = "")};

TN_PLUGIN("suspect", "1.0", TN_OPS(ops), TN_BACKENDS(backends), TN_KERNELS(kernels),
          TN_FLAGS(flags))
