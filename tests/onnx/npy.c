// Reading and writing .npy files.
#include "onnx/builder.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

TestSuite(npy, .init = enter_scratch, .fini = leave_model);

#define HEADER(type, is_fortran, shape)                                                            \
  "{'descr': '" type "', 'fortran_order': " is_fortran ", 'shape': " shape ", }\n"

static tn_tensor *array;

static tn_status read_npy(int version, const char *header, const void *data, size_t bytes) {
  const uint32_t length = strlen(header);
  FILE *file = fopen("array", "wb");
  fprintf(file, "\x93NUMPY%c%c", version, 0);
  fwrite(&length, version == 1 ? 2 : 4, 1, file);
  fputs(header, file);
  fwrite(data, 1, bytes, file);
  fclose(file);
  return tn_onnx_read_tensor(context, "array", &array);
}

Test(npy, every_version_and_spelling_of_the_header_is_read) {
  static const char *const headers[] = {
      HEADER("<f4", "False", "(1, 2)"), HEADER("=f4", "False", "(1L, 2L,)"),
      "{\"shape\":(1,2),\"fortran_order\":False,u'descr':u'<f4'}"};
  for (int i = 0; i < 9; i++) {
    assert_ok(read_npy(1 + i % 3, headers[i / 3], VALUES(1, 2), 8));
    assert_shape(array, 1, 2);
    assert_floats(array, 1, 2);
  }
}

Test(npy, fortran_order_becomes_row_major) {
  assert_ok(read_npy(1, HEADER("<f4", "True", "(2, 1, 3)"), VALUES(1, 4, 2, 5, 3, 6), 24));
  cr_assert(tn_tensor_describe(array)->flags & TN_VIEW_DENSE);
  assert_floats(array, 1, 2, 3, 4, 5, 6);
}

Test(npy, big_endian_values_are_swapped) {
  assert_ok(read_npy(1, HEADER(">f4", "False", "(2,)"), "\x3f\x80\0\0\xc0\0\0\0", 8));
  assert_floats(array, 1, -2);
}

Test(npy, scalars_and_empty_arrays_are_read) {
  assert_ok(read_npy(1, HEADER("<f4", "False", "()"), VALUES(7), 4));
  cr_assert_eq(tn_tensor_describe(array)->rank, 0);
  assert_floats(array, 7);
  assert_ok(read_npy(1, HEADER("<i8", "True", "(0, 3)"), "", 0));
  assert_shape(array, 0, 3);
}

Test(npy, what_cannot_be_read_is_named) {
  static const struct {
    const char *header;
    tn_status status;
    const char *cause;
  } cases[] = {
      {HEADER("<U1", "False", "(1,)"), TN_UNSUPPORTED, "strings"},
      {HEADER("|O", "False", "(1,)"), TN_UNSUPPORTED, "Python objects"},
      {HEADER("<c8", "False", "(1,)"), TN_UNSUPPORTED, "complex"},
      {"{'descr': [('a', '<f4')]}", TN_UNSUPPORTED, "structured"},
      {HEADER("<f4", "False", "(2,)"), TN_INVALID_ARGUMENT, "cut short"},
      {HEADER("<f2", "False", "(1,)"), TN_INVALID_ARGUMENT, "longer than one array"},
      {HEADER("<f4", "False", "(4294967296, 4294967296)"), TN_INVALID_ARGUMENT, "overflows"},
      {HEADER("<f4", "False", "(99999999999999999999,)"), TN_INVALID_ARGUMENT, "overflows"},
      {HEADER("<f4", "False", "(-1,)"), TN_INVALID_ARGUMENT, "expected a size"},
      {"{'descr': '<f4', 'shape': (1,)}", TN_INVALID_ARGUMENT, "fortran_order"},
      {"{'descr': '<f4", TN_INVALID_ARGUMENT, "header is damaged"},
  };
  for (size_t i = 0; i < TN_COUNT(cases); i++) {
    assert_fails(read_npy(1, cases[i].header, "1234", 4), cases[i].status, cases[i].cause);
  }
  write_file("array", "1,2,3\n", 6);
  assert_fails(tn_onnx_read_tensor(context, "array", &array), TN_INVALID_ARGUMENT, "neither");
}

Test(npy, a_written_file_is_byte_for_byte_what_numpy_wrote) {
  assert_ok(tn_onnx_read_tensor(context, SOURCE_DIR "/examples/model/sample.npy", &array));
  assert_ok(tn_onnx_write_npy(array, "copy.npy"));
  cr_assert_eq(shell("cmp copy.npy '" SOURCE_DIR "/examples/model/sample.npy'"), 0);
}

Test(npy, every_type_survives_writing_and_reading) {
#define DTYPE(constant, value, name) constant,
  static const tn_dtype dtypes[] = {TN_DTYPE_LIST(DTYPE)};
  const uint8_t written[16] = {1, 0, 1, 1, 0, 0, 1, 0, 1};
  for (size_t i = 0; i < TN_COUNT(dtypes); i++) {
    uint8_t read[16];
    assert_ok(tn_onnx_write_npy(tensor_of(dtypes[i], SHAPE(2), written), "array"));
    assert_ok(tn_onnx_read_tensor(context, "array", &array));
    assert_ok(tn_tensor_read(array, read, 2 * TN_DTYPE_SIZE(dtypes[i])));
    cr_assert_eq(tn_tensor_describe(array)->dtype, dtypes[i]);
    cr_assert_arr_eq(read, written, 2 * TN_DTYPE_SIZE(dtypes[i]));
  }
}

Test(npy, a_strided_view_is_written_in_row_major_order) {
  tn_tensor *matrix = floats(SHAPE(2, 2), VALUES(1, 2, 3, 4));
  assert_ok(tn_onnx_write_npy(call_op("Transpose", TENSORS(matrix), NO_ATTRS), "array"));
  assert_ok(tn_onnx_read_tensor(context, "array", &array));
  assert_floats(array, 1, 3, 2, 4);
}

Test(npy, a_failed_write_leaves_the_old_file_and_no_other) {
  write_file("out.npy", "old", 3);
  signal(SIGXFSZ, SIG_IGN);
  cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, RLIM_INFINITY}), 0);
  assert_fails(tn_onnx_write_npy(floats(SHAPE(1 << 20), NULL), "out.npy"), TN_IO_ERROR, "out.npy");
  cr_assert_str_eq(read_file("out.npy", NULL), "old");
  cr_assert_eq(count_files("."), 1);
}
