// What the toy's own ops must yield, or leave in the inputs that they write.
#include <math.h>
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
    {.name = "infinite",
     .op = "toy.RequireFinite",
     .fails = 1,
     .inputs = {TN_CASE_FLOATS(TN_SIZES(2), 1, INFINITY)},
     .outputs = {{.dtype = TN_FLOAT32, TN_SIZES(2)}}},
    {.name = "swap",
     .op = "toy.Swap",
     .inputs = {TN_CASE_FLOATS(TN_SIZES(3), 1, 2, 3), TN_CASE_FLOATS(TN_SIZES(3), 4, 5, 6)},
     .written = {TN_CASE_FLOATS(TN_SIZES(3), 4, 5, 6), TN_CASE_FLOATS(TN_SIZES(3), 1, 2, 3)}},
};

int main(int argc, char **argv) {
  return tn_cases_main(argc, argv, cases, TN_COUNT(cases));
}
