// A file that is being written, and that appears whole or not at all.
#ifndef ONNX_FILES_OUTPUT_H
#define ONNX_FILES_OUTPUT_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <tenon/tensor.h>

// Start from zero. The first failure to write is kept, and output_close reports it.
typedef struct output_file {
  const char *path; // set while a draft exists
  FILE *stream;
  uint64_t size; // so far
  int error;     // an errno
  char draft[PATH_MAX];
} output_file;

tn_status output_open(output_file *file, const char *path);
void output_write(output_file *file, const void *data, size_t bytes);

// Writes a tensor's values densely, without a copy of the whole. With `has_odd_rows`, the last four
// bits of each row are left out, as ONNX packs 4-bit values.
tn_status output_write_values(output_file *file, tn_tensor *tensor, bool has_odd_rows);
uint64_t output_values_size(const tn_view *view, bool has_odd_rows);

// Call both in this order, even if the file was not opened. Each passes a failure on. The first
// gets the draft onto the disk. The second puts it in place, or after a failure removes it.
tn_status output_close(output_file *file, tn_status status);
tn_status output_finish(output_file *file, tn_status status);

#endif
