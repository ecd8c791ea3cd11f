// An excerpt as a folder in ONNX's test layout. Only its owner can read what these write.
#ifndef CAPTURE_CASE_H
#define CAPTURE_CASE_H

#include "excerpt.h"

// A float may be off by `relative` times its size, and `absolute` more.
struct case_tolerance {
  double relative, absolute;
};

// Whether a value counts towards a tensor's largest. Attention masks add -10,000 or less to what
// they hide, and a tolerance that followed those would hide every error in the rest.
static inline bool sets_the_scale(double value) {
  return value > -9000 && value < 1e30;
}

// Writes the model and the inputs into an empty folder.
tn_status case_write_question(struct excerpt *excerpt, const char *folder);
// Adds the outputs, which may be of any runtime, and the tolerance.
tn_status case_write_answer(struct excerpt *excerpt, const char *folder, tn_tensor *const *outputs,
                            struct case_tolerance tolerance);

// Opens an excerpt with what case_write_question wrote. Close it after a failure too.
tn_status case_read_question(struct excerpt *excerpt, tn_context *context, const char *folder);

// Makes a folder with its parents, as mkdir -p does. The last is its owner's alone, if it is new.
tn_status make_private_folder(const char *path);

// Makes a name that is fit for a folder out of an op's.
void case_name(char *name, size_t size, const char *op);

#endif
