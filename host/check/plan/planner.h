// What the files that plan a run share.
#ifndef CHECK_PLANNER_H
#define CHECK_PLANNER_H

#include "judge/judge.h"

enum { MAX_PLUGINS = 32 };

typedef struct check_planner {
  session *s;
  void (*add)(const group *g, void *data);
  void *data;
  tn_list *backends;
  tn_list *kernels;
  tn_list *ops;
  char plugins[MAX_PLUGINS][NAME_SIZE]; // the names of those that the options give
  uint32_t plugin_count;
} check_planner;

void set_text(char *field, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define SET(field, ...) set_text(field, sizeof(field), __VA_ARGS__)

bool is_under_test(const check_planner *p, const char *plugin);
group new_group(const group *base, tn_check_kind kind, const char *prefix, const char *subject,
                uint32_t count);
void set_tolerance(group *g, precision p);

// These give null for what is not there.
const tn_op_info *find_op(const check_planner *p, const char *name);
const tn_backend_info *find_backend(const check_planner *p, const char *name);
// Null too for another plugin's op, to which the standard one has given way.
const recipe *recipe_for(const tn_op_info *op);

// The groups of generated cases, in ops.c. `base` names the backend.
void plan_kernels(const check_planner *p, const group *base);
void plan_graphs(const check_planner *p, const group *base);
void plan_decompositions(const check_planner *p, group base, const tn_backend_info *backend);
void plan_orphans(const check_planner *p);
void plan_definitions(const check_planner *p);

// The cases in folders, in folders.c.
tn_status plan_folders(const check_planner *p, group base, const tn_backend_info *backend);
// Whether a plugin under test has anything to test on the backend.
bool contributes(const check_planner *p, uint32_t plugin, const tn_backend_info *backend);

#endif
