// Recognises a file by its first bytes.
#include "files/source.h"

#include <string.h>

bool source_has(byte_source *source, uint64_t offset, const char *text) {
  char found[32];
  const size_t length = strlen(text);
  return length <= sizeof found && offset + length <= source->size &&
         source_read(source, offset, found, length) == TN_OK && memcmp(found, text, length) == 0;
}

const char *source_guess_format(byte_source *source) {
  static const struct {
    uint64_t offset;
    const char *magic;
    const char *name;
  } formats[] = {
      {0, "PK\3\4", "a ZIP archive, such as a PyTorch checkpoint or a .npz file"},
      {0, LFS_POINTER_START, LFS_POINTER_ADVICE},
      {0, "\x93NUMPY", "a NumPy array"},
      {0, "\x1f\x8b\x08", "compressed with gzip"},
      {0, "\177ELF", "a program or a library"},
      {0, "\x89PNG", "a PNG picture"},
      {0, "\xff\xd8\xff", "a JPEG picture"},
      {0, "\x89HDF", "an HDF5 file"},
      {0, "GGUF", "a GGUF model"},
      {0, "<!", "a web page"},
      {0, "<html", "a web page"},
      {0, "ir_version", "ONNX's text form"},
      {4, "TFL3", "a TensorFlow Lite model"},
      {4, "ORTM", "in ONNX Runtime's own format"},
      {8, "{\"", "a safetensors file"},
      {0, "{", "JSON, and only ONNX's binary form is read"},
  };
  for (size_t i = 0; i < COUNT(formats); i++) {
    if (source_has(source, formats[i].offset, formats[i].magic)) {
      return formats[i].name;
    }
  }
  return source->size == 0 ? "empty" : NULL;
}
