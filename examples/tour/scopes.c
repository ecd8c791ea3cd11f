// Scopes release what is made inside them, except what is kept. The tracker names what is left.
#include "tour.h"

int main(int argc, char **argv) {
  (void)argc;
  tn_runtime *runtime = open_runtime(argv);
  tn_context *context = open_context(runtime, "toy");

  check(tn_scope_begin(context));
  tn_tensor *x = matrix(context, 1, 2, (float[]){1, 2});
  check(tn_scope_begin(context));
  tn_tensor *result = apply(context, "Mul", apply(context, "Add", x, x), x);
  check(tn_scope_keep(context, result)); // now the outer scope's
  check(tn_scope_end(context));          // the sum goes
  check(tn_scope_keep(context, result)); // now ours
  check(tn_scope_end(context));          // x goes

  tn_list *leaks = NULL;
  check(tn_list_tensors(runtime, &leaks));
  for (size_t i = 0; i < tn_list_count(leaks); i++) {
    printf("not released: %s\n", ((const tn_tensor_info *)tn_list_at(leaks, i))->text);
  }
  tn_list_release(leaks);
  tn_tensor_release(result);
  close_all(runtime, context);
  return 0;
}
