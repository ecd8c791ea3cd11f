// Chooses among x86's instruction sets.
#include "processor/processor.h"

#include <oneapi/dnnl/dnnl.h>

extern const dnn_vector dnn_avx2_vector;
extern const dnn_vector dnn_avx512_vector;

// oneDNN's answer, so that its limit (DNNL_MAX_CPU_ISA) binds the plugin's own code as well.
static int may_use(dnnl_cpu_isa_t isa) {
  return (dnnl_get_effective_cpu_isa() & isa) == isa;
}

static const dnn_vector *choose_vector(void) {
  if (may_use(dnnl_cpu_isa_avx512_core)) {
    return &dnn_avx512_vector;
  }
  // F16C, which the code uses too, is older than both.
  if (may_use(dnnl_cpu_isa_avx2) && __builtin_cpu_supports("fma")) {
    return &dnn_avx2_vector;
  }
  return &dnn_portable_vector;
}

dnn_processor dnn_find_processor(void) {
  return (dnn_processor){.vector = choose_vector(),
                         .has_bfloat16 = may_use(dnnl_cpu_isa_avx512_core_bf16),
                         .has_matrix_unit = may_use(dnnl_cpu_isa_avx512_core_amx),
                         .exact_int8 = may_use(dnnl_cpu_isa_avx512_core_vnni)};
}
