// What the ops must yield. They have no second implementation, so only these cases test them.
#include <tenon/sdk/cases.h>

#define DOUBLES(sizes, ...)                                                                        \
  {                                                                                                \
    .dtype = TN_FLOAT64, sizes, .data = (const double[]){__VA_ARGS__},                             \
    .bytes = sizeof((const double[]){__VA_ARGS__})                                                 \
  }

// clang-format off
#define REFUSED(case_name, op_name, ...) \
  {.name = (case_name), .op = (op_name), .fails = 1, \
   .inputs = {TN_CASE_FLOATS(TN_SIZES(2, 2), __VA_ARGS__)}, \
   .outputs = {{.dtype = TN_FLOAT32, TN_SIZES(2, 2)}}}
// clang-format on

static const tn_case cases[] = {
    {.name = "cholesky",
     .op = "linalg.Cholesky",
     .inputs = {TN_CASE_FLOATS(TN_SIZES(3, 3), 4, 12, -16, 12, 37, -43, -16, -43, 98)},
     .outputs = {TN_CASE_FLOATS(TN_SIZES(3, 3), 2, 0, 0, 6, 1, 0, -8, 5, 3)}},
    {.name = "cholesky_of_a_batch",
     .op = "linalg.Cholesky",
     .inputs = {DOUBLES(TN_SIZES(2, 2, 2), 4, 2, 2, 10, 1, -2, -2, 8)},
     .outputs = {DOUBLES(TN_SIZES(2, 2, 2), 2, 0, 1, 3, 1, 0, -2, 2)}},
    {.name = "inverse",
     .op = "linalg.Inverse",
     .inputs = {TN_CASE_FLOATS(TN_SIZES(3, 3), 1, 2, 3, 0, 1, 4, 5, 6, 0)},
     .outputs = {TN_CASE_FLOATS(TN_SIZES(3, 3), -24, 18, 5, 20, -15, -4, -5, 4, 1)}},
    {.name = "inverse_of_a_batch",
     .op = "linalg.Inverse",
     .inputs = {DOUBLES(TN_SIZES(2, 2, 2), 1, 2, 3, 4, 2, 1, 5, 3)},
     .outputs = {DOUBLES(TN_SIZES(2, 2, 2), -2, 1, 1.5, -0.5, 3, -1, -5, 2)}},
    {.name = "solve",
     .op = "linalg.Solve",
     .inputs = {TN_CASE_FLOATS(TN_SIZES(2, 2), 1, 2, 3, 4),
                TN_CASE_FLOATS(TN_SIZES(2, 3), 9, 12, 15, 19, 26, 33)},
     .outputs = {TN_CASE_FLOATS(TN_SIZES(2, 3), 1, 2, 3, 4, 5, 6)}},
    {.name = "solve_of_a_batch",
     .op = "linalg.Solve",
     .inputs = {DOUBLES(TN_SIZES(2, 2, 2), 1, 2, 3, 4, 2, 1, 5, 3),
                DOUBLES(TN_SIZES(2, 2, 1), 5, 11, 5, 12)},
     .outputs = {DOUBLES(TN_SIZES(2, 2, 1), 1, 2, 3, -1)}},
    REFUSED("cholesky_of_indefinite", "linalg.Cholesky", 1, 2, 2, 1),
    REFUSED("cholesky_of_nearly_singular", "linalg.Cholesky", 1, 0, 0, 1e-12F),
    REFUSED("inverse_of_singular", "linalg.Inverse", 1, 2, 2, 4),
    REFUSED("inverse_of_nearly_singular", "linalg.Inverse", 1, 0, 0, 1e-12F),
};

int main(int argc, char **argv) {
  return tn_cases_main(argc, argv, cases, TN_COUNT(cases));
}
