// The runtime's queries, as tuples of dicts whose keys are the structs' field names.
#include "core.h"

enum kind { TEXT, PATH, INT32, UINT32, INT64, UINT64, REAL, DTYPE, DTYPES, SCHEMA };

struct field {
  const char *name;
  enum kind kind;
  size_t offset;
};

// clang-format off
#define FIELD(type, name)                                                                    \
  {#name, _Generic(((type *)0)->name, const char *: TEXT, int32_t: INT32, uint32_t: UINT32,  \
                   int64_t: INT64, uint64_t: UINT64, double: REAL, const tn_dtype *: DTYPES,                 \
                   const tn_op_def *: SCHEMA), offsetof(type, name)}
#define PATH_FIELD(type) {"path", PATH, offsetof(type, path)}

#define F(name) FIELD(tn_plugin_info, name)
static const struct field plugin_fields[] = {
    F(name), F(version), PATH_FIELD(tn_plugin_info), F(state), F(reason), F(generation),
    F(is_isolated), F(worker), {0}};
#undef F
#define F(name) FIELD(tn_folder_info, name)
static const struct field folder_fields[] = {
    PATH_FIELD(tn_folder_info), F(origin), F(problem), {0}};
#undef F
#define F(name) FIELD(tn_backend_info, name)
static const struct field backend_fields[] = {
    F(name), F(doc), F(plugin), F(extends), F(state), F(description), F(reason), F(priority),
    F(has_device), F(tolerance), {0}};
#undef F
#define F(name) FIELD(tn_op_info, name)
static const struct field op_fields[] = {F(schema), F(plugin), F(flags), {0}};
#undef F
#define F(name) FIELD(tn_kernel_info, name)
static const struct field kernel_fields[] = {
    F(op), F(backend), F(name), F(plugin), F(types), F(priority), F(dormant), F(outdated), {0}};
#undef F
#define F(name) FIELD(tn_flag_info, name)
static const struct field flag_fields[] = {
    F(name), F(type), F(doc), F(value), F(origin), F(variable), {0}};
#undef F
#define F(name) FIELD(tn_space_info, name)
static const struct field space_fields[] = {
    F(name), F(storages), F(bytes), F(peak_bytes), F(reserved_bytes), F(transfers_in),
    F(transfers_out), F(bytes_in), F(bytes_out), {0}};
#undef F
#define F(name) FIELD(tn_holding_info, name)
static const struct field holding_fields[] = {
    F(kind), F(holder), F(op), F(what), F(count), F(bytes), {0}};
#undef F
#define F(name) FIELD(tn_counters, name)
static const struct field counter_fields[] = {
    F(tensors), F(attachments), F(prepares), F(plans), F(fallbacks), F(backend_starts),
    F(worker_restarts), F(promotions), F(rejections), {0}};
#undef F
#define F(name) FIELD(tn_candidate_info, name)
static const struct field candidate_fields[] = {
    F(backend), F(plugin), F(kernel), F(implementation), F(reason), F(flags), {0}};
#undef F
#define F(name) FIELD(tn_node_info, name)
static const struct field node_fields[] = {
    F(name), F(op), F(placement), F(backend), F(plugin), F(kernel), F(implementation), F(reason),
    F(outputs), F(region), F(flags), F(node), F(depth), F(copies), F(copied_bytes), {0}};
#undef F
#define F(name) FIELD(tn_profile_entry, name)
static const struct field profile_fields[] = {
    F(kind), F(node), F(node_count), F(name), F(part_of), F(op), F(flags), F(has_timestamps),
    F(backend), F(plugin), F(count), F(bytes), F(ns), F(host_ns), {0}};
#undef F
#define F(name) FIELD(tn_trial_info, name)
static const struct field trial_fields[] = {
    F(verdict), PATH_FIELD(tn_trial_info), F(plugin), F(reason),
    {"case", PATH, offsetof(tn_trial_info, case_folder)}, F(agreed), F(unreached), F(left_out),
    F(dropped), F(speedup), F(id), {0}};
#undef F
#define F(name) FIELD(tn_format, name)
static const struct field format_fields[] = {
    F(kind), F(format), {"dtype", DTYPE, offsetof(tn_format, dtype)}, F(channels), F(alignment),
    {0}};
#undef F
// clang-format on

static PyObject *field_value(const void *address, enum kind kind) {
  switch (kind) {
  case TEXT:
    return text_or_none(*(const char *const *)address);
  case PATH:
    return exact_text_or_none(*(const char *const *)address);
  case INT32:
    return PyLong_FromLong(*(const int32_t *)address);
  case UINT32:
    return PyLong_FromUnsignedLong(*(const uint32_t *)address);
  case INT64:
    return PyLong_FromLongLong(*(const int64_t *)address);
  case UINT64:
    return PyLong_FromUnsignedLongLong(*(const uint64_t *)address);
  case REAL:
    return PyFloat_FromDouble(*(const double *)address);
  case DTYPE:
    return dtype_to_name(*(const tn_dtype *)address);
  case DTYPES:
    return dtypes_to_names(*(const tn_dtype *const *)address);
  default:
    return describe_schema(*(const tn_op_def *const *)address);
  }
}

