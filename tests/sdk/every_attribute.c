// Cases of standard ops, so that the reference can judge what <tenon/sdk/cases.h> writes.
#include <tenon/sdk/cases.h>

#define SQUARE TN_CASE_FLOATS(TN_SIZES(2, 2), 1, -2, 3, 4)

static const tn_case cases[] = {
    {.name = "float",
     .op = "LeakyRelu",
     .attrs = {TN_FLOAT_ATTR("alpha", 0.5)},
     .inputs = {SQUARE},
     .outputs = {TN_CASE_FLOATS(TN_SIZES(2, 2), 1, -1, 3, 4)}},
    {.name = "negative_int",
     .op = "ArgMax",
     .attrs = {TN_INT_ATTR("axis", -1), TN_INT_ATTR("keepdims", 0)},
     .inputs = {SQUARE},
     .outputs = {TN_CASE_TENSOR(TN_INT64, int64_t, TN_SIZES(2), 0, 1)}},
    {.name = "ints_and_string",
     .op = "MaxPool",
     .attrs = {TN_INTS_ATTR("kernel_shape", 2), TN_STRING_ATTR("auto_pad", "SAME_LOWER")},
     .inputs = {TN_CASE_FLOATS(TN_SIZES(1, 1, 3), 1, 5, 2)},
     .outputs = {TN_CASE_FLOATS(TN_SIZES(1, 1, 3), 1, 5, 5)}},
    {.name = "absent_input_and_scalar",
     .op = "Clip",
     .inputs = {[0] = SQUARE, [2] = TN_CASE_FLOATS(TN_NO_SIZES, 2)},
     .outputs = {TN_CASE_FLOATS(TN_SIZES(2, 2), 1, -2, 2, 2)}},
#ifdef TOO_FEW_VALUES
    {.name = "short", .op = "Relu", .inputs = {TN_CASE_FLOATS(TN_SIZES(3), 1, 2)}},
#endif
};

int main(int argc, char **argv) {
  return tn_cases_main(argc, argv, cases, TN_COUNT(cases));
}
