# tenon-worker, and the module with its roles that judge. wire/ is built with libtenon.
set(folder ${CMAKE_INSTALL_LIBDIR}/tenon)

add_executable(tenon_worker
  main.c probe.c server.c
  isolated/calls.c isolated/desk.c isolated/kept.c isolated/regions.c isolated/role.c)
target_link_libraries(tenon_worker PRIVATE Tenon::tenon tenon_wire Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(tenon_worker PROPERTIES
  OUTPUT_NAME tenon-worker
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tenon
  INSTALL_RPATH "$ORIGIN/..")
install(TARGETS tenon_worker DESTINATION ${folder} COMPONENT runtime)

if(NOT TARGET Tenon::check)
  return()
endif()
add_library(tenon_judge MODULE
  judge/case.c judge/habits.c judge/hearing.c judge/module.c judge/new_ops.c judge/replay.c
  judge/sample.c judge/steps.c)
target_include_directories(tenon_judge PRIVATE ../check)
target_link_libraries(tenon_judge PRIVATE
  Tenon::check Tenon::onnx tenon_excerpts tenon_wire Threads::Threads m)
target_link_options(tenon_judge PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(tenon_judge PROPERTIES
  PREFIX "" OUTPUT_NAME tenon-judge
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tenon
  INSTALL_RPATH "$ORIGIN/..")
add_dependencies(tenon_worker tenon_judge)
install(TARGETS tenon_judge DESTINATION ${folder} COMPONENT onnx)
