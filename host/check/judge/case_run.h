// One generated case under judgment: what the files that judge it share.
#ifndef CHECK_CASE_RUN_H
#define CHECK_CASE_RUN_H

#include "judge/runner.h"

typedef struct case_run {
  session *s;
  const group *g;
  case_request request; // that gave the case
  test_case *c;
  // Neither is opened: they are patterns for the runners of the subject and of the oracle.
  runner setup;
  runner oracle;
  tolerance allowed;
  results wanted;
  results got;
} case_run;

// Sets `oracle`, and `wanted` for an op without a recipe. For such an op it is false if neither a
// host kernel nor the decomposition takes the call, and the case is then skipped.
bool choose_oracle(case_run *t);
tn_status ask_oracle(const case_run *t, const test_case *c, results *out);
// Starts a message about a wrong result, where the oracle may be the one at fault.
void name_the_oracle(const case_run *t);

// Whether the call goes to the subject. If not, the case is skipped or moot.
bool subject_serves(const case_run *t, runner *r);

// Runs variations of a case whose result was wrong, and adds what they show to the verdict.
void name_the_mistake(const case_run *t);

// Needs `wanted`, for the case as it is now.
bool survives_exhaustion(const case_run *t);

// Spoils the case, which must then fail.
bool refuses_bad_value(case_run *t, uint32_t turn);

#endif
