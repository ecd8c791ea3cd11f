// The steps from a parsed ONNX model to a graph, in the order in which load.c takes them.
#ifndef ONNX_IMPORT_PASSES_H
#define ONNX_IMPORT_PASSES_H

#include "import/model.h"

// versions.c: refuses a format or an opset that is newer than the importer, unless a flag allows
// it.
tn_status check_versions(tn_runtime *runtime, const Onnx__ModelProto *proto);
bool domain_is_standard(const char *domain);
int64_t standard_opset(Onnx__OperatorSetIdProto *const *imports, size_t count, int64_t otherwise);

// metadata.c
void report_metadata(onnx_reader *reader, const Onnx__ModelProto *proto);

// decode.c: makes the graphs, nodes and values, and inlines the model's functions.
tn_status decode_model(model *m, const Onnx__ModelProto *proto);

// From here to the refusals, a pass works on the graph that is being edited.

// order.c: drops dead nodes, puts each of the rest after its inputs' producers, and counts uses.
tn_status order_nodes(model *m);

// adapt.c: respells every node as the newest form of its op, in the bodies too.
tn_status adapt_nodes(model *m);
// bodies.c: adapts a control node's bodies with what is known outside, and describes its outputs.
tn_status adapt_bodies(model *m, model_node *node);
// facts.c: what a node in its newest form tells of its outputs.
void infer_facts(const model_node *node);
// sizes.c: and of their sizes, and of the entries of a short list.
void infer_sizes(model *m, const model_node *node);
// An axis may count from the end. UNKNOWN if the size or the rank is not known.
int64_t known_size(const model_value *value, int64_t axis);
// As many as the value's `count`, or null. `value` may be null.
const int64_t *known_entries(model *m, model_value *value);
// Whether the value is one integer, and that is known.
bool known_integer(model *m, model_value *value, int64_t *out_integer);

// sequences.c: puts a sequence's or an optional's tensors in its place. `refuse_sequence` is for
// any other user of one, and the last two take them into and out of a control node's bodies.
bool is_sequence_op(const model *m, const model_node *node);
tn_status lower_sequence_op(model *m, model_node *node);
void refuse_sequence(model *m, const model_value *value, const char *user, const char *where);
tn_status capture_sequences(model *m, model_node *node);
tn_status return_sequences(model *m, model_node *node);

// quirks.c, resize.c and revised.c: adapters that adapt.c lists.
tn_status drop_empty_auto_pad(model *m, model_node *node);
tn_status adapt_pooling(model *m, model_node *node);
tn_status drop_repeated_axes(model *m, model_node *node);
tn_status adapt_upsample(model *m, model_node *node);
tn_status adapt_resize_10(model *m, model_node *node);
tn_status adapt_resize(model *m, model_node *node);
tn_status adapt_cast_like(model *m, model_node *node);
tn_status adapt_dft(model *m, model_node *node);
tn_status adapt_grid_sample(model *m, model_node *node);
tn_status adapt_group_norm(model *m, model_node *node);
tn_status adapt_hamming(model *m, model_node *node);
tn_status adapt_roi_align(model *m, model_node *node);
tn_status adapt_scatter(model *m, model_node *node);

// nibbles.c: makes the sorted nodes right for 4-bit tensors that hold pairs, or refuses them.
tn_status lower_4_bit_values(model *m);

// writes.c: numbers the sorted nodes that may write in place. Then the second says whether none
// lies between a value's definition and a node.
void count_writes(model *m);
bool may_write(const tn_op_def *schema);
bool is_unwritten_until(const model_value *value, const model_node *node);

// layer_norm.c, gelu.c and rotary.c: if `node` ends the op's decomposed form, they make it that op.
bool rewrite_layer_norm(model *m, model_node *node);
bool rewrite_gelu(model *m, model_node *node);
bool rewrite_rms_norm(model *m, model_node *node);
bool rewrite_rotary(model *m, model_node *node);

// cache/: makes a decoder's cache into variables. With `is_fixed` they have a fixed capacity, and
// it gives TN_DECLINED, and leaves the model spoilt, if it cannot prove that right.
tn_status open_cache(model *m, int64_t capacity, bool is_fixed);

// refusals.c: notes something that is out of scope, such as "the element type string". `where` is
// the name of its first user. The passes go on, so that one message can name everything.
void refuse(model *m, const char *what, const char *where);
void refuse_unless_supported(model *m, int64_t onnx_type, const char *where);
void refuse_op(model *m, const char *op);
tn_status report_refusals(model *m);

// schemas.c: fills in the model's `schemas`. `ops` is from tn_list_ops, and outlives the model.
tn_status index_schemas(model *m, const tn_list *ops);
// schemas.c: whether a plugin's own op has the name of a standard one that yields to it.
bool is_taken_over(const model *m, const model_node *node);
// Whether a standard op that yields is there, and has not done so.
bool is_in_force(const model *m, const char *op);
// schemas.c: reports the refusals, then any attribute that its op lacks.
tn_status check_schemas(model *m, bool allow_missing);

// size_inputs.c: flags the inputs of the sorted main graph from whose values shapes follow.
void find_size_inputs(model *m);

// emit.c: adds the graph that is being edited, with its bodies, to an empty one.
tn_status emit_graph(model *m, tn_graph *graph);

#endif
