if(NOT TARGET tenon_cli)
  return()
endif()

pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
add_library(tenon_test_command STATIC command.c)
target_link_libraries(tenon_test_command PUBLIC tenon_test_models PkgConfig::jansson)
add_dependencies(tenon_test_command tenon_cli)

tenon_add_fixture(cli_odd odd_plugin.c)
tenon_add_fixture(cli_crashing odd_plugin.c DEFINITIONS CRASH_ON_LOAD)
tenon_add_fixture(cli_pieces pieces_plugin.c)
tenon_add_fixture(cli_yielding pieces_plugin.c DEFINITIONS TN_YIELDS="1")
tenon_add_fixture(cli_unruly unruly_plugin.c)
tenon_add_fixture(cli_misnamed unruly_plugin.c DEFINITIONS MISNAMED)
tenon_add_fixture(cli_quick timed_plugin.c DEFINITIONS DELAY_MS=0 ERROR=0)
tenon_add_fixture(cli_sleepy timed_plugin.c DEFINITIONS DELAY_MS=30 ERROR=0)
tenon_add_fixture(cli_wrong timed_plugin.c DEFINITIONS DELAY_MS=0 ERROR=1)
foreach(build quick sleepy wrong)
  target_link_libraries(fixture_cli_${build} PRIVATE m)
endforeach()
add_library(fixture_cli_terminating MODULE terminating.c)
set_target_properties(fixture_cli_terminating PROPERTIES
  PREFIX "" OUTPUT_NAME cli_terminating LIBRARY_OUTPUT_DIRECTORY ${TENON_FIXTURE_DIR})
tenon_add_test(cli bad_input.c bench.c call.c explain.c files.c installation.c plain_text.c run.c
  usage.c LIBRARIES tenon_test_command)
add_dependencies(test_cli fixture_cli_odd fixture_cli_crashing fixture_cli_unruly fixture_cli_misnamed
  fixture_cli_pieces fixture_cli_terminating fixture_cli_yielding)
add_dependencies(test_cli fixture_cli_quick fixture_cli_sleepy fixture_cli_wrong
  fixture_check_sound_device)

tenon_add_fixture(cli_suspect suspect_plugin.c)
tenon_add_fixture(cli_slow_exp slow_exp_plugin.c)
target_link_libraries(fixture_cli_suspect PRIVATE m)
target_link_libraries(fixture_cli_slow_exp PRIVATE m)
add_executable(cli_bare_caller bare_caller.c)
target_link_libraries(cli_bare_caller PRIVATE Tenon::tenon)
set_target_properties(cli_bare_caller PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
tenon_add_test(cli_workbench capture.c compare.c coverage.c LIBRARIES tenon_test_command)
add_dependencies(test_cli_workbench cli_bare_caller example_toy fixture_cli_pieces
  fixture_cli_slow_exp fixture_cli_suspect)

tenon_add_fixture(cli_wrong_relu wrong_relu_plugin.c)
tenon_add_script_test(cli_progress ${CMAKE_CURRENT_SOURCE_DIR}/progress)

tenon_add_test(cli_trace trace.c trace_import.c LIBRARIES tenon_test_command m LABELS threads)
add_dependencies(test_cli_trace example_toy)
if(TARGET tenon_plugin_onednn)
  target_compile_definitions(test_cli_trace PRIVATE HAS_ONEDNN)
  add_dependencies(test_cli_trace tenon_plugin_onednn)
endif()

tenon_add_script_test(examples_run ${PROJECT_SOURCE_DIR}/examples/run)
set_tests_properties(examples_run PROPERTIES
  PASS_REGULAR_EXPRESSION "reference +triangle \\(100%\\) in [0-9]+ microseconds"
  FAIL_REGULAR_EXPRESSION "circle|square|cross \\(|tenon: [^w]")
