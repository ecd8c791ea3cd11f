// Cuts a chain's shape into blocks, and interprets its instructions on each.
#include "compute/chain.h"

#include "sizes.h"

#include <stdlib.h>

enum { BLOCK_MEMORY = 6 << 10, LARGEST_BLOCK = 1 << 10, SQUARE = 16 }; // in floats

static void swap_axes(dnn_chain *chain, uint32_t a, uint32_t b) {
  for (int i = -1; i < chain->port_count; i++) {
    int64_t *values = i < 0 ? chain->shape : chain->ports[i].strides;
    const int64_t first = values[a];
    values[a] = values[b];
    values[b] = first;
  }
}

static int goes_outside(const dnn_chain *chain, uint32_t axis, uint32_t other) {
  const int64_t *strides = chain->ports[chain->code[chain->length - 1].port].strides;
  return chain->shape[other] != 1 &&
         (chain->shape[axis] == 1 || llabs(strides[axis]) > llabs(strides[other]));
}

// Into the order of the last store, behind all those of one element. There are then at least two.
static void sort_axes(dnn_chain *chain) {
  for (; chain->rank < 2; chain->rank++) {
    chain->shape[chain->rank] = 1;
  }
  for (uint32_t axis = 1; axis < chain->rank; axis++) {
    for (uint32_t at = axis; at > 0 && goes_outside(chain, at, at - 1); at--) {
      swap_axes(chain, at, at - 1);
    }
  }
}

static int continues(const dnn_chain *chain, uint32_t outer, uint32_t inner) {
  int same = 1;
  for (int i = 0; i < chain->port_count; i++) {
    const int64_t *strides = chain->ports[i].strides;
    same &= strides[outer] == strides[inner] * chain->shape[inner];
  }
  return same;
}

static void join_axes(dnn_chain *chain) {
  for (uint32_t axis = chain->rank - 1; axis > 0; axis--) {
    for (uint32_t joined = 0; joined < axis && continues(chain, axis - 1, axis); joined++) {
      chain->shape[axis] *= chain->shape[axis - 1];
      chain->shape[axis - 1] = 1;
      for (uint32_t at = axis - 1; at > 0; at--) {
        swap_axes(chain, at, at - 1);
      }
    }
  }
  while (chain->rank > 2 && chain->shape[0] == 1) {
    for (uint32_t axis = 1; axis < chain->rank; axis++) {
      swap_axes(chain, axis - 1, axis);
    }
    chain->rank--;
  }
}

// If some port has its adjacent elements along another axis than the last, that becomes the rows.
static int find_transposition(dnn_chain *chain) {
  const uint32_t last = chain->rank - 1;
  for (int i = 0; i < chain->port_count; i++) {
    const int64_t *strides = chain->ports[i].strides;
    for (uint32_t axis = 0; axis < last; axis++) {
      if (strides[last] > 1 && strides[axis] == 1 && chain->shape[axis] > 1) {
        swap_axes(chain, axis, last - 1);
        return 1;
      }
    }
  }
  return 0;
}

static int source_count(const dnn_instruction *instruction) {
  static const int counts[] = {
      [DNN_LOAD] = 0, [DNN_UNARY] = 1, [DNN_BINARY] = 2, [DNN_SELECT] = 3, [DNN_STORE] = 1};
  return counts[instruction->opcode];
}

