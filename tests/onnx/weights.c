// Weights in each way that ONNX stores them, and .pb tensors.
#include "onnx/builder.h"
#include "onnx/counted.h"

#include <stdlib.h>

TestSuite(weights, .init = enter_scratch, .fini = leave_model);

static tn_status read_pb(const char *text, tn_tensor **out_tensor) {
  add_text("%s", text);
  save_message("TensorProto", "tensor.pb");
  return tn_onnx_read_tensor(context, "tensor.pb", out_tensor);
}

Test(weights, typed_fields_and_raw_data_give_the_same_bits) {
  static const struct {
    const char *text;
    tn_dtype dtype;
    uint64_t bits;
  } cases[] = {
      {"data_type: 1 float_data: 1", TN_FLOAT32, 0x3f800000},
      {"data_type: 1 raw_data: '\\0\\0\\200?'", TN_FLOAT32, 0x3f800000},
      {"data_type: 2 int32_data: 200", TN_UINT8, 200},
      {"data_type: 3 int32_data: -2", TN_INT8, 0xfe},
      {"data_type: 4 int32_data: 65535", TN_UINT16, 0xffff},
      {"data_type: 5 int32_data: -2", TN_INT16, 0xfffe},
      {"data_type: 6 int32_data: -2", TN_INT32, 0xfffffffe},
      {"data_type: 7 int64_data: -2", TN_INT64, UINT64_MAX - 1},
      {"data_type: 9 int32_data: 256", TN_BOOL, 1},
      {"data_type: 9 raw_data: '\\377'", TN_BOOL, 1},
      {"data_type: 10 int32_data: 15360", TN_FLOAT16, 0x3c00},
      {"data_type: 11 double_data: 1", TN_FLOAT64, 0x3ff0000000000000},
      {"data_type: 12 uint64_data: 4294967295", TN_UINT32, UINT32_MAX},
      {"data_type: 13 uint64_data: 18446744073709551615", TN_UINT64, UINT64_MAX},
      {"data_type: 16 int32_data: 16256", TN_BFLOAT16, 0x3f80},
  };
  for (size_t i = 0; i < TN_COUNT(cases); i++) {
    tn_tensor *tensor = NULL;
    uint64_t bits = 0;
    assert_ok(read_pb(cases[i].text, &tensor));
    assert_ok(tn_tensor_read(tensor, &bits, TN_DTYPE_SIZE(cases[i].dtype)));
    cr_assert_eq(tn_tensor_describe(tensor)->dtype, cases[i].dtype, "%s", cases[i].text);
    cr_assert_eq(bits, cases[i].bits, "%s", cases[i].text);
  }
}

Test(weights, values_may_be_unpacked_or_come_in_several_runs) {
  static const char message[] = "\x08\x03\x10\x01"
                                "\x25\0\0\x80\x3f"
                                "\x22\x04\0\0\0\x40"
                                "\x22\x04\0\0\x40\x40";
  tn_tensor *tensor = NULL;
  assert_ok(tn_onnx_read_tensor_memory(context, message, sizeof message - 1, &tensor));
  assert_floats(tensor, 1, 2, 3);
}

Test(weights, values_that_do_not_fit_the_shape_are_refused) {
  static const char *const cases[][2] = {
      {"data_type: 1 dims: 3 float_data: [1, 2]", "fewer values than the 3"},
      {"data_type: 7 dims: 1 int64_data: [1, 2]", "more values than the 1"},
      {"data_type: 1 dims: 1000000000000 raw_data: 'abcd'", "fewer values"},
      {"data_type: 1 dims: [4294967296, 4294967296]", "its size overflows"},
      {"data_type: 1 dims: -1", "negative size"},
      {"data_type: 1 int64_data: 1", "not for float32"},
  };
  for (size_t i = 0; i < TN_COUNT(cases); i++) {
    assert_fails(read_pb(cases[i][0], &(tn_tensor *){NULL}), TN_INVALID_ARGUMENT, cases[i][1]);
  }
}

static void save_sparse(const char *indices) {
  add_text("sparse_initializer { dims: [2, 2] indices { %s }", indices);
  add_text("values { name: 'y' data_type: 1 dims: 2 float_data: [5, 6] } }");
  save_model(13);
}

