// The toy's kernels. Each `run` only packs its arguments and queues a program: views are gone by
// the time that the device gets to it.
#include "backend.h"

#include <math.h>
#include <tenon/sdk/broadcast.h>

#define OUT_OF_BOUNDS "a kernel left its allocation"

struct operand {
  toy_memory *memory;
  uint64_t offset;
};

struct job {
  struct operand operands[3];
  int64_t count;
  int64_t rows, depth, columns; // of a product
  size_t element;               // bytes, for a copy
  tn_loop loop;                 // for what has strides
};

static struct operand operand_of(const tn_view *view) {
  return (struct operand){view->handle, view->offset};
}

// False if any of the first `count` operands is gone.
static bool resolve(toy_device *device, const struct job *job, int count, float **out_addresses) {
  bool found = true;
  for (int i = 0; i < count; i++) {
    const struct operand *operand = &job->operands[i];
    out_addresses[i] = (float *)toy_address(device, operand->memory, operand->offset, 0);
    found = found && out_addresses[i];
  }
  return found;
}

// The operands are the inputs and then the outputs. The kernel's `data` says which program to run.
struct kernel {
  toy_program *program;
};

static tn_status launch(const tn_call *call, struct job *job) {
  for (uint32_t i = 0; i < call->input_count + call->output_count; i++) {
    job->operands[i] =
        operand_of(i < call->input_count ? call->inputs[i] : call->outputs[i - call->input_count]);
  }
  job->count = (call->output_count ? call->outputs[0] : call->inputs[0])->count;
  const struct kernel *kernel = call->data;
  return toy_status(call->host,
                    toy_launch(queue_of(call->stream), kernel->program, job, sizeof *job));
}

static tn_status run_dense(const tn_call *call) {
  return launch(call, &(struct job){0});
}

static const char *relu(toy_device *device, void *arguments) {
  const struct job *job = arguments;
  float *at[2];
  if (!resolve(device, job, 2, at)) {
    return OUT_OF_BOUNDS;
  }
  for (int64_t i = 0; i < job->count; i++) {
    at[1][i] = at[0][i] < 0 ? 0 : at[0][i];
  }
  return NULL;
}

static const char *swap(toy_device *device, void *arguments) {
  const struct job *job = arguments;
  float *at[2];
  if (!resolve(device, job, 2, at)) {
    return OUT_OF_BOUNDS;
  }
  for (int64_t i = 0; i < job->count; i++) {
    const float first = at[0][i];
    at[0][i] = at[1][i];
    at[1][i] = first;
  }
  return NULL;
}

// It fails long after its call has returned.
static const char *require_finite(toy_device *device, void *arguments) {
  const struct job *job = arguments;
  float *at[2];
  if (!resolve(device, job, 2, at)) {
    return OUT_OF_BOUNDS;
  }
  for (int64_t i = 0; i < job->count; i++) {
    if (!isfinite(at[0][i])) {
      return "a value is not finite";
    }
    at[1][i] = at[0][i];
  }
  return NULL;
}

static tn_status run_broadcasting(const tn_call *call) {
  struct job job = {0};
  tn_loop_init(&job.loop, call->outputs[0]->rank, call->outputs[0]->shape, call->inputs, 2);
  return launch(call, &job);
}

static const char *combine(toy_device *device, const struct job *job, bool multiplies) {
  float *at[3];
  if (!resolve(device, job, 3, at)) {
    return OUT_OF_BOUNDS;
  }
  for (tn_run run = tn_loop_range(0, job->count); tn_loop_next(&job->loop, &run);) {
    for (int64_t i = 0; i < run.count; i++) {
      const float a = at[0][run.offsets[0] + i * run.steps[0]];
      const float b = at[1][run.offsets[1] + i * run.steps[1]];
      at[2][run.position + i] = multiplies ? a * b : a + b;
    }
  }
  return NULL;
}

static const char *add(toy_device *device, void *arguments) {
  return combine(device, arguments, false);
}

static const char *multiply(toy_device *device, void *arguments) {
  return combine(device, arguments, true);
}

static tn_status prepare_product(tn_call *call) {
  return call->inputs[0]->rank >= 2 && call->inputs[1]->rank == 2
             ? TN_OK
             : tn_decline(call, "it only multiplies by one matrix");
}

