# find_package(Tenon) in a Python environment: the real package is in its site-packages.
get_filename_component(tenon_environment "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
file(GLOB tenon_configs
  "${tenon_environment}/lib*/python3*/*-packages/tenon_tree/lib/cmake/Tenon/TenonConfig.cmake")
if(NOT tenon_configs)
  set(Tenon_FOUND FALSE)
  set(Tenon_NOT_FOUND_MESSAGE "tenon-runtime is not in ${tenon_environment}")
  return()
endif()
list(GET tenon_configs 0 tenon_config)
include("${tenon_config}")
