// The folder of -o, which holds all the outputs of one run and none of any other.
#ifndef CLI_OUTPUT_FOLDER_H
#define CLI_OUTPUT_FOLDER_H

#include "used_files.h"

// Whether its type is one that NumPy lacks.
bool is_narrow(const tn_tensor *tensor);

// The path of an output. The caller frees it.
char *output_folder_path(const char *folder, size_t index, const tn_tensor *tensor);

// Fails if saving would replace or remove a file that the command uses.
tn_status output_folder_check(const char *folder, const used_files *files);

// Replaces the outputs of an earlier run. After a failure or a signal, those are as they were.
tn_status output_folder_save(const char *folder, const used_files *files, tn_tensor *const *tensors,
                             size_t count);

#endif
