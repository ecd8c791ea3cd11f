// Trials, by their ids.
#include "core.h"

int parse_policy(PyObject *tuple, void *out_policy) {
  tn_trial_policy *policy = out_policy;
  unsigned long long sample_bytes = 0;
  *policy = (tn_trial_policy){.size = sizeof *policy};
  const int is_parsed = PyArg_ParseTuple(tuple, "IdddIIKy", &policy->flags, &policy->sample_rate,
                                         &policy->tolerance, &policy->speedup, &policy->samples,
                                         &policy->timeout_ms, &sample_bytes, &policy->case_folder);
  policy->sample_bytes = sample_bytes;
  policy->case_folder = is_parsed && *policy->case_folder ? policy->case_folder : NULL;
  return is_parsed;
}

static PyObject *trial_start(PyObject *module UNUSED, PyObject *args) {
  const char *path = NULL;
  tn_trial_policy policy;
  uint64_t id = 0;
  return PyArg_ParseTuple(args, "yO&", &path, parse_policy, &policy) &&
                 WORK(tn_trial_start(package.runtime, path, &policy, &id))
             ? PyLong_FromUnsignedLongLong(id)
             : NULL;
}

static tn_status wait_for_verdict(tn_runtime *runtime, uint64_t id) {
  return tn_trial_wait(runtime, id, -1);
}

static PyObject *with_id(tn_status (*function)(tn_runtime *, uint64_t), PyObject *number) {
  unsigned long long id = 0;
  return PyArg_Parse(number, "K", &id) && WORK(function(package.runtime, id)) ? Py_NewRef(Py_None)
                                                                              : NULL;
}

static PyObject *trial_wait(PyObject *module UNUSED, PyObject *id) {
  return with_id(wait_for_verdict, id);
}

static PyObject *trial_promote(PyObject *module UNUSED, PyObject *id) {
  return with_id(tn_trial_promote, id);
}

static PyObject *trial_end(PyObject *module UNUSED, PyObject *id) {
  return with_id(tn_trial_end, id);
}

static PyObject *trial_list(PyObject *module UNUSED, PyObject *number) {
  unsigned long long id = 0;
  tn_list *list = NULL;
  return PyArg_Parse(number, "K", &id) && WORK(tn_list_trials(package.runtime, id, &list))
             ? list_trials(list)
             : NULL;
}

PyMethodDef trial_functions[] = {
    {"trial_start", trial_start, METH_VARARGS, NULL}, {"trial_wait", trial_wait, METH_O, NULL},
    {"trial_promote", trial_promote, METH_O, NULL},   {"trial_end", trial_end, METH_O, NULL},
    {"trial_list", trial_list, METH_O, NULL},         {0}};
