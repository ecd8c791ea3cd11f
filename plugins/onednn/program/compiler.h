// What the parts of a program's compiler share. compiler.c runs its passes.
#ifndef ONEDNN_PROGRAM_COMPILER_H
#define ONEDNN_PROGRAM_COMPILER_H

#include "program/roles.h"

// Where a value lies. Its strides count elements.
typedef struct dnn_tensor {
  dnn_place place;
  dnn_encoding encoding;
  uint32_t rank;
  int64_t shape[DNN_RANK];
  int64_t strides[DNN_RANK];
} dnn_tensor;

#define DNN_FLOATS ((dnn_encoding){DNN_FLOAT32, 0, 1})

// What is known of one of the region's nodes, and of its result. A position is an index among them.
//
// Nodes form groups, such as a layer with its ending, or a chain. A group is computed at the turn
// of its last node, and only what is read from outside it is stored.
typedef struct dnn_value {
  const tn_node *node;
  const tn_view *view;
  dnn_role role;
  uint32_t group; // the position of that last node
  uint32_t first; // of a group's last node: the position of its first
  int is_grouped;
  int is_stored;
  struct dnn_layer *layer; // of a group that has one
  int channels_last;
  int is_bfloat16;
  int has_home; // `tensor` is where it must go: an output, or its part of a Concat or a Pad
  dnn_tensor tensor;
  int instruction; // that computes it, in the chain in hand
} dnn_value;

typedef struct dnn_buffer {
  uint64_t bytes;
  uint64_t offset;
  uint32_t first_step; // 0 until a step touches it; steps count from 1
  uint32_t last_step;
} dnn_buffer;

enum { DNN_REMEMBERED_FORMS = 4 };

typedef struct dnn_compiler {
  tn_call *call;
  dnn_graph graph;
  dnn_program *program;
  dnn_value *values;
  dnn_buffer *buffers; // with room for as many as any region of that size needs
  uint32_t buffer_count;
  uint32_t step_count;
  dnn_step **last_link;
  dnn_allocation *temporary;
  // The latest copies that dnn_as_pixels made, each after its source.
  dnn_tensor forms[DNN_REMEMBERED_FORMS][2];
  uint32_t form_count;
} dnn_compiler;

// steps.c

// Of a node of the region, or else null.
dnn_value *dnn_value_of_node(const dnn_compiler *compiler, int32_t node);
dnn_value *dnn_value_of(const dnn_compiler *compiler, int32_t value);
// The one node that reads a value, if that is in the region and in no group yet.
dnn_value *dnn_free_sole_user(const dnn_compiler *compiler, int32_t value);
dnn_place dnn_new_buffer(dnn_compiler *compiler, uint64_t bytes);
// Memory that lasts as long as the program.
tn_status dnn_new_floats(dnn_compiler *compiler, int64_t count, float **out_floats);

static inline dnn_place dnn_owned(const void *address) {
  return (dnn_place){address ? DNN_OWNED : DNN_NOWHERE, 0, (int64_t)(uintptr_t)address};
}

// Appends a step, with a state of that many zeros for the caller to fill in.
tn_status dnn_add_step(dnn_compiler *compiler, dnn_step_fn *run, size_t state_size,
                       const dnn_place *places, int place_count, dnn_step **out_step);
void dnn_add_name(dnn_compiler *compiler, const char *name);
// Gives each buffer its part of the scratch, and tells the host which constants no step reads.
void dnn_lay_out_memory(dnn_compiler *compiler);

// tensors.c

dnn_tensor dnn_tensor_of_view(dnn_place place, const tn_view *view);
// With axis 1 innermost, or else dense.
dnn_tensor dnn_new_tensor(dnn_compiler *compiler, dnn_encoding encoding, uint32_t rank,
                          const int64_t *shape, int channels_last);
// Where a value lies that is an input, or whose turn has been.
dnn_tensor dnn_read(const dnn_compiler *compiler, int32_t value);
dnn_tensor dnn_slice(dnn_tensor tensor, uint32_t axis, int64_t first, int64_t count);
int dnn_same_tensor(const dnn_tensor *a, const dnn_tensor *b);
// Where a value goes: its home, which it is given now if it has none.
dnn_tensor dnn_home_of(dnn_compiler *compiler, dnn_value *value);

