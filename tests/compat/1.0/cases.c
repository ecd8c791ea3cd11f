// What the ops of plugins/ops.c must yield, as 1.0's SDK writes cases.
#include <tenon/sdk/cases.h>

static const tn_case cases[] = {
    {.name = "positives",
     .op = "frozen.Positives",
     .inputs = {TN_CASE_FLOATS(TN_SIZES(3), 1, -2, 3)},
     .outputs = {TN_CASE_TENSOR(TN_FLOAT32, float, TN_SIZES(2), 1, 3)}}};

int main(int argc, char **argv) {
  return tn_cases_main(argc, argv, cases, TN_COUNT(cases));
}
