// Writes test cases for a plugin's own ops, in the layout that `tenon check` reads: a model of one
// node, its inputs and its outputs. This is for a small C program that runs at build time, not for
// the plugin: see tenon_add_plugin_cases().
#ifndef TENON_SDK_CASES_H
#define TENON_SDK_CASES_H

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <tenon/plugin.h>
#include <tenon/sdk/internal/proto.h>

enum { TN_CASE_SLOTS = 8, TNI_CASE_PATH_SIZE = 4096 };

// A zeroed one is absent.
typedef struct tn_case_tensor {
  tn_dtype dtype;
  uint32_t rank;
  int64_t shape[TN_MAX_RANK];
  const void *data;
  size_t bytes;
} tn_case_tensor;

typedef struct tn_case {
  const char *name;
  const char *op;               // "domain.Op"
  tn_attr attrs[TN_CASE_SLOTS]; // of any type but a tensor
  tn_case_tensor inputs[TN_CASE_SLOTS];
  tn_case_tensor outputs[TN_CASE_SLOTS];
  tn_case_tensor written[TN_CASE_SLOTS]; // by input: what a TN_PORT_WRITE one holds afterwards
  int fails; // the op must refuse these values; an output then needs only its type and sizes
} tn_case;

// clang-format off
// A tensor, from its sizes and its values: TN_CASE_TENSOR(TN_INT64, int64_t, TN_SIZES(2), 5, 7).
#define TN_CASE_TENSOR(element, type, sizes, ...) \
  {.dtype = (element), sizes, .data = (const type[]){__VA_ARGS__}, \
   .bytes = sizeof((const type[]){__VA_ARGS__})}
#define TN_CASE_FLOATS(sizes, ...) \
  {.dtype = TN_FLOAT32, sizes, .data = (const float[]){__VA_ARGS__}, \
   .bytes = sizeof((const float[]){__VA_ARGS__})}
#define TN_SIZES(...) \
  .rank = sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t), .shape = {__VA_ARGS__}
#define TN_NO_SIZES .rank = 0
// clang-format on

// From here down to tn_cases_main: ONNX's messages, whose field numbers are those of onnx.proto.
static inline tni_proto tni_proto_attribute(const tn_attr *attr) {
  static const int64_t types[] = {
      [TN_ATTR_FLOAT] = 1,  [TN_ATTR_INT] = 2,  [TN_ATTR_STRING] = 3, [TN_ATTR_TENSOR] = 4,
      [TN_ATTR_FLOATS] = 6, [TN_ATTR_INTS] = 7, [TN_ATTR_STRINGS] = 8};
  tni_proto proto = {0};
  tni_proto_text(&proto, 1, attr->name);
  tni_proto_int(&proto, 20, types[attr->type]);
  if (attr->type == TN_ATTR_FLOAT) {
    tni_proto_float(&proto, 2, attr->f);
  } else if (attr->type == TN_ATTR_INT) {
    tni_proto_int(&proto, 3, attr->i);
  } else if (attr->type == TN_ATTR_STRING) {
    tni_proto_text(&proto, 4, attr->s);
  }
  for (int64_t i = 0; i < attr->count; i++) {
    if (attr->type == TN_ATTR_FLOATS) {
      tni_proto_float(&proto, 7, attr->floats[i]);
    } else if (attr->type == TN_ATTR_STRINGS) {
      tni_proto_text(&proto, 9, tn_attr_string_at(attr, i));
    } else {
      tni_proto_int(&proto, 8, attr->ints[i]);
    }
  }
  return proto;
}

static inline tni_proto tni_proto_value_info(const char *name, const tn_case_tensor *tensor) {
  tni_proto shape = {0};
  for (uint32_t axis = 0; axis < tensor->rank; axis++) {
    tni_proto size = {0};
    tni_proto_int(&size, 1, tensor->shape[axis]);
    tni_proto_nest(&shape, 1, size);
  }
  tni_proto tensor_type = {0};
  tni_proto_int(&tensor_type, 1, tn_dtype_to_onnx(tensor->dtype));
  tni_proto_nest(&tensor_type, 2, shape);
  tni_proto type = {0};
  tni_proto_nest(&type, 1, tensor_type);
  tni_proto proto = {0};
  tni_proto_text(&proto, 1, name);
  tni_proto_nest(&proto, 2, type);
  return proto;
}

// Lists inputs (side 0) or outputs (side 1) in the node and in the graph.
static inline void tni_proto_ports(tni_proto *node, tni_proto *graph, uint32_t side,
                                   const tn_case_tensor *tensors) {
  uint32_t count = TN_CASE_SLOTS;
  while (count > 0 && !tensors[count - 1].dtype) {
    count--;
  }
  for (uint32_t i = 0; i < count; i++) {
    const char name[] = {side ? 'y' : 'x', (char)('0' + i), '\0'};
    tni_proto_text(node, 1 + side, tensors[i].dtype ? name : "");
    if (tensors[i].dtype) {
      tni_proto_nest(graph, 11 + side, tni_proto_value_info(name, &tensors[i]));
    }
  }
}

