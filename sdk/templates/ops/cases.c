// What the op must yield. The build runs this to write the cases that `tenon check` reads.
#include <tenon/sdk/cases.h>

static const tn_case cases[] = {
    {.name = "rows",
     .op = "@NAME@.RmsNorm",
     .inputs = {TN_CASE_FLOATS(TN_SIZES(2, 2), 1, 7, -3, 3)},
     .outputs = {TN_CASE_FLOATS(TN_SIZES(2, 2), 0.2F, 1.4F, -1, 1)}},
    {.name = "scale_and_epsilon",
     .op = "@NAME@.RmsNorm",
     .attrs = {TN_FLOAT_ATTR("epsilon", 75)},
     .inputs = {TN_CASE_FLOATS(TN_SIZES(2), 1, 7), TN_CASE_FLOATS(TN_SIZES(2), 2, -1)},
     .outputs = {TN_CASE_FLOATS(TN_SIZES(2), 0.2F, -0.7F)}},
};

int main(int argc, char **argv) {
  return tn_cases_main(argc, argv, cases, TN_COUNT(cases));
}
