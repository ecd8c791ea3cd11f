# Isolation and trials.
tenon_add_fixture(moody moody.c)
target_include_directories(fixture_moody PRIVATE ..)

function(add_candidate build delay)
  tenon_add_fixture(patch_${build} candidate.c
    DEFINITIONS VERSION="${build}" DELAY_US=${delay} ${ARGN})
endfunction()

add_candidate(incumbent 1000)
add_candidate(right 0)
add_candidate(wrong 0 IS_SUBTLY_WRONG)
add_candidate(once 0 IS_RIGHT_ONCE)
add_candidate(spoiling 0 SPOILS_ITS_INPUT)
add_candidate(failing 0 FAILS)
add_candidate(in_place 0 IS_WRONG_IN_PLACE)
add_candidate(sharing 0 SHARES_SCRATCH)
add_candidate(rounding 0 OP="LeakyRelu" IS_OFF_BY=0x1p-22F)
add_candidate(coarse 0 OP="LeakyRelu" IS_OFF_BY=0.01F)
add_candidate(large 0 IS_WRONG_WHEN_LARGE)
foreach(vendor first second) # the second's library makes it wrong
  add_candidate(${vendor} 0 USES_HELPER)
  target_link_libraries(fixture_patch_${vendor} PRIVATE helper_${vendor})
  set_target_properties(fixture_patch_${vendor} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${TENON_FIXTURE_DIR}/${vendor})
endforeach()
add_candidate(slower 10000)
add_candidate(crashing 0 CRASHES)
add_candidate(hanging 1000000000)
add_candidate(own_op 0 NAME="own_patch" OP="own.Op")

add_library(worker_test_helpers STATIC workers.c)
target_link_libraries(worker_test_helpers PUBLIC host_test_helpers)
get_property(fixtures DIRECTORY PROPERTY BUILDSYSTEM_TARGETS)
list(FILTER fixtures INCLUDE REGEX "^fixture_")
add_dependencies(worker_test_helpers ${fixtures})

tenon_add_test(worker_isolation isolation.c recovery.c LIBRARIES worker_test_helpers LABELS threads)
# The sanitizers take over forks themselves.
tenon_add_test(worker_processes processes.c LIBRARIES worker_test_helpers LABELS unsanitized)
# The trials' own tests take this code through the sanitizers.
tenon_add_test(worker_speed speed.c ${PROJECT_SOURCE_DIR}/host/src/trial/speed.c LABELS unsanitized)
target_include_directories(test_worker_speed PRIVATE ${PROJECT_SOURCE_DIR}/host/src)

if(NOT TARGET tenon_cli OR NOT TARGET tenon_plugin_onednn)
  return()
endif()
tenon_add_test(worker_trials trials.c LIBRARIES worker_test_helpers LABELS threads)
tenon_add_fixture(right_pieces ../check/own_op.c DEFINITIONS FACTOR=2)
add_dependencies(test_worker_trials fixture_right_pieces fixture_check_wrong_pieces)
tenon_add_test(worker_command command.c LIBRARIES tenon_test_command)
add_dependencies(test_worker_command worker_test_helpers tenon_plugin_onednn fixture_check_own_op)
