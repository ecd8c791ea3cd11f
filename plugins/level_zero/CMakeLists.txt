# The level_zero plugin. Its kernels are compiled to SPIR-V here, and embedded.
find_path(LEVEL_ZERO_INCLUDE_DIR level_zero/ze_api.h)
include(Spirv.cmake)
if(NOT LEVEL_ZERO_INCLUDE_DIR OR NOT OPENCL_CLANG OR NOT LLVM_SPIRV)
  tenon_drop("the level_zero plugin" "libze-dev clang-15 llvm-spirv-15")
  return()
endif()

# SOURCE_VARIANT is kernels/SOURCE.cl, for one stored type.
set(modules
  cast_f32 cast_f64 elementwise_f32 elementwise_f16 elementwise_f64 integer_any movement_any
  pool_f32 pool_f16 product_f32 product_f16 rows_f32 rows_f16)
set(folder ${CMAKE_CURRENT_BINARY_DIR}/modules)
file(MAKE_DIRECTORY ${folder})
file(GLOB headers kernels/*.h)

foreach(module IN LISTS modules)
  string(REGEX MATCH "(.*)_(.*)" parts ${module})
  tenon_add_spirv(${folder}/${module} ${CMAKE_CURRENT_SOURCE_DIR}/kernels/${CMAKE_MATCH_1}.cl
    OPTIONS -DSTORE_${CMAKE_MATCH_2} DEPENDS ${headers})
  list(APPEND binaries ${folder}/${module}.spv)
endforeach()

add_custom_command(OUTPUT embedded.c
  COMMAND ${CMAKE_COMMAND} "-DNAMES=${modules}" -DFOLDER=${folder} -DOUTPUT=embedded.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/Embed.cmake
  DEPENDS ${binaries} Embed.cmake
  VERBATIM)

# What applications include.
add_library(tenon_level_zero_headers INTERFACE)
target_include_directories(tenon_level_zero_headers INTERFACE include)
target_include_directories(tenon_level_zero_headers SYSTEM INTERFACE ${LEVEL_ZERO_INCLUDE_DIR})
install(DIRECTORY include/tenon DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT level_zero)

tenon_add_bundled_plugin(level_zero level_zero
  alarm.c backend.c clock.c copy.c discover.c event.c layout.c loader.c memory.c modules.c plugin.c
  readings.c stream.c tracker.c ops/elementwise.c ops/fusion.c ops/movement.c ops/plan.c ops/pool.c
  ops/product.c ops/rows.c ${CMAKE_CURRENT_BINARY_DIR}/embedded.c)
target_compile_options(tenon_plugin_level_zero PRIVATE -iquote ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tenon_plugin_level_zero PRIVATE
  tenon_level_zero_headers Threads::Threads ${CMAKE_DL_LIBS})
