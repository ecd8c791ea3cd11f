// Finds the cases in folders, and the backends on which each plugin's are to run.
#include "plan/planner.h"
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static bool add_case(const check_planner *p, const group *base, const char *folder,
                     const char *name) {
  char model[2 * PATH_MAX];
  SET(model, "%s/model.onnx", folder);
  if (access(model, F_OK) != 0) {
    return false;
  }
  group g = new_group(base, TN_CHECK_FOLDER, base->as_pieces ? "pieces/" : "", name, 1);
  SET(g.path, "%s", folder);
  set_tolerance(&g, ONNX_SUITE);
  p->add(&g, p->data);
  return true;
}

// The folder is one case, or holds one in each of its folders.
static tn_status add_folder(const check_planner *p, const group *base, const char *folder) {
  char path[PATH_MAX];
  struct dirent **entries = NULL;
  const int count = realpath(folder, path) ? scandir(folder, &entries, NULL, alphasort) : -1;
  if (count < 0) {
    return tn_set_error(TN_NOT_FOUND, "cannot read the cases in %s: %s", folder, strerror(errno));
  }
  bool found = add_case(p, base, folder, strrchr(path, '/') + 1);
  for (int i = 0; i < count; i++) {
    SET(path, "%s/%s", folder, entries[i]->d_name);
    found |= entries[i]->d_name[0] != '.' && add_case(p, base, path, entries[i]->d_name);
    free(entries[i]);
  }
  free(entries);
  return found ? TN_OK : tn_set_error(TN_NOT_FOUND, "no folder in %s has a model.onnx", folder);
}

static bool has_kernel_from(const check_planner *p, const char *backend, const char *plugin) {
  for (size_t i = 0; i < tn_list_count(p->kernels); i++) {
    const tn_kernel_info *kernel = tn_list_at(p->kernels, i);
    if (strcmp(kernel->backend, backend) == 0 && strcmp(kernel->plugin, plugin) == 0) {
      return true;
    }
  }
  return false;
}

static bool has_decomposition_from(const check_planner *p, const char *plugin) {
  for (size_t i = 0; i < tn_list_count(p->ops); i++) {
    const tn_op_info *op = tn_list_at(p->ops, i);
    if (op->flags & TN_OP_INFO_DECOMPOSES && !recipe_for(op) && strcmp(op->plugin, plugin) == 0) {
      return true;
    }
  }
  return false;
}

static bool has_code_on(const check_planner *p, uint32_t plugin, const tn_backend_info *backend) {
  return strcmp(backend->plugin, p->plugins[plugin]) == 0 ||
         has_kernel_from(p, backend->name, p->plugins[plugin]);
}

// Its decompositions are tested on the chosen backend, or else on the oracle's.
static bool decomposes_on(const check_planner *p, uint32_t plugin, const tn_backend_info *backend) {
  return (p->s->options->backend || backend->traits & TN_BACKEND_TRAIT_ORACLE) &&
         has_decomposition_from(p, p->plugins[plugin]);
}

bool contributes(const check_planner *p, uint32_t plugin, const tn_backend_info *backend) {
  return has_code_on(p, plugin, backend) || decomposes_on(p, plugin, backend);
}

tn_status plan_folders(const check_planner *p, group base, const tn_backend_info *backend) {
  const char *given = p->s->options->onnx_folder;
  if (p->plugin_count == 0) {
    return given ? add_folder(p, &base, given) : TN_OK;
  }
  base.shipped = !given;
  for (uint32_t i = 0; i < p->plugin_count; i++) {
    const char *file = p->s->options->plugins[i];
    const char *slash = strrchr(file, '/');
    char beside[PATH_MAX];
    SET(beside, "%.*s%s.cases", slash ? (int)(slash - file + 1) : 0, file, p->plugins[i]);
    SET(base.plugin, "%s", p->plugins[i]);
    if (!given && access(beside, F_OK) != 0) {
      continue;
    }
    const char *folder = given ? given : beside;
    base.as_pieces = false;
    if (has_code_on(p, i, backend)) {
      TN_TRY(add_folder(p, &base, folder));
    }
    base.as_pieces = true;
    if (decomposes_on(p, i, backend)) {
      TN_TRY(add_folder(p, &base, folder));
    }
  }
  return TN_OK;
}
