# Helpers that declare tests. Labels:
#   slow         downloads or exports models: run by `tests/run --all`
#   thorough     takes a minute or more: left out only of a plain `tests/run`
#   threads      also run under ThreadSanitizer
#   unsanitized  cannot run in a sanitized build

add_custom_target(threaded_tests)

# Criterion counts a test as passed whatever happens after its body: in `.fini`, or at exit.
set(TENON_LATE_FAILURES
  "Assertion Failed" "during its setup or teardown" "ERROR: LeakSanitizer" "WARNING: ThreadSanitizer")

# Listing the backends loads every OpenCL driver. That is slow, and no sanitizer can bear Intel's.
set(TENON_NO_OPENCL OCL_ICD_VENDORS=/nonexistent)

# The tests that share the Python environment run one at a time. Those that download models start
# early, or the rest of that queue would still be running when the other cores have nothing to do.
set(TENON_EARLY_IN_PYTHON RESOURCE_LOCK python_environment COST 1000)

# tenon_watch_threads(TARGET LABEL...): has the `tsan` preset build a suite, if it has that label.
function(tenon_watch_threads target)
  if("threads" IN_LIST ARGN AND CMAKE_C_FLAGS MATCHES "-fsanitize=thread")
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests/support/thread_sanitizer.c)
    add_dependencies(threaded_tests ${target})
  endif()
endfunction()

# tenon_add_test(NAME SOURCE... [LIBRARIES ...] [LABELS ...]): a Criterion suite, as the target
# test_NAME. It can include "support/...", and finds its files through the macros defined here.
function(tenon_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "LIBRARIES;LABELS")
  add_executable(test_${name} ${test_UNPARSED_ARGUMENTS})
  target_link_libraries(test_${name} PRIVATE tenon_test_support ${test_LIBRARIES})
  add_test(NAME ${name} COMMAND test_${name} --jobs 1)
  set_tests_properties(${name} PROPERTIES LABELS "${test_LABELS}" TIMEOUT 600
    ENVIRONMENT ${TENON_NO_OPENCL}
    FAIL_REGULAR_EXPRESSION "${TENON_LATE_FAILURES}")
  tenon_watch_threads(test_${name} ${test_LABELS})
endfunction()

# tenon_add_script_test(NAME COMMAND... [LABELS ...]): any other test. It gets TENON_SOURCE_DIR and
# TENON_BUILD_DIR in its environment, and exits with 77 to be skipped.
function(tenon_add_script_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "LABELS")
  add_test(NAME ${name} COMMAND ${test_UNPARSED_ARGUMENTS})
  set(folders TENON_SOURCE_DIR=${PROJECT_SOURCE_DIR} TENON_BUILD_DIR=${PROJECT_BINARY_DIR})
  set_tests_properties(${name} PROPERTIES
    LABELS "${test_LABELS}" TIMEOUT 1800 SKIP_RETURN_CODE 77
    ENVIRONMENT "${folders};${TENON_NO_OPENCL}")
endfunction()

# tenon_add_fixture(NAME SOURCE... [DEFINITIONS ...]): a plugin for tests, as the target
# fixture_NAME and the file FIXTURE("NAME").
function(tenon_add_fixture name)
  cmake_parse_arguments(PARSE_ARGV 1 fixture "" "" "DEFINITIONS")
  tenon_add_plugin(fixture_${name} ${fixture_UNPARSED_ARGUMENTS} OUTPUT_NAME ${name})
  target_compile_definitions(fixture_${name} PRIVATE ${fixture_DEFINITIONS})
  set_target_properties(fixture_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${TENON_FIXTURE_DIR})
endfunction()

add_library(tenon_test_support STATIC
  ${PROJECT_SOURCE_DIR}/tests/support/spoil.c ${PROJECT_SOURCE_DIR}/tests/support/support.c)
target_include_directories(tenon_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(tenon_test_support PUBLIC
  Tenon::tenon Tenon::sdk PkgConfig::criterion Threads::Threads m)
target_compile_definitions(tenon_test_support PUBLIC
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}"
  FIXTURE_DIR="${TENON_FIXTURE_DIR}")