static PyObject *to_dict(const void *item, const struct field *fields) {
  PyObject *dict = PyDict_New();
  for (const struct field *field = fields; dict && field->name; field++) {
    PyObject *value = field_value((const char *)item + field->offset, field->kind);
    if (!value || PyDict_SetItemString(dict, field->name, value) != 0) {
      Py_CLEAR(dict);
    }
    Py_XDECREF(value);
  }
  return dict;
}

static PyObject *to_tuple(tn_list *list, const struct field *fields) {
  PyObject *tuple = PyTuple_New((Py_ssize_t)tn_list_count(list));
  for (size_t i = 0; tuple && i < tn_list_count(list); i++) {
    tuple_put(&tuple, (Py_ssize_t)i, to_dict(tn_list_at(list, i), fields));
  }
  tn_list_release(list);
  return tuple;
}

PyObject *list_candidates(tn_list *list) {
  return to_tuple(list, candidate_fields);
}

PyObject *list_nodes(tn_list *list) {
  return to_tuple(list, node_fields);
}

PyObject *list_profile(tn_list *list) {
  return to_tuple(list, profile_fields);
}

PyObject *list_trials(tn_list *list) {
  return to_tuple(list, trial_fields);
}

static tn_status list_holdings(tn_runtime *runtime, tn_list **out_list) {
  return tn_list_holdings(runtime, NULL, out_list);
}

static const struct query {
  const char *name;
  const struct field *fields;
  tn_status (*all)(tn_runtime *runtime, tn_list **out_list);
  tn_status (*some)(tn_runtime *runtime, const char *which, tn_list **out_list);
} queries[] = {{"plugins", plugin_fields, tn_list_plugins, NULL},
               {"folders", folder_fields, tn_list_folders, NULL},
               {"backends", backend_fields, tn_list_backends, NULL},
               {"flags", flag_fields, tn_list_flags, NULL},
               {"spaces", space_fields, tn_list_spaces, NULL},
               {"holdings", holding_fields, list_holdings, NULL},
               {"formats", format_fields, NULL, tn_list_formats},
               {"ops", op_fields, NULL, tn_list_ops},
               {"kernels", kernel_fields, NULL, tn_list_kernels}};

static PyObject *run_query(PyObject *module UNUSED, PyObject *args) {
  const char *name = NULL;
  const char *which = NULL;
  if (!PyArg_ParseTuple(args, "s|z", &name, &which)) {
    return NULL;
  }
  mailbox_deliver(); // or the figures would count memory that has been given back
  for (const struct query *query = queries; query < queries + COUNT(queries); query++) {
    if (strcmp(name, query->name) == 0) {
      tn_list *list = NULL;
      return WORK(query->all ? query->all(package.runtime, &list)
                             : query->some(package.runtime, which, &list))
                 ? to_tuple(list, query->fields)
                 : NULL;
    }
  }
  return PyErr_Format(PyExc_ValueError, "there is no query '%s'", name);
}

static PyObject *counters(PyObject *module UNUSED, PyObject *none UNUSED) {
  tn_counters figures = {.size = sizeof figures};
  return WORK(tn_runtime_get_counters(package.runtime, &figures))
             ? to_dict(&figures, counter_fields)
             : NULL;
}

// priorities(op, backend): those of its own kernels, without making an object of each kernel.
static PyObject *priorities(PyObject *module UNUSED, PyObject *args) {
  const char *op = NULL;
  const char *backend = NULL;
  tn_list *list = NULL;
  if (!PyArg_ParseTuple(args, "ss", &op, &backend) ||
      !WORK(tn_list_kernels(package.runtime, NULL, &list))) {
    return NULL;
  }
  PyObject *result = PySet_New(NULL);
  for (size_t i = 0; result && i < tn_list_count(list); i++) {
    const tn_kernel_info *kernel = tn_list_at(list, i);
    if (strcmp(kernel->op, op) == 0 && strcmp(kernel->backend, backend) == 0) {
      PyObject *priority = PyLong_FromLong(kernel->priority);
      if (!priority || PySet_Add(result, priority) != 0) {
        Py_CLEAR(result);
      }
      Py_XDECREF(priority);
    }
  }
  tn_list_release(list);
  return result;
}

PyMethodDef list_functions[] = {{"priorities", priorities, METH_VARARGS, NULL},
                                {"query", run_query, METH_VARARGS, NULL},
                                {"counters", counters, METH_NOARGS, NULL},
                                {0}};
