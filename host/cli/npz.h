// NumPy's archives of named arrays.
#ifndef CLI_NPZ_H
#define CLI_NPZ_H

#include "session.h"

#include <jansson.h>

bool is_npz(const char *path);

// Calls `take` with each array, in the archive's order. The tensors belong to the open scope.
tn_status npz_read(const cli_session *session, const char *path,
                   tn_status (*take)(void *data, const char *name, tn_tensor *tensor), void *data);

// Replaces the file wholly or not at all. Each of `outputs` has the "name" of its tensor.
tn_status npz_write(const char *path, tn_tensor *const *tensors, const json_t *outputs);

#endif
