# An imaginary next release, made from today's sources: its headers, host, plugins and application.

set(here ${CMAKE_CURRENT_BINARY_DIR})
file(GLOB_RECURSE headers ${PROJECT_SOURCE_DIR}/abi/tenon/*.h ${PROJECT_SOURCE_DIR}/sdk/include/*
  ${PROJECT_SOURCE_DIR}/host/include/*.h ${PROJECT_SOURCE_DIR}/host/onnx/include/*.h)
list(TRANSFORM headers REPLACE "^.*/(abi|include)/tenon/" ${here}/include/tenon/ OUTPUT_VARIABLE copies)
add_custom_command(OUTPUT ${here}/libtenon.map ${copies}
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/write-headers ${here}
  DEPENDS write-headers ${headers} ${PROJECT_SOURCE_DIR}/abi/libtenon.map)
add_custom_target(future_headers DEPENDS ${here}/libtenon.map)

function(use_future_headers target)
  add_dependencies(${target} future_headers)
  target_include_directories(${target} PRIVATE ${here}/include)
  target_compile_options(${target} PRIVATE -O0)
endfunction()

get_target_property(sources tenon SOURCES)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/host/)
add_library(future_host SHARED host.c ${sources})
use_future_headers(future_host)
target_include_directories(future_host PRIVATE ${PROJECT_SOURCE_DIR}/host/src)
target_compile_definitions(future_host PRIVATE TENON_VERSION="future")
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)
target_link_libraries(future_host PRIVATE
  tenon_common tenon_wire tenon_dlpack PkgConfig::hwloc Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(future_host PRIVATE
  "LINKER:--version-script=${here}/libtenon.map,--wrap=catalog_read,--wrap=host_table_init,-z,nodelete")
set_target_properties(future_host PROPERTIES
  OUTPUT_NAME tenon SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${here}/lib)

# Today's bundled plugins are this host's too.
file(MAKE_DIRECTORY ${here}/lib)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib/tenon ${here}/lib/tenon SYMBOLIC)

add_executable(future_application application.c)
use_future_headers(future_application)
target_link_libraries(future_application PRIVATE future_host)
set_target_properties(future_application PROPERTIES
  OUTPUT_NAME application RUNTIME_OUTPUT_DIRECTORY ${here})

function(add_future_plugin name source)
  add_library(future_${name} MODULE ${source})
  use_future_headers(future_${name})
  target_compile_definitions(future_${name} PRIVATE ${ARGN})
  set_target_properties(future_${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${here})
endfunction()

add_future_plugin(standard standard.c)
add_future_plugin(flexible plugin.c)
add_future_plugin(needs_abi plugin.c NEEDS_ABI)
add_future_plugin(needs_table plugin.c NEEDS_TABLE)
add_future_plugin(needs_flag plugin.c NEEDS_FLAG)
