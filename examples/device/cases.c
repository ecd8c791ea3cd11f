// What the toy's own op must yield. A case compares outputs, so it cannot test Swap, which has
// none.
#include <tenon/sdk/cases.h>

static const tn_case cases[] = {
    {.name = "finite_matrix",
     .op = "toy.RequireFinite",
     .inputs = {TN_CASE_FLOATS(TN_SIZES(2, 2), 1, -2, 0, 3e38F)},
     .outputs = {TN_CASE_FLOATS(TN_SIZES(2, 2), 1, -2, 0, 3e38F)}},
    {.name = "finite_scalar",
     .op = "toy.RequireFinite",
     .inputs = {TN_CASE_FLOATS(TN_NO_SIZES, 7)},
     .outputs = {TN_CASE_FLOATS(TN_NO_SIZES, 7)}},
};

int main(int argc, char **argv) {
  return tn_cases_main(argc, argv, cases, TN_COUNT(cases));
}
