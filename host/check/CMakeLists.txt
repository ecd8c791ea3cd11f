# The conformance kit: cases/ makes the cases, trials/ judges a backend on them, and the files here
# plan the run and keep it apart from the caller's process.
if(NOT TARGET Tenon::onnx)
  return()
endif()

add_library(tenon_check STATIC
  check.c plan.c process.c text.c
  cases/array.c cases/case.c cases/elementwise.c cases/graphs.c cases/layers.c cases/movement.c
  cases/recipes.c cases/reductions.c
  trials/compare.c trials/device.c trials/folder.c trials/generated.c trials/leaks.c
  trials/memory.c trials/placed.c trials/runner.c trials/session.c trials/shipping.c
  trials/subject.c trials/threads.c trials/verdict.c)
add_library(Tenon::check ALIAS tenon_check)
target_include_directories(tenon_check PUBLIC include PRIVATE .)
target_link_libraries(tenon_check PUBLIC Tenon::tenon PRIVATE Tenon::onnx Threads::Threads m)
