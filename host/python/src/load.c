// Loads an ONNX model as a graph.
#include "core.h"

#include <stdio.h>
#include <tenon/onnx.h>

struct weight {
  const char *name;
  tn_tensor *tensor;
  bool is_used;
};

// Sorted by name.
struct weights {
  struct weight *items;
  size_t count;
};

// What the importer's callbacks get. They run without the GIL.
struct loading {
  struct weights weights;
  FILE *metadata; // a kind, a key and a value for each entry, which all end with a zero
};

static void note_metadata(void *data, uint32_t kind, const char *key, const char *value) {
  const struct loading *loading = data;
  fprintf(loading->metadata, "%s%c%s%c%s%c", kind == TN_ONNX_METADATA_CUSTOM ? "custom" : "field",
          0, key, 0, value, 0);
}

static int compare_name(const void *name, const void *weight) {
  return strcmp(name, ((const struct weight *)weight)->name);
}

static tn_tensor *find_weight(void *data, const char *name) {
  const struct weights *weights = &((const struct loading *)data)->weights;
  struct weight *found = bsearch(name, weights->items, weights->count, sizeof *found, compare_name);
  if (!found) {
    return NULL;
  }
  found->is_used = true;
  return found->tensor;
}

static bool parse_weights(PyObject *owner, PyObject *tuple, struct weights *weights) {
  weights->items = owned_array(owner, PyTuple_Size(tuple), sizeof *weights->items);
  if (!weights->items) {
    return false;
  }
  for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++) {
    struct weight *weight = &weights->items[weights->count++];
    if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "yO&", &weight->name, parse_tensor,
                          &weight->tensor)) {
      return false;
    }
  }
  return true;
}

// After a misspelt name, the file's own weight would serve unnoticed.
static tn_status require_all_used(const struct weights *weights) {
  for (size_t i = 0; i < weights->count; i++) {
    if (!weights->items[i].is_used) {
      return tn_set_error(TN_INVALID_ARGUMENT, "the model uses no weight named '%s'",
                          weights->items[i].name);
    }
  }
  return TN_OK;
}

static PyObject *load(const char *path, const Py_buffer *data, tn_onnx_options options,
                      struct loading *loading) {
  const struct weights *weights = &loading->weights;
  tn_graph *graph = NULL;
  options.find_weight = weights->count ? find_weight : NULL;
  options.on_metadata = note_metadata;
  options.data = loading;
  mailbox_deliver(); // loans that have ended must not stop a weight from being frozen
  if (!WORK(path ? tn_onnx_load(package.runtime, path, &options, &graph)
                 : tn_onnx_load_memory(package.runtime, data->buf, (size_t)data->len, &options,
                                       &graph))) {
    return NULL;
  }
  PyObject *result = wrap_graph(graph);
  if (result && !check(require_all_used(weights))) {
    Py_CLEAR(result);
  }
  return result;
}

static PyObject *load_with_metadata(const char *path, const Py_buffer *data,
                                    tn_onnx_options options, struct loading *loading) {
  char *text = NULL;
  size_t length = 0;
  loading->metadata = open_memstream(&text, &length);
  if (!loading->metadata) {
    return PyErr_NoMemory();
  }
  PyObject *graph = load(path, data, options, loading);
  const bool has_failed = ferror(loading->metadata);
  if ((fclose(loading->metadata) != 0 || has_failed) && graph) {
    Py_DECREF(graph);
    graph = PyErr_NoMemory();
  }
  PyObject *result = graph ? Py_BuildValue("Ny#", graph, text, (Py_ssize_t)length) : NULL;
  free(text);
  return result;
}

// load_graph(path, data, data_folder, allow_missing_ops, weights, cache_capacity): the path is None
// if the model is in `data`. The weights are pairs of a name and a tensor, sorted. It gives the
// graph and its metadata.
static PyObject *load_graph(PyObject *module UNUSED, PyObject *args) {
  PyObject *given[3];
  Py_buffer data;
  int allow_missing = 0;
  long long capacity = 0;
  if (!PyArg_ParseTuple(args, "Oy*OpOL", &given[0], &data, &given[1], &allow_missing, &given[2],
                        &capacity)) {
    return NULL;
  }
  const char *path = NULL;
  struct loading loading = {0};
  tn_onnx_options options = {.size = sizeof options,
                             .flags = allow_missing ? TN_ONNX_ALLOW_MISSING_OPS : 0,
                             .cache_capacity = capacity};
  PyObject *owner = PyList_New(0);
  const bool parsed = owner && (given[0] == Py_None || PyArg_Parse(given[0], "y", &path)) &&
                      (given[1] == Py_None || PyArg_Parse(given[1], "y", &options.data_folder)) &&
                      parse_weights(owner, given[2], &loading.weights);
  PyObject *result = parsed ? load_with_metadata(path, &data, options, &loading) : NULL;
  Py_XDECREF(owner);
  PyBuffer_Release(&data);
  return result;
}

static PyObject *write_tensor(PyObject *module UNUSED, PyObject *args) {
  tn_tensor *tensor = NULL;
  const char *path = NULL;
  return PyArg_ParseTuple(args, "O&y", parse_tensor, &tensor, &path) &&
                 WORK(tn_onnx_write_tensor(tensor, NULL, path))
             ? Py_NewRef(Py_None)
             : NULL;
}

PyMethodDef load_functions[] = {{"load_graph", load_graph, METH_VARARGS, NULL},
                                {"write_tensor", write_tensor, METH_VARARGS, NULL},
                                {0}};
