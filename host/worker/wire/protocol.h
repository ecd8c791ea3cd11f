// What an application asks of a worker over a channel, and what it is answered.
#ifndef WIRE_PROTOCOL_H
#define WIRE_PROTOCOL_H

#include "definitions.h"
#include "graphs.h"

// Each comment gives the request's message, and after an arrow the reply's. A request that makes
// something under an id may come twice, from two threads: the second changes nothing.
enum request_kind {
  ASK_SETTINGS, // wire_settings
  ASK_LOAD,     // wire_load, and the file's descriptor

  // Of an isolated plugin's worker.
  ASK_UNLOAD,         // a plugin's name
  ASK_MANIFEST,       // -> wire_manifest
  ASK_REGISTERED,     // -> wire_manifest, of what the plugin has registered since
  ASK_START,          // a backend's name -> its description
  ASK_SELF_TEST,      // a backend's name
  ASK_SAVE_STATE,     // -> wire_state
  ASK_RESTORE_STATE,  // wire_state
  ASK_KEEP_CONSTANT,  // an id, wire_tensor
  ASK_INFER,          // wire_call -> the revision, wire_tensors; a view's offset is in `first`
  ASK_DECOMPOSE,      // wire_call -> wire_graph, with an input for each one that is present
  ASK_ADVICE,         // wire_setting, wire_graph -> for each node a byte, as below
  ASK_PREPARE_KERNEL, // an id, wire_setting, the kernel's name, wire_call -> the implementation
  ASK_PREPARE_REGION, // an id, wire_setting, wire_graph
  ASK_RUN,            // an id, the inputs' and the outputs' wire_tensors -> a dynamic op's outputs
  ASK_STOP,

  // Of a trial's.
  ASK_JUDGE_NEW_OPS, // -> wire_finding
  ASK_KEEP_MODEL,    // its slot, wire_graph
  ASK_JUDGE_SAMPLE,  // wire_sample -> wire_finding
  ASK_WRITE_CASE     // wire_sample, the output whose tolerance it is to have, the folder
};

// Who would run a node.
enum { ADVICE_OTHERS, ADVICE_KERNEL, ADVICE_CLAIM_HOOK };

// The flags that the application has set, each as "TENON_NAME=value". A worker's runtime finds them
// as if they were in the environment, so it ignores those of plugins that it does not have.
struct wire_settings {
  const char **items;
  uint32_t count;
};

enum {
  LOAD_SUBJECT = 1 << 0,       // the isolated plugin itself, or the candidate
  LOAD_ISOLATED = 1 << 1,      // the worker isolates it in turn
  LOAD_FOR_INCUMBENT = 1 << 2, // in a trial, only where the candidate is not
};

struct wire_load {
  uint32_t flags;
  const char *path, *name;
};

struct wire_state {
  const char *bytes;
  uint64_t size;
};

// As a context has it.
struct wire_setting {
  const char *backend; // null for the default
  uint32_t threads, fallback;
};

struct wire_call {
  const char *op;
  struct wire_tensors inputs;
  const tn_attr *attrs;
  uint32_t attr_count, output_count;
};

// A trial's worker keeps this many models. A single call is a graph of one node, in the last slot.
enum { MODEL_SLOTS = 4, CALL_SLOT = MODEL_SLOTS };

struct wire_sample {
  uint32_t slot;
  uint32_t is_thorough; // it is also tried in place, and from two threads
  struct wire_setting setting;
  struct wire_tensors inputs;
  double tolerance; // 0 for the kit's
};

enum {
  FOUND_AGREEMENT,
  FOUND_DISAGREEMENT,
  FOUND_CRASH,         // of a candidate that the worker has isolated in turn
  FOUND_NO_DIFFERENCE, // neither the candidate nor what it replaces has a part in it
  FOUND_NO_WAY         // it cannot be judged
};

struct wire_finding {
  uint32_t found;
  uint32_t is_reached; // the candidate had a part in it. For new ops: they are all that it has.
  uint32_t output;     // that is wrong
  uint64_t incumbent_ns, candidate_ns; // 0 if it was not timed
  const char *reason;
  const char *folder; // of the plugin's own case that has failed
};

void wire_settings(struct wire *wire, struct wire_settings *settings);
void wire_load(struct wire *wire, struct wire_load *load);
void wire_state(struct wire *wire, struct wire_state *state);
void wire_setting(struct wire *wire, struct wire_setting *setting);
void wire_call(struct wire *wire, struct wire_call *call);
void wire_sample(struct wire *wire, struct wire_sample *sample);
void wire_finding(struct wire *wire, struct wire_finding *finding);

#endif
