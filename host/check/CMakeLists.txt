# The conformance kit: cases/ makes the cases, judge/ runs a backend on them, plan/ chooses
# them, and the files here keep the run apart from the caller's process.
pkg_check_modules(jansson IMPORTED_TARGET jansson)
if(NOT jansson_FOUND OR NOT TARGET Tenon::onnx)
  return()
endif()

add_library(tenon_check STATIC
  check.c child.c message.c records.c serve.c
  plan/folders.c plan/ops.c plan/plan.c plan/planner.c
  cases/array.c cases/case.c cases/elementwise.c cases/formulas.c cases/graphs.c cases/hint.c cases/layers.c
  cases/movement.c cases/recipes.c cases/reductions.c cases/schema.c cases/spoil.c cases/stretch.c
  judge/blame.c judge/compare.c judge/copies.c judge/device.c judge/direct.c judge/exhaustion.c
  judge/folder.c
  judge/generated.c judge/guarded.c judge/inputs.c judge/leaks.c judge/memory.c judge/offsets.c
  judge/oracle.c judge/refusal.c judge/runner.c judge/serving.c judge/session.c judge/sharing.c
  judge/shipping.c judge/signals.c judge/subject.c judge/tested.c judge/threads.c judge/try.c
  judge/verdict.c)
add_library(Tenon::check ALIAS tenon_check)
target_include_directories(tenon_check PUBLIC include PRIVATE .)
target_link_libraries(tenon_check PUBLIC Tenon::tenon
  PRIVATE tenon_common tenon_wire Tenon::onnx PkgConfig::jansson Threads::Threads m)
