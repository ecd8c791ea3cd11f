set(sources
  binary.c cache.c cast.c concat.c conv.c detect.c determinant.c embedding.c fourier.c gather.c
  generate.c gguf.c lines.c matmul.c narrow.c normalize.c numbers.c packing.c pad.c plugin.c pool.c
  quantize.c random.c reduce.c reference.c regions.c reshape.c resize.c select.c
  simplify.c slice.c sort.c unary.c
  decompose/bands.c decompose/bits.c decompose/elementwise.c decompose/functions.c
  decompose/generators.c decompose/movement.c decompose/normalizations.c decompose/phases.c decompose/pieces.c
  decompose/products.c decompose/quantization.c decompose/reductions.c decompose/resize.c
  decompose/table.c decompose/windows.c
  formulas/activations.c formulas/attention.c formulas/einsum.c formulas/equation.c formulas/grids.c
  formulas/heads.c formulas/indexing.c formulas/losses.c formulas/movement.c
  formulas/normalizations.c formulas/quantized.c formulas/recurrent.c formulas/reductions.c
  formulas/rotary.c formulas/signals.c formulas/state.c
  onnxruntime/attention.c onnxruntime/blocks.c onnxruntime/decoding.c onnxruntime/embedding.c
  onnxruntime/fused.c onnxruntime/integers.c onnxruntime/normalizations.c onnxruntime/qlinear.c)

tenon_add_bundled_plugin(reference runtime ${sources})
target_link_libraries(tenon_plugin_reference PRIVATE m)

# For programs that cannot use dlopen: pass tn_reference_entry to tn_plugin_load_static.
add_library(tenon_reference_static STATIC EXCLUDE_FROM_ALL ${sources})
target_compile_definitions(tenon_reference_static PRIVATE
  TN_STATIC_ENTRY=tn_reference_entry TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon_reference_static PUBLIC Tenon::sdk m)
target_include_directories(tenon_reference_static PRIVATE ../common)

# Fused multiply-adds would make the results depend on the CPU that the compiler aims at.
target_compile_options(tenon_plugin_reference PRIVATE -ffp-contract=off)
target_compile_options(tenon_reference_static PRIVATE -ffp-contract=off)
