// Looks up what the runtime has, and starts groups.
#include "plan/planner.h"

#include "judge/compare.h"
#include <stdarg.h>
#include <stdio.h>

// What does not fit is dropped. With snprintf itself, GCC would warn of that when it optimises.
void set_text(char *field, size_t size, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(field, size, format, arguments);
  va_end(arguments);
}

bool is_under_test(const check_planner *p, const char *plugin) {
  for (uint32_t i = 0; i < p->plugin_count; i++) {
    if (strcmp(p->plugins[i], plugin) == 0) {
      return true;
    }
  }
  return p->plugin_count == 0;
}

group new_group(const group *base, tn_check_kind kind, const char *prefix, const char *subject,
                uint32_t count) {
  group g = *base;
  g.summary.kind = kind;
  g.count = count;
  SET(g.subject, "%s", subject);
  SET(g.summary.name, "%.100s/%s%s", base->backend[0] ? base->backend : base->plugin, prefix,
      subject);
  return g;
}

void set_tolerance(group *g, precision p) {
  if (g->tolerance > 0) {
    SET(g->summary.tolerance, "%g, declared", g->tolerance);
  } else {
    SET(g->summary.tolerance, "%s", precision_name(p));
  }
}

const tn_op_info *find_op(const check_planner *p, const char *name) {
  for (size_t i = 0; i < tn_list_count(p->ops); i++) {
    const tn_op_info *op = tn_list_at(p->ops, i);
    if (strcmp(op->schema->name, name) == 0) {
      return op;
    }
  }
  return NULL;
}

const tn_backend_info *find_backend(const check_planner *p, const char *name) {
  for (size_t i = 0; i < tn_list_count(p->backends); i++) {
    const tn_backend_info *backend = tn_list_at(p->backends, i);
    if (strcmp(backend->name, name) == 0) {
      return backend;
    }
  }
  return NULL;
}

const recipe *recipe_for(const tn_op_info *op) {
  return op && strcmp(op->plugin, "reference") == 0 ? find_op_recipe(op->schema->name) : NULL;
}
