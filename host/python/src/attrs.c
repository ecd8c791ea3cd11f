// Attributes, to and from Python.
#include "core.h"

static bool parse_floats(PyObject *owner, PyObject *tuple, tn_attr *attr) {
  attr->count = PyTuple_Size(tuple);
  double *floats = owned_array(owner, attr->count, sizeof *floats);
  for (int64_t i = 0; floats && i < attr->count; i++) {
    if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "d", &floats[i])) {
      return false;
    }
  }
  attr->floats = floats;
  return floats != NULL;
}

// The package passes them in a row, each ended by a NUL.
static bool parse_strings(PyObject *bytes, tn_attr *attr) {
  Py_ssize_t size = 0;
  if (!PyArg_Parse(bytes, "y#", &attr->s, &size)) {
    return false;
  }
  for (Py_ssize_t i = 0; i < size; i++) {
    attr->count += attr->s[i] == '\0';
  }
  return true;
}

// The package passes a dense tensor.
static bool parse_tensor_attr(PyObject *owner, PyObject *object, tn_attr *attr) {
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
    attr->count = PyTuple_Size(value);
    attr->ints = parse_ints(owner, value);
    return attr->ints != NULL;
  case TN_ATTR_FLOATS:
    return parse_floats(owner, value, attr);
  case TN_ATTR_STRINGS:
    return parse_strings(value, attr);
  case TN_ATTR_TENSOR:
    return parse_tensor_attr(owner, value, attr);
  default:
    return true;
  }
}

tn_attr *parse_attrs(PyObject *owner, PyObject *tuple) {
  tn_attr *attrs = owned_array(owner, PyTuple_Size(tuple), sizeof *attrs);
  if (!attrs) {
    return NULL;
  }
  for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++) {
    if (!parse_attr(owner, PyTuple_GetItem(tuple, i), &attrs[i])) {
      return NULL;
    }
  }
  return attrs;
}

static PyObject *tuple_of_floats(const double *values, int64_t count) {
  PyObject *tuple = PyTuple_New(count);
  for (int64_t i = 0; tuple && i < count; i++) {
    tuple_put(&tuple, i, PyFloat_FromDouble(values[i]));
  }
  return tuple;
}

static PyObject *tuple_of_strings(const char *strings, int64_t count) {
  PyObject *tuple = PyTuple_New(count);
  for (int64_t i = 0; tuple && i < count; i++) {
    tuple_put(&tuple, i, exact_text_or_none(strings));
    strings += strlen(strings) + 1;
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
  case TN_ATTR_STRINGS:
    return tuple_of_strings(attr->s, attr->count);
  case TN_ATTR_TENSOR:
    return copy_view(attr->tensor);
  default:
    return Py_NewRef(Py_None);
  }
}