// A load keeps its slot, so that it can skip a block that repeats the last. Other results take the
// slot of one that is no longer needed. Returns how many there are.
static int assign_slots(dnn_chain *chain) {
  int last_uses[DNN_CHAIN_LENGTH] = {0};
  int busy_until[DNN_CHAIN_LENGTH] = {0};
  for (int i = 0; i < chain->length; i++) {
    dnn_instruction *instruction = &chain->code[i];
    instruction->stored_in = -1;
    for (int k = 0; k < source_count(instruction); k++) {
      last_uses[instruction->sources[k]] = i;
    }
    if (instruction->opcode == DNN_STORE) {
      chain->code[instruction->sources[0]].stored_in = instruction->port;
    }
  }
  int count = 0;
  for (int i = 0; i < chain->length; i++) {
    dnn_instruction *instruction = &chain->code[i];
    if (instruction->opcode == DNN_STORE) {
      continue;
    }
    int slot = instruction->opcode == DNN_LOAD ? count : 0;
    while (slot < count && busy_until[slot] > i) {
      slot++;
    }
    count += slot == count;
    busy_until[slot] = instruction->opcode == DNN_LOAD ? chain->length : last_uses[i];
    instruction->slot = slot;
  }
  return count;
}

void dnn_chain_finish(dnn_chain *chain) {
  sort_axes(chain);
  join_axes(chain);
  const int transposes = find_transposition(chain);
  const int64_t slots = tn_max(assign_slots(chain), 1);
  const int64_t size = tn_min(BLOCK_MEMORY / slots / SQUARE * SQUARE, LARGEST_BLOCK);
  const int64_t width = chain->shape[chain->rank - 1];
  const int64_t widest = transposes ? tn_max(size / SQUARE / SQUARE, 1) * SQUARE : size;
  chain->columns =
      tn_min(width, tn_round_up(tn_divide_up(width, tn_divide_up(width, widest)), SQUARE));
  // A long row is better by itself: what is adjacent along it needs no copy.
  int64_t rows = transposes || width < size / 4 ? size / chain->columns : 1;
  rows -= rows > SQUARE ? rows % SQUARE : 0;
  chain->rows = tn_min(rows, chain->shape[chain->rank - 2]);
}

typedef struct chain_job {
  const dnn_vector *vector;
  const dnn_chain *chain;
  void *const *data;
  int64_t counts[DNN_RANK]; // of blocks along each axis
} chain_job;

// One thread's state.
typedef struct block {
  _Alignas(64) float memory[BLOCK_MEMORY];
  dnn_patch patches[DNN_CHAIN_PORTS];
  int is_loaded[DNN_CHAIN_PORTS]; // its slot still has this very patch
  const float *values[DNN_CHAIN_LENGTH];
} block;

static void move_to(const chain_job *job, const int64_t *index, block *at) {
  const dnn_chain *chain = job->chain;
  const uint32_t last = chain->rank - 1;
  const int64_t row = index[last - 1] * chain->rows;
  const int64_t column = index[last] * chain->columns;
  const int64_t rows = tn_min(chain->rows, chain->shape[last - 1] - row);
  const int64_t columns = tn_min(chain->columns, chain->shape[last] - column);
  for (int i = 0; i < chain->port_count; i++) {
    dnn_patch *patch = &at->patches[i];
    int64_t offset = row * patch->row_step + column * patch->column_step;
    for (uint32_t axis = 0; axis + 1 < last; axis++) {
      offset += index[axis] * chain->ports[i].strides[axis];
    }
    void *data = (char *)job->data[i] + offset * dnn_format_size(patch->encoding.format);
    at->is_loaded[i] &= data == patch->data && rows <= patch->rows && columns == patch->columns;
    patch->data = data;
    patch->rows = rows;
    patch->columns = columns;
  }
}

static int is_dense_floats(const dnn_patch *patch) {
  return patch->encoding.format == DNN_FLOAT32 &&
         (patch->column_step == 1 || patch->columns == 1) &&
         (patch->rows == 1 || patch->row_step == patch->columns);
}

static const float *load(const dnn_vector *vector, int port, float *y, int may_keep, block *at) {
  const dnn_patch *patch = &at->patches[port];
  if (is_dense_floats(patch)) {
    return patch->data;
  }
  if (!at->is_loaded[port] || !may_keep) {
    vector->load(y, patch);
  }
  at->is_loaded[port] = may_keep;
  return y;
}

