// bench_large MatMul|Conv tenon|onednn THREADS: times one large op with constant weights, through
// Tenon or on oneDNN directly. Both take and give row-major tensors, and pack the weights once.
#include "bench.h"
#include "library/compat.h"

#include <math.h>

enum { RUNS = 15, OPERANDS = DNN_W + 1 };

extern void omp_set_num_threads(int count) __attribute__((weak));

typedef struct problem {
  const char *op;
  dnn_kind kind;
  uint32_t rank;
  int64_t shapes[OPERANDS][4];
} problem;

static const problem problems[] = {
    {"MatMul", DNN_KIND_MATMUL, 2, {{1024, 1024}, {1024, 1024}, {1024, 1024}}},
    {"Conv", DNN_KIND_CONV, 4, {{2, 128, 56, 56}, {2, 128, 58, 58}, {128, 128, 3, 3}}},
};

static void must_dnnl(dnnl_status_t status) {
  if (status != dnnl_success) {
    give_up("oneDNN failed");
  }
}

static double time_tenon(tn_context *context, const problem *chosen, tn_tensor **tensors) {
  double times[RUNS];
  must(tn_tensor_freeze(tensors[DNN_W]));
  for (int run = 0; run < RUNS; run++) {
    const double start = now_ns();
    must(tn_call_by_name(context, chosen->op, tensors + DNN_X, 2, NULL, 0, tensors + DNN_Y, 1));
    times[run] = now_ns() - start;
  }
  return median_of(times, RUNS);
}

// An operand as the caller has it and as the primitive does, with the copy between them, if any.
typedef struct operand {
  dnnl_memory_t inner;
  dnnl_primitive_t reorder;
  dnnl_exec_arg_t copy[2];
} operand;

static operand bind(dnnl_engine_t engine, const dnn_desc *outer, const dnn_desc *inner, void *data,
                    int outwards) {
  operand bound = {0};
  dnnl_memory_t given = NULL;
  must_dnnl(dnnl_memory_create(&given, outer, engine, data));
  if (dnnl_memory_desc_equal(outer, inner)) {
    return (operand){.inner = given};
  }
  dnnl_primitive_desc_t desc = NULL;
  must_dnnl(dnnl_memory_create(&bound.inner, inner, engine, DNNL_MEMORY_ALLOCATE));
  must_dnnl(dnnl_reorder_primitive_desc_create(&desc, outwards ? inner : outer, engine,
                                               outwards ? outer : inner, engine, NULL));
  must_dnnl(dnnl_primitive_create(&bound.reorder, desc));
  bound.copy[0] = (dnnl_exec_arg_t){DNNL_ARG_FROM, outwards ? bound.inner : given};
  bound.copy[1] = (dnnl_exec_arg_t){DNNL_ARG_TO, outwards ? given : bound.inner};
  return bound;
}

static void reorder(dnnl_stream_t stream, const operand *bound) {
  if (bound->reorder) {
    must_dnnl(dnnl_primitive_execute(bound->reorder, stream, 2, bound->copy));
  }
}

static double time_onednn(const problem *chosen, float **data) {
  static const int ids[OPERANDS] = {DNNL_ARG_DST, DNNL_ARG_SRC, DNNL_ARG_WEIGHTS};
  const tn_window window = {.rank = 2, .strides = {1, 1}, .dilations = {1, 1}};
  const dnn_spec spec = {.kind = chosen->kind, .window = &window};
  dnnl_engine_t engine = NULL;
  dnnl_stream_t stream = NULL;
  must_dnnl(dnnl_engine_create(&engine, dnnl_cpu, 0));
  must_dnnl(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));
  dnn_desc *outer[OPERANDS];
  dnn_desc *asked[DNN_OPERANDS] = {0};
  for (int i = 0; i < OPERANDS; i++) {
    const dnn_layout layout = dnn_dense_layout(dnnl_f32, chosen->rank, chosen->shapes[i]);
    outer[i] = dnn_desc_create(&layout, 0);
    asked[i] = dnn_desc_create(&layout, i == DNN_W || chosen->kind == DNN_KIND_CONV);
  }
  dnnl_primitive_desc_t desc = NULL;
  dnnl_primitive_t primitive = NULL;
  must_dnnl(dnn_primitive_desc_create(&desc, engine, &spec, asked, NULL));
  must_dnnl(dnnl_primitive_create(&primitive, desc));
  operand operands[OPERANDS];
  dnnl_exec_arg_t arguments[OPERANDS];
  for (int i = 0; i < OPERANDS; i++) {
    operands[i] =
        bind(engine, outer[i], dnnl_primitive_desc_query_md(desc, dnnl_query_exec_arg_md, ids[i]),
             data[i], i == DNN_Y);
    arguments[i] = (dnnl_exec_arg_t){ids[i], operands[i].inner};
  }
  reorder(stream, &operands[DNN_W]);
  double times[RUNS];
  for (int run = 0; run < RUNS; run++) {
    const double start = now_ns();
    reorder(stream, &operands[DNN_X]);
    must_dnnl(dnnl_primitive_execute(primitive, stream, OPERANDS, arguments));
    reorder(stream, &operands[DNN_Y]);
    must_dnnl(dnnl_stream_wait(stream));
    times[run] = now_ns() - start;
  }
  return median_of(times, RUNS);
}

int main(int count, char **arguments) {
  const long threads = count == 4 ? strtol(arguments[3], NULL, 10) : 0;
  if (threads < 1) {
    give_up("usage: bench_large MatMul|Conv tenon|onednn THREADS");
  }
  const problem *chosen = &problems[strcmp(arguments[1], "Conv") == 0];
  tn_runtime *runtime = NULL;
  must(tn_runtime_create(NULL, &runtime));
  tn_context *context = open_context(runtime, (uint32_t)threads);
  tn_tensor *tensors[OPERANDS];
  float *data[OPERANDS];
  uint32_t random = 1;
  for (int i = 0; i < OPERANDS; i++) {
    tensors[i] = make_floats(context, chosen->rank, chosen->shapes[i], NULL);
    must(tn_tensor_map(tensors[i], TN_ACCESS_WRITE, (void **)&data[i]));
    if (i != DNN_Y) {
      for (int64_t j = 0; j < tn_tensor_describe(tensors[i])->count; j++) {
        random = random * 1664525 + 1013904223;
        data[i][j] = (float)(random >> 8) / 0x1p24F - 0.5F;
      }
    }
  }
  if (omp_set_num_threads) {
    omp_set_num_threads((int)threads);
  }
  const double time = strcmp(arguments[2], "tenon") == 0 ? time_tenon(context, chosen, tensors)
                                                         : time_onednn(chosen, data);
  double checksum = 0;
  must(tn_tensor_map(tensors[DNN_Y], TN_ACCESS_READ, (void **)&data[DNN_Y]));
  for (int64_t j = 0; j < tn_tensor_describe(tensors[DNN_Y])->count; j++) {
    checksum += fabsf(data[DNN_Y][j]) * (double)(j % 251);
  }
  printf("{\"ms\": %f, \"checksum\": %f}\n", time / 1e6, checksum);
  return 0;
}
