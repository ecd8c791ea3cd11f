// bench_calls THREADS [FOLDER]: times a one-element Add by each way of calling, on that many
// threads at once, with the folder's plugins loaded as well.
#include "bench.h"

#include <pthread.h>

enum { PREPARED, HANDLE, NAME, NAME_ALLOCATING, WAYS, MOST_THREADS = 8 };

typedef struct caller {
  tn_runtime *runtime;
  tn_tensor *inputs[2]; // shared by all the threads
  double times[WAYS];
} caller;

static void check_and_clear(tn_tensor *tensor) {
  float sum = 0;
  must(tn_tensor_read(tensor, &sum, sizeof sum));
  check_sum(sum);
  must(tn_tensor_write(tensor, &(float){0}, sizeof sum));
}

static void *time_calls(void *data) {
  caller *self = data;
  tn_context *context = open_context(self->runtime, 1);
  tn_tensor *const *inputs = self->inputs;
  tn_tensor *sum = make_floats(context, 1, (int64_t[]){1}, NULL);
  const tn_op *add = NULL;
  tn_prepared *prepared = NULL;
  must(tn_op_find(self->runtime, "Add", &add));
  must(tn_prepared_create(context, add, inputs, 2, NULL, 0, 1, &prepared));

  TIME_CALLS(self->times[PREPARED], must(tn_prepared_run(context, prepared, inputs, &sum)));
  check_and_clear(sum);
  TIME_CALLS(self->times[HANDLE],
             must(tn_call_by_handle(context, add, inputs, 2, NULL, 0, &sum, 1)));
  check_and_clear(sum);
  TIME_CALLS(self->times[NAME], must(tn_call_by_name(context, "Add", inputs, 2, NULL, 0, &sum, 1)));
  check_and_clear(sum);
  TIME_CALLS(self->times[NAME_ALLOCATING], tn_tensor_release(sum), sum = NULL,
             must(tn_call_by_name(context, "Add", inputs, 2, NULL, 0, &sum, 1)));
  check_and_clear(sum);

  tn_tensor_release(sum);
  tn_prepared_release(prepared);
  tn_context_release(context);
  return NULL;
}

static size_t count_kernels(tn_runtime *runtime) {
  tn_list *list = NULL;
  must(tn_list_kernels(runtime, NULL, &list));
  const size_t count = tn_list_count(list);
  tn_list_release(list);
  return count;
}

int main(int count, char **arguments) {
  const long threads = count > 1 ? strtol(arguments[1], NULL, 10) : 0;
  if (threads < 1 || threads > MOST_THREADS) {
    give_up("usage: bench_calls THREADS [FOLDER]");
  }
  const char *const folders[] = {count > 2 ? arguments[2] : NULL, NULL};
  tn_runtime *runtime = NULL;
  must(tn_runtime_create(
      &(tn_runtime_options){.size = sizeof(tn_runtime_options), .folders = folders}, &runtime));
  tn_context *context = open_context(runtime, 1);
  const caller first = {runtime,
                        {make_floats(context, 1, (int64_t[]){1}, &(float){FIRST_TERM}),
                         make_floats(context, 1, (int64_t[]){1}, &(float){SECOND_TERM})},
                        {0}};
  caller callers[MOST_THREADS];
  pthread_t ids[MOST_THREADS];
  for (long i = 0; i < threads; i++) {
    callers[i] = first;
    if (pthread_create(&ids[i], NULL, time_calls, &callers[i]) != 0) {
      give_up("cannot start a thread");
    }
  }
  double means[WAYS] = {0};
  for (long i = 0; i < threads; i++) {
    pthread_join(ids[i], NULL);
    for (int way = 0; way < WAYS; way++) {
      means[way] += callers[i].times[way] / (double)threads;
    }
  }
  printf("{\"prepared\": %f, \"handle\": %f, \"name\": %f, \"allocating\": %f, \"kernels\": %zu}\n",
         means[PREPARED], means[HANDLE], means[NAME], means[NAME_ALLOCATING],
         count_kernels(runtime));
  return 0;
}
