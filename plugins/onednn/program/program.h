// A region as a list of steps. What passes between them lies in the region's scratch memory.
#ifndef ONEDNN_PROGRAM_PROGRAM_H
#define ONEDNN_PROGRAM_PROGRAM_H

#include "compute/chain.h"
#include "library/primitive.h"
#include "region.h"

typedef enum dnn_area { DNN_NOWHERE, DNN_INPUT, DNN_OUTPUT, DNN_SCRATCH, DNN_OWNED } dnn_area;

// Some bytes into one of the call's inputs or outputs, or into a buffer of its scratch. In what the
// program owns, the offset is the address.
typedef struct dnn_place {
  dnn_area area;
  uint32_t index;
  int64_t offset;
} dnn_place;

enum { DNN_MOST_PLACES = DNN_CHAIN_PORTS };

// `data` has the address of each of the step's places, or null for nowhere.
typedef tn_status dnn_step_fn(const tn_call *call, const void *state, void *const *data);

typedef struct dnn_step {
  struct dnn_step *next;
  dnn_step_fn *run;
  void *state;
  dnn_primitive *primitive; // optional; the step owns it
  int place_count;
  dnn_place places[];
} dnn_step;

// Memory that is freed all at once.
typedef struct dnn_allocation {
  struct dnn_allocation *next;
} dnn_allocation;

enum { DNN_NAMES_SIZE = 256 };

// Immutable once it is compiled. By then a scratch place's offset is from the start of the scratch.
typedef struct dnn_program {
  const dnn_region_kind *kind;
  dnn_step *steps;
  dnn_allocation *memory;     // of the steps, their states and what they own
  char names[DNN_NAMES_SIZE]; // of the code of its layers and poolings
} dnn_program;

// Zeros, aligned for any vector. Null if there is no memory.
void *dnn_allocate(const tn_host *host, dnn_allocation **list, size_t bytes);
void dnn_free_all(const tn_host *host, dnn_allocation *list);

// Fills an empty program from the call's region. On failure it must still be destroyed.
tn_status dnn_program_compile(tn_call *call, dnn_program *program);

#endif
