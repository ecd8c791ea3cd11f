// NumPy's archives of named arrays: a zip file of .npy files.
#include "npz.h"

#include "folders.h"
#include "output_folder.h"
#include "report.h"
#include "signals.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <tenon/onnx.h>
#include <zip.h>

enum { FIRST_READ = 1 << 20 };

static bool ends_with(const char *text, const char *ending) {
  return strlen(text) >= strlen(ending) &&
         strcasecmp(text + strlen(text) - strlen(ending), ending) == 0;
}

bool is_npz(const char *path) {
  return ends_with(path, ".npz");
}

static tn_status open_archive(const char *path, int flags, zip_t **out_archive) {
  int code = 0;
  *out_archive = zip_open(path, flags, &code);
  if (*out_archive) {
    return TN_OK;
  }
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const tn_status status = tn_set_error(code == ZIP_ER_NOENT ? TN_NOT_FOUND : TN_IO_ERROR,
                                        "cannot open %s: %s", path, zip_error_strerror(&error));
  zip_error_fini(&error);
  return status;
}

// The buffer grows with what is really there, since a damaged archive may state any size. At the
// end, libzip compares the checksum.
static tn_status read_whole(zip_file_t *file, zip_uint64_t stated, char **bytes) {
  size_t size = 0;
  zip_int64_t got = 0;
  do {
    const size_t wanted = MIN(MAX(size, FIRST_READ), stated - size) + 1;
    char *larger = realloc(*bytes, size + wanted);
    if (!larger) {
      return tn_set_error(TN_OUT_OF_MEMORY, "it is too large for the memory");
    }
    *bytes = larger;
    got = zip_fread(file, larger + size, wanted);
    size += got > 0 ? (size_t)got : 0;
  } while (got > 0 && size <= stated);
  return got == 0 && size == stated ? TN_OK : tn_set_error(TN_IO_ERROR, "it is damaged");
}

static tn_status read_member(tn_context *context, zip_t *archive, const zip_stat_t *member,
                             tn_tensor **out_tensor) {
  zip_file_t *file = zip_fopen_index(archive, member->index, 0);
  if (!file) {
    return tn_set_error(TN_IO_ERROR, "%s", zip_strerror(archive));
  }
  char *bytes = NULL;
  tn_status status = read_whole(file, member->size, &bytes);
  if (status == TN_OK) {
    status = tn_onnx_read_tensor_memory(context, bytes, member->size, out_tensor);
  }
  zip_fclose(file);
  free(bytes);
  return status;
}

tn_status npz_read(const cli_session *session, const char *path,
                   tn_status (*take)(void *data, const char *name, tn_tensor *tensor), void *data) {
  zip_t *archive = NULL;
  used_files_add(session->files, "an input", path);
  tn_status status = open_archive(path, ZIP_RDONLY, &archive);
  zip_stat_t member;
  for (zip_uint64_t i = 0; status == TN_OK && zip_stat_index(archive, i, 0, &member) == 0; i++) {
    tn_tensor *tensor = NULL;
    status = read_member(session->context, archive, &member, &tensor);
    if (status != TN_OK) {
      status = tn_set_error(status, "cannot read %s in %s: %s", member.name, path, tn_last_error());
      break;
    }
    const size_t length =
        strlen(member.name) - (ends_with(member.name, ".npy") ? strlen(".npy") : 0);
    char *name = memcpy(allocate(length + 1, 1), member.name, length);
    status = take(data, name, tensor);
    free(name);
  }
  zip_discard(archive);
  return status;
}

// libzip reads the staged file when the archive is closed.
static tn_status add_member(zip_t *archive, const char *staged, const char *name,
                            tn_tensor *tensor) {
  if (is_narrow(tensor)) {
    return tn_set_error(TN_UNSUPPORTED, "'%s' is %s, which NumPy lacks; give -o a folder", name,
                        tn_dtype_name(tn_tensor_describe(tensor)->dtype));
  }
  TN_TRY(tn_onnx_write_npy(tensor, staged));
  json_t *member = json_format("%s.npy", name);
  zip_source_t *source = zip_source_file(archive, staged, 0, 0);
  const zip_int64_t index =
      source ? zip_file_add(archive, json_string_value(member), source, ZIP_FL_OVERWRITE) : -1;
  json_decref(member);
  if (index < 0) {
    zip_source_free(source);
  }
  const bool is_added =
      index >= 0 && zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0;
  return is_added ? TN_OK : tn_set_error(TN_IO_ERROR, "%s", zip_strerror(archive));
}

static tn_status write_archive(const char *path, const char *staging, tn_tensor *const *tensors,
                               const json_t *outputs) {
  zip_t *archive = NULL;
  TN_TRY(open_archive(path, ZIP_CREATE | ZIP_TRUNCATE, &archive));
  tn_status status = TN_OK;
  char *staged = allocate(strlen(staging) + sizeof "/18446744073709551615", 1);
  for (size_t i = 0; status == TN_OK && i < json_array_size(outputs); i++) {
    sprintf(staged, "%s/%zu", staging, i);
    status = add_member(archive, staged, text_at(json_array_get(outputs, i), "name"), tensors[i]);
  }
  free(staged);
  if (status == TN_OK && zip_close(archive) == 0) {
    return TN_OK;
  }
  status = tn_set_error(status == TN_OK ? TN_IO_ERROR : status, "cannot write %s: %s", path,
                        status == TN_OK ? zip_strerror(archive) : tn_last_error());
  zip_discard(archive);
  return status;
}

tn_status npz_write(const char *path, tn_tensor *const *tensors, const json_t *outputs) {
  char *staging = allocate(strlen(path) + sizeof ".XXXXXX", 1);
  sprintf(staging, "%s.XXXXXX", path);
  tn_status status = make_folders(staging);
  if (status != TN_OK) {
    free(staging);
    return status;
  }
  signals_defer();
  if (mkdtemp(staging)) {
    status = write_archive(path, staging, tensors, outputs);
    remove_folder(staging);
  } else {
    status = tn_set_error(TN_IO_ERROR, "cannot write %s: %s", path, strerror(errno));
  }
  signals_resume();
  free(staging);
  return status;
}
