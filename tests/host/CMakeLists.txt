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
add_hot_fixture(slow 9 SLEEP_MS=200)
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

add_hot_fixture(beside 9 HABIT="habits/beside.h")
add_hot_fixture(opens 9 HABIT="habits/opens.h")
foreach(habit KEY KEY_OF_FREE LEAVES_A_THREAD JOINS_A_THREAD HANDLES_A_SIGNAL)
  string(TOLOWER ${habit} name)
  add_hot_fixture(${name} 3 HABIT="habits/threads.h" ${habit})
endforeach()
add_hot_fixture(tls_1 1 HABIT="habits/threads.h" STATIC_TLS=256)
add_hot_fixture(tls_2 2 HABIT="habits/threads.h" STATIC_TLS=256 JOINS_A_THREAD)
add_hot_fixture(tls_other 7 HABIT="habits/threads.h" STATIC_TLS=128 NAME="other")
add_hot_fixture(tls_key 3 HABIT="habits/threads.h" STATIC_TLS=256 KEY)
add_hot_fixture(tls_incompatible 9 HABIT="habits/threads.h" STATIC_TLS=256 INCOMPATIBLE)
tenon_add_fixture(counter fixtures/counter.c DEFINITIONS STATE_SIZE=4)
tenon_add_fixture(counter_tls fixtures/counter.c DEFINITIONS STATE_SIZE=4 STATIC_TLS)
tenon_add_fixture(counter_later fixtures/counter.c DEFINITIONS STATE_SIZE=8)
tenon_add_fixture(leaky fixtures/leaky.c)

# Libraries and plugins as a vendor's own build makes them, in FOLDER under the fixtures.
function(add_plain_binary kind folder name)
  cmake_parse_arguments(PARSE_ARGV 3 plain "" "" "SOURCES;DEFINITIONS;LIBRARIES;OPTIONS")
  set(target fixture_${folder}_${name})
  add_library(${target} ${kind} ${plain_SOURCES})
  target_compile_definitions(${target} PRIVATE ${plain_DEFINITIONS})
  target_link_libraries(${target} PRIVATE Tenon::sdk ${plain_LIBRARIES})
  target_link_options(${target} PRIVATE "LINKER:--no-as-needed" ${plain_OPTIONS})
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${TENON_FIXTURE_DIR}/${folder}
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "")
  if(kind STREQUAL MODULE)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN")
  endif()
endfunction()

set(user SOURCES fixtures/hot.c DEFINITIONS VERSION=9 USES_HELPER)
# Neither library names the other.
add_plain_binary(SHARED underlinked libback SOURCES fixtures/back.c DEFINITIONS VALUE=31)
add_plain_binary(SHARED underlinked libfront SOURCES fixtures/front.c)
add_plain_binary(MODULE underlinked hot ${user}
  LIBRARIES fixture_underlinked_libback fixture_underlinked_libfront)
# Only the plugin's DT_RPATH leads to the library's library.
add_plain_binary(SHARED repaired libback SOURCES fixtures/back.c DEFINITIONS VALUE=32)
add_plain_binary(SHARED repaired libfront SOURCES fixtures/front.c LIBRARIES fixture_repaired_libback)
add_plain_binary(MODULE repaired hot ${user} LIBRARIES fixture_repaired_libfront
  OPTIONS "LINKER:--disable-new-dtags")
# The library calls back into the plugin.
add_plain_binary(SHARED bound libfront SOURCES fixtures/front.c)
enable_language(CXX)
foreach(version 1 2)
  add_plain_binary(MODULE bound hot_${version} LIBRARIES fixture_bound_libfront
    SOURCES fixtures/hot.c fixtures/back.c DEFINITIONS VERSION=9 USES_HELPER VALUE=4${version})
  add_plain_binary(MODULE cxx hot_${version}
    SOURCES fixtures/hot.c fixtures/statics.cpp DEFINITIONS VERSION=${version} USES_HELPER)
endforeach()

# Each version of these has a library of another SONAME.
foreach(version 1 2 3)
  add_plain_binary(SHARED versioned libcxx_${version}
    SOURCES fixtures/inline_statics.cpp DEFINITIONS VALUE=${version})
  add_plain_binary(SHARED versioned libtls_${version}
    SOURCES fixtures/helper.c DEFINITIONS VALUE=${version} STATIC_TLS=256)
  foreach(kind cxx tls)
    add_plain_binary(MODULE versioned ${kind}_${version} ${user}
      LIBRARIES fixture_versioned_lib${kind}_${version})
  endforeach()
