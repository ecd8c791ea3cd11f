set(sources
  binary.c cache.c cast.c concat.c conv.c detect.c embedding.c gather.c generate.c lines.c matmul.c narrow.c
  normalize.c numbers.c pad.c plugin.c pool.c quantize.c reduce.c reference.c reshape.c resize.c
  sampling.c simplify.c slice.c sort.c unary.c
  decompose/bands.c decompose/elementwise.c decompose/generators.c decompose/movement.c
  decompose/normalizations.c decompose/pieces.c decompose/products.c decompose/quantization.c
  decompose/reductions.c decompose/resize.c decompose/table.c decompose/windows.c)

tenon_add_bundled_plugin(reference runtime ${sources})
target_link_libraries(tenon_plugin_reference PRIVATE m)

# For programs that cannot use dlopen: pass tn_reference_entry to tn_plugin_load_static.
add_library(tenon_reference_static STATIC EXCLUDE_FROM_ALL ${sources})
target_compile_definitions(tenon_reference_static PRIVATE
  TN_STATIC_ENTRY=tn_reference_entry TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon_reference_static PUBLIC Tenon::sdk m)

# Fused multiply-adds would make the results depend on the CPU that the compiler aims at.
target_compile_options(tenon_plugin_reference PRIVATE -ffp-contract=off)
target_compile_options(tenon_reference_static PRIVATE -ffp-contract=off)
