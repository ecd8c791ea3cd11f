# libtenon, and its clients.

pkg_check_modules(hwloc IMPORTED_TARGET hwloc)
find_path(TENON_DLPACK_DIR dlpack/dlpack.h)
if(NOT hwloc_FOUND OR NOT TENON_DLPACK_DIR)
  message(FATAL_ERROR "Tenon: cannot build libtenon: install libhwloc-dev and libdlpack-dev")
endif()

add_library(tenon_dlpack INTERFACE)
target_include_directories(tenon_dlpack SYSTEM INTERFACE dlpack ${TENON_DLPACK_DIR})

# What libtenon and its clients share. Each links a hidden copy.
add_library(tenon_common STATIC common/arena.c common/fail.c common/plain.c)
target_include_directories(tenon_common PUBLIC common PRIVATE include)
target_link_libraries(tenon_common PRIVATE tenon_abi)

# What libtenon and its worker say to each other. Each links a hidden copy.
add_library(tenon_wire STATIC
  worker/wire/build.c worker/wire/channel.c worker/wire/codec.c worker/wire/definitions.c
  worker/wire/graphs.c worker/wire/process.c worker/wire/protocol.c worker/wire/values.c)
target_include_directories(tenon_wire PUBLIC worker PRIVATE include)
target_compile_definitions(tenon_wire PUBLIC WORKER_RELEASE="${PROJECT_VERSION}")
target_link_libraries(tenon_wire PUBLIC tenon_common PRIVATE tenon_abi ${CMAKE_DL_LIBS})

add_library(tenon SHARED
  src/base/affinity.c src/base/atom.c src/base/cpu.c src/base/error.c src/base/flags.c
  src/base/fork_guard.c src/base/heap.c src/base/ledger.c src/base/list.c src/base/names.c
  src/base/parallel.c src/base/platform.c src/base/quota.c src/base/reclaim.c src/base/report.c
  src/base/stop.c src/base/text.c
  src/device/buffer.c src/device/fence.c src/device/instance.c src/device/space.c
  src/device/stream.c src/device/timestamp.c
  src/timing/profile.c src/timing/timer.c src/timing/trace.c
  src/tensor/attachment.c src/tensor/evict.c src/tensor/export.c src/tensor/holdings.c
  src/tensor/holds.c src/tensor/hooks.c src/tensor/import.c src/tensor/layout.c src/tensor/lease.c
  src/tensor/overlap.c src/tensor/pool.c src/tensor/ranges.c src/tensor/residency.c
  src/tensor/scope.c src/tensor/spares.c src/tensor/strided.c src/tensor/tensor.c
  src/tensor/together.c
  src/tensor/tracker.c src/tensor/transfer.c src/tensor/values.c src/tensor/workspace.c
  src/registry/backends.c src/registry/catalog.c src/registry/choice.c src/registry/query.c
  src/registry/revision.c src/registry/schema.c src/registry/snapshot.c
  src/call/attrs.c src/call/binding.c src/call/cache.c src/call/call.c src/call/choose.c
  src/call/context.c src/call/dlpack.c src/call/execute.c src/call/fast.c src/call/fit.c
  src/call/frame.c src/call/native.c src/call/order.c src/call/prepared.c src/call/signature.c
  src/call/tensors.c
  src/call/observers.c src/call/view.c
  src/graph/advise.c src/graph/bind.c src/graph/bodies.c src/graph/build.c src/graph/builder.c
  src/graph/control.c src/graph/copy.c src/graph/describe.c src/graph/distribute.c src/graph/draw.c
  src/graph/effects.c src/graph/evict.c src/graph/explain.c src/graph/fold.c src/graph/infer.c
  src/graph/late.c src/graph/liveness.c src/graph/loop.c src/graph/lower.c src/graph/offer.c
  src/graph/pack.c src/graph/pieces.c src/graph/planner.c src/graph/plans.c
  src/graph/positions.c src/graph/region.c
  src/graph/run.c src/graph/schedule.c src/graph/shared.c src/graph/survey.c src/graph/variables.c
  src/graph/halves.c src/graph/observed.c src/graph/pad.c src/graph/select.c
  src/graph/sizes.c src/graph/undo.c src/graph/widen.c
  src/remote/exchange.c src/remote/wait.c src/remote/worker.c
  src/loader/elf_file.c src/loader/folder.c src/loader/image.c src/loader/inspect.c
  src/loader/installations.c src/loader/kept.c src/loader/libraries.c src/loader/link.c
  src/loader/mapping.c src/loader/memory_file.c src/loader/names.c src/loader/note.c
  src/loader/objects.c src/loader/opened.c src/loader/privacy.c src/loader/probe.c
  src/loader/residue.c src/loader/run_path.c src/loader/stub.c src/loader/unique.c
  src/isolation/claim.c src/isolation/companions.c src/isolation/kernels.c src/isolation/manifest.c
  src/isolation/operands.c src/isolation/ops.c src/isolation/registered.c
  src/isolation/supervisor.c
  src/trial/census.c src/trial/conduct.c src/trial/court.c src/trial/sampler.c src/trial/speed.c
  src/trial/trial.c
  src/runtime/change.c src/runtime/close_first.c src/runtime/discover.c src/runtime/folder_sync.c
  src/runtime/fork.c src/runtime/generation.c src/runtime/host_table.c src/runtime/install.c
  src/runtime/internals.c src/runtime/records.c src/runtime/register.c src/runtime/remnants.c src/runtime/runtime.c
  src/runtime/settings.c src/runtime/succession.c src/runtime/trials.c src/runtime/watch.c)
add_library(Tenon::tenon ALIAS tenon)
target_include_directories(tenon
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  PRIVATE src)
target_compile_definitions(tenon PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_compile_options(tenon PRIVATE -fno-semantic-interposition -fno-plt)
target_link_libraries(tenon
  PUBLIC tenon_abi
  PRIVATE tenon_common tenon_wire tenon_dlpack PkgConfig::hwloc Threads::Threads ${CMAKE_DL_LIBS})
# It cannot be unmapped: its threads and the fork handlers outlive any dlclose.
target_link_options(tenon PRIVATE
  "LINKER:--version-script=${PROJECT_SOURCE_DIR}/abi/libtenon.map" "LINKER:-z,nodelete")
set_target_properties(tenon PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION 1 LINK_DEPENDS ${PROJECT_SOURCE_DIR}/abi/libtenon.map)
install(TARGETS tenon EXPORT Tenon LIBRARY COMPONENT runtime NAMELINK_COMPONENT sdk)
install(DIRECTORY include/tenon DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT sdk)

add_subdirectory(onnx)
add_subdirectory(onnxruntime)
add_subdirectory(capture)
add_subdirectory(check)
add_subdirectory(worker)
add_subdirectory(cli)
if(TARGET tenon_cli)
  add_dependencies(tenon_cli tenon_worker) # it probes every plugin
endif()
