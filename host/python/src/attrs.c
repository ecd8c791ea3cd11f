// Attributes, to and from Python.
#include "core.h"

static bool parse_numbers(PyObject *owner, PyObject *tuple, tn_attr *attr) {
  const bool whole = attr->type == TN_ATTR_INTS;
  attr->count = PyTuple_Size(tuple);
  int64_t *ints = whole ? owned_array(owner, attr->count, sizeof *ints) : NULL;
  double *floats = whole ? NULL : owned_array(owner, attr->count, sizeof *floats);
  if (!ints && !floats) {
    return false;
  }
  for (int64_t i = 0; i < attr->count && !PyErr_Occurred(); i++) {
    PyObject *item = PyTuple_GetItem(tuple, i);
    if (ints) {
      ints[i] = PyLong_AsLongLong(item);
    } else {
      floats[i] = PyFloat_AsDouble(item);
    }
  }
  attr->ints = ints;
  attr->floats = floats;
  return !PyErr_Occurred();
}

// The package passes a dense tensor.
static bool parse_tensor(PyObject *owner, PyObject *object, tn_attr *attr) {
  if (!is_tensor(object)) {
    return PyErr_BadArgument();
  }
  tn_view *view = owned_array(owner, 1, sizeof *view);
  if (!view) {
    return false;
  }
  *view = *tn_tensor_describe(tensor_of(object));
  attr->tensor = view;
  return WORK(tn_tensor_map(tensor_of(object), TN_ACCESS_READ, &view->data));
}

bool parse_attr(PyObject *owner, PyObject *tuple, tn_attr *attr) {
  PyObject *value = NULL;
  attr->size = sizeof *attr;
  if (!PyArg_ParseTuple(tuple, "yIO", &attr->name, &attr->type, &value)) {
    return false;
  }
  switch (value == Py_None ? 0 : attr->type) {
  case TN_ATTR_INT:
    attr->i = PyLong_AsLongLong(value);
    return !PyErr_Occurred();
  case TN_ATTR_FLOAT:
    return PyArg_Parse(value, "d", &attr->f);
  case TN_ATTR_STRING:
    return PyArg_Parse(value, "y", &attr->s);
  case TN_ATTR_INTS:
  case TN_ATTR_FLOATS:
    return parse_numbers(owner, value, attr);
  case TN_ATTR_TENSOR:
    return parse_tensor(owner, value, attr);
  default:
    return true;
  }
}

static PyObject *tuple_of_floats(const double *values, int64_t count) {
  PyObject *tuple = PyTuple_New(count);
  for (int64_t i = 0; tuple && i < count; i++) {
    tuple_put(&tuple, i, PyFloat_FromDouble(values[i]));
  }
  return tuple;
}

PyObject *attr_value(const tn_attr *attr) {
  switch (attr ? attr->type : 0) {
  case TN_ATTR_INT:
    return PyLong_FromLongLong(attr->i);
  case TN_ATTR_FLOAT:
    return PyFloat_FromDouble(attr->f);
  case TN_ATTR_STRING:
    return exact_text_or_none(attr->s);
  case TN_ATTR_INTS:
    return tuple_of_ints(attr->ints, attr->count);
  case TN_ATTR_FLOATS:
    return tuple_of_floats(attr->floats, attr->count);
  case TN_ATTR_TENSOR:
    return copy_view(attr->tensor);
  default:
    return Py_NewRef(Py_None);
  }
}
