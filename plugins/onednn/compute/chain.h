// Any elementwise computation as one pass: a list of instructions, which runs on one small block
// after another, so that only the first loads and the last stores leave the first-level cache.
// Operands may have any strides and types, so a chain of one load and one store is also how tensors
// are copied, converted and transposed.
#ifndef ONEDNN_COMPUTE_CHAIN_H
#define ONEDNN_COMPUTE_CHAIN_H

#include "backend.h"

enum { DNN_RANK = 8, DNN_CHAIN_PORTS = 32, DNN_CHAIN_LENGTH = 128 };

// A tensor that is loaded or stored. Its strides are by the chain's axes.
typedef struct dnn_port {
  dnn_encoding encoding;
  int64_t strides[DNN_RANK];
} dnn_port;

typedef enum dnn_opcode { DNN_LOAD, DNN_UNARY, DNN_BINARY, DNN_SELECT, DNN_STORE } dnn_opcode;

// Its result is a float32, which later instructions know by its index.
typedef struct dnn_instruction {
  dnn_opcode opcode;
  int sources[3];
  int port; // of a load or a store
  dnn_activation activation;
  dnn_operator op;
  // Set by dnn_chain_finish: its place in a thread's block memory, and a port that stores it or -1.
  int slot;
  int stored_in;
} dnn_instruction;

// No size is 0, and nothing that it stores overlaps anything that it loads.
typedef struct dnn_chain {
  uint32_t rank;
  int64_t shape[DNN_RANK];
  dnn_port *ports;
  dnn_instruction *code;
  int port_count;
  int length;
  // Set by dnn_chain_finish. A block is part of the last two axes.
  int64_t rows;
  int64_t columns;
} dnn_chain;

// Orders and joins the axes, and chooses the blocks. The last instruction is a store.
void dnn_chain_finish(dnn_chain *chain);
// On the call's threads. `data` has each port's first element.
void dnn_chain_run(const tn_call *call, const dnn_chain *chain, void *const *data);

#endif