Test(weights, sparse_ones_become_dense) {
  save_sparse("data_type: 7 dims: [2, 2] int64_data: [0, 1, 1, 0]");
  assert_ok(load_model(NULL));
  assert_floats(run_model(NULL, 0), 0, 5, 6, 0);
  save_sparse("data_type: 7 dims: 2 int64_data: [0, 3]");
  assert_ok(load_model(NULL));
  assert_floats(run_model(NULL, 0), 5, 0, 0, 6);
  save_sparse("data_type: 3 dims: 2 int32_data: [1, 3]");
  assert_ok(load_model(NULL));
  assert_floats(run_model(NULL, 0), 0, 5, 0, 6);
  save_sparse("data_type: 7 dims: 2 int64_data: [0, 4]");
  assert_fails(load_model(NULL), TN_INVALID_ARGUMENT, "sparse index 4 is out of range");
}

// A model in the folder m, whose output is two floats of external data.
static tn_status load_with_entries(const char *location, const char *offset, const char *more) {
  add_text("initializer { name: 'y' data_type: 1 dims: 2 data_location: EXTERNAL %s", more);
  add_text("external_data { key: 'location' value: '%s' }", location);
  add_text("external_data { key: 'offset' value: '%s' } }", offset);
  save_model(13);
  cr_assert_eq(shell("mkdir -p m/sub && mv model.onnx m/"), 0);
  write_file("m/sub/data", VALUES(1, 2, 3), 3 * sizeof(float));
  return tn_onnx_load(runtime, "m/model.onnx", NULL, &graph);
}

static tn_status load_external(const char *location, const char *offset) {
  return load_with_entries(location, offset, "");
}

#define ENTRY(key, value) "external_data { key: '" key "' value: '" value "' }"

Test(weights, an_entry_of_external_data_is_stated_once) {
  assert_fails(load_with_entries("sub/data", "0", ENTRY("offset", "4")), TN_INVALID_ARGUMENT,
               "offset twice");
  assert_fails(load_with_entries("sub/data", "0", ENTRY("location", "b")), TN_INVALID_ARGUMENT,
               "location twice");
}

Test(weights, a_length_of_zero_leaves_it_to_the_shape) {
  assert_fails(load_with_entries("sub/data", "4", ENTRY("length", "4")), TN_INVALID_ARGUMENT,
               "its length is 4");
  assert_ok(load_with_entries("sub/data", "4", ENTRY("length", "0")));
  assert_floats(run_model(NULL, 0), 2, 3);
}

Test(weights, a_git_lfs_pointer_is_no_external_data) {
  cr_assert_eq(shell("mkdir m && echo version https://git-lfs.github.com/spec/v1 >m/pointer"), 0);
  assert_fails(load_external("pointer", "0"), TN_INVALID_ARGUMENT, "Git LFS pointer");
  assert_fails(load_external("pointer", "4000"), TN_INVALID_ARGUMENT, "Git LFS pointer");
}

Test(weights, external_data_is_read_while_loading) {
  assert_ok(load_external("sub/data", "4"));
  write_file("m/sub/data", "", 0);
  write_file("m/model.onnx", "", 0);
  assert_floats(run_model(NULL, 0), 2, 3);
}

Test(weights, external_data_stays_in_the_folder_of_the_model) {
  write_file("other", VALUES(1, 2), 2 * sizeof(float));
  char absolute[4096];
  cr_assert_not_null(realpath("other", absolute));
  assert_fails(load_external("../other", "0"), TN_INVALID_ARGUMENT, "outside the model's folder");
  assert_fails(load_external(absolute, "0"), TN_INVALID_ARGUMENT, "outside the model's folder");
  cr_assert_eq(shell("ln -s ../other m/link && mkfifo m/pipe"), 0);
  assert_fails(load_external("link", "0"), TN_INVALID_ARGUMENT, "outside the model's folder");
  assert_fails(load_external("pipe", "0"), TN_INVALID_ARGUMENT, "not a regular file");
}

Test(weights, missing_or_short_external_data_is_named) {
  assert_fails(load_external("gone", "0"), TN_NOT_FOUND, "tensor 'y': external data 'gone'");
  assert_fails(load_external("sub/data", "8"), TN_INVALID_ARGUMENT, "cut short");
  assert_fails(load_external("sub/data", "-4"), TN_INVALID_ARGUMENT, "offset '-4'");
}