static void interpret(const chain_job *job, block *at) {
  const dnn_chain *chain = job->chain;
  const dnn_vector *vector = job->vector;
  const int64_t slot_size = tn_round_up(chain->rows * chain->columns, SQUARE);
  const int64_t count = at->patches[0].rows * at->patches[0].columns;
  const float **values = at->values;
  for (int i = 0; i < chain->length; i++) {
    const dnn_instruction *step = &chain->code[i];
    const int *from = step->sources;
    const int in_place = step->stored_in >= 0 && is_dense_floats(&at->patches[step->stored_in]);
    float *y = in_place ? at->patches[step->stored_in].data : at->memory + step->slot * slot_size;
    values[i] = y;
    switch (step->opcode) {
    case DNN_LOAD:
      values[i] = load(vector, step->port, y, !in_place, at);
      break;
    case DNN_UNARY:
      vector->activate(&step->activation, y, values[from[0]], count);
      break;
    case DNN_BINARY:
      vector->combine(step->op, y, values[from[0]], 1, values[from[1]], 1, count);
      break;
    case DNN_SELECT:
      vector->select(y, values[from[0]], values[from[1]], values[from[2]], count);
      break;
    case DNN_STORE:
      if (values[from[0]] != at->patches[step->port].data) {
        vector->store(&at->patches[step->port], values[from[0]]);
      }
    }
  }
}

static int only_moves_rows(const dnn_chain *chain) {
  if (chain->length != 2) {
    return 0;
  }
  const dnn_port *from = &chain->ports[chain->code[0].port];
  const dnn_port *to = &chain->ports[chain->code[1].port];
  return dnn_same_encoding(from->encoding, to->encoding) && from->strides[chain->rank - 1] == 1 &&
         to->strides[chain->rank - 1] == 1;
}

static void move_rows(const dnn_patch *to, const dnn_patch *from) {
  const int64_t size = dnn_format_size(to->encoding.format);
  for (int64_t row = 0; row < to->rows; row++) {
    memcpy((char *)to->data + row * to->row_step * size,
           (const char *)from->data + row * from->row_step * size, (size_t)(to->columns * size));
  }
}

static void run_blocks(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const chain_job *job = data;
  const dnn_chain *chain = job->chain;
  const int only_moves = only_moves_rows(chain);
  block at;
  at.patches[0] = (dnn_patch){0};
  for (int i = 0; i < chain->port_count; i++) {
    const dnn_port *port = &chain->ports[i];
    at.is_loaded[i] = 0;
    at.patches[i] = (dnn_patch){.encoding = port->encoding,
                                .row_step = port->strides[chain->rank - 2],
                                .column_step = port->strides[chain->rank - 1]};
  }
  int64_t index[DNN_RANK] = {0};
  int64_t rest = begin;
  for (uint32_t axis = chain->rank; axis-- > 0; rest /= job->counts[axis]) {
    index[axis] = rest % job->counts[axis];
  }
  for (int64_t item = begin; item < end; item++) {
    move_to(job, index, &at);
    if (only_moves) {
      move_rows(&at.patches[chain->code[1].port], &at.patches[chain->code[0].port]);
    } else {
      interpret(job, &at);
    }
    for (uint32_t axis = chain->rank; axis-- > 0 && ++index[axis] == job->counts[axis];) {
      index[axis] = 0;
    }
  }
}

void dnn_chain_run(const tn_call *call, const dnn_chain *chain, void *const *data) {
  chain_job job = {dnn_vector_of(call), chain, data, {0}};
  int64_t blocks = 1;
  for (uint32_t axis = 0; axis < chain->rank; axis++) {
    const int64_t size =
        (const int64_t[]){chain->columns, chain->rows, 1}[tn_min(chain->rank - 1 - axis, 2)];
    blocks *= job.counts[axis] = tn_divide_up(chain->shape[axis], size);
  }
  const int64_t block_work = chain->rows * chain->columns * (1 + chain->length / 4);
  tn_parallel_for(call, blocks, DNN_ELEMENT_GRAIN / block_work, run_blocks, &job);
}
