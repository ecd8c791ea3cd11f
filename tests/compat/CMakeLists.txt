# The promise of docs/compatibility.md.

if(NOT TARGET tenon_cli)
  return()
endif()

add_executable(write_schemas write_schemas.c)
target_link_libraries(write_schemas PRIVATE Tenon::tenon)

# The scripts build these against other headers. Here they meet our warnings and the linter.
add_library(tenon_frozen_sources OBJECT
  1.0/application.c 1.0/cases.c
  1.0/plugins/device.c 1.0/plugins/fuser.c 1.0/plugins/ops.c 1.0/plugins/relu.c)
target_include_directories(tenon_frozen_sources PRIVATE 1.0/include)
add_library(tenon_frozen_sources_1_1 OBJECT
  1.1/application.c 1.1/plugins/device.c 1.1/plugins/ops.c 1.1/plugins/relu.c)
target_include_directories(tenon_frozen_sources_1_1 PRIVATE 1.1/include)

add_subdirectory(future)
add_subdirectory(surface)
tenon_add_test(compat_linked_in linked_in.c)

function(add_compat_test name script)
  tenon_add_script_test(compat_${name} ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set_property(TEST compat_${name} APPEND PROPERTY ENVIRONMENT "TENON_C_FLAGS=${CMAKE_C_FLAGS}")
endfunction()

add_compat_test(baseline baseline LABELS unsanitized)
add_compat_test(breaks breaks $<JOIN:$<TARGET_OBJECTS:tenon>,:> LABELS unsanitized)
add_compat_test(contracts contracts LABELS unsanitized)
add_compat_test(frozen frozen)
add_compat_test(future future/rehearse)
