# The benchmark's C programs. They are built with the tests, and run by tests/bench/run alone.
if(NOT TARGET tenon_plugin_onednn OR NOT TARGET tenon_onnx)
  return()
endif()

set(onednn ${PROJECT_SOURCE_DIR}/plugins/onednn)
add_custom_target(bench)
foreach(name calls counts hot large planning)
  add_executable(bench_${name} ${name}.c)
  target_link_libraries(bench_${name} PRIVATE Tenon::tenon Threads::Threads m)
  add_dependencies(bench bench_${name})
endforeach()

set_target_properties(bench_counts PROPERTIES ENABLE_EXPORTS ON)
target_link_libraries(bench_counts PRIVATE ${CMAKE_DL_LIBS})

target_sources(bench_large PRIVATE ${onednn}/library/compat.c)
target_include_directories(bench_large PRIVATE ${onednn})
target_include_directories(bench_large SYSTEM PRIVATE ${TENON_DNNL_INCLUDE_DIR})
target_link_libraries(bench_large PRIVATE Tenon::sdk ${TENON_DNNL_LIBRARY})

tenon_add_fixture(crowd crowd.c)
tenon_add_fixture(quick ../host/fixtures/hot.c DEFINITIONS VERSION=1)
tenon_add_fixture(sleepy ../host/fixtures/hot.c DEFINITIONS VERSION=1 SLEEP_MS=200)
add_dependencies(bench fixture_quick fixture_sleepy tenon_probe)
add_dependencies(bench fixture_crowd tenon_onnx tenon_plugin_onednn tenon_plugin_reference)
if(TARGET tenon_python AND TARGET tenon_cli)
  add_dependencies(bench tenon_python tenon_cli)
endif()
