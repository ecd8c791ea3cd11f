# The tenon command. Each file in commands/ is one subcommand, which main.c lists.

pkg_check_modules(jansson IMPORTED_TARGET jansson)
pkg_check_modules(libzip IMPORTED_TARGET libzip)
if(NOT jansson_FOUND OR NOT libzip_FOUND OR NOT TARGET Tenon::onnx)
  tenon_drop("the tenon command"
    "libjansson-dev libzip-dev libonnx-dev libprotobuf-c-dev protobuf-c-compiler")
  return()
endif()

add_executable(tenon_cli
  main.c allocate.c arguments.c folders.c inventory.c junit.c model.c output_folder.c outputs.c
  placement.c print.c progress.c report.c session.c signals.c used_files.c
  gaps.c npz.c profile.c
  compare/allowance.c compare/child.c compare/narrow.c compare/oracle.c compare/process.c
  compare/summary.c compare/verdict.c compare/walk.c
  generated.c op_call.c
  bench/cases.c bench/decode.c bench/kernels.c bench/measure.c bench/results.c bench/sides.c
  bench/tables.c bench/timing.c bench/workload.c
  commands/bench.c
  commands/call.c
  commands/check.c
  commands/compare.c
  commands/coverage.c
  commands/doctor.c
  commands/inspect.c
  commands/list.c
  commands/new.c
  commands/run.c
  commands/trial.c)
include(Templates.cmake)
tenon_embed_templates(tenon_cli)
target_include_directories(tenon_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# `compare` judges by the kit's own tolerances.
target_include_directories(tenon_cli PRIVATE ../check)
target_link_libraries(tenon_cli PRIVATE
  tenon_common tenon_excerpts Tenon::check Tenon::onnx Tenon::sdk PkgConfig::jansson
  PkgConfig::libzip m)
set_target_properties(tenon_cli PROPERTIES OUTPUT_NAME tenon EXPORT_NAME cli)
add_executable(Tenon::cli ALIAS tenon_cli)
install(TARGETS tenon_cli EXPORT Tenon COMPONENT cli)
install(FILES tenon.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT cli)
