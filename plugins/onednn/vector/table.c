// The table of the instruction set being compiled for.
#include "vector/vec.h"

_Static_assert((LANES * TILE_VECTORS) <= DNN_WIDEST_PANEL, "buffers are sized for that panel");

const dnn_vector ISA(vector) = {
    .name = ISA_NAME,
    .lanes = LANES,
    .panel = (int64_t)LANES * TILE_VECTORS,
    .multiply = ISA(multiply),
    .pack = ISA(pack),
    .decode = ISA(decode),
    .multiply_codes = ISA(multiply_codes),
    .transpose = ISA(transpose),
    .activate = ISA(activate),
    .epilogue = ISA(epilogue),
    .combine = ISA(combine),
    .softmax = ISA(softmax),
    .log_softmax = ISA(log_softmax),
    .softmax_down = ISA(softmax_down),
    .normalize = ISA(normalize),
    .within = ISA(within),
    .pool = ISA(pool),
    .sum = ISA(sum),
    .add_rows = ISA(add_rows),
    .local_response = ISA(local_response),
    .winograd_weights = ISA(winograd_weights),
    .winograd_input = ISA(winograd_input),
    .winograd_output = ISA(winograd_output),
};
