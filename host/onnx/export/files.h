// Writes a model or a tensor to its file, and beyond 2 GB its values to a second one.
#ifndef ONNX_EXPORT_FILES_H
#define ONNX_EXPORT_FILES_H

#include "export/message.h"

// `model` lacks its graph, and `graph` its initialisers.
tn_status write_model_files(const char *path, const Onnx__ModelProto *model,
                            const Onnx__GraphProto *graph, tensor_message *initialisers,
                            size_t initialiser_count);

#endif
