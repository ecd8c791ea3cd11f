# libtenon's tests, and the plugins that they load.

function(add_hot_fixture name version)
  tenon_add_fixture(${name} fixtures/hot.c DEFINITIONS VERSION=${version} ${ARGN})
endfunction()

add_hot_fixture(hot_1 1)
add_hot_fixture(hot_2 2)
add_hot_fixture(other 7 NAME="other")
add_hot_fixture(crashes 9 CRASHES)
add_hot_fixture(crashes_at_start 9 CRASHES_AT_START)
add_hot_fixture(hangs 9 SLEEP_MS=60000)
add_hot_fixture(malformed 9 MALFORMED)
add_hot_fixture(incompatible 9 INCOMPATIBLE)
add_hot_fixture(one_choice 1 CHOICES="a")
add_hot_fixture(two_choices 2 CHOICES="b|a")
add_hot_fixture(does_not_start 9 DOES_NOT_START)
add_hot_fixture(exclusive 9 BACKEND_FLAGS=TN_BACKEND_EXCLUSIVE)
add_hot_fixture(foreign 9 LEAVES_A_MARK WITHOUT_NOTE)
add_hot_fixture(needs_cpu 9 LEAVES_A_MARK TN_NEEDS_CPU="avx4096")
add_hot_fixture(needs_abi 9 LEAVES_A_MARK TN_NEEDS_ABI="1.99")
add_hot_fixture(sticky_1 1 STAYS_MAPPED)
add_hot_fixture(sticky_2 2 STAYS_MAPPED)
add_hot_fixture(fast_math 9 FLUSHES_TO_ZERO)

find_package(OpenMP REQUIRED COMPONENTS C)
add_hot_fixture(openmp 3)
target_link_libraries(fixture_openmp PRIVATE OpenMP::OpenMP_C)

# Built without the SDK's version script, so their helper is exported and their entry unversioned.
function(add_exporting_fixture name version)
  add_library(fixture_exports_${name} MODULE fixtures/hot.c)
  target_link_libraries(fixture_exports_${name} PRIVATE Tenon::sdk)
  target_compile_definitions(fixture_exports_${name} PRIVATE
    VERSION=${version} NAME="${name}" EXPORTS_HELPER)
  set_target_properties(fixture_exports_${name} PROPERTIES
    PREFIX "" OUTPUT_NAME exports_${name} LIBRARY_OUTPUT_DIRECTORY ${TENON_FIXTURE_DIR})
endfunction()

add_exporting_fixture(a 21)
add_exporting_fixture(b 22)

# Two vendors, each with a private libhelper.so beside its plugin.
function(add_vendor_fixture vendor value)
  add_library(helper_${vendor} SHARED fixtures/helper.c)
  target_compile_definitions(helper_${vendor} PRIVATE VALUE=${value})
  add_hot_fixture(${vendor} 9 NAME="${vendor}" USES_HELPER)
  target_link_libraries(fixture_${vendor} PRIVATE helper_${vendor})
  set_target_properties(helper_${vendor} PROPERTIES OUTPUT_NAME helper)
  set_target_properties(fixture_${vendor} PROPERTIES OUTPUT_NAME private)
  set_target_properties(helper_${vendor} fixture_${vendor} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${TENON_FIXTURE_DIR}/${vendor})
endfunction()

add_vendor_fixture(first 11)
add_vendor_fixture(second 12)

# The toy device again, as another vendor's.
set(toy ${PROJECT_SOURCE_DIR}/examples/device)
tenon_add_fixture(rival ${toy}/device.c ${toy}/driver.c ${toy}/kernels.c ${toy}/plugin.c
  DEFINITIONS TOY_NAME="rival")
target_link_libraries(fixture_rival PRIVATE Threads::Threads m)

add_library(host_test_helpers STATIC helpers.c)
target_link_libraries(host_test_helpers PUBLIC tenon_test_support)
target_include_directories(host_test_helpers PUBLIC ${PROJECT_SOURCE_DIR}/examples)
get_property(fixtures DIRECTORY PROPERTY BUILDSYSTEM_TARGETS)
list(FILTER fixtures INCLUDE REGEX "^fixture_")
add_dependencies(host_test_helpers ${fixtures} example_toy tenon_probe tenon_plugin_reference)

function(add_host_test name)
  tenon_add_test(host_${name} ${ARGN} LIBRARIES host_test_helpers)
endfunction()

add_host_test(calls calls.c choice.c graphs.c)
add_host_test(arguments arguments.c ranges.c tables.c)
target_link_libraries(test_host_arguments PRIVATE tenon_dlpack)
target_compile_definitions(test_host_arguments PRIVATE TENON_VERSION="${PROJECT_VERSION}")
if(TARGET Tenon::onnx)
  target_sources(test_host_arguments PRIVATE onnx_arguments.c)
  target_link_libraries(test_host_arguments PRIVATE Tenon::onnx)
endif()
add_host_test(devices devices.c interop.c model.c sharing.c tracker.c LABELS threads)
add_host_test(loading loading.c replacing.c)
add_host_test(watching watching.c LABELS threads)
add_host_test(threads threads.c LABELS threads)
add_host_test(exhaustion exhaustion.c)
target_link_libraries(test_host_exhaustion PRIVATE tenon_dlpack)
if(TARGET Tenon::onnx AND TARGET tenon_plugin_onednn)
  target_compile_definitions(test_host_exhaustion PRIVATE WITH_MODEL)
  target_link_libraries(test_host_exhaustion PRIVATE Tenon::onnx)
  add_dependencies(test_host_exhaustion tenon_plugin_onednn)
endif()
add_host_test(limits limits.c)
# The sanitizers take over locks and forks themselves.
add_host_test(process process.c warm.c LABELS unsanitized)
# No test can put itself under a quota, so the reader is given a file system of its own.
add_host_test(flags flags.c ${PROJECT_SOURCE_DIR}/host/src/base/quota.c)
target_include_directories(test_host_flags PRIVATE ${PROJECT_SOURCE_DIR}/host/src)
