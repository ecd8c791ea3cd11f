// Fuzzes the command's reader of .npz archives.
#include "fuzz.h"

#include <npz.h>

static tn_status take(void *data, const char *name, tn_tensor *tensor) {
  (void)data;
  CHECK(name && (tn_tensor_describe(tensor)->flags & TN_VIEW_DENSE));
  return TN_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  used_files files = {0};
  cli_session session = {.files = &files};
  session.context = begin_input(&session.runtime);
  write_scratch(data, size);
  if (!SUCCEEDS(npz_read(&session, scratch_path(), take, NULL))) {
    CHECK(strstr(tn_last_error(), scratch_path()));
  }
  used_files_release(&files);
  end_input();
  return 0;
}
