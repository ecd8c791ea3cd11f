// Finds a tensor's values in an external data file, which must be in the model's folder.
#ifndef ONNX_FILES_EXTERNAL_H
#define ONNX_FILES_EXTERNAL_H

#include "files/skeleton.h"

// Zero it, set `owner` or `folder`, and close `file` at the end.
typedef struct external_data {
  const char *owner;  // the path of the file that refers to the data
  const char *folder; // replaces the owner's folder
  const char *location;
  byte_source file;                              // the last one opened, which `location` names
  void (*on_file)(void *data, const char *path); // or null
  void *on_file_data;
} external_data;

// Opens `file` if need be, and checks that it has the tensor's `bytes` from the offset on.
tn_status external_find(struct arena *arena, external_data *external,
                        const Onnx__TensorProto *tensor, size_t bytes, uint64_t *out_offset);

// Tells `on_file` of each file that a tensor anywhere in the message names, used or not.
void external_report_files(struct arena *arena, const external_data *external,
                           const ProtobufCMessage *message);

#endif
