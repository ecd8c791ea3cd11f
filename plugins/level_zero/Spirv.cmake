# Compiles OpenCL C to SPIR-V.

# Sets OPENCL_CLANG and LLVM_SPIRV to a clang and a translator of one version of LLVM, if there are
# such. The oldest pair wins: its SPIR-V suits the most drivers.
foreach(version RANGE 15 30)
  if(OPENCL_CLANG AND LLVM_SPIRV)
    break()
  endif()
  find_program(clang_${version} clang-${version} NO_CACHE)
  find_program(translator_${version} llvm-spirv-${version} NO_CACHE)
  if(clang_${version} AND translator_${version})
    set(OPENCL_CLANG ${clang_${version}} CACHE FILEPATH "The compiler of OpenCL C" FORCE)
    set(LLVM_SPIRV ${translator_${version}} CACHE FILEPATH "Its translator to SPIR-V" FORCE)
  endif()
endforeach()

# tenon_add_spirv(STEM SOURCE [OPTIONS ...] [DEPENDS ...]) makes STEM.spv. The preprocessed source
# stays beside it as STEM.cl, for simulators.
function(tenon_add_spirv stem source)
  cmake_parse_arguments(PARSE_ARGV 2 spirv "" "" "OPTIONS;DEPENDS")
  set(clang ${OPENCL_CLANG} -target spir64 -cl-std=CL1.2 ${spirv_OPTIONS} ${source})
  # LLVM's own passes make code that the translator rejects; the driver optimises anyway.
  add_custom_command(OUTPUT ${stem}.spv
    BYPRODUCTS ${stem}.bc ${stem}.cl
    COMMAND ${clang} -E -o ${stem}.cl
    COMMAND ${clang} -c -O2 -Xclang -disable-llvm-passes -emit-llvm -Wall -Wextra -Wshadow
            "$<$<BOOL:${TENON_WERROR}>:-Werror>" -o ${stem}.bc
    COMMAND ${LLVM_SPIRV} --spirv-max-version=1.2 ${stem}.bc -o ${stem}.spv
            --preserve-ocl-kernel-arg-type-metadata-through-string # which pointers are to const
    DEPENDS ${source} ${spirv_DEPENDS}
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()
