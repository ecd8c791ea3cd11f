# The fuzz targets. Only the `fuzz` preset links them; the others compile them, for the linter.
if(NOT TARGET tenon_cli)
  return()
endif()

add_library(fuzz_settings INTERFACE)
target_link_libraries(fuzz_settings INTERFACE Tenon::onnx)
target_compile_definitions(fuzz_settings INTERFACE
  DATA_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/data"
  REFERENCE_PLUGIN="${TENON_PLUGIN_BUILD_DIR}/reference.so"
  MOODY_PLUGIN="${TENON_FIXTURE_DIR}/moody.so"
  KNOBS_PLUGIN="${TENON_FIXTURE_DIR}/knobs.so")

add_library(libtenon_internals INTERFACE)
target_include_directories(libtenon_internals INTERFACE $<TARGET_PROPERTY:tenon,INCLUDE_DIRECTORIES>)
target_link_libraries(libtenon_internals INTERFACE tenon_wire)

set(host ${PROJECT_SOURCE_DIR}/host)
add_library(command_internals INTERFACE)
target_include_directories(command_internals INTERFACE ${host}/cli ${host}/check)
target_link_libraries(command_internals INTERFACE tenon_common Tenon::sdk)

if(NOT CMAKE_C_FLAGS MATCHES "-fsanitize=fuzzer")
  add_library(fuzz_sources OBJECT
    arguments.c cache.c elf.c flags.c fuzz.c mutate.c npy.c npz.c onnx.c plugin.c replies.c
    seed_models.c texts.c wire.c)
  target_link_libraries(fuzz_sources PRIVATE fuzz_settings libtenon_internals command_internals)
  return()
endif()

string(REPEAT "????" 16 weights)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/data/weights ${weights})

# These would only be slower with the sanitizers, or, as seeds, larger.
function(leave_plain target)
  target_compile_options(${target} PRIVATE -fno-sanitize=all -O2)
  target_link_options(${target} PRIVATE -fno-sanitize=all ${ARGN})
endfunction()

# With its loops unrolled and instrumented, the vector code takes clang minutes to compile.
foreach(isa portable avx2 avx512)
  if(TARGET tenon_onednn_${isa})
    target_compile_options(tenon_onednn_${isa} PRIVATE "SHELL:-mllvm -pragma-unroll-threshold=0")
  endif()
endforeach()

set(small -s -nostartfiles LINKER:-z,noseparate-code,-z,norelro,-z,max-page-size=4096)
tenon_add_fixture(knobs plugin.c)
leave_plain(fixture_knobs ${small} LINKER:--hash-style=gnu)
tenon_add_fixture(knobs_old plugin.c DEFINITIONS TN_NEEDS_CPU="fpu,fp")
leave_plain(fixture_knobs_old ${small}
  LINKER:--hash-style=sysv,--disable-new-dtags,-soname,knobs.so)

add_library(fuzz_mutator OBJECT mutate.c wire.c)
leave_plain(fuzz_mutator)
add_executable(seed_models seed_models.c wire.c)
leave_plain(seed_models)

add_custom_target(fuzzers)
add_dependencies(fuzzers
  fixture_knobs fixture_knobs_old seed_models tenon_plugin_reference tenon_worker)
function(add_fuzzer name source)
  add_executable(fuzz_${name} ${source} fuzz.c)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_settings ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

set(command_sources allocate.c arguments.c folders.c generated.c npz.c op_call.c output_folder.c
  print.c progress.c report.c signals.c used_files.c)
list(TRANSFORM command_sources PREPEND ${host}/cli/)
add_library(fuzz_command STATIC ${command_sources})
target_link_libraries(fuzz_command PUBLIC command_internals Tenon::onnx PRIVATE jansson zip m)

add_fuzzer(arguments arguments.c fuzz_command)
add_fuzzer(npz npz.c fuzz_command)
add_fuzzer(texts texts.c libtenon_internals command_internals ${CMAKE_DL_LIBS})
target_sources(fuzz_texts PRIVATE
  ${host}/check/cases/hint.c ${host}/src/base/quota.c ${host}/src/loader/run_path.c)
add_fuzzer(cache cache.c Tenon::sdk)
add_fuzzer(elf elf.c)
add_fuzzer(flags flags.c)
add_fuzzer(npy npy.c fuzz_mutator)
add_fuzzer(onnx onnx.c fuzz_mutator)
add_fuzzer(onednn onnx.c fuzz_mutator)
add_dependencies(fuzz_onednn tenon_plugin_onednn)
target_compile_definitions(fuzz_onednn PRIVATE
  BACKEND="onednn" BACKEND_PLUGIN="$<TARGET_FILE:tenon_plugin_onednn>")

# It holds libtenon's own objects, so that it can stand in for the worker. To record a seed it
# needs the real one, which those look for beside themselves.
add_executable(fuzz_replies replies.c fuzz.c $<TARGET_OBJECTS:tenon>)
target_compile_definitions(fuzz_replies PRIVATE
  $<TARGET_PROPERTY:fuzz_settings,INTERFACE_COMPILE_DEFINITIONS>)
target_link_libraries(fuzz_replies PRIVATE libtenon_internals tenon_abi hwloc)
target_link_options(fuzz_replies PRIVATE -fsanitize=fuzzer
  LINKER:--wrap=exchange_post_and_wait,--wrap=message_send
  LINKER:--wrap=process_start,--wrap=process_has_ended)
add_custom_command(TARGET fuzz_replies POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE_DIR:tenon>/tenon
    $<TARGET_FILE_DIR:fuzz_replies>/tenon)
add_dependencies(fuzzers fuzz_replies fixture_moody)
