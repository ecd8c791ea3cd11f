// The call that `call` and `bench` make, with its arguments from the command line.
#ifndef CLI_OP_CALL_H
#define CLI_OP_CALL_H

#include "session.h"

extern const cli_option attr_option;
extern const cli_option outputs_option;

typedef struct op_call {
  const cli_session *session;
  tn_list *ops; // holds the schema
  const tn_op_def *schema;
  tn_tensor **inputs;
  tn_attr *attrs;
  tn_tensor **outputs;
  uint32_t input_count;
  uint32_t attr_count;
  uint32_t output_count;
} op_call;

// Finds the op that the first operand names, and reads its arguments. Close it in either case.
tn_status op_call_open(const cli_session *session, op_call *call);
void op_call_close(op_call *call);

// Makes the call into new `outputs`, which belong to the open scope, and waits until they are
// there.
tn_status op_call_run(op_call *call);

// The kernel or the decomposition that serves it. The caller releases the list, which holds that.
tn_status op_call_choice(const op_call *call, tn_list **out_list,
                         const tn_candidate_info **out_chosen);

#endif
