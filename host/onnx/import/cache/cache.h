// Opens a decoder with its cache as variables.
//
// Any decoder's past inputs can be tied to its present outputs. They then grow, so each token
// copies them and needs a new plan. Where it can be proved right, the cache gets a fixed capacity
// and a length instead, and each layer's attention becomes one op that is told that length.
//
// What the model computes from the length is left as it is, and so has shapes that only a run
// knows. That must end at the attentions' mask, which is padded to the capacity.
#ifndef ONNX_IMPORT_CACHE_CACHE_H
#define ONNX_IMPORT_CACHE_CACHE_H

#include "import/match.h"
#include "import/passes.h"

enum { CACHE_RANK = 4, HEAD_AXIS = 1, TOKEN_AXIS = 2 };

// An input of the model, and the output that is its next value.
typedef struct cache_pair {
  size_t past, present; // ports
  int64_t token_axis;   // UNKNOWN unless it grows with each token
} cache_pair;

// Lists of one int64, and the mask of the whole capacity, with zeros beyond the total.
typedef struct cache_sizes {
  model_value *batch;
  model_value *steps;  // the tokens of this run
  model_value *length; // those before it
  model_value *total;
  model_value *padded_mask; // null if the model's mask is left alone, as is the next
  model_value *mask;        // of the total
} cache_sizes;

typedef struct cache {
  model *m;
  model_node label; // the parent of the nodes that serve no other
  int64_t capacity;
  cache_pair *pairs;
  size_t pair_count;
  // Of a merged decoder, the If whose first body is for all runs but the first. Else null.
  model_node *branch;
  cache_sizes sizes; // in the graph that is being edited
} cache;

// Bits of a value's `mark`.
enum {
  IS_PAST = 1 << 0,        // a variable, or a view of one, whose shape said how many tokens it had
  IS_PRESENT = 1 << 1,     // the same, with this run's tokens
  IS_TRANSPOSED = 1 << 2,  // its tokens are on the last axis
  IS_FIXED = 1 << 3,       // it has the capacity's shape, and its node knows that
  FROM_LENGTH = 1 << 4,    // its values depend on the length
  SIZED_BY_LENGTH = 1 << 5 // its shape does
};

#define CACHE_OP(op, ...) model_add(c->m, &c->label, op, OF(__VA_ARGS__))
#define CACHE_LIST(...) model_along(c->m, &c->label, "Concat", 0, OF(__VA_ARGS__))
#define CACHE_INTS(...) model_ints(c->m, INTS(__VA_ARGS__))

// variables.c
model_port *find_input(const model *m, const char *name);
// Gives an input a preset of that shape, which is `number` throughout.
tn_status set_preset(model *m, model_port *input, size_t rank, const int64_t *shape,
                     int64_t number);
// Adds a variable that starts as `number`, in the port's shape with 1 for each open size. Its
// output, which is the last, is yet to get its value.
tn_status add_variable(cache *c, const char *name, tn_graph_port port, int64_t number,
                       model_value **out_value);
// In the first `count` nodes of the graph that is being edited.
void replace_uses(model *m, size_t count, const model_value *from, model_value *to);

// inputs.c: lets the mask and the positions follow from the cache. `count` is that of the model's
// own nodes.
tn_status derive_inputs(cache *c, size_t count);

// fixed.c: TN_DECLINED if the cache is not recognised.
tn_status fix_capacity(cache *c);

// attention.c: makes one node of each attention that is spelled out over a present key and value.
tn_status fuse_attentions(cache *c);
// The value before any casts between float types of 16 bits or more.
model_value *unconverted(model_value *value);
// The present value that this is, perhaps with each head repeated. Otherwise null.
model_value *unrepeated(model_value *value);

// lengths.c: has the nodes take the cache's lengths from its sizes, and not from shapes.
tn_status use_lengths(cache *c);

// masks.c
tn_status pad_masks(cache *c);

// proof.c: TN_DECLINED if anything still relies on the shapes that the cache had.
tn_status prove_fixed(cache *c);

#endif