static tn_status run_product(const tn_call *call) {
  const tn_view *a = call->inputs[0];
  const tn_view *b = call->inputs[1];
  return launch(call, &(struct job){.rows = tn_view_span(a, 0, a->rank - 1),
                                    .depth = b->shape[0],
                                    .columns = b->shape[1]});
}

static const char *product(toy_device *device, void *arguments) {
  const struct job *job = arguments;
  float *at[3];
  if (!resolve(device, job, 3, at)) {
    return OUT_OF_BOUNDS;
  }
  for (int64_t row = 0; row < job->rows; row++) {
    for (int64_t column = 0; column < job->columns; column++) {
      double sum = 0;
      for (int64_t i = 0; i < job->depth; i++) {
        sum += (double)at[0][row * job->depth + i] * at[1][i * job->columns + column];
      }
      at[2][row * job->columns + column] = (float)sum;
    }
  }
  return NULL;
}

static const char *copy(toy_device *device, void *arguments) {
  const struct job *job = arguments;
  char *target = toy_address(device, job->operands[0].memory, job->operands[0].offset, 0);
  const char *source = toy_address(device, job->operands[1].memory, job->operands[1].offset, 0);
  const int64_t element = (int64_t)job->element;
  if (!target || !source) {
    return OUT_OF_BOUNDS;
  }
  for (tn_run run = tn_loop_range(0, job->count); tn_loop_next(&job->loop, &run);) {
    for (int64_t i = 0; i < run.count; i++) {
      memcpy(target + (run.offsets[0] + i * run.steps[0]) * element,
             source + (run.offsets[1] + i * run.steps[1]) * element, job->element);
    }
  }
  return NULL;
}

// With this, the host makes a transposed or sliced tensor dense without fetching it.
tn_status toy_copy(const tn_backend_call *call, const tn_view *target, const tn_view *source) {
  struct job job = {.operands = {operand_of(target), operand_of(source)},
                    .count = target->count,
                    .element = TN_DTYPE_SIZE(target->dtype)};
  tn_loop_init(&job.loop, target->rank, target->shape, (const tn_view *[]){target, source}, 2);
  return toy_status(call->host, toy_launch(queue_of(call->stream), copy, &job, sizeof job));
}

static tn_status infer_swap(const tn_call *call) {
  return tn_same_shape(call->inputs[0], call->inputs[1]) ? TN_OK
                                                         : tn_invalid(call, "the shapes differ");
}

#define FLOATS TN_TYPES(TN_FLOAT32)

static const tn_op_def ops[] = {
    TN_OP(.name = TOY_NAME ".Swap", .doc = "Exchanges the values of two tensors, in place.",
          TN_INPUTS(TN_PORT(.name = "A", .flags = TN_PORT_WRITE, .types = FLOATS),
                    TN_PORT(.name = "B", .flags = TN_PORT_WRITE, .types = FLOATS)),
          .infer = infer_swap),
    TN_OP(.name = TOY_NAME ".RequireFinite",
          .doc = "Copies its input, and fails if a value is not finite.",
          TN_INPUTS(TN_PORT(.name = "X", .types = FLOATS)), TN_OUTPUTS(TN_PORT(.name = "Y")))};

#define TOY_KERNEL(name, program, ...)                                                             \
  TN_KERNEL(.op = (name), .backend = TOY_NAME, .types = FLOATS, .data = &(struct kernel){program}, \
            __VA_ARGS__)

static const tn_kernel_def kernels[] = {
    TOY_KERNEL("Add", add, .run = run_broadcasting, .flags = TN_KERNEL_STRIDED),
    TOY_KERNEL("Mul", multiply, .run = run_broadcasting, .flags = TN_KERNEL_STRIDED),
    TOY_KERNEL("Relu", relu, .run = run_dense, .flags = TN_KERNEL_IN_PLACE),
    TOY_KERNEL("MatMul", product, .run = run_product, .prepare = prepare_product),
    TOY_KERNEL(TOY_NAME ".Swap", swap, .run = run_dense),
    TOY_KERNEL(TOY_NAME ".RequireFinite", require_finite, .run = run_dense)};

const tn_manifest toy_kernels = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
