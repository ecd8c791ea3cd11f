// Fuzzes the reading of an entry of the SDK's disk cache.
#include "fuzz.h"

#include <tenon/sdk/disk_cache.h>

static const tn_bytes key[] = {{"driver", 6}, {"", 0}};
enum { PARTS = sizeof key / sizeof *key };

// Only the very file that the value would be stored as may give it.
static void check_written_back(tn_bytes value, const uint8_t *data, size_t size) {
  write_scratch("", 0);
  CHECK(tni_cache_write(open(scratch_path(), O_WRONLY), key, PARTS, value.data, value.size));
  FILE *file = fopen(scratch_path(), "rb");
  char *written = malloc(size + 1);
  CHECK(file && written && fread(written, 1, size + 1, file) == size);
  CHECK(memcmp(written, data, size) == 0 && fclose(file) == 0);
  free(written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  tn_bytes value;
  if (tni_cache_parse((tn_bytes){data, size}, key, PARTS, &value)) {
    check_written_back(value, data, size);
  }
  return 0;
}