// An input that is written is also an output of the graph, after the node's own.
static inline void tni_proto_written(tni_proto *graph, const tn_case_tensor *tensors) {
  for (uint32_t i = 0; i < TN_CASE_SLOTS; i++) {
    const char name[] = {'x', (char)('0' + i), '\0'};
    if (tensors[i].dtype) {
      tni_proto_nest(graph, 12, tni_proto_value_info(name, &tensors[i]));
    }
  }
}

static inline tni_proto tni_proto_model(const tn_case *test) {
  enum { IR_VERSION = 8, STANDARD_OPSET = 21 };
  const char *dot = strrchr(test->op, '.');
  const size_t domain_length = dot ? (size_t)(dot - test->op) : 0;
  tni_proto node = {0};
  tni_proto graph = {0};
  tni_proto_ports(&node, &graph, 0, test->inputs);
  tni_proto_ports(&node, &graph, 1, test->outputs);
  tni_proto_written(&graph, test->written);
  tni_proto_text(&node, 4, dot ? dot + 1 : test->op);
  tni_proto_bytes(&node, 7, test->op, domain_length);
  for (uint32_t i = 0; i < TN_CASE_SLOTS && test->attrs[i].name; i++) {
    tni_proto_nest(&node, 5, tni_proto_attribute(&test->attrs[i]));
  }
  tni_proto_nest(&graph, 1, node);
  tni_proto_text(&graph, 2, test->name);
  tni_proto opset = {0};
  tni_proto_bytes(&opset, 1, test->op, domain_length);
  tni_proto_int(&opset, 2, dot ? 1 : STANDARD_OPSET);
  tni_proto model = {0};
  tni_proto_int(&model, 1, IR_VERSION);
  tni_proto_nest(&model, 7, graph);
  tni_proto_nest(&model, 8, opset);
  return model;
}

// Frees `proto`. Like the next two, it returns 0 after it has printed why it failed.
static inline int tni_case_save(const char *folder, const tn_case *test, const char *file_name,
                                tni_proto proto) {
  char path[TNI_CASE_PATH_SIZE];
  const int length = snprintf(path, sizeof path, "%s/%s/%s", folder, test->name, file_name);
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    (void)mkdir(path, 0777);
    *slash = '/';
  }
  errno = proto.failed ? ENOMEM : ENAMETOOLONG;
  FILE *file = proto.failed || (size_t)length >= sizeof path ? NULL : fopen(path, "wb");
  int saved = file && fwrite(proto.data, 1, proto.size, file) == proto.size;
  saved = file && fclose(file) == 0 && saved;
  if (!saved) {
    (void)fprintf(stderr, "cannot write %s: %s\n", path, strerror(errno));
  }
  free(proto.data);
  return saved;
}

static inline int tni_case_save_tensor(const char *folder, const tn_case *test, const char *side,
                                       uint32_t index, const tn_case_tensor *tensor) {
  size_t count = 1;
  for (uint32_t axis = 0; axis < tensor->rank; axis++) {
    count *= (size_t)tensor->shape[axis];
  }
  if (count * TN_DTYPE_SIZE(tensor->dtype) != tensor->bytes) {
    (void)fprintf(stderr, "case %s: the sizes of %s %u call for %zu values\n", test->name, side,
                  index, count);
    return 0;
  }
  tni_proto proto = {0};
  for (uint32_t axis = 0; axis < tensor->rank; axis++) {
    tni_proto_int(&proto, 1, tensor->shape[axis]);
  }
  tni_proto_int(&proto, 2, tn_dtype_to_onnx(tensor->dtype));
  tni_proto_bytes(&proto, 9, tensor->data, tensor->bytes);
  char file_name[64];
  (void)snprintf(file_name, sizeof file_name, "test_data_set_0/%s_%u.pb", side, index);
  return tni_case_save(folder, test, file_name, proto);
}

static inline int tni_case_save_side(const char *folder, const tn_case *test, const char *side,
                                     const tn_case_tensor *tensors, uint32_t *index) {
  for (uint32_t slot = 0; slot < TN_CASE_SLOTS; slot++) {
    if (tensors[slot].dtype &&
        !tni_case_save_tensor(folder, test, side, (*index)++, &tensors[slot])) {
      return 0;
    }
  }
  return 1;
}

static inline int tni_case_save_results(const char *folder, const tn_case *test) {
  uint32_t index = 0;
  if (!test->fails) {
    return tni_case_save_side(folder, test, "output", test->outputs, &index) &&
           tni_case_save_side(folder, test, "output", test->written, &index);
  }
  static const char settings[] = "{\"fails\": true}\n";
  tni_proto text = {0};
  tni_proto_append(&text, settings, sizeof settings - 1);
  return tni_case_save(folder, test, "data.json", text);
}

// The whole of a `main`, whose one argument is the folder to write the cases in.
static inline int tn_cases_main(int argc, char **argv, const tn_case *cases, size_t count) {
  if (argc != 2) {
    (void)fprintf(stderr, "Usage: %s FOLDER\n", argv[0]);
    return 2;
  }
  for (const tn_case *test = cases; test < cases + count; test++) {
    uint32_t inputs = 0;
    if (!tni_case_save(argv[1], test, "model.onnx", tni_proto_model(test)) ||
        !tni_case_save_side(argv[1], test, "input", test->inputs, &inputs) ||
        !tni_case_save_results(argv[1], test)) {
      return 1;
    }
  }
  return 0;
}

#endif