endforeach()
# The library's own run path leads elsewhere, and the plugin names it by a path.
add_plain_binary(SHARED elsewhere libfront SOURCES fixtures/front.c LIBRARIES fixture_repaired_libback)
set_target_properties(fixture_elsewhere_libfront PROPERTIES
  NO_SONAME ON INSTALL_RPATH "$ORIGIN/../more")
target_link_options(fixture_elsewhere_libfront PRIVATE "LINKER:-soname,./lib/libfront.so")
add_plain_binary(MODULE elsewhere hot ${user} OPTIONS $<TARGET_FILE:fixture_elsewhere_libfront>
  "LINKER:--allow-shlib-undefined")
add_dependencies(fixture_elsewhere_hot fixture_elsewhere_libfront)

# The toy device again, as another vendor's.
set(toy ${PROJECT_SOURCE_DIR}/examples/device)
tenon_add_fixture(rival ${toy}/device.c ${toy}/driver.c ${toy}/kernels.c ${toy}/plugin.c
  DEFINITIONS TOY_NAME="rival")
target_link_libraries(fixture_rival PRIVATE Threads::Threads m)

foreach(kind BACKEND OWN_OP KERNEL)
  string(TOLOWER ${kind} name)
  tenon_add_fixture(elder_${name} fixtures/elder.c DEFINITIONS ${kind})
  target_include_directories(fixture_elder_${name} BEFORE PRIVATE ../compat/1.0/include)
endforeach()
add_hot_fixture(yielding 5 TN_YIELDS="1")

# What `tenon new core --kind core` writes.
file(GLOB template CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sdk/templates/core/*.[ch])
set(NAME core)
foreach(path IN LISTS template)
  cmake_path(GET path FILENAME file)
  configure_file(${path} core/${file} @ONLY)
  list(APPEND core ${CMAKE_CURRENT_BINARY_DIR}/core/${file})
endforeach()
tenon_add_fixture(core ${core})
target_link_libraries(fixture_core PRIVATE m)

add_library(host_test_helpers STATIC helpers.c sandbox.c)
target_link_libraries(host_test_helpers PUBLIC tenon_test_support)
target_include_directories(host_test_helpers PUBLIC ${PROJECT_SOURCE_DIR}/examples)
get_property(fixtures DIRECTORY PROPERTY BUILDSYSTEM_TARGETS)
list(FILTER fixtures INCLUDE REGEX "^fixture_")
add_dependencies(host_test_helpers ${fixtures} example_toy tenon_worker tenon_plugin_reference)

function(add_host_test name)
  tenon_add_test(host_${name} ${ARGN} LIBRARIES host_test_helpers)
endfunction()

add_host_test(calls calls.c choice.c graphs.c mistakes.c)
add_host_test(mechanisms
  control.c decompositions.c describing.c narrow.c orders.c ports.c spellings.c variables.c
  yielding.c
  LABELS threads)
target_link_libraries(test_host_mechanisms PRIVATE m)
add_host_test(arguments arguments.c ranges.c tables.c)
target_link_libraries(test_host_arguments PRIVATE tenon_dlpack)
target_compile_definitions(test_host_arguments PRIVATE TENON_VERSION="${PROJECT_VERSION}")
if(TARGET Tenon::onnx)
  target_sources(test_host_arguments PRIVATE onnx_arguments.c)
  target_link_libraries(test_host_arguments PRIVATE Tenon::onnx)
endif()
add_host_test(devices devices.c interop.c model.c native.c sharing.c tracker.c LABELS threads)
set(toy ${PROJECT_SOURCE_DIR}/examples/device)
tenon_add_fixture(clockless_toy fixtures/clockless.c ${toy}/driver.c ${toy}/kernels.c ${toy}/plugin.c)
target_include_directories(fixture_clockless_toy PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(fixture_clockless_toy PRIVATE Threads::Threads m)
add_host_test(observers observers.c LABELS threads)
add_dependencies(test_host_observers fixture_clockless_toy)
add_host_test(loading loading.c replacing.c)
add_host_test(linking linking.c)
add_host_test(staying staying.c handover.c LABELS threads)
add_host_test(cancelling cancelling.c LABELS threads)
add_host_test(memory memory.c LABELS threads)
add_host_test(parallel parallel.c shared_runtime.c LABELS threads)
# They leak on purpose.
add_host_test(leaks leaks.c LABELS unsanitized)
add_host_test(watching watching.c deployments.c LABELS threads)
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
add_host_test(guest guest.c LABELS unsanitized)
add_host_test(scaling scaling.c LABELS unsanitized)
# No test can put itself under a quota, so the reader is given a file system of its own.
add_host_test(flags flags.c ${PROJECT_SOURCE_DIR}/host/src/base/quota.c)
target_include_directories(test_host_flags PRIVATE ${PROJECT_SOURCE_DIR}/host/src)