Test(weights, a_model_and_its_data_may_be_links_into_a_download_cache) {
  assert_fails(load_external("data", "0"), TN_NOT_FOUND, "");
  cr_assert_eq(shell("mkdir blobs && mv m/model.onnx blobs/1 && mv m/sub/data blobs/2 && "
                     "ln -s ../blobs/1 m/model.onnx && ln -s ../blobs/2 m/data"),
               0);
  assert_ok(tn_onnx_load(runtime, "m/model.onnx", NULL, &graph));
  assert_floats(run_model(NULL, 0), 1, 2);
}

// Puts the model and its data at those paths, and loads them through links.
static tn_status load_linked(const char *model, const char *data) {
  assert_fails(load_external("data", "0"), TN_NOT_FOUND, "");
  cr_assert_eq(shell("link() { install -D $1 $2 && ln -sf ../$2 $3; } && "
                     "link m/model.onnx %s m/model.onnx && link m/sub/data %s m/data",
                     model, data),
               0);
  const tn_status status = tn_onnx_load(runtime, "m/model.onnx", NULL, &graph);
  if (status == TN_OK) {
    assert_floats(run_model(NULL, 0), 1, 2);
    tn_graph_release(graph);
    graph = NULL;
  }
  cr_assert_eq(shell("rm -r m"), 0);
  return status;
}

Test(weights, links_may_lead_to_any_blobs_of_one_cache) {
  assert_ok(load_linked("hub/models--a--b/blobs/1", "hub/blobs/2f/2"));
  assert_ok(load_linked("hub/blobs/1f/1", "hub/blobs/2f/2"));
  assert_ok(load_linked("hub/models--a--b/blobs/1", "hub/models--a--c/blobs/2"));
  static const char *const outside[][2] = {
      {"hub/models--a--b/blobs/1", "other/blobs/2f/2"},
      {"hub/models--a--b/blobs/1", "hub/token"},
      {"hub/models--a--b/blobs/1", "hub/models--a--b/refs/main"},
      {"hub/models/1", "hub/blobs/2f/2"},
      {"home/one/blobs/1", "home/two/blobs/2"},
  };
  for (size_t i = 0; i < TN_COUNT(outside); i++) {
    assert_fails(load_linked(outside[i][0], outside[i][1]), TN_INVALID_ARGUMENT, "leads outside");
  }
}

Test(weights, only_a_model_that_is_a_link_may_reach_the_rest_of_its_cache) {
  assert_ok(load_linked("hub/blobs/1f/1", "hub/blobs/2f/2"));
  cr_assert_eq(shell("ln -s ../2f/2 hub/blobs/1f/data"), 0);
  assert_fails(tn_onnx_load(runtime, "hub/blobs/1f/1", NULL, &graph), TN_INVALID_ARGUMENT,
               "leads outside");
}

Test(weights, a_model_in_memory_needs_a_folder_for_external_data) {
  assert_fails(load_external("data", "0"), TN_NOT_FOUND, "");
  size_t bytes = 0;
  const char *data = read_file("m/model.onnx", &bytes);
  assert_fails(tn_onnx_load_memory(runtime, data, bytes, NULL, &graph), TN_INVALID_ARGUMENT,
               "data_folder");
  const tn_onnx_options options = {.size = sizeof options, .data_folder = "m/sub"};
  assert_ok(tn_onnx_load_memory(runtime, data, bytes, &options, &graph));
  assert_floats(run_model(NULL, 0), 1, 2);
}

Test(weights, are_held_once_while_loading) {
  enum { BYTES = 8 << 20 };
  add_text("initializer { name: 'y' data_type: 2 dims: %d raw_data: '%0*d' }", BYTES, BYTES, 0);
  save_model(13);
  tn_runtime *counted = counted_runtime();
  const size_t before = counts.live_bytes;
  assert_ok(tn_onnx_load(counted, "model.onnx", NULL, &graph));
  cr_assert_geq(counts.peak_bytes - before, BYTES);
  cr_assert_lt(counts.peak_bytes - before, BYTES + BYTES / 8);
  tn_runtime_release(counted);
}
