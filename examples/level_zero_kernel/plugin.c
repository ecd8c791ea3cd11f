// Gives the level_zero backend a Softmax kernel in SPIR-V. It has not run on Intel hardware.
#define TN_NEEDS_ABI "1.1"
#include <level_zero/ze_api.h>
#include <pthread.h>
#include <tenon/level_zero.h>
#include <tenon/plugin.h>

__asm__(".pushsection .rodata\n.balign 4\n"
        "spirv: .incbin \"" SPIRV_FILE "\"\nspirv_end:\n.popsection");
__attribute__((visibility("hidden"))) extern const uint8_t spirv[], spirv_end[];

enum { GROUP_SIZE = 32, MAX_WIDTH = 1024 };

// Threads that run one graph share this, and `kernel` holds its arguments until it is appended.
struct state {
  ze_module_handle_t module;
  ze_kernel_handle_t kernel;
  pthread_mutex_t lock;
  uint64_t rows, width;
};

static tn_status check(const tn_call *call, ze_result_t result) {
  if (result == ZE_RESULT_SUCCESS) {
    return TN_OK;
  }
  const tn_status status = result == ZE_RESULT_ERROR_DEVICE_LOST ? TN_DEVICE_LOST : TN_FAILED;
  return tn_fail(call, status, "Level Zero failed with %#x", (unsigned)result);
}

// The host calls this once the device has finished with the kernel, and before the context goes.
static void destroy(const tn_call *call) {
  struct state *state = call->state;
  if (state->kernel) {
    zeKernelDestroy(state->kernel);
  }
  if (state->module) {
    zeModuleDestroy(state->module);
  }
  pthread_mutex_destroy(&state->lock);
  tn_free(call->host, state);
}

static tn_status build(const tn_call *call, struct state *state) {
  ze_context_handle_t context = call->host->get_native(call, TN_ZE_CONTEXT);
  ze_device_handle_t device = call->host->get_native(call, TN_ZE_DEVICE);
  const ze_module_desc_t module = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                                   .format = ZE_MODULE_FORMAT_IL_SPIRV,
                                   .inputSize = (uintptr_t)spirv_end - (uintptr_t)spirv,
                                   .pInputModule = spirv};
  const ze_kernel_desc_t name = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "softmax"};
  TN_TRY(check(call, zeModuleCreate(context, device, &module, &state->module, NULL)));
  TN_TRY(check(call, zeKernelCreate(state->module, &name, &state->kernel)));
  TN_TRY(check(call, zeKernelSetGroupSize(state->kernel, GROUP_SIZE, 1, 1)));
  TN_TRY(check(call, zeKernelSetArgumentValue(state->kernel, 2, sizeof(uint64_t), &state->rows)));
  return check(call, zeKernelSetArgumentValue(state->kernel, 3, sizeof(uint64_t), &state->width));
}

static tn_status prepare(tn_call *call) {
  const tn_view *x = call->inputs[0];
  const int64_t axis = tn_attr_int(call, "axis");
  if ((axis != -1 && axis + 1 != x->rank) || x->shape[x->rank - 1] > MAX_WIDTH) {
    return tn_decline(call, "it takes only a last axis, of at most %d", MAX_WIDTH);
  }
  struct state *state = call->state = tn_calloc(call->host, 1, sizeof *state);
  if (!state) {
    return tn_out_of_memory(call);
  }
  *state = (struct state){.lock = PTHREAD_MUTEX_INITIALIZER,
                          .rows = (uint64_t)tn_view_span(x, 0, x->rank - 1),
                          .width = (uint64_t)x->shape[x->rank - 1]};
  const tn_status status = build(call, state);
  if (status != TN_OK) {
    destroy(call);
  }
  return status;
}

static tn_status set_tensor(const tn_call *call, ze_kernel_handle_t kernel, uint32_t index,
                            const tn_view *view) {
  tn_memory memory = {.size = sizeof memory};
  TN_TRY(call->host->get_native_memory(call, view, &memory));
  const char *address = (char *)memory.handle + memory.offset;
  return check(call, zeKernelSetArgumentValue(kernel, index, sizeof address, &address));
}

static tn_status launch(const tn_call *call, const struct state *state) {
  const ze_group_count_t groups = {(uint32_t)((state->rows + GROUP_SIZE - 1) / GROUP_SIZE), 1, 1};
  tn_native list = {.size = sizeof list};
  TN_TRY(set_tensor(call, state->kernel, 0, call->inputs[0]));
  TN_TRY(set_tensor(call, state->kernel, 1, call->outputs[0]));
  TN_TRY(call->host->get_native_queue(call, &list));
  return check(call,
               zeCommandListAppendLaunchKernel(list.handle, state->kernel, &groups, NULL, 0, NULL));
}

static tn_status run(const tn_call *call) {
  struct state *state = call->state;
  pthread_mutex_lock(&state->lock);
  const tn_status status = launch(call, state);
  pthread_mutex_unlock(&state->lock);
  return status;
}

TN_KERNEL_PLUGIN("my_softmax", "1.0", .op = "Softmax", .backend = "level_zero",
                 .types = TN_TYPES(TN_FLOAT32), .prepare = prepare, .run = run, .destroy = destroy)
