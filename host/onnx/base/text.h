// Tells whether a name can be a string of Protocol Buffers.
#ifndef ONNX_BASE_TEXT_H
#define ONNX_BASE_TEXT_H

#include <stdbool.h>

bool text_is_utf8(const char *text);

#endif