// The distance between pixels, if it is the same throughout and the channels are adjacent; else 0.
int64_t dnn_pixel_stride(const dnn_tensor *tensor, uint32_t channel_axis);

// What a step needs of an operand.
typedef struct dnn_form {
  dnn_encoding encoding; // for bytes that are read, only the format counts
  uint32_t channel_axis;
  int without_gaps;
} dnn_form;

// The tensor if it has that form, and otherwise a copy that has.
tn_status dnn_as_pixels(dnn_compiler *compiler, dnn_form form, dnn_tensor *inout_tensor);
// Where a step writes a value in that form. Afterwards it must be delivered.
dnn_tensor dnn_pixel_target(dnn_compiler *compiler, const dnn_value *value, dnn_form form);
tn_status dnn_deliver(dnn_compiler *compiler, dnn_value *value, const dnn_tensor *written);

// drafts.c

// A chain that is being written. Its loads and stores broadcast to its shape.
typedef struct dnn_draft {
  dnn_chain chain;
  dnn_place places[DNN_CHAIN_PORTS];
  dnn_port ports[DNN_CHAIN_PORTS];
  dnn_instruction code[DNN_CHAIN_LENGTH];
} dnn_draft;

void dnn_draft_init(dnn_draft *draft, uint32_t rank, const int64_t *shape);
// These give their instruction.
int dnn_draft_load(dnn_draft *draft, const dnn_tensor *tensor);
int dnn_draft_unary(dnn_draft *draft, dnn_activation activation, int x);
int dnn_draft_binary(dnn_draft *draft, dnn_operator op, int a, int b);
int dnn_draft_select(dnn_draft *draft, int truth, int yes, int no);
void dnn_draft_store(dnn_draft *draft, const dnn_tensor *tensor, int x);
tn_status dnn_emit_draft(dnn_compiler *compiler, const dnn_draft *draft);
// `function` is optional.
tn_status dnn_emit_copy(dnn_compiler *compiler, const dnn_tensor *to, const dnn_tensor *from,
                        const dnn_activation *function);

// chains.c

// What a QuantizeLinear with a fixed scale does, or what undoes such a DequantizeLinear.
dnn_activation dnn_quantization_of(const tn_graph_view *graph, const tn_node *node);
// The function of a node's first input, if that is all there is to it; else the identity.
dnn_activation dnn_function_of(const dnn_compiler *compiler, const tn_node *node);
void dnn_group_chains(dnn_compiler *compiler);
tn_status dnn_emit_chain(dnn_compiler *compiler, dnn_value *last);

// norms.c

// What a BatchNormalization of constants multiplies one channel by.
double dnn_norm_factor(const dnn_compiler *compiler, const tn_node *norm, int64_t channel);
// Places a row of all such factors, which a step computes if the operands are not constant.
// `inout_bias` is optional: a row that was added before, or nowhere. It becomes the row to add
// after the factors instead.
tn_status dnn_emit_norm_terms(dnn_compiler *compiler, const tn_node *norm, dnn_place *out_factors,
                              dnn_place *inout_bias);

// joins.c

// Has a Concat take a QuantizeLinear after it.
void dnn_group_concat(dnn_compiler *compiler, dnn_value *concat);
// Gives a Concat's or a Pad's inputs their homes in its result.
void dnn_house_inputs(dnn_compiler *compiler, dnn_value *value);
tn_status dnn_emit_concat(dnn_compiler *compiler, dnn_value *last);
tn_status dnn_emit_pad(dnn_compiler *compiler, dnn_value *pad);
// Copies `x` into `y`, unless it is there, and fills the rest with the scalar `fill`.
tn_status dnn_emit_padding(dnn_compiler *compiler, const dnn_tensor *y, const dnn_tensor *x,
                           const dnn_pads *pads, const dnn_tensor *fill);
// The value that a convolution or a pooling reads, and its window: without a Pad that only adds to
// that window's own pads. Such a Pad joins the group.
tn_status dnn_absorb_pad(dnn_compiler *compiler, const dnn_value *reader, int32_t *out_input,
                         tn_window *out_window);

// pools.c
tn_status dnn_emit_pool(dnn_compiler *compiler, dnn_value *pool);

#endif
