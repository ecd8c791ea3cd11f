// Tensors that an argument describes instead of naming a file: float32:64x128, or int64:2=8,-1.
#ifndef CLI_GENERATED_H
#define CLI_GENERATED_H

#include <stdbool.h>
#include <tenon/tenon.h>

// Whether it begins with a type and a colon, and names no file.
bool is_generated(const char *argument);

// Listed values are repeated to fill the shape. Without any they are drawn, and are the same for
// the same arguments in the same order since generated_restart.
tn_status generate_tensor(tn_context *context, const char *argument, tn_tensor **out_tensor);
void generated_restart(void);

#endif
