// Strings, shapes and element types, to and from Python.
#include "core.h"

#include <stdio.h>

// A type with no name of its own is spelled by its DLPack code, bits and lanes.
#define UNNAMED "dlpack_%u_%u_%u"

static PyObject *decode(const char *text, const char *errors) {
  return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), errors) : Py_NewRef(Py_None);
}

PyObject *text_or_none(const char *text) {
  return decode(text, "backslashreplace");
}

PyObject *exact_text_or_none(const char *text) {
  return decode(text, "surrogateescape");
}

void tuple_put(PyObject **tuple, Py_ssize_t index, PyObject *item) {
  if (!item || PyTuple_SetItem(*tuple, index, item) != 0) {
    Py_CLEAR(*tuple);
  }
}

PyObject *tuple_of_ints(const int64_t *values, int64_t count) {
  PyObject *tuple = PyTuple_New(count);
  for (int64_t i = 0; tuple && i < count; i++) {
    tuple_put(&tuple, i, PyLong_FromLongLong(values[i]));
  }
  return tuple;
}

PyObject *tuple_of_values(const tn_value_id *values, uint32_t count) {
  PyObject *tuple = PyTuple_New(count);
  for (uint32_t i = 0; tuple && i < count; i++) {
    tuple_put(&tuple, i, PyLong_FromLong(values[i]));
  }
  return tuple;
}

PyObject *describe_view(const tn_view *view) {
  return view ? Py_BuildValue("NN", dtype_to_name(view->dtype),
                              tuple_of_ints(view->shape, view->rank))
              : Py_NewRef(Py_None);
}

PyObject *dtype_to_name(tn_dtype dtype) {
  const char *name = dtype ? tn_dtype_name(dtype) : NULL;
  return !name || tn_dtype_from_name(name) == dtype
             ? text_or_none(name)
             : PyUnicode_FromFormat(UNNAMED, TN_DTYPE_CODE(dtype), TN_DTYPE_BITS(dtype),
                                    TN_DTYPE_LANES(dtype));
}

PyObject *dtypes_to_names(const tn_dtype *types) {
  if (!types) {
    return Py_NewRef(Py_None);
  }
  Py_ssize_t count = 0;
  while (types[count]) {
    count++;
  }
  PyObject *tuple = PyTuple_New(count);
  for (Py_ssize_t i = 0; tuple && i < count; i++) {
    tuple_put(&tuple, i, dtype_to_name(types[i]));
  }
  return tuple;
}

void *owned_array(PyObject *owner, Py_ssize_t count, size_t size) {
  if (count < 0) {
    return NULL; // from a PyTuple_Size that failed
  }
  const Py_ssize_t bytes = (count + 1) * (Py_ssize_t)size;
  PyObject *block = PyByteArray_FromStringAndSize(NULL, bytes);
  const bool kept = block && PyList_Append(owner, block) == 0;
  void *memory = kept ? memset(PyByteArray_AsString(block), 0, (size_t)bytes) : NULL;
  Py_XDECREF(block);
  return memory;
}

int64_t *parse_ints(PyObject *owner, PyObject *tuple) {
  int64_t *ints = owned_array(owner, PyTuple_Size(tuple), sizeof *ints);
  for (Py_ssize_t i = 0; ints && i < PyTuple_Size(tuple); i++) {
    if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "L", &ints[i])) {
      return NULL;
    }
  }
  return ints;
}

bool check_rank(Py_ssize_t rank) {
  return rank <= TN_MAX_RANK ||
         check(tn_set_error(TN_INVALID_ARGUMENT, "a tensor has at most %d axes, not %zd",
                            TN_MAX_RANK, rank));
}

int parse_shape(PyObject *tuple, void *out_shape) {
  struct shape *shape = out_shape;
  const Py_ssize_t rank = PyTuple_Size(tuple);
  if (rank < 0 || !check_rank(rank)) {
    return 0;
  }
  shape->rank = (uint32_t)rank;
  for (Py_ssize_t i = 0; i < rank; i++) {
    shape->sizes[i] = PyLong_AsLongLong(PyTuple_GetItem(tuple, i));
    if (PyErr_Occurred()) {
      return 0;
    }
  }
  return 1;
}

int parse_dtype(PyObject *name, void *out_dtype) {
  const char *text = NULL;
  if (!PyArg_Parse(name, "s", &text)) {
    return 0;
  }
  unsigned code = 0;
  unsigned bits = 0;
  unsigned lanes = 0;
  const tn_dtype dtype = sscanf(text, UNNAMED, &code, &bits, &lanes) == 3
                             ? TN_DTYPE(code, bits, lanes)
                             : tn_dtype_from_name(text);
  *(tn_dtype *)out_dtype = dtype;
  return dtype || check(tn_set_error(TN_UNSUPPORTED, "Tenon has no element type '%s'", text));
}

int parse_optional_dtype(PyObject *name, void *out_dtype) {
  *(tn_dtype *)out_dtype = 0;
  return name == Py_None || parse_dtype(name, out_dtype);
}
