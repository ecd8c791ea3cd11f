// Writes chains instruction by instruction, and makes steps of them.
#include "program/compiler.h"

void dnn_draft_init(dnn_draft *draft, uint32_t rank, const int64_t *shape) {
  draft->chain = (dnn_chain){.rank = rank};
  for (uint32_t axis = 0; axis < rank; axis++) {
    draft->chain.shape[axis] = shape[axis];
  }
}

static int append(dnn_draft *draft, dnn_instruction instruction) {
  draft->code[draft->chain.length] = instruction;
  return draft->chain.length++;
}

static int add_port(dnn_draft *draft, const dnn_tensor *tensor) {
  const int index = draft->chain.port_count++;
  dnn_port *port = &draft->ports[index];
  *port = (dnn_port){tensor->encoding, {0}};
  draft->places[index] = tensor->place;
  for (uint32_t back = 1; back <= tensor->rank && back <= draft->chain.rank; back++) {
    const uint32_t axis = tensor->rank - back;
    port->strides[draft->chain.rank - back] = tensor->shape[axis] == 1 ? 0 : tensor->strides[axis];
  }
  return index;
}

int dnn_draft_load(dnn_draft *draft, const dnn_tensor *tensor) {
  return append(draft, (dnn_instruction){.opcode = DNN_LOAD, .port = add_port(draft, tensor)});
}

int dnn_draft_unary(dnn_draft *draft, dnn_activation activation, int x) {
  return append(draft,
                (dnn_instruction){.opcode = DNN_UNARY, .sources = {x}, .activation = activation});
}

int dnn_draft_binary(dnn_draft *draft, dnn_operator op, int a, int b) {
  return append(draft, (dnn_instruction){.opcode = DNN_BINARY, .sources = {a, b}, .op = op});
}

int dnn_draft_select(dnn_draft *draft, int truth, int yes, int no) {
  return append(draft, (dnn_instruction){.opcode = DNN_SELECT, .sources = {truth, yes, no}});
}

void dnn_draft_store(dnn_draft *draft, const dnn_tensor *tensor, int x) {
  append(draft,
         (dnn_instruction){.opcode = DNN_STORE, .sources = {x}, .port = add_port(draft, tensor)});
}

static tn_status run_chain(const tn_call *call, const void *state, void *const *data) {
  dnn_chain_run(call, state, data);
  return TN_OK;
}

tn_status dnn_emit_draft(dnn_compiler *compiler, const dnn_draft *draft) {
  const size_t port_bytes = draft->chain.port_count * sizeof(dnn_port);
  const size_t code_bytes = draft->chain.length * sizeof(dnn_instruction);
  dnn_step *step = NULL;
  TN_TRY(dnn_add_step(compiler, run_chain, sizeof(dnn_chain) + port_bytes + code_bytes,
                      draft->places, draft->chain.port_count, &step));
  dnn_chain *chain = step->state;
  *chain = draft->chain;
  chain->ports = memcpy(chain + 1, draft->ports, port_bytes);
  chain->code = memcpy(chain->ports + chain->port_count, draft->code, code_bytes);
  dnn_chain_finish(chain);
  return TN_OK;
}

tn_status dnn_emit_copy(dnn_compiler *compiler, const dnn_tensor *to, const dnn_tensor *from,
                        const dnn_activation *function) {
  for (uint32_t axis = 0; axis < to->rank; axis++) {
    if (to->shape[axis] == 0) {
      return TN_OK;
    }
  }
  dnn_draft draft;
  dnn_draft_init(&draft, to->rank, to->shape);
  const int x = dnn_draft_load(&draft, from);
  dnn_draft_store(&draft, to, function ? dnn_draft_unary(&draft, *function, x) : x);
  return dnn_emit_draft(compiler, &draft);
}
